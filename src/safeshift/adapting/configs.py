"""The settings of `adapt`. A method has those that safeshift ships for it in the studies."""

import difflib
import re
from dataclasses import dataclass, replace
from pathlib import Path

import timm

from safeshift.errors import SafeshiftError
from safeshift.registry import method_names, traits
from safeshift.settings import SHIPPED, Case, Settings, SettingsError, merged, read_yaml
from safeshift.specs import SMALL_BACKBONE, Config

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
BESIDE_IT = ("vit_base_patch32_clip_quickgelu_224.openai",)
SIZES = {DEFAULT_BACKBONE: 196, SMALL_BACKBONE: 32}  # the others: their own
USUAL_SIZE = 224
SMALLEST_SIZE, LARGEST_SIZE = 16, 2048
MOST_FINETUNE_STEPS = 1000  # unless more are asked for
HELD_OUT_PATIENTS = 100  # from the training of `safe`'s backbone
SECTIONS = ("partial_methods", "methods")
CHECKOUT = SHIPPED.parents[2] / "params.yaml"


def settings_with(row: str) -> Settings:
    """A method that is added to a checkout has its settings in the params.yaml beside it."""
    given = read_yaml(SHIPPED)
    if not any(row in given[section] for section in SECTIONS):
        own = read_yaml(CHECKOUT) if CHECKOUT.exists() else {}
        added = {key: {row: own[key][row]} for key in SECTIONS if row in own.get(key, {})}
        if not added and row not in method_names():
            known = ", ".join(sorted({*method_names(), *given["methods"]}))
            raise SafeshiftError(f"There is no method {row!r}. There are: {known}.")
        given = merged(given, added or {section: {row: {}} for section in SECTIONS})
    return Settings(**{key: given[key] for key in Settings.model_fields})


@dataclass(frozen=True)
class Training:
    """The options of `adapt` and `fit` that say how a source is learned."""

    method: str = "safe"
    backbone: str | None = None
    weights: Path | None = None
    image_size: int | None = None
    finetune: bool = False
    steps: int | None = None


def own_size(backbone: str) -> int:
    try:
        config = timm.models.get_pretrained_cfg(backbone)
    except RuntimeError as error:
        raise SafeshiftError(f"timm has no backbone {backbone!r} ({error})") from error
    # DINOv2 lists the largest size that it met, which costs five times the usual one.
    return config.input_size[-1] if config and "dinov2" not in backbone else USUAL_SIZE


class Configs:
    def __init__(self, given: Training, seed: int) -> None:
        self.row, self.steps, self.seed = given.method.lower(), given.steps, seed
        # Whoever names a backbone or its weights gets that one alone, and may be offline.
        beside = () if given.backbone or given.weights else BESIDE_IT
        backbone, finetune, steps = given.backbone or DEFAULT_BACKBONE, given.finetune, given.steps
        is_small = backbone == SMALL_BACKBONE  # it has no pretrained weights, and so must train
        preset = "demo" if is_small else "paper" if finetune else "frozen"
        self.settings = settings_with(self.row).under(preset)
        if not is_small and not (re.fullmatch(r"[\w.-]+", backbone) and timm.is_model(backbone)):
            close = difflib.get_close_matches(backbone, timm.list_models(), 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise SafeshiftError(f"timm has no backbone {backbone!r}.{hint}")
        if steps is not None and steps < 1:
            raise SafeshiftError(f"The number of steps must be at least 1, not {steps}.")
        # With no crop: what tells a class may lie at the edge.
        size = (
            SIZES.get(backbone) or own_size(backbone)
            if given.image_size is None
            else given.image_size
        )
        if not SMALLEST_SIZE <= size <= LARGEST_SIZE:
            raise SafeshiftError(
                f"The image size must be from {SMALLEST_SIZE} to {LARGEST_SIZE}, not {size}."
            )
        model = self.settings.active.model
        self.model = replace(model, backbone=backbone, image_size=size, crop=size)
        try:
            config = self.config(self.row, is_finding=False)
        except SettingsError as error:
            raise SafeshiftError(f"adapt cannot use {self.row}: {error.problems[0]}") from None
        if config.method == "safe" and model.frozen:
            self.model = replace(self.model, views=True, beside=beside)
        self.has_default_views = self.model.beside == BESIDE_IT and size == SIZES.get(backbone)

    def by_role(self, is_finding: bool, patients: int) -> dict[str, Config]:
        """The method, and the Source-only to show beside it unless it has its own."""
        config = self.config(self.row, is_finding)
        if "train_backbone" in config.options:
            options = config.options | {"train_backbone": not self.model.frozen}
            # Its classifier is fitted to all the source, so a small one can spare more patients.
            share = min(max(config.training.source_holdout, HELD_OUT_PATIENTS / patients), 1 / 3)
            training = replace(config.training, source_holdout=share)
            config = replace(config, options=options, training=training)
        if traits(config.method).has_unadapted or config.method == "source_only":
            return {"adapted": config}
        return {"adapted": config, "unadapted": self.config("source_only", is_finding)}

    def config(self, row: str, is_finding: bool) -> Config:
        sections = SECTIONS[::-1] if is_finding else SECTIONS
        section = next(key for key in sections if row in getattr(self.settings, key))
        case = Case(protocol="closed" if is_finding else "partial")
        config = self.settings.config(section, row, case)
        training = replace(
            config.training,
            steps=self.steps or min(config.training.steps, MOST_FINETUNE_STEPS),
            balanced=config.training.balanced or (is_finding and section == "partial_methods"),
            snapshots=0,
        )
        return replace(config, model=self.model, training=training, seed=self.seed)


def for_embeddings(seed: int) -> Config:
    """`safe`, on features that are given."""
    config = settings_with("safe").under("frozen").config("partial_methods", "safe")
    return replace(config, seed=seed)
