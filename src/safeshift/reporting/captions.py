"""What every report says about how it was made, worked out from the settings that were used."""

from collections.abc import Iterable
from typing import Any

from safeshift.data.object_sets import DIGITS
from safeshift.reporting.results import Results

HOW_TO_REPRODUCE = (
    "For the paper's setting, get its data (docs/data.md) and run with "
    "`--config preset=paper` on a GPU."
)
NOTICES = {
    "demo": "DEMO preset, NOT the paper's results: handwritten digits stand in for its images.",
    "frozen": "FROZEN preset, NOT the paper's results: the backbone is not fine-tuned.",
}

PAPER_MODEL = {"backbone": "resnet50.tv_in1k", "pretrained": True, "image_size": 256, "crop": 224}
PAPER_POLICY = {
    "uncertain": "positive",
    "blank": "negative",
    "views": "frontal",
    "one_image_per_patient": False,
}
PAPER_STEPS, BIFINE_STEPS = 10_000, 1_000
FRONTAL_IMAGES = {"chexpert": 191_027, "mimic": 243_000, "nih": 112_120, "openi": 3_818}


def preset_notice(preset: str) -> str:
    if preset == "paper":
        return "PAPER preset. Each report's caption lists its departures from the paper."
    notice = NOTICES.get(preset, f"Preset {preset}, NOT the paper's results.")
    return f"{notice} {HOW_TO_REPRODUCE}"


def headline(results: Results) -> str:
    """The one line that no reader should miss."""
    if results.preset == "paper" and (departures(results) or results.manifest["changed_settings"]):
        return (
            "PAPER preset on a REDUCED or changed setting, NOT the paper's results. "
            "For those, undo the departures that the caption lists."
        )
    return preset_notice(results.preset)


def provenance(results: Results) -> list[str]:
    manifest = results.manifest
    if not manifest["cells"]:
        return [f"Preset: {results.preset}."]
    model = manifest["model"]
    weights = "pretrained" if model["pretrained"] else "from random weights"
    recipes = [*manifest["recipes"].values(), *manifest["partial_recipes"].values()]
    training = [recipe["training"] for recipe in recipes]
    steps, batch = (either(t[key] for t in training) for key in ("steps", "batch_size"))
    scores = [*results.scored["score"], *results.objects["score"]]
    hardware = [score["run"]["hardware"] for score in scores]
    devices = either(f"{used['device']} in {used['precision']}" for used in hardware)
    scored = "the whole target"
    if share := manifest["target_holdout"]:
        scored = f"{share:.0%} of the target's patients, held out from adaptation"
    changes, edited = departures(results), "; ".join(manifest["changed_settings"])
    if manifest["recipes"]:
        changes.append("run length, batches and DCA's threshold are our choices")
    if manifest["partial_recipes"]:
        changes.append("BiFine's coefficients and its weight w2 are our reading")
    return [
        f"Preset: {results.preset}. Backbone: {model['backbone']}, {weights}, "
        f"{'frozen' if model['frozen'] else 'trained'}, at {model['crop']} px. "
        f"{steps} steps of {batch} images.",
        "Data: " + "; ".join(size_of(name, pin) for name, pin in manifest["pins"].items()) + ".",
        f"Seeds: {', '.join(map(str, manifest['seeds']))}; values are means over them. "
        f"Hardware: {devices or 'none'}.",
        f"Checkpoint: the last, chosen without target labels. Scored on {scored}.",
        f"Departures from the paper: {'; '.join(changes)} (docs/methods.md).",
        *[f"Changed from the shipped settings: {edited}."] * bool(edited),
    ]


def either(values: Iterable[Any]) -> str:
    return " or ".join(map(str, sorted(set(values))))


def size_of(name: str, pin: dict[str, Any]) -> str:
    parts = [f"{name}, {pin['images']:,} images"]
    if "views" in pin:
        parts[0] += f" ({pin['views']['shared']['images']:,} as a partial target)"
    else:
        parts[0] += f" of {pin['patients']:,} patients"
    parts += [f"{pin[kind]:,} {kind} files left out" for kind in ("missing", "broken") if pin[kind]]
    return ", ".join([*parts, *filter(None, [pin["note"].rstrip(".")])])


def departures(results: Results) -> list[str]:
    manifest = results.manifest
    if results.preset == "demo":
        return ["other data and another network"]
    found = changed(manifest["model"], PAPER_MODEL)
    if manifest["recipes"]:
        found += x_ray_departures(manifest)
    if manifest["partial_recipes"]:
        found += object_departures(manifest)
    return found


def changed(settings: dict[str, Any], expected: dict[str, Any]) -> list[str]:
    differing = [key for key in expected if settings[key] != expected[key]]
    return [f"{key} is {settings[key]}, not {expected[key]}" for key in differing]


def object_departures(manifest: dict[str, Any]) -> list[str]:
    found = [f"{name} keeps other classes" for name in manifest["changed_partial_classes"]]
    if manifest["model"]["frozen"]:
        found.append(
            "the backbone is frozen and there is no augmentation; SAN's discriminators are "
            "narrower, AR's critic trains for less long, and baselines have shorter runs"
        )
    steps = min(recipe["training"]["steps"] for recipe in manifest["partial_recipes"].values())
    if steps < BIFINE_STEPS:
        found.append(f"a run lasts {steps} steps, not {BIFINE_STEPS:,}")
    if any(name.startswith(DIGITS.name) for name in manifest["pins"]):
        found.append("the digits are not the paper's, and meet the demo's network")
    return found


def x_ray_departures(manifest: dict[str, Any]) -> list[str]:
    found = changed(manifest["policy"], PAPER_POLICY)
    if manifest["model"]["frozen"]:
        found.append(
            "the backbone is frozen and there is no augmentation, so MCD gets a bottleneck, CST's "
            "cycle loss reads the bottleneck, its strong view is dropout, and DCA mixes features"
        )
    steps = {recipe["training"]["steps"] for recipe in manifest["recipes"].values()}
    if steps != {PAPER_STEPS}:
        found.append(f"runs last {either(steps)} steps, not {PAPER_STEPS:,}")
    if set(manifest["domains"]) != set(FRONTAL_IMAGES):
        found.append(f"the hospitals are {', '.join(manifest['domains'])}, not the paper's four")
    for name, pin in manifest["pins"].items():
        if pin["images"] < 0.95 * FRONTAL_IMAGES.get(name, 0):
            found.append(f"{name} is a subset of its roughly {FRONTAL_IMAGES[name]:,} images")
    return found


def task_note(results: Results, task: str, analysis: str) -> str:
    papers = results.manifest["paper_tasks"][analysis]
    if task == papers:
        return f"Task: {task}, as in the paper."
    return f"Task: {task}, because the paper's {papers} is not in this study."
