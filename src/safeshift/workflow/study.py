"""The study that the settings, the data and the code describe now: where each result belongs."""

from dataclasses import asdict, replace
from functools import cache, cached_property
from pathlib import Path

from safeshift.errors import SafeshiftError
from safeshift.files import key_of
from safeshift.run_folder import RunFolder
from safeshift.specs import RunSpec
from safeshift.workflow.cells import Cell, every_recipe
from safeshift.workflow.code import code_keys
from safeshift.workflow.domains import Domain
from safeshift.workflow.jobs import Jobs
from safeshift.workflow.method_files import adapts
from safeshift.workflow.params import Params, Recipe
from safeshift.workflow.runs import Run, differences


class Study:
    def __init__(self, params: Params) -> None:
        self.params = params
        self.jobs = Jobs()
        self.domains = {name: Domain(name, params, self.jobs) for name in params.domains}
        # Most reports ask for the same thousands of cells.
        self.run = cache(self.find_run)
        self.score_path = cache(self.find_score)

    def require_data(self, images: bool = True) -> None:
        absent = [
            domain
            for domain in self.domains.values()
            if not (domain.is_here if images else domain.data_set.has_labels())
            and not domain.is_pinned
        ]
        if not absent:
            return
        lines = ["Some data sets are missing:", *(f"- {domain.absence}" for domain in absent)]
        present = [name for name, domain in self.domains.items() if domain not in absent]
        enough = 2 if images else 1  # a task takes two hospitals, and Table 1 only one
        some = ",".join(present if len(present) >= enough else ["nih", "openi"])
        lines += [
            f"`data_root` is {self.params.data_root}; `safeshift check` says what it holds.",
            "To run with only some hospitals, list them in params.yaml or add:",
            f"  --config preset={self.params.preset} data_root=DIR 'hospitals=[{some}]'",
        ]
        raise SafeshiftError("\n".join(lines))

    def require_prepared(self) -> None:
        """For commands that run outside the workflow, and so cannot wait for its jobs."""
        self.require_data()
        if stale := [name for name, domain in self.domains.items() if domain.need_pin()]:
            raise unprepared(stale)

    def can_train(self, cell: Cell) -> bool:
        return self.domains[cell.source].has_both_classes(cell.finding)

    def find_run(self, cell: Cell) -> Run:
        recipe, source = cell.recipe, self.domains[cell.source]
        spec = RunSpec(
            method=recipe.method,
            options=recipe.options,
            seed=cell.seed,
            classes=2,
            source=source.as_source,
            source_labels=source.labels(cell.finding),
            target=self.domains[cell.target].as_target if adapts(recipe.method) else None,
            model=self.params.active.model,
            training=recipe.training,
        )
        return Run.of(self.params.preset, cell.finding, spec)

    def find_score(self, cell: Cell) -> Path:
        labels = self.domains[cell.target].labels(cell.finding).key
        code = code_keys("safeshift.evaluation.scores")
        return self.aggregate_path(cell, "scores", labels, asdict(self.params.evaluation), code)

    def spectra_path(self, cell: Cell) -> Path:
        return self.aggregate_path(cell, "spectra", code_keys("safeshift.training.spectra"))

    def aggregate_path(self, cell: Cell, kind: str, *causes: object) -> Path:
        folder = self.run(cell).folder
        predictions = folder.predictions(self.domains[cell.target].as_target)
        return folder.path / kind / f"{cell.target}-{key_of(predictions.name, *causes)}.json"

    def current_folders(self, cell: Cell) -> set[RunFolder]:
        """The folders of the other variants that stand beside this cell's run, not before it."""
        recipes = self.recipes
        if cell.row in self.params.methods:  # its old settings may happen to be one of Figure 5's
            recipes = [self.params.recipe(row) for row in self.params.methods]
        recipes = [recipe for recipe in recipes if recipe.method == cell.recipe.method]
        return {self.run(replace(cell, recipe=recipe)).folder for recipe in recipes}

    @cached_property
    def recipes(self) -> list[Recipe]:
        return every_recipe(self.params)

    def predecessor(self, cell: Cell) -> RunFolder | None:
        """The outdated run that is most like the one this cell needs."""
        run = self.run(cell)

        def distance(folder: RunFolder) -> tuple[int, int]:
            found = differences(folder.read_record(), run.identity)
            return len(found.get("settings", [])), sum(map(len, found.values()))

        siblings = run.siblings()
        current = self.current_folders(cell) if siblings else set()
        outdated = [other for other in siblings if other not in current]
        return min(outdated, key=distance, default=None)


def unprepared(domains: list[str]) -> SafeshiftError:
    return SafeshiftError(
        f"The caches of {', '.join(domains)} are not up to date. "
        "Run `snakemake --cores all inputs` with the same settings first."
    )
