# Source-only and DCA end to end on pixels, at a size that two CPU cores can afford.
preset: paper
hospitals: [nih, openi]
findings: [atelectasis, cardiomegaly]
rows: [source_only, source_only_unbalanced, dca]
reports: [table2.csv, table2_unbalanced.csv, negative_transfer.csv, intervals.csv]
presets:
  paper:
    model: {backbone: resnet18.tv_in1k, image_size: 72, crop: 64}
    training: {steps: 400, lr: 0.01}
