# The papers' central comparisons where features can move: docs/results.md.
# With `--config preset=paper` it runs their full setting, for a GPU.
preset: tail
hospitals: [nih, openi]
findings: [atelectasis]
object_sets: [office31]
object_tasks: [amazon->webcam, webcam->amazon]
rows: [source_only, source_only_unbalanced, cdan, dca, etn, bifine]
reports: [table3.csv, intervals.csv, bifine/table3.csv]
