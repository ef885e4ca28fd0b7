"""The request of each kind of job, and what carries it out. `safeshift step` calls these."""

import os
import traceback
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from safeshift.code import Code, changed_since
from safeshift.data.cohort import CACHE, Labels
from safeshift.data.fingerprint import Fingerprint
from safeshift.data.labels import LabelPolicy
from safeshift.data.pretrained import require_weights, weights_path
from safeshift.data.row_keys import copies_per_image, disturbed_keys
from safeshift.data.sets.registry import Whereabouts
from safeshift.errors import SafeshiftError
from safeshift.files import (
    file_digest,
    from_json,
    read_cached_json,
    read_json,
    write_json,
    write_text,
)
from safeshift.image_cache import ImageCache
from safeshift.progress import say
from safeshift.reporting.manifest import Manifest
from safeshift.run_folder import Inputs, RunFolder, RunSpec, open_domain
from safeshift.specs import EvaluationSettings
from safeshift.workflow import preprocess
from safeshift.workflow.gpu_slots import claim_gpu

if TYPE_CHECKING:
    import torch


@dataclass
class Machine:
    threads: int = 1
    gpu_slots: int = 1
    checkpoint_seconds: float = 300

    @cached_property
    def device(self) -> "torch.device":
        """Claimed on first use, until the job ends."""
        # Runs share what was compiled. Importing timm would already settle on another folder.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str((CACHE / "compiled").resolve()))
        self.slot = claim_gpu(self.gpu_slots)
        from safeshift.training.device import choose_device

        return choose_device(self.threads)


@dataclass(frozen=True)
class Request:
    code: Code  # as it was when the job was planned

    def carry_out(self, machine: Machine) -> None:
        raise NotImplementedError

    def require_its_code(self) -> None:
        """A job can wait for days. Newer code must not store results under the old code's key."""
        if changed := ", ".join(changed_since(self.code)):
            raise SafeshiftError(
                f"The code changed after this job was planned: {changed}. Run again."
            )


@dataclass(frozen=True)
class ReadLabels(Request):
    data_set: Whereabouts
    policy: LabelPolicy
    table: Path

    def carry_out(self, machine: Machine) -> None:
        preprocess.write_labels(self.data_set.open(), self.policy, self.table)


@dataclass(frozen=True)
class Preprocess(Request):
    data_set: Whereabouts
    table: Path
    cache: ImageCache
    skip_broken: bool
    shared_classes: list[int]
    reading: str
    fingerprint: Path

    def carry_out(self, machine: Machine) -> None:
        given = (
            self.data_set.open(),
            preprocess.read_labels(self.table),
            self.cache,
            machine.threads,
        )
        found = preprocess.preprocess(*given, self.skip_broken, self.shared_classes, self.reading)
        write_json(self.fingerprint, found)


@dataclass(frozen=True)
class FetchBackbone(Request):
    backbone: str

    def carry_out(self, machine: Machine) -> None:
        from safeshift.models.fetch import fetch_weights

        fetch_weights(self.backbone, weights_path(self.backbone))


@dataclass(frozen=True)
class Embed(Request):
    cache: ImageCache
    fingerprint: Path
    class_names: tuple[str, ...] = ()  # of an object domain

    def carry_out(self, machine: Machine) -> None:
        device, model = machine.device, self.cache.model
        from safeshift.models.embed import add_names, for_inference, frozen_backbone

        require_weights(model, self.cache.backbone_sha256)
        cohort = from_json(Fingerprint, read_json(self.fingerprint)).cohort
        backbone = for_inference(frozen_backbone(model), device)
        self.cache.embed(cohort.domain, digests := cohort.read()["digest"].tolist(), backbone)
        if model.views and self.class_names:
            copies = disturbed_keys(digests, copies_per_image(len(digests)))
            self.cache.embed(f"disturbed copies of {cohort.domain}", copies, backbone)
            if reader := model.text_backbone:
                add_names(self.class_names, self.cache.store, reader, weights_path(reader))
        write_text(self.cache.store.receipt(cohort.key), "")


@dataclass(frozen=True)
class OneRun:
    spec: RunSpec
    folder: RunFolder
    targets: list[Inputs]  # to predict
    provenance: dict[str, Any]

    @property
    def is_done(self) -> bool:
        return all(
            map(Path.exists, [self.folder.record, *map(self.folder.predictions, self.targets)])
        )


@dataclass(frozen=True)
class Train(Request):
    """Each run is trained, resumed or skipped on its own, and then predicts what it lacks."""

    runs: list[OneRun]

    def carry_out(self, machine: Machine) -> None:
        waiting, failures = [run for run in self.runs if not run.is_done], []
        say(f"{len(self.runs) - len(waiting)} of this job's {len(self.runs)} run(s) were finished.")
        for run in waiting:
            device = machine.device
            try:
                self.complete(run, device, machine.checkpoint_seconds)
            except Exception as error:  # the others still get their turn
                if len(self.runs) == 1:
                    raise
                if not isinstance(error, SafeshiftError):
                    traceback.print_exc()
                failures.append(f"{run.folder.path}: {error}")
        if failures:
            raise SafeshiftError(" ".join(failures))

    def complete(self, run: OneRun, device: "torch.device", seconds: float) -> None:
        from safeshift.training.run import predict_target, train

        # A job may outlive its controller, and the next controller asks for the same run.
        with FileLock(run.folder.path / ".lock"):
            self.require_its_code()  # again, after the wait for the GPU and the lock
            if not run.folder.record.exists():
                train(run.spec, run.folder, device, seconds, run.provenance)
            for target in run.targets:
                if not run.folder.predictions(target).exists():
                    predict_target(run.spec, run.folder, target, device)


@dataclass(frozen=True)
class Analyse(Request):
    analysis: str  # a function of training/analyses.py
    spec: RunSpec
    folder: RunFolder
    target: Inputs
    labels: Labels
    result: Path

    def carry_out(self, machine: Machine) -> None:
        device = machine.device
        from safeshift.models.loader import Loader
        from safeshift.training import analyses
        from safeshift.training.run import load_method

        method = load_method(self.spec, self.folder, device)
        sides = {"source": self.spec.source, "target": self.target}
        loaders = {
            k: Loader(open_domain(v).rows, self.spec.model, device) for k, v in sides.items()
        }
        labels = {"source": self.spec.source_labels.read(), "target": self.labels.read()}
        run = analyses.Finished(method, loaders, labels, self.spec.seed)
        write_json(self.result, getattr(analyses, self.analysis)(run))


@dataclass(frozen=True)
class OneScore:
    metric: str
    target: Inputs
    labels: Labels
    run: RunFolder
    unadapted: bool
    result: Path


@dataclass(frozen=True)
class Evaluate(Request):
    settings: EvaluationSettings
    scores: list[OneScore]

    def carry_out(self, machine: Machine) -> None:
        from safeshift.evaluation.scores import Scorer

        scorer_of = cache(Scorer)  # the runs of a task share their bootstrap resamples
        for score in self.scores:
            if not score.result.exists():
                scorer = scorer_of(score.metric, score.target, score.labels, self.settings)
                write_json(score.result, scorer.score(score.run, score.unadapted))


@dataclass(frozen=True)
class BuildReport(Request):
    manifest: Manifest
    receipt: Path

    def carry_out(self, machine: Machine) -> None:
        from safeshift.reporting.build import build

        build(self.manifest)
        write_json(self.receipt, list(map(file_digest, self.manifest.files)))

    @property
    def is_done(self) -> bool:
        """Reports keep fixed names, and git and DVC reset their times, so only content can tell."""
        if not all(map(os.path.exists, self.manifest.files)):
            return False
        return read_cached_json(self.receipt) == list(map(file_digest, self.manifest.files))


STEPS: dict[str, type[Request]] = {
    "labels": ReadLabels,
    "preprocess": Preprocess,
    "backbone": FetchBackbone,
    "embed": Embed,
    "train": Train,
    "predict": Train,
    "analyse": Analyse,
    "evaluate": Evaluate,
    "report": BuildReport,
}


def carry_out(step: str, path: Path, machine: Machine) -> None:
    try:
        request = from_json(STEPS[step], read_json(path)["request"])
    except (KeyError, TypeError, ValueError) as error:
        raise SafeshiftError(f"{path} is no request of a step {step!r}. Plan it again.") from error
    request.require_its_code()
    request.carry_out(machine)
