# BiFine's Tables 2 to 4 on frozen features: docs/results.md.
preset: frozen
seeds: [0, 1, 2]
reports: [bifine/table2.csv, bifine/table3.csv, bifine/table4.csv, bifine/selection.csv]
