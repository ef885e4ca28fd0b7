"""What every report says about how it was made, worked out from the settings that were used."""

from collections.abc import Iterable
from typing import Any

from safeshift.data.findings import DIGIT_OF
from safeshift.data.fingerprint import Fingerprint
from safeshift.reporting.results import Results

HOW_TO_REPRODUCE = (
    "For the paper's setting, get its data (docs/data.md) and run with "
    "`--config preset=paper` on a GPU."
)
NOTICES = {
    "demo": "DEMO preset, NOT the paper's results: handwritten digits stand in for its images.",
    "tail": "TAIL preset, NOT the paper's results: only the backbone's last stage is fine-tuned.",
    "frozen": "FROZEN preset, NOT the paper's results: the backbone is not fine-tuned.",
}
OWN_DEMO = (
    "DEMO preset: a small network, from random weights, on tiny copies of the images. "
    "For a result, run with `--config preset=frozen`."
)


def preset_notice(preset: str) -> str:
    if preset == "paper":
        return "PAPER preset. Each report's caption lists its departures from the paper."
    notice = NOTICES.get(preset, f"Preset {preset}, NOT the paper's results.")
    return f"{notice} {HOW_TO_REPRODUCE}"


def headline(results: Results) -> str:
    """The one line that no reader should miss."""
    manifest = results.manifest
    if manifest.is_own:
        return OWN_DEMO if manifest.preset == "demo" else f"Own set, {manifest.preset} preset."
    if manifest.preset == "paper" and (manifest.departures or manifest.changed_settings):
        return (
            "PAPER preset on a REDUCED or changed setting, NOT the paper's results. "
            "For those, undo the departures that the caption lists."
        )
    return preset_notice(manifest.preset)


def short_headline(results: Results) -> str:
    """Without its advice, for a table or figure that goes into a paper."""
    return headline(results).partition(" For ")[0]


def provenance(results: Results) -> list[str]:
    manifest, model = results.manifest, results.manifest.model
    if not manifest.results:
        return [f"Preset: {manifest.preset}."]
    weights = "pretrained" if model.pretrained else "from random weights"
    trained = "frozen" if model.frozen else "its last stage trained" if model.tail else "trained"
    steps, batch = (
        either(vars(t)[key] for t in manifest.training) for key in ("steps", "batch_size")
    )
    hardware = [score["run"]["hardware"] for score in results.scored["score"]]
    devices = either(f"{used['device']} in {used['precision']}" for used in hardware)
    scored = "the whole target"
    if share := manifest.target_holdout:
        scored = f"{share:.0%} of the target's patients, held out from adaptation"
    departures = "; ".join([*manifest.departures, *manifest.our_choices])
    edited = "; ".join(manifest.changed_settings)
    return [
        *dict.fromkeys(manifest.notes),
        f"Preset: {manifest.preset}. Backbone: {' and '.join(model.backbones)}, {weights}, "
        f"{trained}, at {model.crop} px. "
        f"{steps} steps of {batch} images.",
        f"Data: {'; '.join(map(size_of, manifest.fingerprints.values()))}.",
        f"Seeds: {', '.join(map(str, manifest.seeds))}; values are means over them. "
        f"Hardware: {devices or 'none'}.",
        f"Checkpoint: the last, chosen without target labels. Scored on {scored}.",
        *[f"Departures from the paper: {departures} (docs/methods.md)."] * bool(departures),
        *[f"Changed from the shipped settings: {edited}."] * bool(edited),
    ]


def finding_in_words(finding: str, results: Results) -> str:
    is_digit = results.preset == "demo" and not results.manifest.is_own
    return f"the digit {DIGIT_OF[finding]}, in place of {finding}" if is_digit else finding


def either(values: Iterable[Any]) -> str:
    return " or ".join(map(str, sorted(set(values))))


def size_of(domain: Fingerprint) -> str:
    size = f"of {domain.patients:,} patients" * (domain.patients < domain.images)
    if partial := domain.splits.get("shared"):
        size = f"({partial.images:,} as a partial target)" * (partial.images < domain.images)
    left_out = {"missing": domain.missing, "broken": domain.broken}
    parts = [f"{domain.cohort.domain}, {domain.images:,} images {size}".strip()]
    parts += [f"{count:,} {kind} files left out" for kind, count in left_out.items() if count]
    return ", ".join([*parts, *filter(None, [domain.note.rstrip(".")])])
