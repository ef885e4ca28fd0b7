# `safe` on the backbones that `safeshift adapt` uses by default: docs/safe.md.
preset: frozen
hospitals: [nih, openi]
object_sets: [office31, office_caltech, wbc]
demo_domains: [mnist, digits, blended]
seeds: [0, 1, 2]
rows: [safe]
reports: [safety]
presets:
  frozen:
    model:
      backbone: vit_small_patch14_dinov2.lvd142m
      beside: [vit_base_patch32_clip_quickgelu_224.openai]
      views: true
      image_size: 196
      crop: 196
