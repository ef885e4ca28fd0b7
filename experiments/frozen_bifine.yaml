# BiFine's Table 3 on frozen features: docs/results.md.
preset: frozen
object_sets: [office31]
seeds: [0, 1, 2]
rows: [source_only, etn, bifine]
reports: [bifine/table3.csv, bifine/selection.csv]
