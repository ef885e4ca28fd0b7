# DCA's tables, for every method, on frozen features: docs/results.md.
preset: frozen
hospitals: [nih, openi, kermany]
own_hospitals:
  kermany: {table: data/raw/kermany/labels.csv} # pneumonia alone
seeds: [0, 1, 2]
reports: [dca]
