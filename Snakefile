"""safeshift's workflow: labels, preprocessing, training, evaluation, reports.

Settings are in params.yaml. docs/architecture.md explains how results are keyed.
"""

from snakemake.utils import min_version

min_version("9.20")


configfile: "params.yaml"


include: "rules/common.smk"
include: "rules/download.smk"
include: "rules/data.smk"
include: "rules/runs.smk"
include: "rules/reports.smk"


rule all:
    """The reports that params.yaml lists, and the metrics and plots that DVC compares."""
    default_target: True
    localrule: True
    input:
        files_of([*LISTED, *catalog.FOR_DVC]),


rule dca:
    """Every table and figure of the chest X-ray study."""
    localrule: True
    input:
        files_of(GROUPS["dca"]),


rule bifine:
    """The tables and figures of the partial-adaptation study that `object_sets` allows."""
    localrule: True
    input:
        files_of(GROUPS["bifine"]),


rule tune:
    """Choose among the settings of `tuning` without target labels."""
    localrule: True
    input:
        files_of(GROUPS["tune"]),


rule safety:
    """How often each method harms, on both studies' tasks and on targets made hard."""
    localrule: True
    input:
        files_of(GROUPS["safety"]),


rule few_labels:
    """Accuracy against the number of target labels, for chosen and for random images."""
    localrule: True
    input:
        files_of(GROUPS["few_labels"]),


rule everything:
    """Both studies."""
    localrule: True
    input:
        files_of(GROUPS["everything"]),


rule inputs:
    """The caches and pretrained weights that training reads."""
    localrule: True
    input:
        training_inputs,
