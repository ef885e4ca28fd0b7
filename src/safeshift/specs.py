"""Settings as plain data, which training reads without pydantic."""

from dataclasses import dataclass
from typing import Any, Literal

from safeshift.kinds import BatchSize, Count, Fraction, Natural, Positive, Probability, Weight

Precision = Literal["float32", "bfloat16", "int8"]

SMALL_BACKBONE = "small"
VALIDATORS = ("iwcv", "dev", "entropy", "infomax", "bnm", "snd", "class_ami")
# The backbones that have a text model, and its name in open_clip.
TEXT_TOWERS = {
    "vit_base_patch32_clip_quickgelu_224.openai": "ViT-B-32-quickgelu",
    "vit_base_patch16_clip_quickgelu_224.openai": "ViT-B-16-quickgelu",
}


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
    feature_precision: Precision = "float32"  # of a frozen backbone
    views: bool = False  # several of each image, with class names and disturbed copies, for `safe`
    beside: tuple[str, ...] = ()  # further backbones, which add their views
    tail: bool = False  # only the last stage trains, on cached activations

    @property
    def is_embedded(self) -> bool:
        """Whether a method reads what the backbone made of an image once, and not its pixels."""
        return self.frozen or self.tail

    @property
    def backbones(self) -> tuple[str, ...]:
        return self.backbone, *self.beside

    @property
    def text_backbone(self) -> str | None:
        """The one that reads class names."""
        known = [name for name in self.backbones if name in TEXT_TOWERS]
        return known[0] if known and self.views and self.pretrained else None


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
