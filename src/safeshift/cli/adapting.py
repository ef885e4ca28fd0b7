"""The commands for a user's own images. docs/adapting.md describes them."""

from pathlib import Path
from typing import Annotated

import typer

import safeshift

LABELLED = "A folder of class folders, or a table with `path` and `label` or 0/1 findings."
UNLABELLED = "Any folder of images, or a table with `path`. Labels are ignored."

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing result.")]
SkipBroken = Annotated[
    bool, typer.Option("--skip-broken", help="Leave out files that are missing or damaged.")
]


def adapt(
    source: Annotated[Path, typer.Argument(help=LABELLED)],
    target: Annotated[Path, typer.Argument(help=UNLABELLED)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    method: Annotated[str, typer.Option(help="safe, or any method of the studies.")] = "safe",
    backbone: Annotated[
        str | None, typer.Option(help="A timm model, or `small`. By default, DINOv2-S.")
    ] = None,
    weights: Annotated[
        Path | None,
        typer.Option(help="The backbone's weights, as safetensors. Nothing is fetched."),
    ] = None,
    finetune: Annotated[bool, typer.Option("--finetune", help="Train the backbone too.")] = False,
    steps: Annotated[int | None, typer.Option(help="The length of training, if any.")] = None,
    seed: int = 0,
    sensitivity: Annotated[
        float, typer.Option(help="The share of the source's positives that a decision finds.")
    ] = 0.8,
    finding: Annotated[
        list[str] | None, typer.Option(help="Use only this column of SOURCE. Repeatable.")
    ] = None,
    classes: Annotated[
        list[str] | None, typer.Option("--class", help="Learn only this class. Repeatable.")
    ] = None,
    label_column: Annotated[
        str | None, typer.Option(help="The column of SOURCE that holds the classes.")
    ] = None,
    patient_column: Annotated[
        str | None, typer.Option(help="The column of SOURCE that names patients, or `none`.")
    ] = None,
    class_depth: Annotated[
        int | None, typer.Option(help="The level of SOURCE's folders that names the classes.")
    ] = None,
    show_images: Annotated[
        bool, typer.Option("--show-images", help="Put some changed images and paths on the page.")
    ] = False,
    skip_broken: SkipBroken = False,
    overwrite: Overwrite = False,
) -> None:
    """Fit a classifier to labelled images, and adapt it to unlabelled ones from another site."""
    result = safeshift.adapt(
        source,
        target,
        out,
        method=method,
        backbone=backbone,
        weights=weights,
        finetune=finetune,
        steps=steps,
        seed=seed,
        sensitivity=sensitivity,
        findings=finding or (),
        classes=classes or (),
        label_column=label_column,
        patient_column=patient_column,
        class_depth=class_depth,
        show_images=show_images,
        skip_broken=skip_broken,
        overwrite=overwrite,
    )
    print(f"{result.summary}\nOpen {result.report}.")


def predict(
    model: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `adapt` wrote.")],
    images: Annotated[Path, typer.Argument(help=UNLABELLED)],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write.")],
    skip_broken: SkipBroken = False,
    overwrite: Overwrite = False,
) -> None:
    """Classify images with an adapted model. It needs neither the source nor the target."""
    table = safeshift.predict(model, images, out, skip_broken=skip_broken, overwrite=overwrite)
    print(f"Wrote {len(table):,} predictions to {out}.")


def evaluate(
    predictions: Annotated[Path, typer.Argument(metavar="FILE.csv", help="From adapt or predict.")],
    labels: Annotated[Path, typer.Argument(help=f"{LABELLED} audit.csv is one.")],
) -> None:
    """Say whether adapting helped, from labels for some or all of the images."""
    for comparison in safeshift.evaluate(predictions, labels):
        print(comparison)
