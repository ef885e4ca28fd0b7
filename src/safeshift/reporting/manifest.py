"""A report's manifest: all that its builder may read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safeshift.data.fingerprint import Fingerprint
from safeshift.data.labels import LabelPolicy
from safeshift.specs import Config, EvaluationSettings, ModelSettings, TrainingSettings


@dataclass(frozen=True)
class Result:
    """One run on one target. Its files are None where the task is undefined."""

    row: str
    set: str  # the benchmark
    metric: str
    problem: str
    source: str
    target: str
    seed: int
    score: Path | None
    analysis: Path | None


@dataclass(frozen=True)
class Manifest:
    name: str
    is_own: bool  # of an own set, which has no paper
    printed_names: dict[str, str]  # the user's
    validator: str  # that `tuning` names
    builder: str
    arguments: dict[str, Any]
    files: list[str]
    includes: dict[str, list[str]]
    preset: str
    seeds: list[int]
    model: ModelSettings
    policy: LabelPolicy
    partial_classes: list[str]  # the sets whose partial targets keep other classes than usual
    target_holdout: float
    evaluation: EvaluationSettings
    configs: dict[str, Config]  # of each row
    training: list[TrainingSettings]
    notes: list[str]
    departures: list[str]  # from the paper
    our_choices: list[str]  # where the paper is silent
    changed_settings: list[str]
    fingerprints: dict[str, Fingerprint]
    label_counts: dict[str, Path]
    results: list[Result]
