# Every setting. A misspelt key or an impossible value is refused before anything runs.
# Snakemake can override them, as in: --config preset=frozen 'hospitals=[nih,openi]'
# DVC reads this file alone and never sees --config.

preset: demo # demo, frozen, tail or paper: see `presets` below
data_root: data/raw # holds one folder for each hospital: docs/data.md
hospitals: [chexpert, mimic, nih, openi] # every ordered pair is a task
object_sets: [office31, office_caltech] # of the BiFine study; also imageclef, office_home and wbc
seeds: [0] # tables give the mean over seeds

demo_domains: [mnist, faded, digits] # the demo uses these in place of all the sets; also blended

object_tasks: all # or a list, such as [amazon->webcam], to run only those
closed_set: false # true keeps every class in the object sets' targets
partial_classes: {} # other classes for a set's partial target, as in imageclef: [bird, boat]

# Your own tables of images and labels. List the name under `hospitals` too. For example:
#   clinic: {table: /data/clinic/labels.csv, shareable: false}
own_hospitals: {}

# Your own studies, whose reports are reports/<name>/table.csv and others: docs/own_study.md.
#   blood: {root: /data/wbc} # <domain>/<class>/*
#   eyes: {hospitals: [clinic, partner], findings: [glaucoma]}
own_sets: {}

printed_names: {} # of rows and domains in LaTeX and figures, as in {my_method: Ours}

# What `dvc repro` and a bare `snakemake` build: files under reports/, or the Snakefile's targets.
reports: [table3.csv, bifine/table3.csv]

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
  snapshots: 0 # how often in a run the predictions and the validators' scores are stored

# The rows of the X-ray tables. Each names a file in src/safeshift/methods/, or is a variant that
# names one with `method` and starts from its settings.
# `joint_pass` sends source and target rows through BatchNorm together. See docs/methods.md.
methods:
  source_only: {}
  dann:
    joint_pass: false
    weight_decay: 0.001
  cdan:
    joint_pass: false
    entropy_weights: false # weight the domain loss by each row's certainty
    weight_decay: 0.001
  mcd:
    joint_pass: false
    discrepancy_weight: 1.0
    balance_weight: 0.01 # pulls the target's predictions toward equal class shares
    feature_updates: 4 # for each update of the heads
  mdd:
    joint_pass: false
    margin: 4.0
    reversal: 0.1 # scales the gradient reversal
  daln:
    joint_pass: false
    gap_weight: 1.0
    weight_decay: 0.001
  st:
    joint_pass: false
    threshold: 0.9 # the confidence that a pseudo-label needs
  cst:
    joint_pass: false
    tsallis_weight: 0.08
    cycle_weight: 0.5
    consistency_weight: 0.5
    threshold: 0.97
    sharpness: 0.5 # radius of the sharpness-aware update
    weight_decay: 0.001
  mcc: {joint_pass: false, confusion_weight: 1.0, temperature: 2.5, weight_decay: 0.001}
  bsp: {joint_pass: false, spectral_weight: 0.0002, pretraining: 0.23, weight_decay: 0.001}
  iw_dann: {joint_pass: false, periods: 20, weight_decay: 0.001}
  iw_cdan: {joint_pass: false, periods: 20, weight_decay: 0.001}
  coral: {joint_pass: false, coral_weight: 1000.0}
  adabn: {}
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
  safe: # ours: docs/safe.md. Tables add the row safe_unadapted.
    train_backbone: false # true first trains it as Source-only does

# The same two for the object sets. `partial_training` overrides the preset's `training`.
partial_training: {steps: 1000, batch_size: 36, lr: 0.001, balanced: false, snapshots: 10}
partial_methods:
  source_only: {}
  dan: {joint_pass: true, mmd_weight: 1.0}
  dann: {joint_pass: true, weight_decay: 0.001}
  drmea: {joint_pass: true, alignment_weight: 5000, weight_decay: 0.01}
  san: {joint_pass: true, entropy_weight: 0.2, discriminator_width: 1024}
  pada:
    joint_pass: true
    periods: 20 # the class weights are renewed between these equal parts of a run
  iwan: {joint_pass: true, domain_weight: 3.0, entropy_weight: 0.1, weight_decay: 0.001}
  etn: {joint_pass: true, domain_weight: 2.0, entropy_weight: 0.2, balanced: true}
  safn: {joint_pass: true, norm_weight: 0.05, entropy_weight: 0.0, backbone_lr_factor: 1.0}
  ar:
    joint_pass: true
    entropy_weight: 0.1
    entropy_from: 0.0 # the progress at which the entropy term starts
    rho: 5.0 # how far the weights may stray from 1, at first
    critic_steps: 3000
    weight_decay: 0.001
  csdn: {joint_pass: true, entropy_weight: 0.1, periods: 20, weight_decay: 0.001}
  ba3us: {entropy_weight: 0.1, complement_weight: 1.0, periods: 10, weight_decay: 0.001}
  shot:
    epochs: 15 # on the target, after training on the source
    diversity_weight: 0.0
    cluster_weight: 0.3
    more_rows_than: 10 # a class takes part in clustering if it is predicted for more rows
    batch_size: 64
    weight_decay: 0.001
  mcc: {joint_pass: true, confusion_weight: 1.0, temperature: 2.5, weight_decay: 0.001}
  bsp: {joint_pass: true, spectral_weight: 0.0002, pretraining: 0.23, weight_decay: 0.001}
  iw_dann: {joint_pass: true, periods: 20, weight_decay: 0.001}
  coral: {joint_pass: true, coral_weight: 1.0}
  adabn: {}
  bifine:
    joint_pass: true
    domain_weight: 2.0
    entropy_weight: 0.2
    balanced: true
    spw: true # w1
    csd: true # w2 and L_ssd
    separation_weight: 0.1
    # The readings of what the paper leaves open: docs/methods.md.
    separation_over_pairs: mean # or sum
    similarity: softmax # or clamped, clamped_mean, nearest or shifted
    temperature: 0.05 # of the softmax
    centred: false # subtract the mean centroid before taking cosines
    smoothing: 0.9 # momentum of w2 across steps
    warm_up: 0.1 # the progress until which w2 stays 1
    floor: 0.0 # of w2, as a share of its largest entry
    weights_auxiliary: false # weight the auxiliary classifier by w, and add its target entropy
  safe: {train_backbone: false, snapshots: 0}

# Settings that a baseline's authors give for some tasks only. They override all the others.
special_cases:
  - when: {protocol: closed}
    methods: {shot: {diversity_weight: 1.0, more_rows_than: 0}, coral: {coral_weight: 1000.0}}
  - when: {set: office31}
    methods: {safn: {entropy_weight: 0.1}, ba3us: {complement_weight: 5.0}}
  - when: {set: office31, target: amazon}
    methods: {pada: {lr: 0.003}}
  - when: {set: office31, source: amazon, target: dslr}
    methods: {ar: {lr: 0.003, entropy_from: 0.333, rho: 10.0}}
  - when: {set: office31, source: amazon, target: webcam}
    methods: {ar: {lr: 0.003, entropy_from: 0.333, rho: 3.0}}

# The settings among which the target `tune` chooses, without target labels: docs/own_study.md.
tuning:
  study: bifine # dca, bifine or an own set
  row: bifine # or a list, or all
  grid: {lr: [0.001, 0.003], separation_weight: [0.1, 1.0]} # or {low: 0.001, high: 0.1, log: true}
  budget: null # null tries the whole grid; a number draws that many settings for each method
  seed: 0 # of those draws
  validator: iwcv # dev, entropy, infomax, bnm, snd or class_ami

rows: all # or a list of the entries above, to run only those

sensitivity_analysis:
  sweeps: # the values that the reports `sensitivity` and `sensitivity_curves` try
    dca: {threshold: [0.7, 0.8, 0.9, 0.95]}
    bifine: {separation_weight: [0.0, 0.1, 1.0]}
  # Those that Figure 5 tries for DCA.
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
    methods:
      coral: {coral_weight: 1.0}
      safe: {train_backbone: true}
    partial_training: {steps: 300, lr: 0.01}
    partial_methods:
      dann: {joint_pass: false}
      drmea: {joint_pass: false, lr: 0.001}
      san: {joint_pass: false, discriminator_width: 32}
      pada: {joint_pass: false}
      etn: {joint_pass: false}
      safn: {joint_pass: false}
      ar: {joint_pass: false, critic_steps: 100}
      mcc: {joint_pass: false}
      iw_dann: {joint_pass: false}
      coral: {joint_pass: false}
      bifine: {joint_pass: false}
      safe: {train_backbone: true}
    resources: # of one training run
      threads: 1
      gpu_slots: 4 # runs that share one GPU of this machine
      gpus: 1 # this and the next two are requests to a cluster
      mem_mb: 2000
      minutes: 10
      runs_per_job: 40 # at most, of those that read the same domains; a job starts torch once

  frozen: # real images, on a pretrained backbone's features: a laptop
    model:
      backbone: resnet50.tv_in1k
      pretrained: true
      frozen: true
      feature_precision: float32 # bfloat16 is faster where the hardware has it, and less exact
      image_size: 256
      crop: 224
      flip: false
      bottleneck_width: 256
      hidden_width: 1024
    training: {steps: 500, batch_size: 64, lr: 0.01}
    methods: {}
    partial_training: {}
    partial_methods:
      dan: {lr: 0.003}
      dann: {lr: 0.01}
      drmea: {lr: 0.0003}
      san: {lr: 0.003, discriminator_width: 128}
      pada: {lr: 0.01}
      ar: {lr: 0.01, critic_steps: 300}
      # Their runs are cut to a tenth and a half, so their rates grow by as much.
      csdn: {lr: 0.001}
      ba3us: {lr: 0.002, periods: 5}
      shot: {lr: 0.01}
      mcc: {lr: 0.005}
      bsp: {lr: 0.003}
      iw_dann: {lr: 0.01}
      coral: {lr: 0.003}
    resources: {threads: 1, gpu_slots: 4, gpus: 1, mem_mb: 8000, minutes: 30, runs_per_job: 40}

  tail: # real images, with the backbone's last stage fine-tuned: a patient laptop
    model:
      backbone: resnet50.tv_in1k # any of timm's ResNets
      pretrained: true
      frozen: false
      tail: true # the activations before the last stage are computed once: 0.4 MB an image
      feature_precision: float32
      image_size: 256
      crop: 224
      flip: false
      bottleneck_width: 256
      hidden_width: 1024
    training: {steps: 300, lr: 0.01}
    methods: {}
    partial_training: {steps: 500, lr: 0.002, snapshots: 2} # half the paper's steps, twice its rate
    partial_methods:
      dan: {lr: 0.003}
      dann: {lr: 0.01}
      drmea: {lr: 0.0003, backbone_lr_factor: 0.0667}
      san: {lr: 0.003, discriminator_width: 128}
      pada: {lr: 0.01}
      ar: {lr: 0.01, critic_steps: 300}
      ba3us: {lr: 0.004, periods: 5}
      shot: {lr: 0.01}
      mcc: {lr: 0.005}
      bsp: {lr: 0.003}
      iw_dann: {lr: 0.01}
      coral: {lr: 0.003}
    resources: {threads: 1, gpu_slots: 2, gpus: 1, mem_mb: 8000, minutes: 60, runs_per_job: 1}

  paper: # real images, fine-tuned as in the papers: a GPU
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
      mcc: {lr: 0.005}
      bsp: {lr: 0.003}
      iw_dann: {lr: 0.01}
      iw_cdan: {lr: 0.01}
      coral: {lr: 0.003}
    partial_training: {steps: 10000}
    partial_methods:
      dan: {lr: 0.003}
      dann: {lr: 0.01}
      drmea: {lr: 0.0003, backbone_lr_factor: 0.0667, steps: 4000}
      san: {lr: 0.003}
      pada: {lr: 0.01}
      ar: {lr: 0.01, steps: 3000}
      csdn: {lr: 0.0001}
      ba3us: {steps: 2000}
      shot: {lr: 0.01, steps: 3000}
      mcc: {lr: 0.005}
      bsp: {lr: 0.003}
      iw_dann: {lr: 0.01}
      coral: {lr: 0.003}
      bifine: {steps: 1000}
    resources: {threads: 4, gpu_slots: 1, gpus: 1, mem_mb: 16000, minutes: 240, runs_per_job: 1}
