"""The files of one run. docs/formats.md describes them."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safeshift.errors import SafeshiftError
from safeshift.files import key_of, read_json
from safeshift.specs import Inputs

FORMAT = 1


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def curve(self) -> Path:
        return self.path / "curve.csv"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def source_predictions(self) -> Path:
        return self.path / "predictions" / "source_holdout.csv"

    def predictions(self, target: Inputs, unadapted: bool = False) -> Path:
        name = f"{target.cohort.domain}-{key_of(asdict(target))}{'-unadapted' * unadapted}"
        return self.path / "predictions" / f"{name}.csv"

    def snapshot(self, step: int) -> Path:
        return self.path / "snapshots" / f"{step:07d}.safetensors"

    @property
    def snapshots(self) -> list[Path]:
        return sorted(self.path.glob("snapshots/[0-9]*.safetensors"))

    @property
    def record(self) -> Path:
        """Written last: a run that has it is finished."""
        return self.path / "run.json"

    def read_record(self) -> dict[str, Any]:
        record = read_json(self.record)
        if record["format"] > FORMAT:
            raise SafeshiftError(f"{self.record} was written by a newer safeshift. Upgrade.")
        return record
