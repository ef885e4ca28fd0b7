# Source-only and DCA end to end on pixels, at a size that a CPU can afford.
preset: paper
hospitals: [nih, openi]
seeds: [0, 1, 2]
reports: [table2.csv, table2_unbalanced.csv, negative_transfer.csv, gain_by_source.csv, intervals.csv]
presets:
  paper:
    model: {backbone: resnet18.tv_in1k, image_size: 128, crop: 112}
    training: {steps: 400, lr: 0.01}
methods:
  dca_no_spectral: {method: dca, class_debiasing: false, domain_debiasing: false}
  dca_backbone: {method: dca, spectral_features: backbone}
rows: [source_only, source_only_unbalanced, dca, dca_no_spectral, dca_backbone]
