# Snakemake holds the graph and knows what is due, so both stages always run.
# See docs/reproducing.md.
stages:
  study:
    cmd: snakemake --cores all
    always_changed: true
    params:
      - params.yaml:
    metrics:
      - reports/metrics.json: {cache: false, persist: true}
    outs:
      - reports/plots: {cache: false, persist: true}
  share:
    # A stage of its own: DVC empties artifacts/ first, and `study` may need what was pulled there.
    cmd: safeshift share
    always_changed: true
    deps:
      - reports/metrics.json
    outs:
      - artifacts

plots:
  - learning_curves:
      template: rules/plot_by_method.json
      title: Classification loss on the source
      x: step
      y:
        reports/plots/learning_curves.csv: loss
  - reliability:
      template: rules/plot_by_method.json
      title: Reliability on the target
      x: predicted
      y:
        reports/plots/reliability.csv: share_positive
