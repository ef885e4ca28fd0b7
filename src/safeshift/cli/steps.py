"""`safeshift step ...`: the commands that the workflow's rules call, one request file each."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from safeshift.errors import SafeshiftError
from safeshift.files import file_digest, read_json, write_json, write_text
from safeshift.progress import say

if TYPE_CHECKING:
    import torch

    from safeshift.data.sets.base import DataSet

app = typer.Typer(help="Carry out one job of the workflow, from its request in results/jobs/.")

Request = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The job's JSON file.")]
Threads = Annotated[int, typer.Option(min=1)]
Slots = Annotated[int, typer.Option(min=1, help="How many jobs may share one GPU.")]


def read_request(request: Path) -> dict[str, Any]:
    """A job can wait for days. Newer code must not store its result under the old code's key."""
    from safeshift.code import changed_since

    job = read_json(request)
    if changed := ", ".join(changed_since(job["code"])):
        raise SafeshiftError(f"The code changed after this job was planned: {changed}. Run again.")
    return job


def data_set_of(job: dict[str, Any]) -> "DataSet":
    from safeshift.data.sets.registry import OwnHospital, open_data_set

    own = {job["domain"]: OwnHospital(**job["own"])} if job["own"] else {}
    return open_data_set(job["domain"], Path(job["data_root"]), own)


@contextmanager
def claim_device(threads: int, gpu_slots: int) -> Iterator["torch.device"]:
    from safeshift.data.cohort import CACHE
    from safeshift.workflow.gpu_slots import gpu_slot

    # Runs share what was compiled. Importing timm would already settle on another folder.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str((CACHE / "compiled").resolve()))
    with gpu_slot(gpu_slots):
        from safeshift.training.device import choose_device

        yield choose_device(threads)


@app.command()
def labels(request: Request) -> None:
    """Read a data set's label files and binarize them."""
    from safeshift.data.labels import LabelPolicy, binarize, count_labels

    job = read_request(request)
    data_set = data_set_of(job)
    table = data_set.read()
    if not data_set.classes:
        table = binarize(table, LabelPolicy(**job["policy"]))
    if table.empty:
        raise SafeshiftError(
            f"{data_set.name} has no image under the label policy {job['policy']}."
        )
    write_text(Path(job["table"]), table.to_csv(index=False))
    counts = {} if data_set.classes else count_labels(table)
    summary = {"listed": len(table), "label_counts": counts, "note": data_set.note}
    summary["table_sha256"] = file_digest(job["table"])
    write_json(Path(job["table"]).with_suffix(".json"), summary)
    say(f"{data_set.name}: {len(table)} images")


@app.command()
def preprocess(request: Request, threads: Threads = 1) -> None:
    """Hash and decode a data set's images into the cache, and pin the result."""
    import pandas as pd

    from safeshift.data import preprocess as data
    from safeshift.data.findings import FINDINGS
    from safeshift.data.store import RowStore

    job = read_request(request)
    listing, pin = Path(job["table"]), Path(job["pin"])
    table = pd.read_csv(
        listing,
        dtype={"image": str, "patient": str} | dict.fromkeys(FINDINGS, "Int8"),
        keep_default_na=False,
        na_values=dict.fromkeys(FINDINGS, ""),
    )
    store = RowStore(pin.parent)
    found = data.preprocess(
        data_set_of(job),
        table,
        store,
        job["size"],
        job["skip_broken"],
        threads,
        job["shared_classes"],
        job["interpolation"],
    )
    summary = read_json(listing.with_suffix(".json"))
    del summary["table_sha256"]
    write_json(pin, {"reading": job["reading"], **summary, **found})


@app.command()
def backbone(request: Request) -> None:
    """Fetch a backbone's pretrained weights."""
    from safeshift.data.pretrained import weights_path
    from safeshift.models.fetch import fetch_weights

    name = read_json(request)["backbone"]
    fetch_weights(name, weights_path(name))


@app.command()
def embed(request: Request, threads: Threads = 1, gpu_slots: Slots = 1) -> None:
    """Compute a frozen backbone's features for the images that lack them."""
    job = read_request(request)
    with claim_device(threads, gpu_slots) as device:
        from safeshift.data.pretrained import require_weights
        from safeshift.data.store import RowStore
        from safeshift.specs import Inputs, ModelSettings
        from safeshift.training.embed import embed

        features, model = RowStore(Path(job["features"])), ModelSettings(**job["model"])
        require_weights(model.backbone, job["backbone_sha256"])
        embed(Inputs.from_json(job["pixels"]), features, model, device)


@app.command()
def train(
    request: Request, threads: Threads = 1, gpu_slots: Slots = 1, checkpoint_seconds: float = 300
) -> None:
    """Train or resume a run unless it is finished, then make the predictions that it lacks."""
    from filelock import FileLock

    from safeshift.run_folder import RunFolder
    from safeshift.specs import Inputs, RunSpec

    job = read_request(request)
    spec, run = RunSpec.from_json(job["spec"]), RunFolder(Path(job["run"]))
    # A job may outlive its controller, and the next controller asks for the same run.
    with FileLock(run.path / ".lock"):
        targets = [Inputs.from_json(target) for target in job["predict_on"]]
        targets = [target for target in targets if not run.predictions(target).exists()]
        if run.record.exists() and not targets:
            say(f"{run.path} is finished already.")
            return
        with claim_device(threads, gpu_slots) as device:
            from safeshift.training.run import predict_target, train

            read_request(request)  # again, after the wait for the lock and the GPU
            if not run.record.exists():
                provenance = {key: job[key] for key in ("preset", "finding", "code")}
                train(spec, run, device, checkpoint_seconds, provenance)
            for target in targets:
                predict_target(spec, run, target, device)


@app.command()
def analyse(request: Request, threads: Threads = 1, gpu_slots: Slots = 1) -> None:
    """Compute the singular values or the t-SNE map of a finished run's features."""
    job = read_request(request)
    with claim_device(threads, gpu_slots) as device:
        from safeshift.data.cohort import Labels
        from safeshift.run_folder import RunFolder
        from safeshift.specs import Inputs, RunSpec
        from safeshift.training.spectra import spectra
        from safeshift.training.tsne import tsne

        run = RunSpec.from_json(job["spec"]), RunFolder(Path(job["run"]))
        target, result = Inputs.from_json(job["predict_on"][0]), Path(job["result"])
        if job["analysis"] == "spectra":
            write_json(result, spectra(*run, target, device))
        else:
            write_json(result, tsne(*run, target, Labels(**job["labels"]), device))


@app.command()
def evaluate(request: Request) -> None:
    """Score finished runs against a target's labels."""
    from safeshift.data.cohort import Labels
    from safeshift.evaluation.class_scores import ClassScorer
    from safeshift.evaluation.scores import EvaluationSettings, Scorer
    from safeshift.run_folder import RunFolder
    from safeshift.specs import Inputs

    job = read_request(request)
    target, settings = (Inputs.from_json(job["target"]), Labels(**job["labels"])), job["settings"]
    scorer = Scorer(*target, EvaluationSettings(**settings)) if settings else ClassScorer(*target)
    for score, (run, unadapted) in job["scores"].items():
        if not Path(score).exists():
            write_json(Path(score), scorer.score(RunFolder(Path(run)), unadapted))


@app.command()
def report(request: Request) -> None:
    """Build a table, a figure or the page from its manifest."""
    from safeshift.reporting.build import build
    from safeshift.workflow.jobs import sign_receipt

    manifest = read_json(request)
    build(manifest)
    sign_receipt(request, manifest["files"])
