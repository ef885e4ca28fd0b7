"""An adapted model: all that its answers depend on, as data. docs/formats.md describes it."""

import hashlib
from dataclasses import dataclass, field, fields, replace
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from safeshift.adapting.migrations import from_format_1
from safeshift.adapting.outputs import RECORD, WEIGHTS
from safeshift.data.domain import Domain
from safeshift.errors import SafeshiftError
from safeshift.evaluation.calibration import Calibration
from safeshift.evaluation.metrics import Floats
from safeshift.files import as_json, file_digest, from_json, read_json, write_json
from safeshift.models.backbones import Backbone, moved
from safeshift.models.embed import for_inference, frozen_backbone
from safeshift.models.graph import Graph
from safeshift.models.loader import Loader
from safeshift.models.views import views_of
from safeshift.specs import ModelSettings
from safeshift.training.checkpoint import save_tensors, under
from safeshift.training.device import precision_of
from safeshift.training.predictor import Predictor

FORMAT = 2
PREFIXES = {"adapted": "", "unadapted": "unadapted_"}


@dataclass(frozen=True)
class Head:
    """From a backbone's features to answers."""

    design: dict[str, Any]  # how it was trained, for the record alone
    tensors: str  # the prefix of its tensors' names
    graph: Graph
    calibration: Calibration
    threshold: float  # the probability from which a finding is decided present; 0 for classes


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
    tensors: dict[str, Tensor] = field(default_factory=dict)

    def keep(self, prefix: str, state: dict[str, Tensor]) -> None:
        self.tensors |= {
            prefix + key: value.cpu().contiguous().clone() for key, value in state.items()
        }

    def backbone(self, prefix: str) -> Backbone:
        backbone = frozen_backbone(replace(self.model, pretrained=False), unused=self.unused_views)
        backbone.load_state_dict(under(prefix, self.tensors))
        backbone.mean, backbone.std = self.tensors["input/mean"], self.tensors["input/std"]
        return backbone.eval()

    def frozen_backbone(self, device: torch.device) -> tuple[Backbone, str]:
        """The one that all heads share, and a hash of its numbers."""
        return for_inference(self.backbone("backbone/"), device), self.backbone_digest()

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
        self.all_views_sha256, self.unused_views = self.backbone_digest(), unused
        needed = {view.backbone for view in views_of(self.model) if view.name in used}
        idle = [at for at, name in enumerate(self.model.backbones) if name not in needed]
        prefixes = tuple(f"backbone/body.{at}." for at in idle)
        self.tensors = {k: v for k, v in self.tensors.items() if not k.startswith(prefixes)}

    def features(self, prefix: str, device: torch.device) -> nn.Module:
        """From a domain's rows to what the heads with this prefix read."""
        if self.model.frozen:
            return nn.Identity()
        backbone = self.backbone(f"{prefix}/backbone.")
        backbone.precision = precision_of(device, self.mixed_precision)
        return moved(backbone, device)

    def predictor(self, head: Head, role: str, device: torch.device) -> Predictor:
        """For features. The calibration holds any shift of the logits."""
        stored = under(f"{head.tensors}/{role}.", self.tensors)
        network = partial(head.graph.run, {name: t.to(device) for name, t in stored.items()})
        return Predictor(network, self.model, device, [0.0] * len(head.calibration.offsets))

    def answer(self, names: pd.Series, domain: Domain, device: torch.device) -> pd.DataFrame:
        """The table that predictions.csv holds."""

        @cache  # two heads may share a trained backbone
        def features_for(prefix: str) -> Domain:
            if self.model.frozen:
                return domain
            loader, backbone = (
                Loader(domain.rows, self.model, device),
                self.features(prefix, device),
            )
            rows = loader.outputs(backbone, task=f"Embedding {domain.name}")
            return replace(domain, rows=rows.cpu().numpy())

        def probabilities(head: Head, role: str) -> Floats:
            logits = self.predictor(head, role, device).logits(features_for(head.tensors))
            return head.calibration.probabilities(logits.astype(float))

        answers: dict[str, Any] = {"path": names.to_numpy()}
        details: dict[str, Any] = {}
        for role, prefix in PREFIXES.items():
            heads = [pair[role] for pair in self.heads]
            found = [probabilities(head, role) for head in heads]
            if self.classes:
                (p,) = found
                answers[f"{prefix}prediction"] = np.array(self.classes, dtype=object)[p.argmax(1)]
                details |= {f"{prefix}probability_{c}": p[:, k] for k, c in enumerate(self.classes)}
                continue
            present = np.array(
                [p[:, 1] >= head.threshold for p, head in zip(found, heads, strict=True)]
            )
            for finding, p, decision in zip(self.findings, found, present, strict=True):
                details[f"{prefix}probability_{finding}"] = p[:, 1]
                details[f"{prefix}decision_{finding}"] = decision.astype(int)
            findings = np.array(self.findings, dtype=object)
            answers[f"{prefix}prediction"] = [
                "|".join(findings[row]) or "none" for row in present.T
            ]
        return pd.DataFrame(answers | details)

    def save(self, folder: Path, notes: dict[str, Any]) -> None:
        record = {"format": FORMAT} | notes | as_json(self)
        save_tensors(folder / WEIGHTS, record.pop("tensors"))
        ours = next((found.version for found in metadata.distributions(name="safeshift")), None)
        record["versions"] = {"safeshift": ours, "torch": torch.__version__}
        write_json(folder / RECORD, record | {"weights_sha256": file_digest(folder / WEIGHTS)})

    @classmethod
    def load(cls, folder: Path) -> "Model":
        if not (folder / RECORD).is_file():
            raise SafeshiftError(f"{folder} has no {RECORD}. Name a folder that `adapt` wrote.")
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
