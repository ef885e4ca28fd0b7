"""Reading and checking params.yaml."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from safeshift.data.findings import FINDINGS
from safeshift.data.labels import LabelPolicy
from safeshift.data.sets.registry import DEMO_DOMAINS, HOSPITALS, OwnHospital
from safeshift.errors import SafeshiftError
from safeshift.evaluation.scores import EvaluationSettings
from safeshift.kinds import Count, Fraction, Positive, Weight
from safeshift.specs import SMALL_BACKBONE, ModelSettings, TrainingSettings
from safeshift.workflow.method_files import method_names, options_model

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
    resources: Resources


class SensitivityAnalysis(Section):
    spectral_weight: Annotated[list[Weight], Field(min_length=1), AfterValidator(distinct)]
    eta: Annotated[list[Positive], Field(min_length=1), AfterValidator(distinct)]


class Training(Section):
    training: TrainingSettings


@dataclass(frozen=True)
class Recipe:
    """A method with all its settings resolved."""

    method: str
    options: dict[str, Any]
    training: TrainingSettings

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

    @property
    def listed_rows(self) -> list[str]:
        return list(self.methods) if self.rows == ["all"] else self.rows

    def recipe(self, row: str, **changes: Any) -> Recipe:
        """The settings of a row of `methods` under the active preset."""
        require(row, self.methods, "methods", "this report needs the entry")
        preset = f"presets.{self.preset}"
        method = self.methods[row].get("method", row)
        require(method, method_names(), f"methods.{row}", "there is no method")
        layers = {"training": vars(self.training), f"{preset}.training": self.active.training}
        for entry in dict.fromkeys([method, row]):  # a variant starts from its method's settings
            layers[f"methods.{entry}"] = self.methods.get(entry, {})
            layers[f"{preset}.methods.{entry}"] = self.active.methods.get(entry, {})
        layers[row] = changes
        known = {"method", *TRAINING_KEYS, *options_model(method).model_fields}
        settings, origins = {}, {}
        for place, layer in layers.items():
            for key, value in layer.items():
                allowed = TRAINING_KEYS if place.endswith(".training") else known
                require(key, allowed, f"{place}.{key}", "there is no setting")
                settings[key], origins[key] = value, place
        settings.pop("method", None)
        training = {key: settings.pop(key) for key in TRAINING_KEYS}
        try:
            options = options_model(method)(**settings).model_dump()
            return Recipe(method, options, Training.model_validate({"training": training}).training)
        except ValidationError as error:
            key = str((problem := error.errors()[0])["loc"][-1])
            raise refusal(
                [f"{origins.get(key, f'methods.{row}')}.{key}: {told(problem)}"]
            ) from None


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
    if taken := sorted(set(params.own_hospitals) & {*HOSPITALS, *DEMO_DOMAINS}):
        raise refusal([f"own_hospitals.{taken[0]}: that name belongs to a built-in data set"])
    for key, known in {
        "hospitals": [*HOSPITALS, *params.own_hospitals],
        "demo_domains": DEMO_DOMAINS,
        "findings": FINDINGS,
        "listed_rows": params.methods,
    }.items():
        for name in getattr(params, key):
            require(name, known, key.removeprefix("listed_"), "there is no")
    for name, preset in params.presets.items():
        check_model(preset.model, f"presets.{name}.model")
        for row in preset.methods:
            require(
                row, [*params.methods, *method_names()], f"presets.{name}.methods", "there is no"
            )
        for row in params.methods:
            params.model_copy(update={"preset": name}).recipe(row)
    return params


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
