"""Rows that change some settings of an entry: ablations and sweeps."""

from contextlib import suppress
from dataclasses import replace

from safeshift.registry import traits
from safeshift.settings import SettingsError
from safeshift.workflow.benchmarks import Benchmark, Rows, plain
from safeshift.workflow.params import Params
from safeshift.workflow.search import candidates

# Each is named after its row among the published figures.
DCA_TERMS: Rows = {"terms=source_only": ("source_only", {})} | {
    f"terms={name}": ("dca", {"curriculum": st, "class_debiasing": csd, "domain_debiasing": dsd})
    for name, (st, csd, dsd) in {
        "dca_csd": (False, True, False),
        "dca_dsd": (False, False, True),
        "dca_st": (True, False, False),
        "dca_st_csd": (True, True, False),
        "dca_st_dsd": (True, False, True),
        "dca": (True, True, True),
    }.items()
}
BIFINE_CHANNELS: Rows = {
    "bifine_neither": ("bifine", {"spw": False, "csd": False}),
    "bifine_spw": ("bifine", {"spw": True, "csd": False}),
    "bifine_csd": ("bifine", {"spw": False, "csd": True}),
    "bifine": ("bifine", {"spw": True, "csd": True}),
}


def spectral_weights(params: Params) -> Rows:
    weights = params.sensitivity_analysis.spectral_weight
    return {f"lambda={w:g}": ("dca", {"spectral_weight": w}) for w in weights}


def schedules(params: Params) -> Rows:
    rows: Rows = {f"schedule={name}": ("dca", {"schedule": name}) for name in ("ramp", "printed")}
    for eta in params.sensitivity_analysis.eta:
        rows[f"schedule=eta {eta:g}"] = "dca", {"schedule": "charbonnier", "eta": eta}
    return rows


def sweeps(benchmark: Benchmark) -> Rows:
    rows: Rows = {
        f"{entry} {option}={value}": (entry, {option: value})
        for entry, options in benchmark.params.sensitivity_analysis.sweeps.items()
        for option, values in options.items()
        for value in values
        if entry in benchmark.listed_rows
    }
    if not rows:
        raise SettingsError(
            f"sensitivity_analysis.sweeps: name a listed row of `{benchmark.section}`, as in "
            "{dann: {lr: [0.001, 0.01]}}"
        )
    return rows


def passes(benchmark: Benchmark) -> Rows:
    """Each listed method that has the choice, with one BatchNorm pass and with two."""
    rows: Rows = {
        f"{entry} {name}": (entry, {"joint_pass": is_joint})
        for entry in benchmark.listed_rows
        for name, is_joint in {"joint": True, "separate": False}.items()
        if "joint_pass" in traits(benchmark.method_of(entry)).options
    }
    if not rows:
        raise SettingsError("rows: this report needs a method with the option joint_pass")
    return rows


def every_row(benchmark: Benchmark, method: str) -> Rows:
    """All that some report could ask of the method, whatever `rows` lists."""
    params = benchmark.params.model_copy(update={"rows": ["all"]})
    variants = {
        "methods": DCA_TERMS | spectral_weights(params) | schedules(params),
        "partial_methods": BIFINE_CHANNELS,
    }
    rows = plain(*benchmark.entries) | variants[benchmark.section]
    for more in (sweeps, passes, candidates):
        with suppress(SettingsError):  # it is meant for the other study
            rows |= more(replace(benchmark, params=params))
    ours = [entry for entry in benchmark.entries if benchmark.method_of(entry) == method]
    possible = {}
    for row, (entry, changes) in rows.items():
        with suppress(SettingsError):  # no run has an impossible setting
            if entry in ours and params.config(benchmark.section, entry, **changes):
                possible[row] = entry, changes
    return possible
