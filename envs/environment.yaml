# conda env create -f envs/environment.yaml        (or mamba, or micromamba)
# Conda supplies Python and git. The versions of the rest are in requirements.txt.
name: safeshift
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - git
  - pip
  - pip:
      - --requirement requirements.txt
      - --editable ..
