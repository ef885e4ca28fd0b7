# Other readings of DCA's spectral debiasing, on the development findings. To confirm, add:
#   --config 'findings=[atelectasis,pneumonia,cardiomegaly]'
preset: frozen
hospitals: [nih, openi]
seeds: [0, 1, 2]
findings: [consolidation, effusion, edema]
reports: [table2.csv]
methods:
  dca_no_spectral: {method: dca, class_debiasing: false, domain_debiasing: false}
  dca_centred: {method: dca, spectral_features: centred}
  # Unit rows make the terms about 100 times smaller, so the weight grows to match.
  dca_unit: {method: dca, spectral_features: unit, spectral_weight: 0.02}
  # The terms grow with the batch. This is the paper's weight on their mean over 64 rows.
  dca_per_row: {method: dca, spectral_weight: 0.000003125}
  dca_tenfold: {method: dca, spectral_weight: 0.002}
rows: [source_only, dca, dca_no_spectral, dca_centred, dca_unit, dca_per_row, dca_tenfold]
