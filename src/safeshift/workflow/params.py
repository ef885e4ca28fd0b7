"""Reading and checking a study's params.yaml."""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from safeshift.data.findings import FINDINGS
from safeshift.data.labels import LabelPolicy
from safeshift.data.object_sets import OBJECT_DOMAINS, OBJECT_SETS, REAL_SETS
from safeshift.data.protocols import PROTOCOLS
from safeshift.data.sets.registry import BUILT_IN, DEMO_DOMAINS, HOSPITALS, OwnHospital
from safeshift.errors import SafeshiftError
from safeshift.kinds import Fraction, Positive, Weight
from safeshift.registry import built_in
from safeshift.settings import (
    Name,
    Section,
    Settings,
    SettingsError,
    SpecialCase,
    merged,
    read_yaml,
    require,
    told,
)
from safeshift.specs import SMALL_BACKBONE, EvaluationSettings, ModelSettings

PARAMS_FILE = Path("params.yaml")


def distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice")
    return values


def listed(value: Any) -> Any:
    """Accept `seeds=1` and `hospitals=nih,openi`."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return [value] if isinstance(value, int) else value


SOME, LISTED, DISTINCT = Field(min_length=1), BeforeValidator(listed), AfterValidator(distinct)
Names = Annotated[list[Name], SOME, LISTED, DISTINCT]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class SensitivityAnalysis(Section):
    spectral_weight: Annotated[list[Weight], SOME, DISTINCT]
    eta: Annotated[list[Positive], SOME, DISTINCT]


class Tuning(Section):
    row: Name
    grid: Annotated[dict[Name, Annotated[list[Any], SOME]], SOME]


class Params(Settings):
    data_root: Annotated[Path, AfterValidator(Path.expanduser)]
    hospitals: Names
    seeds: Annotated[list[Seed], SOME, LISTED, DISTINCT]
    demo_domains: Names
    object_sets: Annotated[list[Name], LISTED, DISTINCT]
    object_tasks: Annotated[list[str], SOME, LISTED]
    closed_set: bool
    partial_classes: dict[Name, Annotated[list[str], SOME]]
    own_hospitals: dict[Name, OwnHospital]
    reports: Annotated[list[str], SOME, LISTED]
    findings: Names
    share: Literal["shareable", "everything"]
    labels: LabelPolicy
    skip_broken_images: bool
    target_holdout: Fraction
    evaluation: EvaluationSettings
    tuning: Tuning
    rows: Names
    sensitivity_analysis: SensitivityAnalysis
    checkpoint_seconds: Weight


def validate(config: Mapping[str, Any]) -> Params:
    try:
        params = Params.model_validate(config)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, p['loc']))}: {told(p)}" for p in error.errors()]
        raise SettingsError(*problems) from None
    require(params.preset, params.presets, "preset", "there is no preset")
    if taken := sorted(set(params.own_hospitals) & BUILT_IN):
        raise SettingsError(f"own_hospitals.{taken[0]}: that name belongs to a built-in data set")
    for key, known in {
        "hospitals": [*HOSPITALS, *params.own_hospitals],
        "demo_domains": DEMO_DOMAINS,
        "findings": FINDINGS,
        "rows": ["all", *params.methods, *params.partial_methods],
        "object_sets": [found.name for found in REAL_SETS],
        "object_tasks": ["all", *("->".join(t) for s in OBJECT_SETS.values() for t in s.tasks)],
        "partial_classes": OBJECT_SETS,
    }.items():
        for name in getattr(params, key):
            require(name, known, key)
    for name, classes in params.partial_classes.items():
        for kept in classes:
            require(kept, OBJECT_SETS[name].classes, f"partial_classes.{name}", "there is no class")
    for name, preset in params.presets.items():
        check_model(preset.model, f"presets.{name}.model")
        for section in ("methods", "partial_methods"):
            rows = getattr(params, section)
            for row in getattr(preset, section):
                require(row, [*rows, *built_in()], f"presets.{name}.{section}")
            for row in rows:
                params.under(name).config(section, row)
    for index, special in enumerate(params.special_cases):
        check_special_case(params, special, f"special_cases.{index}")
    return params


def check_special_case(params: Params, special: SpecialCase, place: str) -> None:
    domains = [domain for _, domain in OBJECT_DOMAINS.values()]
    choices = {
        "set": [*OBJECT_SETS],
        "protocol": [*PROTOCOLS],
        "source": domains,
        "target": domains,
    }
    for key, known in choices.items():
        require(getattr(special.when, key), {"", *known}, f"{place}.when.{key}")
    for row in special.methods:
        require(row, [*params.partial_methods, *built_in()], f"{place}.methods")
        if row in params.partial_methods:
            params.config("partial_methods", row, special.when)


def check_model(model: ModelSettings, place: str) -> None:
    if model.crop > model.image_size:
        raise SettingsError(f"{place}.crop: {model.crop} exceeds image_size, {model.image_size}")
    if model.backbone == SMALL_BACKBONE and model.pretrained:
        raise SettingsError(f"{place}.pretrained: the small backbone has no pretrained weights")
    for key, name in [("backbone", model.backbone), *(("beside", name) for name in model.beside)]:
        if not name.replace(".", "").replace("_", "").replace("-", "").isalnum():
            raise SettingsError(f"{place}.{key}: {name!r} is not the name of a timm model")
    if len(set(model.backbones)) < len(model.backbones):
        raise SettingsError(f"{place}.beside: a backbone is listed twice")
    if model.beside and not model.views:
        raise SettingsError(f"{place}.beside: further backbones need views: true")
    if model.tail and model.frozen:
        raise SettingsError(f"{place}.tail: a frozen backbone has no stage that trains")
    if model.views and not model.frozen:
        raise SettingsError(f"{place}.views: only frozen backbones have views")


def load_params(overrides: Sequence[str] = (), files: Sequence[Path] = ()) -> Params:
    """params.yaml, changed as by Snakemake's `--configfile FILE` and `--config KEY=VALUE`."""
    if not PARAMS_FILE.exists():
        raise SafeshiftError(f"There is no {PARAMS_FILE} here. `safeshift init DIR` writes one.")
    layers = list(map(read_yaml, (PARAMS_FILE, *files)))
    try:
        for key, _, value in (override.partition("=") for override in overrides):
            layers.append({key: yaml.safe_load(value)})
    except yaml.YAMLError as error:
        raise SettingsError(str(error)) from None
    return validate(reduce(merged, layers))
