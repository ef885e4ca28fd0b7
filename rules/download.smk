# No other rule depends on these: a download this large starts only when it is asked for by name.
# They declare no output, because Snakemake would delete it, and with it the means to resume.


rule download_nih:
    """Download NIH ChestX-ray14 (45 GB) into the data root."""
    localrule: True
    params:
        data_root=lambda wildcards: str(PARAMS.data_root),
    log:
        "logs/download/nih.log",
    shell:
        "safeshift download nih --data-root {params.data_root:q}" + LOGGED


rule download_openi:
    """Download Open-i (1.4 GB) into the data root."""
    localrule: True
    params:
        data_root=lambda wildcards: str(PARAMS.data_root),
    log:
        "logs/download/openi.log",
    shell:
        "safeshift download openi --data-root {params.data_root:q}" + LOGGED
