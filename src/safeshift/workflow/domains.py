"""One domain's files as the planner sees them: its caches, and the jobs that make them."""

from functools import cache, cached_property
from pathlib import Path

from safeshift.code import Code, code_of
from safeshift.data.cohort import CACHE, is_intact
from safeshift.data.fingerprint import Fingerprint
from safeshift.data.object_sets import OBJECT_DOMAINS
from safeshift.data.pretrained import remembered_interpolation, weights_digest, weights_path
from safeshift.files import file_digest, from_json, key_of, read_cached_json, read_json
from safeshift.image_cache import ImageCache
from safeshift.run_folder import Inputs
from safeshift.workflow.artifacts import adopt, kept, shared_fingerprint
from safeshift.workflow.jobs import Jobs
from safeshift.workflow.migrations import has_format_1_features
from safeshift.workflow.params import Params
from safeshift.workflow.requests import Embed, FetchBackbone, Preprocess, ReadLabels

digest_of_weights = cache(file_digest)


class DomainFiles:
    def __init__(self, name: str, params: Params, jobs: Jobs) -> None:
        self.name, self.params, self.jobs, self.model = name, params, jobs, params.active.model
        self.whereabouts = params.whereabouts(name)
        self.data_set, self.folder = self.whereabouts.open(), CACHE / name

    @cached_property
    def shared_classes(self) -> list[int]:
        """Those that an object domain keeps as a partial target."""
        object_set, _ = OBJECT_DOMAINS.get(self.name, (self.whereabouts.own_set, ""))
        return self.params.partial_target(object_set) if object_set else []

    @cached_property
    def reading(self) -> str:
        """A pulled fingerprint stands in for the files only if labels are read in the same way."""
        own, findings = self.whereabouts.own, self.whereabouts.own_findings
        return key_of(self.shared_classes or self.params.labels, own and own.empty_cells, *findings)

    @cached_property
    def code(self) -> Code:
        return code_of(type(self.data_set).__module__, "safeshift.workflow.preprocess")

    @cached_property
    def label_table(self) -> Path:
        key = key_of(self.reading, self.code, self.data_set.label_stamps())
        return self.folder / "labels" / f"{key}.csv"

    @cached_property
    def pulled(self) -> Path:
        return kept(shared_fingerprint(self.name), self.folder / "pulled-fingerprint.json")

    @property
    def cache(self) -> ImageCache:
        """Until the weights are here, their hash is that behind any pulled results."""
        model, sha256 = self.model, weights_digest(self.model, digest_of_weights)
        if model.pretrained and not sha256:
            pulled = (read_cached_json(self.pulled) or {}).get("backbones", {})
            sha256 = pulled.get("+".join(model.backbones))
        interpolation = remembered_interpolation(model)
        return ImageCache(self.folder, model, self.data_set.channels, interpolation, sha256)

    @cached_property
    def backbone_sha256(self) -> str | None:
        return self.cache.backbone_sha256

    @property
    def awaits_backbone(self) -> bool:
        return self.model.pretrained and not self.cache.backbone_sha256

    @cached_property
    def is_here(self) -> bool:
        return self.data_set.has_labels() and self.data_set.has_images()

    @cached_property
    def is_pulled(self) -> bool:
        return (read_cached_json(self.pulled) or {}).get("reading") == self.reading

    @cached_property
    def fingerprint_path(self) -> Path:
        if not self.is_here:
            return self.pulled
        stamps = self.label_table.name, self.data_set.image_stamps(), self.params.skip_broken_images
        return self.cache.pixels.folder / f"fingerprint-{key_of(stamps)}.json"

    @property
    def is_prepared(self) -> bool:
        is_read = bool(read_cached_json(self.fingerprint_path)) if self.is_here else self.is_pulled
        return is_read and not self.awaits_backbone

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return from_json(Fingerprint, read_json(self.fingerprint_path))

    @cached_property
    def inputs(self) -> dict[str, Inputs]:
        """Of each split."""
        store, found = self.cache.store.folder, self.fingerprint
        return {key: Inputs(s.cohort, store, 0.0, found.pixels) for key, s in found.splits.items()}

    @property
    def tables(self) -> set[Path]:
        splits = self.fingerprint.splits.values()
        return {
            self.fingerprint.cohort.path,
            *(t.path for s in splits for t in (s.cohort, s.labels)),
        }

    @property
    def absence(self) -> str:
        data_set = self.data_set
        lacking = "images" if data_set.has_labels() or data_set.classes else "label files"
        message = f"{self.name}: no {lacking} in {data_set.folder}. {data_set.instructions}"
        if self.pulled.exists() and not self.is_pulled:
            message += " (Its pulled results were made under another label policy.)"
        return message

    def adopt_cache(self) -> None:
        """Only in place of a missing one: features from two machines differ in their last bits."""
        cohort = self.fingerprint.cohort
        if not (cohort.path.exists() and self.cache.store.receipt(cohort.key).exists()):
            adopt(self.folder)

    @cached_property
    def is_readable(self) -> bool:
        """Whether runs can train on it: from its files, or from a cache that was pulled."""
        if self.is_here:
            return True
        self.adopt_cache()
        cohort, stores = self.fingerprint.cohort, (self.cache.store, self.cache.pixels)
        return cohort.path.exists() and any(store.is_complete(cohort.key) for store in stores)

    def label_jobs(self) -> list[str]:
        table = self.label_table
        summary = read_cached_json(table.with_suffix(".json")) or {}
        if table.exists() and summary.get("table_sha256") == file_digest(table):
            return []
        request = ReadLabels(self.code, self.whereabouts, self.params.labels, table)
        return self.jobs.ask("labels", f"{self.name}-{table.stem}", request)

    @cached_property
    def preparation(self) -> list[str]:
        """The jobs that must end before the keys of this domain's runs are known."""
        jobs = self.backbone_jobs() if self.awaits_backbone else []
        if not self.is_here or self.is_intact():
            return jobs
        reading = self.params.skip_broken_images, self.shared_classes, self.reading
        request = Preprocess(
            self.code,
            self.whereabouts,
            self.label_table,
            self.cache,
            *reading,
            self.fingerprint_path,
        )
        jobs += self.jobs.ask(
            "preprocess", f"{self.name}-{key_of(request)}", request, self.label_jobs()
        )
        # Runs of format 1 are recognised by the features that they read.
        if self.model.frozen and not self.awaits_backbone and has_format_1_features(self.cache):
            jobs += self.embed_jobs(jobs)
        return jobs

    def is_intact(self) -> bool:
        if not read_cached_json(self.fingerprint_path):
            return False
        pixels, cohort = self.cache.pixels, self.fingerprint.cohort
        return pixels.is_complete(cohort.key) and all(map(is_intact, self.tables))

    def backbone_jobs(self) -> list[str]:
        return [
            job
            for name in self.model.backbones
            if self.model.pretrained and not weights_path(name).exists()
            for job in self.jobs.ask("backbone", name, FetchBackbone({}, name))
        ]

    def embed_jobs(self, needs: list[str]) -> list[str]:
        code, names = code_of("safeshift.models.embed"), tuple(self.data_set.classes)
        request = Embed(code, self.cache, self.fingerprint_path, names)
        return self.jobs.ask("embed", f"{self.name}-{key_of(request)}", request, needs)

    @cached_property
    def input_jobs(self) -> list[str]:
        """What must run before a network can read this domain."""
        if not self.model.is_embedded:
            return self.backbone_jobs()
        self.adopt_cache()
        is_complete = self.cache.store.is_complete(self.fingerprint.cohort.key)
        weights = self.backbone_jobs() if self.model.tail or not is_complete else []
        return weights if is_complete else self.embed_jobs(weights)
