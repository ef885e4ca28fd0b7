"""Reading and checking a study's params.yaml."""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    PrivateAttr,
    ValidationError,
    model_validator,
)

from safeshift.data.class_names import class_key
from safeshift.data.findings import FINDINGS
from safeshift.data.labels import LabelPolicy
from safeshift.data.object_sets import OBJECT_DOMAINS, OBJECT_SETS, REAL_SETS, ObjectSet
from safeshift.data.protocols import PROTOCOLS
from safeshift.data.sets.own_folders import OwnSet
from safeshift.data.sets.registry import BUILT_IN, DEMO_DOMAINS, HOSPITALS, OwnHospital, Whereabouts
from safeshift.errors import SafeshiftError
from safeshift.kinds import Count, Fraction, Positive, Weight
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
from safeshift.specs import SMALL_BACKBONE, VALIDATORS, EvaluationSettings, ModelSettings
from safeshift.workflow.own_sets import check_own_set, described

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
ClassName = Annotated[str, Field(coerce_numbers_to_str=True)]
Values = Annotated[list[Any], SOME]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class SensitivityAnalysis(Section):
    spectral_weight: Annotated[list[Weight], SOME, DISTINCT]
    eta: Annotated[list[Positive], SOME, DISTINCT]
    sweeps: dict[Name, Annotated[dict[Name, Values], SOME]] = Field(default_factory=dict)


class Range(Section):
    low: FiniteFloat
    high: FiniteFloat
    log: bool = False

    @model_validator(mode="after")
    def check(self) -> Self:
        if self.high <= self.low or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 with log")
        return self


class Tuning(Section):
    row: Names
    grid: Annotated[dict[Name, Values | Range], SOME]
    study: Name = "bifine"
    validator: str = "iwcv"
    budget: Count | None = None
    seed: Seed = 0


class Params(Settings):
    data_root: Annotated[Path, AfterValidator(Path.expanduser)]
    hospitals: Names
    seeds: Annotated[list[Seed], SOME, LISTED, DISTINCT]
    demo_domains: Names
    object_sets: Annotated[list[Name], LISTED, DISTINCT]
    object_tasks: Annotated[list[str], SOME, LISTED]
    closed_set: bool
    partial_classes: dict[Name, Annotated[list[ClassName], SOME]]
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
    own_sets: dict[Name, OwnSet] = Field(default_factory=dict)
    printed_names: dict[str, str] = Field(default_factory=dict)
    _described: dict[str, ObjectSet] = PrivateAttr(default_factory=dict)

    def object_set(self, name: str) -> ObjectSet:
        """An own set's folders are looked at only once it is asked for."""
        if name in self.own_sets and name not in self._described:
            self._described[name] = described(name, self.own_sets[name])
        return self._described.get(name) or OBJECT_SETS[name]

    def whereabouts(self, name: str) -> Whereabouts:
        if "." in name:
            return Whereabouts(name, Path(), own_set=self.object_set(name.partition(".")[0]))
        asked = {f for own in self.own_sets.values() if name in own.hospitals for f in own.findings}
        findings = tuple(sorted(asked - set(FINDINGS)))
        return Whereabouts(name, self.data_root, self.own_hospitals.get(name), findings)

    def partial_target(self, object_set: ObjectSet) -> list[int]:
        """The classes that it keeps."""
        named = self.partial_classes.get(object_set.name, object_set.shared)
        kept = list(map(class_key, named)) if object_set.root else named
        for name in kept:
            place = f"partial_classes.{object_set.name}"
            require(name, object_set.classes, place, "there is no class")
        return sorted(set(map(object_set.classes.index, kept)))


def validate(config: Mapping[str, Any]) -> Params:
    try:
        params = Params.model_validate(config)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, p['loc']))}: {told(p)}" for p in error.errors()]
        raise SettingsError(*problems) from None
    require(params.preset, params.presets, "preset", "there is no preset")
    if taken := sorted(set(params.own_hospitals) & BUILT_IN):
        raise SettingsError(f"own_hospitals.{taken[0]}: that name belongs to a built-in data set")
    hospitals = [*HOSPITALS, *params.own_hospitals]
    for name, entry in params.own_sets.items():
        check_own_set(name, entry, hospitals)
    own = [name for name, entry in params.own_sets.items() if entry.root]
    for key, known in {
        "hospitals": hospitals,
        "demo_domains": DEMO_DOMAINS,
        "findings": FINDINGS,
        "rows": ["all", *params.methods, *params.partial_methods],
        "object_sets": [found.name for found in REAL_SETS],
        "object_tasks": known_tasks(params, own),
        "partial_classes": [*OBJECT_SETS, *own],
    }.items():
        for name in getattr(params, key):
            require(name, known, key)
    for name in params.partial_classes.keys() & OBJECT_SETS.keys():
        params.partial_target(OBJECT_SETS[name])
    rows = [*params.methods, *params.partial_methods]
    require(params.tuning.study, ["dca", "bifine", *params.own_sets], "tuning.study")
    require(params.tuning.validator, VALIDATORS, "tuning.validator")
    for row in params.sensitivity_analysis.sweeps:
        require(row, [*rows, *built_in()], "sensitivity_analysis.sweeps")
    for name, preset in params.presets.items():
        check_model(preset.model, f"presets.{name}.model")
        for section in ("methods", "partial_methods"):
            entries = getattr(params, section)
            for row in getattr(preset, section):
                require(row, [*entries, *built_in()], f"presets.{name}.{section}")
            for row in entries:
                params.under(name).config(section, row)
    for index, special in enumerate(params.special_cases):
        check_special_case(params, special, f"special_cases.{index}")
    return params


def known_tasks(params: Params, own: list[str]) -> list[str]:
    """Of as many sets as it takes. An unreadable one matters only if no other has the task."""
    tasks, unreadable = ["all"], None
    for name in [*OBJECT_SETS, *own]:
        try:
            tasks += map("->".join, params.object_set(name).tasks)
        except SafeshiftError as error:
            unreadable = error
        if set(params.object_tasks) <= set(tasks):
            return tasks
    if unreadable:
        raise unreadable
    return tasks


def check_special_case(params: Params, special: SpecialCase, place: str) -> None:
    domains = [domain for _, domain in OBJECT_DOMAINS.values()]
    if (own := params.own_sets.get(special.when.set)) and own.root:
        domains = list(params.object_set(special.when.set).domains)
    choices = {
        "set": [*OBJECT_SETS, *params.own_sets],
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
    if model.feature_precision == "int8" and (model.views or model.tail):
        raise SettingsError(f"{place}.feature_precision: int8 goes with neither views nor tail")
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
