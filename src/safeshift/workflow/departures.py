"""For captions: how a report's settings differ from the paper's, and from the shipped ones."""

from collections import defaultdict
from functools import cache
from typing import Any

from safeshift.data.findings import DIGIT_OF
from safeshift.data.fingerprint import Fingerprint
from safeshift.settings import SHIPPED, Case, read_yaml
from safeshift.specs import Config
from safeshift.workflow.benchmarks import Benchmark, Trial
from safeshift.workflow.params import Params

NETWORK = ("backbone", "pretrained", "image_size", "crop")


@cache
def shipped(preset: str) -> Params:
    params = Params.model_validate(read_yaml(SHIPPED))
    return params.under(preset if preset in params.presets else "paper")


def differing(used: dict[str, Any], usual: dict[str, Any]) -> dict[str, str]:
    return {
        key: f"{key} is {value}" + f", not {usual.get(key)}" * (key in usual)
        for key, value in used.items()
        if key not in usual or usual[key] != value
    }


def departures(trials: list[Trial], fingerprints: dict[str, Fingerprint]) -> list[str]:
    found, steps = [], defaultdict(set)
    for trial in trials:
        steps[trial.benchmark].add(trial.config.training.steps)
    for benchmark, lengths in steps.items():
        params, paper, names = benchmark.params, benchmark.paper, benchmark.domains.values()
        if not paper:
            continue
        if params.preset == "demo":
            found.append("digits stand in for its images, and meet a small network")
            digits = ", ".join(f"{digit} for {finding}" for finding, digit in DIGIT_OF.items())
            found += [f"findings are digits: {digits}"] * bool(benchmark.other_findings)
            continue
        model = differing(vars(params.active.model), vars(shipped("paper").active.model))
        found += [model[key] for key in NETWORK if key in model]
        if params.active.model.frozen:
            found.append(f"the backbone is frozen, with no augmentation, so {paper.when_frozen}")
        if params.active.model.tail:
            found.append(
                "only the backbone's last stage trains, with its pretrained BatchNorm statistics "
                "and no augmentation, so DCA mixes activations and CST's strong view is dropout"
            )
        if min(lengths) < paper.steps:
            found.append(f"a run lasts {min(lengths)} steps, not {paper.steps:,}")
        if paper.images and set(names) != set(paper.images):
            found.append(f"the domains are {', '.join(names)}, not the paper's {len(paper.images)}")
        found += [
            f"{name} is a subset of its roughly {paper.images[name]:,} images"
            for name in names
            if name in fingerprints and fingerprints[name].images < 0.95 * paper.images.get(name, 0)
        ]
    return list(dict.fromkeys(found))


def changed_settings(benchmarks: list[Benchmark]) -> list[str]:
    """Without those that the report itself makes, as an ablation does."""
    found: list[str] = []
    rows: dict[str, dict[str, None]] = defaultdict(dict)
    every: set[str] = set()
    for benchmark in benchmarks:
        params, section = benchmark.params, benchmark.section
        usual = shipped(params.preset)
        found += differing(vars(params.active.model), vars(usual.active.model)).values()
        for key in ("labels", "evaluation") if benchmark.other_findings else ():
            found += differing(vars(getattr(params, key)), vars(getattr(usual, key))).values()
        found += [f"{benchmark.name} keeps other classes"] * (
            benchmark.name in params.partial_classes
        )
        cases = {params.special_cases_of(section, case): case for *_, case in benchmark.tasks()}
        for row, (entry, changes) in (benchmark.rows or benchmark.listed_rows).items():
            every.add(row)
            for case in cases.values():
                for key, words in changed_in_entry(params, section, entry, case).items():
                    rows[words] |= {} if key in changes else {row: None}
    found += [
        words if len(named) == len(every) > 1 else f"{words} ({', '.join(named)})"
        for words, named in rows.items()
        if named
    ]
    return list(dict.fromkeys(found))


def changed_in_entry(params: Params, section: str, entry: str, case: Case) -> dict[str, str]:
    """An entry that is not shipped is compared with its method, or else with source_only."""
    used, usual = params.config(section, entry, case), shipped(params.preset)
    base = next(e for e in (entry, used.method, "source_only") if e in getattr(usual, section))
    return differing(flat(used), flat(usual.config(section, base, case)))


def flat(config: Config) -> dict[str, Any]:
    """Snapshots change no result."""
    return config.options | vars(config.training) | {"snapshots": None}
