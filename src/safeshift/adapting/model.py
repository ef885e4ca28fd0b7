"""An adapted model: its answers, and its two files. docs/formats.md describes them."""

from dataclasses import asdict, dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from safeshift.adapting.migrations import from_format_1
from safeshift.errors import SafeshiftError
from safeshift.evaluation.calibration import Calibration
from safeshift.evaluation.metrics import Floats
from safeshift.files import file_digest, read_json, write_json
from safeshift.methods.parts.base import Method
from safeshift.methods.parts.survey import Network
from safeshift.models.backbones import Backbone
from safeshift.models.inference import for_inference
from safeshift.specs import Design, ModelSettings
from safeshift.training.checkpoint import save_tensors
from safeshift.training.embed import frozen_backbone
from safeshift.training.feed import Feed
from safeshift.training.learn import Logits, networks, predict
from safeshift.training.network import restore_method

FORMAT = 2
RECORD, WEIGHTS = "model.json", "model.safetensors"
BACKBONE = "backbone"
PREFIXES = {"adapted": "", "unadapted": "unadapted_"}


@dataclass(frozen=True)
class Head:
    """One trained network, with what turns its logits into answers."""

    design: Design
    tensors: str  # the prefix of its tensors' names
    calibration: Calibration
    threshold: float  # the probability from which a finding is decided present; 0 for classes

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Head":
        design, calibration = Design.from_json(value["design"]), Calibration(**value["calibration"])
        return cls(design, value["tensors"], calibration, value["threshold"])


@dataclass
class Model:
    settings: ModelSettings
    interpolation: str  # by which an image is resized
    classes: list[str]  # either these, with one pair of heads,
    findings: list[str]  # or these, with a pair for each
    heads: list[dict[str, Head]] = field(default_factory=list)  # "adapted" and "unadapted"
    tensors: dict[str, Tensor] = field(default_factory=dict)

    def keep(self, prefix: str, state: dict[str, Tensor]) -> None:
        self.tensors |= {f"{prefix}/{key}": value.cpu().clone() for key, value in state.items()}

    def state(self, prefix: str) -> dict[str, Tensor]:
        parts = {key.partition("/"): value for key, value in self.tensors.items()}
        return {key: value for (owner, _, key), value in parts.items() if owner == prefix}

    def backbone(self, device: torch.device) -> Backbone | None:
        """The frozen one that all heads share, if there is one."""
        if not self.settings.frozen:
            return None
        backbone = frozen_backbone(replace(self.settings, pretrained=False))
        backbone.load_state_dict(self.state(BACKBONE))
        return for_inference(backbone, device)

    def probabilities(self, pair: dict[str, Head], feed: Feed) -> dict[str, Floats]:
        rows = np.arange(len(feed.rows))
        restored: dict[str, Method] = {}  # the roles may share their tensors,
        logits: dict[Network, Logits] = {}  # and even their network
        found = {}
        for role, head in pair.items():
            if head.tensors not in restored:
                restored[head.tensors] = restore_method(head.design, feed, self.state(head.tensors))
            method = restored[head.tensors]
            network = networks(method).get(role == "unadapted", method)
            if network not in logits:
                shift = np.zeros(head.design.classes)  # the calibration holds it
                logits[network] = predict(network, head.design, feed, rows, shift, f"({role})")
            found[role] = head.calibration.probabilities(logits[network].astype(float))
        return found

    def answer(self, names: pd.Series, feed: Feed) -> pd.DataFrame:
        """The table that predictions.csv holds."""
        answers: dict[str, Any] = {"path": names.to_numpy()}
        details: dict[str, Any] = {}
        by_pair = [self.probabilities(pair, feed) for pair in self.heads]
        for role, prefix in PREFIXES.items():
            if self.classes:
                p = by_pair[0][role]
                answers[f"{prefix}prediction"] = np.array(self.classes, dtype=object)[p.argmax(1)]
                details |= {f"{prefix}probability_{c}": p[:, k] for k, c in enumerate(self.classes)}
                continue
            present = []
            for finding, pair, found in zip(self.findings, self.heads, by_pair, strict=True):
                present.append(found[role][:, 1] >= pair[role].threshold)
                details[f"{prefix}probability_{finding}"] = found[role][:, 1]
                details[f"{prefix}decision_{finding}"] = present[-1].astype(int)
            findings = np.array(self.findings, dtype=object)
            answers[f"{prefix}prediction"] = [
                "|".join(findings[row]) or "none" for row in np.transpose(present)
            ]
        return pd.DataFrame(answers | details)

    def save(self, folder: Path, notes: dict[str, Any]) -> None:
        save_tensors(folder / WEIGHTS, self.tensors)
        record = {
            "format": FORMAT,
            "classes": self.classes,
            "findings": self.findings,
            "model": asdict(self.settings),
            "interpolation": self.interpolation,
            "heads": [{role: asdict(head) for role, head in pair.items()} for pair in self.heads],
            "weights_sha256": file_digest(folder / WEIGHTS),
            "versions": {"safeshift": version(), "torch": torch.__version__},
        }
        write_json(folder / RECORD, record | notes)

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
            tensors = load_file(folder / WEIGHTS)
            if record["format"] == 1:
                record, tensors = from_format_1(record, tensors)
            heads = [{r: Head.from_json(h) for r, h in pair.items()} for pair in record["heads"]]
            view = ModelSettings(**record["model"]), record["interpolation"]
            return cls(*view, record["classes"], record["findings"], heads, tensors)
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise SafeshiftError(f"The model in {folder} cannot be read: {error!r}") from error


def version() -> str:
    return next((found.version for found in metadata.distributions(name="safeshift")), "unknown")
