"""One domain's data as the planner sees it: its pin, its caches, and the jobs that make them."""

from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from safeshift.code import code_of
from safeshift.data.cohort import CACHE, Cohort, Labels, is_intact
from safeshift.data.object_sets import OBJECT_DOMAINS
from safeshift.data.pretrained import remembered_interpolation, weights_path
from safeshift.data.protocols import PROTOCOLS, TRAINED_AS
from safeshift.data.sets.registry import open_data_set
from safeshift.data.store import RowStore
from safeshift.files import file_digest, key_of, read_cached_json, read_json, write_json
from safeshift.specs import Inputs
from safeshift.workflow.artifacts import adopt, shared_pin
from safeshift.workflow.jobs import Jobs
from safeshift.workflow.params import Params

SOURCE, TARGET, SCORED = range(3)  # places in a protocol
digest_of_weights = cache(file_digest)


@dataclass(frozen=True)
class Side:
    """A domain as the source or the target of one problem."""

    inputs: Inputs
    labels: Labels
    classes: int


class Domain:
    def __init__(self, name: str, params: Params, jobs: Jobs) -> None:
        self.name = name
        self.params = params
        self.jobs = jobs
        self.model = params.active.model
        self.data_set = open_data_set(name, params.data_root, params.own_hospitals)
        self.folder = CACHE / name
        self.side = cache(self.find_side)

    @cached_property
    def shared_classes(self) -> list[int]:
        """Those that an object domain keeps as a partial target."""
        if self.name not in OBJECT_DOMAINS:
            return []
        object_set, _ = OBJECT_DOMAINS[self.name]
        kept = self.params.partial_classes.get(object_set.name, object_set.shared)
        return sorted({object_set.classes.index(name) for name in kept})

    @cached_property
    def reader_code(self) -> dict[str, str]:
        return code_of(type(self.data_set).__module__, "safeshift.data.labels")

    @cached_property
    def pulled_pin(self) -> Path:
        """A copy of the last pin that DVC brought, since DVC empties artifacts/ in mid-repro."""
        pulled, copy = shared_pin(self.name), self.folder / "pulled-pin.json"
        if pulled.exists():
            write_json(copy, read_json(pulled))
        return copy

    @cached_property
    def reading(self) -> str:
        """How labels are read. A pulled pin stands in for the files only if this is the same."""
        if self.data_set.classes:
            return key_of(self.shared_classes, self.reader_code)
        own = self.params.own_hospitals.get(self.name)
        return key_of(asdict(self.params.labels), own and own.empty_cells, self.reader_code)

    @cached_property
    def label_table(self) -> Path:
        return self.folder / "labels" / f"{key_of(self.reading, self.data_set.label_stamps())}.csv"

    @cached_property
    def interpolation(self) -> str:
        backbone = self.model.backbone
        return remembered_interpolation(backbone) if self.model.pretrained else "bilinear"

    @property
    def backbone_sha256(self) -> str | None:
        """Of the pretrained weights, or else of those that the pulled results were made with."""
        if not self.model.pretrained:
            return None
        if (path := weights_path(self.model.backbone)).exists():
            return digest_of_weights(path.resolve())
        pulled = read_cached_json(self.pulled_pin) or {}
        return pulled.get("backbones", {}).get(self.model.backbone)

    @property
    def awaits_backbone(self) -> bool:
        return self.model.pretrained and not self.backbone_sha256

    @cached_property
    def pixels(self) -> RowStore:
        code = code_of("safeshift.data.images")
        key = key_of(self.model.image_size, self.data_set.channels, self.interpolation, code)
        return RowStore(self.folder / f"pixels-{key}")

    @property
    def store(self) -> RowStore:
        """The cache that runs read."""
        if not self.model.frozen:
            return self.pixels
        model = self.model
        network = model.backbone, self.backbone_sha256, model.crop, model.feature_precision
        key = key_of(self.pixels.folder.name, network, code_of("safeshift.training.embed"))
        return RowStore(self.folder / f"features-{key}")

    @cached_property
    def is_here(self) -> bool:
        return self.data_set.has_labels() and self.data_set.has_images()

    @cached_property
    def is_pinned(self) -> bool:
        return (read_cached_json(self.pulled_pin) or {}).get("reading") == self.reading

    @cached_property
    def pin_path(self) -> Path:
        if not self.is_here:
            return self.pulled_pin
        code = code_of("safeshift.data.preprocess")
        stamps = self.label_table.name, self.data_set.image_stamps()
        return (
            self.pixels.folder / f"pin-{key_of(stamps, self.params.skip_broken_images, code)}.json"
        )

    @property
    def is_prepared(self) -> bool:
        is_read = bool(read_cached_json(self.pin_path)) if self.is_here else self.is_pinned
        return is_read and not self.awaits_backbone

    @cached_property
    def pin(self) -> dict[str, Any]:
        return read_json(self.pin_path)

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort(self.name, self.pin["cohort"])

    def has_both_classes(self, finding: str) -> bool:
        counts = self.pin["findings"][finding]
        return 0 < counts["positive"] < counts["labelled"]

    def as_source(self, problem: str) -> Side:
        return self.side(problem, SOURCE)

    def as_target(self, problem: str) -> Side:
        return self.side(problem, TARGET)

    def as_scored(self, problem: str) -> Side:
        return self.side(problem, SCORED if problem in TRAINED_AS else TARGET)

    def find_side(self, problem: str, role: int) -> Side:
        if problem in PROTOCOLS:
            view = self.pin["views"][PROTOCOLS[problem][role]]
        else:
            view = self.pin["findings"][problem] | {"cohort": self.pin["cohort"], "classes": 2}
        holdout = self.params.target_holdout if role == TARGET else 0.0
        inputs = Inputs(Cohort(self.name, view["cohort"]), self.store.folder.as_posix(), holdout)
        return Side(inputs, Labels(self.name, view["labels"]), view["classes"])

    @property
    def absence(self) -> str:
        lacking = "images" if self.data_set.has_labels() or self.data_set.classes else "label files"
        message = (
            f"{self.name}: no {lacking} in {self.data_set.folder}. {self.data_set.instructions}"
        )
        if self.pulled_pin.exists() and not self.is_pinned:
            message += " (Its pulled results were made under another label policy or reader.)"
        return message

    def adopt_cache(self) -> None:
        """Only in place of a missing one: features from two machines differ in their last bits."""
        if not (self.cohort.path.exists() and self.store.receipt(self.cohort.key).exists()):
            adopt(self.folder)

    @cached_property
    def is_readable(self) -> bool:
        """Whether runs can train on it: from its files, or from a cache that was pulled."""
        if self.is_here:
            return True
        self.adopt_cache()
        stores = self.store, self.pixels
        return self.cohort.path.exists() and any(s.is_complete(self.cohort.key) for s in stores)

    @property
    def whereabouts(self) -> dict[str, Any]:
        own = self.params.own_hospitals.get(self.name)
        root = str(self.params.data_root)
        return {"domain": self.name, "data_root": root, "own": own and asdict(own)}

    def need_labels(self) -> list[str]:
        table = self.label_table
        summary = read_cached_json(table.with_suffix(".json")) or {}
        if table.exists() and summary.get("table_sha256") == file_digest(table):
            return []
        request = {
            "code": self.reader_code,
            "policy": asdict(self.params.labels),
            "table": str(self.label_table),
        }
        name = f"{self.name}-{self.label_table.stem}"
        return self.jobs.ask("labels", name, self.whereabouts | request)

    def need_pin(self) -> list[str]:
        """The jobs that must end before the keys of this domain's runs are known."""
        backbone = self.need_backbone() if self.awaits_backbone else []
        if not self.is_here or self.is_intact():
            return backbone
        request = {
            "code": code_of("safeshift.data.preprocess"),
            "table": str(self.label_table),
            "size": self.model.image_size,
            "interpolation": self.interpolation,
            "skip_broken": self.params.skip_broken_images,
            "shared_classes": self.shared_classes,
            "reading": self.reading,
            "pin": str(self.pin_path),
        }
        name = f"{self.name}-{key_of(request)}"
        request |= self.whereabouts
        return [*backbone, *self.jobs.ask("preprocess", name, request, self.need_labels())]

    def pinned_tables(self) -> list[Path]:
        views = self.pin.get("views", {}).values()
        cohorts = {self.pin["cohort"], *(view["cohort"] for view in views)}
        labels = {part["labels"] for part in (*views, *self.pin.get("findings", {}).values())}
        return [
            *(Cohort(self.name, key).path for key in cohorts),
            *(Labels(self.name, key).path for key in labels),
        ]

    def is_intact(self) -> bool:
        if not read_cached_json(self.pin_path):
            return False
        return all(map(is_intact, self.pinned_tables())) and self.pixels.is_complete(
            self.cohort.key
        )

    def need_backbone(self) -> list[str]:
        backbone = self.model.backbone
        if not self.model.pretrained or weights_path(backbone).exists():
            return []
        return self.jobs.ask("backbone", backbone, {"backbone": backbone})

    @cached_property
    def input_jobs(self) -> list[str]:
        """What must run before a network can read this domain."""
        if not self.model.frozen:
            return self.need_backbone()
        self.adopt_cache()
        if self.store.is_complete(self.cohort.key):
            return []
        request = {
            "code": code_of("safeshift.training.embed"),
            "pixels": asdict(Inputs(self.cohort, self.pixels.folder.as_posix())),
            "features": str(self.store.folder),
            "model": asdict(self.model),
            "backbone_sha256": self.backbone_sha256,
        }
        name = f"{self.name}-{key_of(request)}"
        return self.jobs.ask("embed", name, request, self.need_backbone())
