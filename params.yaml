# Every setting. A misspelt key or an impossible value is refused before anything runs.
# Snakemake can override them, as in: --config preset=frozen 'hospitals=[nih,openi]'
# DVC reads this file alone and never sees --config.

preset: demo # demo, frozen or paper: see `presets` below
data_root: data/raw # holds one folder for each hospital: docs/data.md
hospitals: [chexpert, mimic, nih, openi] # every ordered pair is a task
seeds: [0] # tables give the mean over seeds

demo_domains: [mnist, digits, blended] # the demo uses these in place of `hospitals`

# Your own tables of images and labels. List the name under `hospitals` too. For example:
#   clinic: {table: /data/clinic/labels.csv, shareable: false}
own_hospitals: {}

# What `dvc repro` and a bare `snakemake` build: files under reports/, `dca` or `everything`.
reports: [table3.csv]

# The findings that reports over several findings cover.
findings: [atelectasis, pneumonia, cardiomegaly, consolidation, effusion, edema]

# What `dvc push` may send. `shareable`: images, predictions and weights only of sets whose terms
# allow it, and hashes and aggregates of the rest. `everything` is for a private remote.
share: shareable

# The default policy is the one that comes closest to the paper's Table 1.
labels:
  uncertain: positive # positive, negative or left_out
  blank: negative # a finding that the report does not mention: negative or left_out
  views: frontal # frontal, lateral or all
  one_image_per_patient: false # true keeps the earliest
skip_broken_images: false # true leaves out, and counts, files that cannot be decoded

# 0 adapts on the whole target and scores all of it. Above 0, that share of the target's patients
# is kept out of adaptation, and only they are scored.
target_holdout: 0

evaluation:
  sensitivity: 0.8 # the operating threshold reaches this on the held-out source patients
  resamples: 1000 # of the target's patients, for the 95% intervals

# A run's settings are these, overridden in turn by the preset's `training`, by the method's
# entry under `methods`, and by its entry under the preset's `methods`.
training:
  steps: 10000
  batch_size: 32 # source rows in a step, and as many target rows
  lr: 0.001 # of new layers; SGD with Nesterov momentum, under DANN's schedule
  backbone_lr_factor: 0.1
  momentum: 0.9
  weight_decay: 0.0005
  balanced: true # draw positive and negative source images equally often
  schedule_steps: null # the step at which schedules reach progress 1; null is the last
  mixed_precision: true # bfloat16 in the backbone, where the hardware has it
  source_holdout: 0.1 # share of the source's patients kept for calibration and validation

# The rows of the tables. Each names a file in src/safeshift/methods/, or is a variant that names
# one with `method` and starts from its settings.
# `joint_pass` sends source and target rows through BatchNorm together. See docs/methods.md.
methods:
  source_only: {}
  dann:
    joint_pass: true
    weight_decay: 0.001
  cdan:
    joint_pass: true
    entropy_weights: false # weight the domain loss by each row's certainty
    weight_decay: 0.001
  mcd:
    joint_pass: true
    discrepancy_weight: 1.0
    balance_weight: 0.01 # pulls the target's predictions toward equal class shares
    feature_updates: 4 # for each update of the heads
  mdd:
    joint_pass: true
    margin: 4.0
    reversal: 0.1 # scales the gradient reversal
  daln:
    joint_pass: true
    gap_weight: 1.0
    weight_decay: 0.001
  st:
    joint_pass: false
    threshold: 0.9 # the confidence that a pseudo-label needs
  cst:
    joint_pass: true
    tsallis_weight: 0.08
    cycle_weight: 0.5
    consistency_weight: 0.5
    threshold: 0.97
    sharpness: 0.5 # radius of the sharpness-aware update
    weight_decay: 0.001
  dca:
    curriculum: true # L_st
    threshold: 0.9
    concentration: 2.0 # lambda_0 of Eq. 5
    schedule: ramp # t(p): ramp, printed (Eq. 11) or charbonnier (Eq. 12)
    eta: 1.0 # the exponent of the charbonnier schedule
    class_debiasing: true # L_csd
    domain_debiasing: true # L_dsd
    spectral_weight: 0.0002 # lambda of Eq. 10
    spectral_features: plain # the bottleneck's: plain, centred or unit; or backbone, if it trains
  source_only_unbalanced: # the stronger baseline on some tasks
    method: source_only
    balanced: false

rows: all # or a list of the entries above, to run only those

# The values that Figure 5 tries for DCA.
sensitivity_analysis:
  spectral_weight: [0, 0.00002, 0.0001, 0.0002, 0.0005, 0.002]
  eta: [0.1, 0.3, 0.5, 1.0, 2.0]

checkpoint_seconds: 300 # an interrupted run loses about this much

presets:
  demo: # built-in digits and a small network: a first run
    model:
      backbone: small # or the name of any timm model
      pretrained: false
      frozen: false # true computes the backbone's features once and trains what lies above
      image_size: 18 # images are resized to this square
      crop: 16 # and cropped to this one: at random in training, centrally otherwise
      flip: false # mirror half of the training images
      bottleneck_width: 64
      hidden_width: 64 # of discriminators, and of MCD's and MDD's heads
    training: {steps: 200, lr: 0.01, backbone_lr_factor: 1.0, mixed_precision: false}
    methods: {}
    resources: # of one training run
      threads: 1
      gpu_slots: 4 # runs that share one GPU of this machine
      gpus: 1 # this and the next two are requests to a cluster
      mem_mb: 2000
      minutes: 10

  frozen: # real X-rays, on a pretrained backbone's features: a laptop
    model:
      backbone: resnet50.tv_in1k
      pretrained: true
      frozen: true
      image_size: 256
      crop: 224
      flip: false
      bottleneck_width: 256
      hidden_width: 1024
    training: {steps: 500, batch_size: 64, lr: 0.01}
    methods: {}
    resources: {threads: 1, gpu_slots: 4, gpus: 1, mem_mb: 8000, minutes: 30}

  paper: # real X-rays, fine-tuned as in the paper: a GPU
    model:
      backbone: resnet50.tv_in1k
      pretrained: true
      frozen: false
      image_size: 256
      crop: 224
      flip: true
      bottleneck_width: 256
      hidden_width: 1024
    training: {}
    methods:
      dann: {lr: 0.01}
      cdan: {lr: 0.01}
      mdd: {lr: 0.004}
      daln: {lr: 0.01}
      cst: {lr: 0.005, batch_size: 28}
    resources: {threads: 4, gpu_slots: 1, gpus: 1, mem_mb: 16000, minutes: 240}
