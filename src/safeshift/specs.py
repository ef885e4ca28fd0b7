"""Everything that decides the outcome of one training run, as plain data."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from safeshift.data.cohort import Cohort, Labels
from safeshift.kinds import BatchSize, Count, Fraction, Natural, Positive, Weight

SMALL_BACKBONE = "small"


@dataclass(frozen=True)
class ModelSettings:
    backbone: str
    pretrained: bool
    frozen: bool
    image_size: Count
    crop: Count
    flip: bool
    bottleneck_width: Count
    hidden_width: Count
    feature_precision: Literal["float32", "bfloat16"] = "float32"  # of a frozen backbone


@dataclass(frozen=True)
class TrainingSettings:
    steps: Count
    batch_size: BatchSize
    lr: Positive
    backbone_lr_factor: Weight
    momentum: Fraction
    weight_decay: Weight
    balanced: bool
    schedule_steps: Count | None
    mixed_precision: bool
    source_holdout: Fraction
    snapshots: Natural = 0


@dataclass(frozen=True)
class Inputs:
    """A cohort's pixels or frozen features. Training sees a target through this alone."""

    cohort: Cohort
    store: str  # the cache's folder, named after all that decides its rows
    holdout: float = 0.0  # the share of a target's patients that is scored and not adapted on

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Inputs":
        return cls(Cohort(**value["cohort"]), value["store"], value["holdout"])


@dataclass(frozen=True)
class Design:
    """A network and how it is trained, whatever the data."""

    method: str
    options: dict[str, Any]
    seed: int
    classes: int
    model: ModelSettings
    training: TrainingSettings

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        nested: dict[str, Any] = {
            "model": ModelSettings(**value["model"]),
            "training": TrainingSettings(**value["training"]),
        }
        return cls(**value | nested)


@dataclass(frozen=True)
class RunSpec(Design):
    source: Inputs
    source_labels: Labels
    target: Inputs | None  # None if the run neither adapts nor takes snapshots
    related_labels: tuple[Labels, ...] = ()  # the source's other findings, if the method uses them
    backbone_sha256: str | None = None  # of the pretrained weights

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        nested: dict[str, Any] = {
            "source": Inputs.from_json(value["source"]),
            "source_labels": Labels(**value["source_labels"]),
            "target": value["target"] and Inputs.from_json(value["target"]),
            "related_labels": tuple(Labels(**other) for other in value.get("related_labels", ())),
        }
        return super().from_json(value | nested)
