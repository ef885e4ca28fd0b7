# An own set, from settings alone: white blood cells from four labs. docs/own_study.md explains it.
preset: frozen
own_sets:
  blood: {root: data/raw/wbc}
rows: [source_only, dann, adabn, safe]
reports: [blood/index.html]
