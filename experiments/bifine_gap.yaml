# What costs BiFine its published figure, on the task where it falls furthest short.
# It looks at target labels, and no shipped setting follows from it: docs/results.md.
preset: frozen
object_sets: [office31]
object_tasks: [webcam->amazon]
seeds: [0, 1, 2]
rows: [bifine]
reports: [bifine/sensitivity.csv]
sensitivity_analysis:
  sweeps:
    bifine:
      domain_weight: [0.0, 2.0]
      entropy_weight: [0.0]
      spw: [false]
      csd: [false]
      warm_up: [0.5]
      lr: [0.003]
      weight_decay: [0.05]
