"""An adapted model: all that its answers depend on, as data. docs/formats.md describes it."""

import hashlib
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from safeshift.adapting.migrations import from_format_1
from safeshift.adapting.outputs import RECORD, WEIGHTS
from safeshift.errors import SafeshiftError
from safeshift.evaluation.calibration import Calibration
from safeshift.files import as_json, file_digest, from_json, read_json, write_json
from safeshift.models.backbones import Backbone, moved
from safeshift.models.embed import for_inference, frozen_backbone
from safeshift.models.graph import Graph
from safeshift.models.loader import Network
from safeshift.models.views import View, views_of
from safeshift.specs import ModelSettings, Precision
from safeshift.spread import Spread
from safeshift.training.checkpoint import save_tensors, under
from safeshift.training.device import precision_of

FORMAT = 2
LARGEST_UNFUSED_SIDE = 336
WATCH = "watch/"  # the prefix of its tensors' names
PREFIXES = {"adapted": "", "unadapted": "unadapted_"}


@dataclass(frozen=True)
class Head:
    """From a backbone's features to answers."""

    design: dict[str, Any]  # how it was trained, for the record alone
    tensors: str  # the prefix of its tensors' names
    graph: Graph
    calibration: Calibration
    threshold: float  # the probability from which a finding is decided present; 0 for classes

    def prefix(self, role: str) -> str:
        """Of the constants of its graph, in that role."""
        return f"{self.tensors}/{role}."

    def calibrated(self, logits: Tensor) -> Tensor:
        offsets = torch.tensor(self.calibration.offsets, dtype=torch.float32, device=logits.device)
        return self.calibration.scale * logits + offsets


@dataclass(frozen=True)
class Learned:
    """What the source says of one task."""

    score: float | None  # the unadapted model's accuracy or AUROC on held-out patients
    held_out: int  # their images
    log_odds: float  # at a finding's threshold, before calibration
    spread: Spread | None
    evidence: str  # how the views and class names were weighed, in words


@dataclass(frozen=True)
class Source:
    """Nothing of any one image."""

    method: str
    images: int
    shares: list[float]  # of each class, or of each finding's positives
    sensitivity: float
    notes: list[str]
    tasks: list[Learned]


@dataclass(frozen=True)
class Watch:
    """How far from their site's usual ones the images of one site lie."""

    graph: Graph  # from features to that novelty
    limit: float  # above which an image is unfamiliar
    percentiles: list[float]  # of held-out images' novelty
    patients: int
    shares: list[float]  # of the answers there
    is_source: bool  # as it stays for a very small target


@dataclass
class Model:
    model: ModelSettings
    interpolation: str  # by which an image is resized
    classes: list[str] = field(default_factory=list)  # either these, with one pair of heads,
    findings: list[str] = field(default_factory=list)  # or these, with a pair for each
    heads: list[dict[str, Head]] = field(default_factory=list)  # "adapted" and "unadapted"
    mixed_precision: bool = False  # in a trained backbone
    unused_views: list[str] = field(default_factory=list)  # which are not computed
    all_views_sha256: str | None = None  # of the backbones, before any was dropped
    source: Source | None = None  # this and the next are absent from format 1
    watch: Watch | None = None
    awaits_target: bool = False  # as `fit` leaves it
    tensors: dict[str, Tensor] = field(default_factory=dict)

    @property
    def thresholds(self) -> dict[str, float]:
        heads = zip(self.findings, self.heads, strict=False)
        return {finding: pair["adapted"].threshold for finding, pair in heads}

    def keep(self, prefix: str, state: dict[str, Tensor]) -> None:
        self.tensors |= {
            prefix + key: value.cpu().contiguous().clone() for key, value in state.items()
        }

    def forget(self, *prefixes: str) -> None:
        self.tensors = {k: v for k, v in self.tensors.items() if not k.startswith(prefixes)}

    def network(self, graph: Graph, prefix: str, device: torch.device) -> Network:
        return partial(graph.run, {k: v.to(device) for k, v in under(prefix, self.tensors).items()})

    def views(self, width: int) -> list[View]:
        """Those that are computed, of features that wide."""
        views = views_of(self.model) or [View.whole(width)]
        return [view for view in views if view.name not in self.unused_views]

    def backbone(self, prefix: str, precision: Precision = "float32") -> Backbone:
        settings = replace(self.model, pretrained=False, feature_precision=precision)
        with torch.device("meta"):  # drawing weights that are then replaced would take a second
            backbone = frozen_backbone(settings, unused=self.unused_views)
        if {name for name, _ in backbone.named_buffers()} - {"mean", "std", *backbone.state_dict()}:
            backbone = frozen_backbone(settings, unused=self.unused_views)  # it computes tables
        backbone.load_state_dict(under(prefix, self.tensors), assign=True)
        backbone.mean, backbone.std = self.tensors["input/mean"], self.tensors["input/std"]
        return backbone.eval()

    def frozen_backbone(self, device: torch.device, precision: Precision = "float32") -> Backbone:
        """The one that all heads share."""
        backbone = for_inference(self.backbone("backbone/", precision), device)
        # Two plain products take half the time of the CPU's fused attention, on a small image.
        if device.type == "cpu" and self.model.crop <= LARGEST_UNFUSED_SIDE:
            for module in backbone.modules():
                if hasattr(module, "fused_attn"):
                    module.fused_attn = False  # type: ignore[assignment]
        return backbone

    @torch.inference_mode()
    def unpad_graphs(self, features: Tensor) -> None:
        """For answering one image at a time, whose `features` these are."""
        for pair in self.heads:
            for role, head in pair.items():
                constants = under(head.prefix(role), self.tensors)
                pair[role] = replace(head, graph=head.graph.for_one_row(constants, features))
        if self.watch:
            graph = self.watch.graph.for_one_row(under(WATCH, self.tensors), features)
            self.watch = replace(self.watch, graph=graph)

    @cached_property
    def backbone_digest(self) -> str:
        digest = hashlib.sha256("".join(self.unused_views).encode())
        for name in sorted(self.tensors):
            if name.startswith(("backbone/", "input/")):
                digest.update(self.tensors[name].numpy().data)
        return digest.hexdigest()

    def drop_views_but(self, used: set[str]) -> None:
        """A backbone that has no view left is not even stored."""
        if not (unused := [view.name for view in views_of(self.model) if view.name not in used]):
            return
        self.all_views_sha256, self.unused_views = self.backbone_digest, unused
        del self.backbone_digest
        needed = {view.backbone for view in views_of(self.model) if view.name in used}
        idle = [at for at, name in enumerate(self.model.backbones) if name not in needed]
        self.forget(*(f"backbone/body.{at}." for at in idle))

    def features(self, prefix: str, device: torch.device) -> nn.Module:
        """From a domain's rows to what the heads with this prefix read."""
        if self.model.frozen:
            return nn.Identity()
        backbone = self.backbone(f"{prefix}/backbone.")
        backbone.precision = precision_of(device, self.mixed_precision)
        return moved(backbone, device)

    def save(self, folder: Path, notes: dict[str, Any]) -> None:
        record = {"format": FORMAT} | notes | as_json(self)
        save_tensors(folder / WEIGHTS, record.pop("tensors"))
        ours = next((found.version for found in metadata.distributions(name="safeshift")), None)
        record["versions"] = {"safeshift": ours, "torch": torch.__version__}
        write_json(folder / RECORD, record | {"weights_sha256": file_digest(folder / WEIGHTS)})

    @classmethod
    def load(cls, folder: Path) -> "Model":
        if not (folder / RECORD).is_file():
            raise SafeshiftError(
                f"{folder} has no {RECORD}. Name a folder that `adapt` or `fit` wrote."
            )
        try:
            record = read_json(folder / RECORD)
            if record["format"] > FORMAT:
                raise SafeshiftError(f"{folder} was written by a newer safeshift. Upgrade.")
            if file_digest(folder / WEIGHTS) != record["weights_sha256"]:
                raise SafeshiftError(f"{folder / WEIGHTS} is damaged, or belongs to another model.")
            record["tensors"] = load_file(folder / WEIGHTS)
            if record["format"] == 1:
                from_format_1(record)
            return from_json(cls, {p.name: record[p.name] for p in fields(cls) if p.name in record})
        except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
            raise SafeshiftError(f"The model in {folder} cannot be read: {error!r}") from error
