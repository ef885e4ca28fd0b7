"""The commands for a user's own images. docs/adapting.md describes them."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import safeshift

LABELLED = "A folder of class folders, or a table with `path` and `label` or 0/1 findings."
UNLABELLED = "Any folder of images, or a table with `path`. Labels are ignored."
SENSITIVITY = "The share of positives that a decision is to find."

ModelFolder = Annotated[Path, Argument(metavar="DIR", help="A folder that `adapt` or `fit` wrote.")]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Backbone = Annotated[
    str | None, Option(help="A timm model, or `small`. By default, DINOv2-S beside CLIP.")
]
Weights = Annotated[
    Path | None, Option(help="The backbone's weights, as safetensors. Nothing is fetched.")
]
ImageSize = Annotated[int | None, Option(help="In pixels. By default, the backbone's own.")]
Finetune = Annotated[bool, Option("--finetune", help="Train the backbone too.")]
Steps = Annotated[int | None, Option(help="The length of training, if any.")]
Findings = Annotated[
    list[str] | None, Option("--finding", help="Use only this column of SOURCE. Repeatable.")
]
Classes = Annotated[list[str] | None, Option("--class", help="Learn only this class. Repeatable.")]
LabelColumn = Annotated[str | None, Option(help="The column of SOURCE that holds the classes.")]
PatientColumn = Annotated[
    str | None, Option(help="The column of SOURCE that names patients, or `none`.")
]
ClassDepth = Annotated[
    int | None, Option(help="The level of SOURCE's folders that names the classes.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing result.")]
SkipBroken = Annotated[
    bool, Option("--skip-broken", help="Leave out files that are missing or damaged.")
]


def given(context: typer.Context) -> dict[str, Any]:
    """A command's options are its function's arguments."""
    return {name: value for name, value in context.params.items() if value is not None}


def adapt(
    context: typer.Context,
    source: Annotated[Path, Argument(help=f"{LABELLED} Or a folder that `fit` wrote.")],
    target: Annotated[Path, Argument(help=UNLABELLED)],
    out: OutFolder,
    labels: Annotated[
        Path | None, Option(help="Labels of some target images, such as to_label.csv.")
    ] = None,
    method: Annotated[str, Option(help="safe, or any method of the studies.")] = "safe",
    backbone: Backbone = None,
    weights: Weights = None,
    image_size: ImageSize = None,
    finetune: Finetune = False,
    steps: Steps = None,
    seed: int = 0,
    sensitivity: Annotated[float | None, Option(help=f"{SENSITIVITY} By default, 0.8.")] = None,
    findings: Findings = None,
    classes: Classes = None,
    label_column: LabelColumn = None,
    patient_column: PatientColumn = None,
    class_depth: ClassDepth = None,
    show_images: Annotated[
        bool, Option("--show-images", help="Write label.html, and put some images in the report.")
    ] = False,
    skip_broken: SkipBroken = False,
    overwrite: Overwrite = False,
) -> None:
    """Fit a classifier to labelled images, and adapt it to unlabelled ones from another site."""
    result = safeshift.adapt(**given(context))
    print(f"{result.summary}\nOpen {result.report}.")


def fit(
    context: typer.Context,
    source: Annotated[Path, Argument(help=LABELLED)],
    out: OutFolder,
    backbone: Backbone = None,
    weights: Weights = None,
    image_size: ImageSize = None,
    finetune: Finetune = False,
    steps: Steps = None,
    seed: int = 0,
    sensitivity: Annotated[float, Option(help=SENSITIVITY)] = 0.8,
    findings: Findings = None,
    classes: Classes = None,
    label_column: LabelColumn = None,
    patient_column: PatientColumn = None,
    class_depth: ClassDepth = None,
    skip_broken: SkipBroken = False,
    overwrite: Overwrite = False,
) -> None:
    """Fit a classifier where the labelled images are. The model holds nothing of any one."""
    print(f"Wrote {safeshift.fit(**given(context))}. Give it to `adapt` as SOURCE.")


def predict(
    context: typer.Context,
    model: ModelFolder,
    images: Annotated[Path, Argument(help=UNLABELLED)],
    out: Annotated[Path, Option(metavar="FILE.csv", help="The table to write.")],
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Show how the batch differs from the site.")
    ] = None,
    fail_on_drift: Annotated[
        bool, Option("--fail-on-drift", help="If it does, exit with status 3 after writing.")
    ] = False,
    skip_broken: SkipBroken = False,
    overwrite: Overwrite = False,
) -> None:
    """Classify images with an adapted model. It needs neither the source nor the target."""
    table = safeshift.predict(**given(context))
    print(f"Wrote {len(table):,} predictions to {out}.")
    print(table.attrs["drift"] or "This model cannot tell whether the batch looks like its site.")


def evaluate(
    context: typer.Context,
    predictions: Annotated[Path, Argument(metavar="FILE.csv", help="From adapt or predict.")],
    labels: Annotated[Path, Argument(help=f"{LABELLED} audit.csv is one.")],
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also draw ROC and reliability curves.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Say how good the model is, and whether adapting helped, from labels for some images."""
    for comparison in safeshift.evaluate(**given(context)):
        print(f"{comparison}\n{comparison.validation}")


def export(
    context: typer.Context,
    model: ModelFolder,
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Write the model as one ONNX file, which runs without safeshift."""
    safeshift.export(**given(context))
    print(f"Wrote {out}.")
