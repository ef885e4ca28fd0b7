# What bfloat16 features cost a linear classifier, `safe_unadapted`: docs/performance.md.
preset: frozen
presets: {frozen: {model: {feature_precision: bfloat16}}}
hospitals: [nih, openi]
object_sets: [office31]
rows: [safe]
reports: [intervals.csv, bifine/table3.csv]
