"""How each method is trained: the part of params.yaml that `adapt` shares with the studies."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from safeshift import kinds
from safeshift.errors import SafeshiftError
from safeshift.kinds import Count
from safeshift.registry import built_in, method_names, traits
from safeshift.specs import Config, ModelSettings, TrainingSettings

# A copy, because in a checkout params.yaml is the file that the user edits.
SHIPPED = Path(__file__).with_name("shipped_params.yaml")
TRAINING_KEYS = {field.name for field in fields(TrainingSettings)}

REPLACED_WHOLE = ("grid", "sweeps")  # a user's search is not added to the usual one
NAME = r"^[a-z][a-z0-9_]*$"  # safe in a path, a shell and a table
Name = Annotated[str, Field(pattern=NAME)]
Entry = Annotated[dict[str, Any], BeforeValidator(lambda entry: entry or {})]


class SettingsError(SafeshiftError):
    def __init__(self, *problems: str) -> None:
        super().__init__("\n  ".join(["Check params.yaml and --config:", *problems]))
        self.problems = problems


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Resources(Section):
    threads: Count
    gpu_slots: Count
    gpus: Annotated[int, Field(ge=0, le=1)]
    mem_mb: Count
    minutes: Count
    runs_per_job: Count = 1


class Preset(Section):
    model: ModelSettings
    training: Entry
    methods: dict[Name, Entry]
    partial_training: Entry
    partial_methods: dict[Name, Entry]
    resources: Resources


@dataclass(frozen=True)
class Case:
    """What is known of a task. In `special_cases`, an empty field matches any."""

    set: str = ""
    protocol: str = ""
    source: str = ""
    target: str = ""

    def covers(self, task: "Case") -> bool:
        return all(value in ("", getattr(task, name)) for name, value in vars(self).items())


class SpecialCase(Section):
    when: Case
    methods: dict[Name, Entry]


class Settings(Section):
    preset: Name
    training: TrainingSettings
    methods: dict[Name, Entry]
    partial_training: Entry
    partial_methods: dict[Name, Entry]
    special_cases: list[SpecialCase]
    presets: dict[Name, Preset]

    @property
    def active(self) -> Preset:
        return self.presets[self.preset]

    def under(self, preset: str) -> Self:
        return self.model_copy(update={"preset": preset})

    def special_cases_of(self, section: str, case: Case) -> tuple[int, ...]:
        listed = self.special_cases if section == "partial_methods" else []
        return tuple(at for at, special in enumerate(listed) if special.when.covers(case))

    def layers(self, section: str, row: str, case: Case) -> tuple[str, dict[str, dict[str, Any]]]:
        """The row's method, and the places that give its settings, from general to particular."""
        entries, preset = getattr(self, section), f"presets.{self.preset}"
        require(row, entries, section, "this report needs the entry")
        if (method := entries[row].get("method", row)) not in built_in():
            require(method, method_names(), f"{section}.{row}", "there is no method")
        layers = {}
        for key in ("training", section.replace("methods", "training")):
            layers[key] = vars(self.training) if key == "training" else getattr(self, key)
            layers[f"{preset}.{key}"] = getattr(self.active, key)
        for entry in dict.fromkeys([method, row]):  # a variant starts from its method's settings
            layers[f"{section}.{entry}"] = entries.get(entry, {})
            layers[f"{preset}.{section}.{entry}"] = getattr(self.active, section).get(entry, {})
            for at in self.special_cases_of(section, case):
                given = self.special_cases[at].methods.get(entry, {})
                layers[f"special_cases.{at}.methods.{entry}"] = given
        return method, layers

    def config(self, section: str, row: str, case: Case | None = None, /, **changes: Any) -> Config:
        """The settings of a row of `methods` or `partial_methods`, for seed 0."""
        method, layers = self.layers(section, row, case or Case())
        layers[row] = changes
        known = {"method", *checker_of(method).model_fields, *TRAINING_KEYS} - {"training"}
        settings, origins = {}, {}
        for place, layer in layers.items():
            for key, value in layer.items():
                allowed = TRAINING_KEYS if place.endswith("training") else known
                require(key, allowed, f"{place}.{key}", "there is no setting")
                settings[key], origins[key] = value, place
        settings.pop("method", None)
        training = {key: settings.pop(key) for key in TRAINING_KEYS}
        try:
            options = dict(checker_of(method)(training=training, **settings))
        except ValidationError as error:
            key = str((problem := error.errors()[0])["loc"][-1])
            place = origins.get(key, f"{section}.{row}")
            raise SettingsError(f"{place}.{key}: {told(problem)}") from None
        return Config(method, options, self.active.model, options.pop("training"), 0)


@cache
def checker_of(method: str) -> type[BaseModel]:
    options: dict[str, Any] = {"training": (TrainingSettings, ...)}
    for name, (kind, *default) in traits(method).options.items():
        options[name] = (kind, *(default or [...]))
    return create_model(method, __base__=Section, __module__=kinds.__name__, **options)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        return yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
    except (OSError, yaml.YAMLError) as error:
        raise SettingsError(f"{path}: {error}") from None


def merged(base: Any, change: Any) -> Any:
    """Lay one configuration over another."""
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    return base | {
        key: value if key in REPLACED_WHOLE else merged(base.get(key), value)
        for key, value in change.items()
    }


def require(name: str, known: Iterable[str], place: str, complaint: str = "there is no") -> None:
    if name not in known:
        close = difflib.get_close_matches(str(name), known := sorted(known), n=1)
        hint = f"Did you mean '{close[0]}'?" if close else f"There are: {', '.join(known)}."
        raise SettingsError(f"{place}: {complaint} '{name}'. {hint}")


def told(problem: Mapping[str, Any]) -> str:
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return "there is no such setting"
    if problem["type"] == "missing":
        return "this setting is missing"
    return f"{problem['msg']}, not {problem['input']!r}"
