"""Settings as plain data, which training reads without pydantic."""

from dataclasses import dataclass
from typing import Any, Literal

from safeshift.kinds import BatchSize, Count, Fraction, Natural, Positive, Probability, Weight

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
class Config:
    """A method, its network and how it is trained, whatever the data."""

    method: str
    options: dict[str, Any]
    model: ModelSettings
    training: TrainingSettings
    seed: int

    def __hash__(self) -> int:
        return hash((self.method, self.training, self.seed))


@dataclass(frozen=True)
class EvaluationSettings:
    sensitivity: Probability
    resamples: Count
