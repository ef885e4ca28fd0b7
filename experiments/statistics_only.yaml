# How much of each gain needs no loss on the target? No pseudo-label passes a threshold of 1, so in
# this row the target only moves BatchNorm's running statistics.
preset: frozen
hospitals: [nih, openi]
seeds: [0, 1, 2]
reports: [negative_transfer.csv]
methods:
  source_only_target_statistics: {method: st, threshold: 1.0}
