# The paper preset cut down to minutes on a CPU. It shows that a set-up works, and nothing else.
preset: paper
hospitals: [nih, openi]
target_holdout: 0.02 # predicting a whole target would take longer than the training
rows: [source_only, dann, cdan, mcd, mdd, daln, st, cst, dca] # safe would embed every image
reports: [table3.csv]
presets:
  paper:
    training: {steps: 2, batch_size: 4, source_holdout: 0.005}
    methods:
      cst: {batch_size: 4}
