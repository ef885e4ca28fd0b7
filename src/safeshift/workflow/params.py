"""Reading and checking params.yaml."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
)

from safeshift import kinds
from safeshift.data.findings import FINDINGS
from safeshift.data.labels import LabelPolicy
from safeshift.data.object_sets import OBJECT_DOMAINS, OBJECT_SETS, REAL_SETS
from safeshift.data.protocols import PROTOCOLS, TRAINED_AS
from safeshift.data.sets.registry import BUILT_IN, DEMO_DOMAINS, HOSPITALS, OwnHospital
from safeshift.errors import SafeshiftError
from safeshift.evaluation.scores import EvaluationSettings
from safeshift.kinds import Count, Fraction, Positive, Weight
from safeshift.registry import method_names, traits
from safeshift.specs import SMALL_BACKBONE, ModelSettings, TrainingSettings

PARAMS_FILE = Path("params.yaml")
TRAINING_KEYS = {field.name for field in fields(TrainingSettings)}


def distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice")
    return values


def listed(value: Any) -> Any:
    """Accept `seeds=1` and `hospitals=nih,openi`."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return [value] if isinstance(value, int) else value


Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]  # safe in a path, a shell and a table
Names = Annotated[
    list[Name], Field(min_length=1), BeforeValidator(listed), AfterValidator(distinct)
]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Entry = Annotated[dict[str, Any], BeforeValidator(lambda entry: entry or {})]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Resources(Section):
    threads: Count
    gpu_slots: Count
    gpus: Annotated[int, Field(ge=0, le=1)]
    mem_mb: Count
    minutes: Count


class Preset(Section):
    model: ModelSettings
    training: Entry
    methods: dict[Name, Entry]
    partial_training: Entry
    partial_methods: dict[Name, Entry]
    resources: Resources


class SensitivityAnalysis(Section):
    spectral_weight: Annotated[list[Weight], Field(min_length=1), AfterValidator(distinct)]
    eta: Annotated[list[Positive], Field(min_length=1), AfterValidator(distinct)]


class Tuning(Section):
    row: Name
    grid: Annotated[dict[Name, Annotated[list[Any], Field(min_length=1)]], Field(min_length=1)]


@dataclass(frozen=True)
class Case:
    """A task between object domains. In `special_cases`, an empty field matches any."""

    set: str = ""
    protocol: str = ""
    source: str = ""
    target: str = ""

    @classmethod
    def of(cls, protocol: str, source: str, target: str) -> "Case":
        (object_set, source), (_, target) = OBJECT_DOMAINS[source], OBJECT_DOMAINS[target]
        return cls(object_set.name, TRAINED_AS.get(protocol, protocol), source, target)

    def covers(self, task: "Case") -> bool:
        return all(value in ("", getattr(task, name)) for name, value in vars(self).items())


class SpecialCase(Section):
    when: Case
    methods: dict[Name, Entry]


class Training(Section):
    training: TrainingSettings


@dataclass(frozen=True)
class Recipe:
    """A method with all its settings resolved."""

    method: str
    options: dict[str, Any]
    training: TrainingSettings
    unadapted: bool = False  # the same run, scored by its own unadapted model

    def __hash__(self) -> int:
        return hash((self.method, self.training))


class Params(Section):
    preset: Name
    data_root: Annotated[Path, AfterValidator(Path.expanduser)]
    hospitals: Names
    seeds: Annotated[
        list[Seed], Field(min_length=1), BeforeValidator(listed), AfterValidator(distinct)
    ]
    demo_domains: Names
    object_sets: Annotated[list[Name], BeforeValidator(listed), AfterValidator(distinct)]
    object_tasks: Annotated[list[str], Field(min_length=1), BeforeValidator(listed)]
    closed_set: bool
    partial_classes: dict[Name, Annotated[list[str], Field(min_length=1)]]
    own_hospitals: dict[Name, OwnHospital]
    reports: Annotated[list[str], Field(min_length=1), BeforeValidator(listed)]
    findings: Names
    share: Literal["shareable", "everything"]
    labels: LabelPolicy
    skip_broken_images: bool
    target_holdout: Fraction
    evaluation: EvaluationSettings
    training: TrainingSettings
    methods: dict[Name, Entry]
    partial_training: Entry
    partial_methods: dict[Name, Entry]
    special_cases: list[SpecialCase]
    tuning: Tuning
    rows: Names
    sensitivity_analysis: SensitivityAnalysis
    checkpoint_seconds: Weight
    presets: dict[Name, Preset]

    @property
    def active(self) -> Preset:
        return self.presets[self.preset]

    @property
    def domains(self) -> list[str]:
        return self.demo_domains if self.preset == "demo" else self.hospitals

    def under(self, preset: str) -> "Params":
        return self.model_copy(update={"preset": preset})

    @property
    def listed_rows(self) -> list[str]:
        return self.rows_among(self.methods, "methods")

    @property
    def listed_partial_rows(self) -> list[str]:
        return self.rows_among(self.partial_methods, "partial_methods")

    def rows_among(self, entries: Iterable[str], place: str) -> list[str]:
        rows = list(entries) if self.rows == ["all"] else [r for r in self.rows if r in entries]
        if not rows:
            raise refusal([f"rows: this report needs an entry of `{place}`, and none is listed"])
        return rows

    def layers(self, row: str, case: Case | None) -> tuple[str, dict[str, dict[str, Any]]]:
        """The row's method, and the places that give its settings, from general to particular."""
        preset, key = f"presets.{self.preset}", "partial_methods" if case else "methods"
        entries = getattr(self, key)
        require(row, entries, key, "this report needs the entry")
        method = entries[row].get("method", row)
        require(method, method_names(), f"{key}.{row}", "there is no method")
        layers = {"training": vars(self.training), f"{preset}.training": self.active.training}
        if case:
            layers["partial_training"] = self.partial_training
            layers[f"{preset}.partial_training"] = self.active.partial_training
        for entry in dict.fromkeys([method, row]):  # a variant starts from its method's settings
            layers[f"{key}.{entry}"] = entries.get(entry, {})
            layers[f"{preset}.{key}.{entry}"] = getattr(self.active, key).get(entry, {})
            for index, special in enumerate(self.special_cases):
                if case and special.when.covers(case):
                    layers[f"special_cases.{index}.methods.{entry}"] = special.methods.get(
                        entry, {}
                    )
        return method, layers

    def recipe(self, row: str, case: Case | None = None, /, **changes: Any) -> Recipe:
        """The settings of a row of `methods`, or for a task between objects `partial_methods`."""
        method, layers = self.layers(row, case)
        layers[row] = changes
        known = {"method", *TRAINING_KEYS, *options_model(method).model_fields}
        settings, origins = {}, {}
        for place, layer in layers.items():
            for key, value in layer.items():
                allowed = TRAINING_KEYS if place.endswith("training") else known
                require(key, allowed, f"{place}.{key}", "there is no setting")
                settings[key], origins[key] = value, place
        settings.pop("method", None)
        training = {key: settings.pop(key) for key in TRAINING_KEYS}
        try:
            options = options_model(method)(**settings).model_dump()
            return Recipe(method, options, Training.model_validate({"training": training}).training)
        except ValidationError as error:
            key = str((problem := error.errors()[0])["loc"][-1])
            place = origins.get(key, f"{'partial_' * bool(case)}methods.{row}")
            raise refusal([f"{place}.{key}: {told(problem)}"]) from None


@cache
def options_model(method: str) -> type[BaseModel]:
    options: dict[str, Any] = {
        name: (kind, *(default or [...]))
        for name, (kind, *default) in traits(method).options.items()
    }
    return create_model(method, __base__=Section, __module__=kinds.__name__, **options)


def require(name: str, known: Iterable[str], place: str, complaint: str) -> None:
    if name not in (known := sorted(known)):
        close = difflib.get_close_matches(str(name), known, n=1)
        hint = f"Did you mean '{close[0]}'?" if close else f"There are: {', '.join(known)}."
        raise refusal([f"{place}: {complaint} '{name}'. {hint}"])


def refusal(problems: Sequence[str]) -> SafeshiftError:
    return SafeshiftError("\n  ".join([f"Check {PARAMS_FILE} and --config:", *problems]))


def told(problem: Mapping[str, Any]) -> str:
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return "there is no such setting"
    if problem["type"] == "missing":
        return "this setting is missing"
    return f"{problem['msg']}, not {problem['input']!r}"


def validate(config: Mapping[str, Any]) -> Params:
    try:
        params = Params.model_validate(config)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, p['loc']))}: {told(p)}" for p in error.errors()]
        raise refusal(problems) from None
    require(params.preset, params.presets, "preset", "there is no preset")
    if taken := sorted(set(params.own_hospitals) & BUILT_IN):
        raise refusal([f"own_hospitals.{taken[0]}: that name belongs to a built-in data set"])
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
            require(name, known, key, "there is no")
    for name, classes in params.partial_classes.items():
        for kept in classes:
            require(kept, OBJECT_SETS[name].classes, f"partial_classes.{name}", "there is no class")
    for name, preset in params.presets.items():
        check_model(preset.model, f"presets.{name}.model")
        for key, case in (("methods", None), ("partial_methods", Case())):
            for row in getattr(preset, key):
                entries = [*getattr(params, key), *method_names()]
                require(row, entries, f"presets.{name}.{key}", "there is no")
            for row in getattr(params, key):
                params.under(name).recipe(row, case)
    for index, special in enumerate(params.special_cases):
        check_special_case(params, special, f"special_cases.{index}")
    return params


def check_special_case(params: Params, special: SpecialCase, place: str) -> None:
    domains = [domain for _, domain in OBJECT_DOMAINS.values()]
    choices = {"set": [*OBJECT_SETS], "protocol": [*PROTOCOLS]}
    choices |= {"source": domains, "target": domains}
    for key, known in choices.items():
        require(getattr(special.when, key), {"", *known}, f"{place}.when.{key}", "there is no")
    for row in special.methods:
        require(row, [*params.partial_methods, *method_names()], f"{place}.methods", "there is no")
        if row in params.partial_methods:
            params.recipe(row, special.when)


def check_model(model: ModelSettings, place: str) -> None:
    if model.crop > model.image_size:
        raise refusal([f"{place}.crop: {model.crop} exceeds image_size, {model.image_size}"])
    if model.backbone == SMALL_BACKBONE and model.pretrained:
        raise refusal([f"{place}.pretrained: the small backbone has no pretrained weights"])
    if not model.backbone.replace(".", "").replace("_", "").replace("-", "").isalnum():
        raise refusal([f"{place}.backbone: {model.backbone!r} is not the name of a timm model"])


def load_params(overrides: Sequence[str], files: Sequence[Path] = ()) -> Params:
    """params.yaml, changed as by Snakemake's `--configfile FILE` and `--config KEY=VALUE`."""
    if not PARAMS_FILE.exists():
        raise SafeshiftError(f"There is no {PARAMS_FILE} here. `safeshift init DIR` writes one.")
    config: dict[str, Any] = {}
    try:
        layers = [yaml.safe_load(path.read_bytes()) for path in (PARAMS_FILE, *files)]
        for key, _, value in (override.partition("=") for override in overrides):
            layers.append({key: yaml.safe_load(value)})
    except (OSError, yaml.YAMLError) as error:
        raise refusal([str(error)]) from None
    for layer in layers:
        config = merged(config, layer or {})
    return validate(config)


def merged(base: Any, change: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    return base | {key: merged(base.get(key), value) for key, value in change.items()}
