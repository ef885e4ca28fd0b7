# `safe` on the backbone that `safeshift adapt` uses by default: docs/safe.md.
preset: frozen
hospitals: [nih, openi]
seeds: [0, 1, 2]
rows: [safe]
reports: [safety]
presets:
  frozen:
    model: {backbone: vit_small_patch14_dinov2.lvd142m, image_size: 196, crop: 196}
