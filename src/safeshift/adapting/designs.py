"""The settings of `adapt`. A method has those that params.yaml gives it in the studies."""

import difflib
import re
from dataclasses import replace
from pathlib import Path

import timm
import yaml

from safeshift.adapting.cache import Cache, cache_folder
from safeshift.data.pretrained import trained_interpolation
from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, write_text
from safeshift.models.fetch import fetch_weights
from safeshift.registry import traits
from safeshift.specs import SMALL_BACKBONE, Design, ModelSettings
from safeshift.workflow.params import PARAMS_FILE, Case, Params, validate
from safeshift.workflow.scaffold import packaged_workflow

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
SIZES = {DEFAULT_BACKBONE: 196, SMALL_BACKBONE: 32}  # the others: 224
MOST_FINETUNE_STEPS = 1000  # unless more are asked for
HELD_OUT_PATIENTS = 100  # from the training of `safe`'s backbone


class Designer:
    def __init__(
        self, method: str, backbone: str | None, finetune: bool, steps: int | None, seed: int
    ) -> None:
        self.method, self.steps, self.seed = method.lower(), steps, seed
        backbone = backbone or DEFAULT_BACKBONE
        is_small = backbone == SMALL_BACKBONE  # it has no pretrained weights, and so must train
        preset = "demo" if is_small else "paper" if finetune else "frozen"
        self.params = packaged_params().under(preset)
        known = sorted({*self.params.methods, *self.params.partial_methods})
        if self.method not in known:
            raise SafeshiftError(f"There is no method {method!r}. There are: {', '.join(known)}.")
        if not is_small and not (re.fullmatch(r"[\w.-]+", backbone) and timm.is_model(backbone)):
            close = difflib.get_close_matches(backbone, timm.list_models(), 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise SafeshiftError(f"timm has no backbone {backbone!r}.{hint}")
        if steps is not None and steps < 1:
            raise SafeshiftError(f"The number of steps must be at least 1, not {steps}.")
        if not 0 <= seed < 2**32:
            raise SafeshiftError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
        size = SIZES.get(backbone, 224)  # with no crop: what tells a class may lie at the edge
        self.model = replace(
            self.params.active.model, backbone=backbone, image_size=size, crop=size
        )
        self.interpolation = "bilinear" if is_small else trained_interpolation(backbone)

    def designs(
        self, classes: int, is_finding: bool, patients: int
    ) -> tuple[Design, Design | None]:
        """The method, and the Source-only to show beside it unless it has its own."""
        design = self.design(self.method, classes, is_finding)
        if traits(design.method).has_unadapted:
            options = design.options | {"train_backbone": not self.model.frozen}
            # Its classifier is fitted to all the source, so a small one can spare more patients.
            share = min(max(design.training.source_holdout, HELD_OUT_PATIENTS / patients), 1 / 3)
            training = replace(design.training, source_holdout=share)
            return replace(design, options=options, training=training), None
        if design.method == "source_only":
            return design, None
        return design, self.design("source_only", classes, is_finding)

    def design(self, row: str, classes: int, is_finding: bool) -> Design:
        in_x_ray_study = row in self.params.methods and (
            is_finding or row not in self.params.partial_methods
        )
        case = None if in_x_ray_study else Case(protocol="closed" if is_finding else "partial")
        recipe = self.params.recipe(row, case)
        training = replace(
            recipe.training,
            steps=self.steps or min(recipe.training.steps, MOST_FINETUNE_STEPS),
            balanced=recipe.training.balanced or (is_finding and not in_x_ray_study),
            snapshots=0,
        )
        return Design(recipe.method, recipe.options, self.seed, classes, self.model, training)


def packaged_params() -> Params:
    return validate(yaml.safe_load((packaged_workflow() / PARAMS_FILE).read_bytes()))


def pretrained_weights(model: ModelSettings, given: Path | None, cache: Cache) -> Path | None:
    if given is not None and not (model.pretrained and given.is_file()):
        problem = "is not a file" if model.pretrained else "cannot be used with the small backbone"
        raise SafeshiftError(f"The weights {given} {problem}.")
    if given is not None and given.suffix != ".safetensors":
        raise SafeshiftError(f"{given} is not a .safetensors file. Pickles are never loaded.")
    if given is not None or not model.pretrained:
        return given
    name = Path("backbones", f"{model.backbone}.safetensors")
    if is_sound(cache_folder() / name):  # a cache that cannot be written can still be read
        return cache_folder() / name
    fetch_weights(model.backbone, path := cache.lasting / name)
    write_text(path.with_suffix(".sha256"), file_digest(path))
    return path


def is_sound(weights: Path) -> bool:
    """A file that the user put there has no checksum."""
    checksum = weights.with_suffix(".sha256")
    return weights.exists() and (
        not checksum.exists() or checksum.read_bytes() == file_digest(weights).encode()
    )
