"""The study that the settings, the data and the code describe now: where each result belongs."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import cache, cached_property
from pathlib import Path

from safeshift.code import code_of
from safeshift.data.findings import FINDINGS
from safeshift.data.object_sets import DIGITS, OBJECT_DOMAINS
from safeshift.data.protocols import TRAINED_AS
from safeshift.errors import SafeshiftError
from safeshift.files import key_of
from safeshift.registry import traits
from safeshift.run_folder import RunFolder
from safeshift.specs import RunSpec
from safeshift.workflow import cells, object_cells
from safeshift.workflow.artifacts import ARTIFACTS
from safeshift.workflow.cells import Cell
from safeshift.workflow.domains import Domain, Side
from safeshift.workflow.jobs import Jobs
from safeshift.workflow.params import Case, Params, Recipe
from safeshift.workflow.runs import Run, Stored, differences, stored_runs


class Study:
    def __init__(self, params: Params) -> None:
        self.params = params
        self.jobs = Jobs()
        # Most reports ask for the same thousands of cells.
        self.domain = cache(self.open_domain)
        self.run = cache(self.find_run)
        self.score_path = cache(self.find_score)
        self.recipes = cache(self.find_recipes)

    def open_domain(self, name: str) -> Domain:
        """The digits always meet the demo's network."""
        is_digits = name in OBJECT_DOMAINS and OBJECT_DOMAINS[name][0] is DIGITS
        return Domain(name, self.params.under("demo") if is_digits else self.params, self.jobs)

    @cached_property
    def hospitals(self) -> list[Domain]:
        return list(map(self.domain, self.params.domains))

    @cached_property
    def families(self) -> list[list[Domain]]:
        """The hospitals, then the domains of each listed object set."""
        sets = object_cells.listed_sets(self.params)
        return [self.hospitals, *([self.domain(s.domain_name(d)) for d in s.domains] for s in sets)]

    def domains_of(self, wanted: Iterable[Cell]) -> list[Domain]:
        """All the hospitals if any, since one Source-only run predicts them all."""
        names = dict.fromkeys(name for cell in wanted for name in (cell.source, cell.target))
        objects = [self.domain(name) for name in names if name in OBJECT_DOMAINS]
        return [*self.hospitals, *objects] if len(objects) < len(names) else objects

    def runs_here_or_pulled(self) -> list[Stored]:
        return [*stored_runs(self.params.preset), *stored_runs(self.params.preset, ARTIFACTS)]

    def domains_with_runs(self) -> list[Domain]:
        names = {name for stored in self.runs_here_or_pulled() for name in stored.domains}
        # A hospital that is only ever a target is in no folder's name.
        hospitals = self.hospitals if names & set(self.params.domains) else []
        return [*hospitals, *(d for family in self.families[1:] for d in family if d.name in names)]

    def require_data(self, domains: Sequence[Domain], images: bool = True) -> None:
        absent = [
            domain
            for domain in domains
            if not (domain.is_here if images else domain.data_set.has_labels())
            and not domain.is_pinned
        ]
        if not absent:
            return
        lines = ["Some data sets are missing:", *(f"- {domain.absence}" for domain in absent)]
        lines.append(
            f"`data_root` is {self.params.data_root}; `safeshift check` says what it holds."
        )
        if any(domain in absent for domain in self.hospitals):
            present = [domain.name for domain in self.hospitals if domain not in absent]
            enough = 2 if images else 1  # a task takes two hospitals, and Table 1 only one
            some = ",".join(present if len(present) >= enough else ["nih", "openi"])
            lines += [
                "To run with only some hospitals, list them in params.yaml or add:",
                f"  --config preset={self.params.preset} data_root=DIR 'hospitals=[{some}]'",
            ]
        if any(domain.name in OBJECT_DOMAINS for domain in absent):
            lines.append(
                "The target `dca` needs only X-rays. `object_sets` and `reports` in params.yaml "
                "say what `bifine` and `dvc repro` need."
            )
        raise SafeshiftError("\n".join(lines))

    def require_prepared(self, domains: Sequence[Domain]) -> None:
        """For commands that run outside the workflow, and so cannot wait for its jobs."""
        self.require_data(domains)
        if stale := [domain.name for domain in domains if domain.need_pin()]:
            raise unprepared(stale)

    def can_train(self, cell: Cell) -> bool:
        return cell.is_object_task or self.domain(cell.source).has_both_classes(cell.problem)

    def target(self, cell: Cell) -> Side:
        """The images that are scored."""
        return self.domain(cell.target).as_scored(cell.problem)

    def find_run(self, cell: Cell) -> Run:
        recipe, domain = cell.recipe, self.domain(cell.source)
        source = domain.as_source(cell.problem)
        target = self.domain(cell.target).as_target(cell.problem)
        related = (
            FINDINGS if traits(recipe.method).has_unadapted and not cell.is_object_task else ()
        )
        spec = RunSpec(
            method=recipe.method,
            options=recipe.options,
            seed=cell.seed,
            classes=source.classes,
            source=source.inputs,
            source_labels=source.labels,
            target=target.inputs if sees_target(cell) else None,
            model=domain.model,
            training=recipe.training,
            related_labels=tuple(domain.as_source(f).labels for f in related if f != cell.problem),
            backbone_sha256=domain.backbone_sha256,
        )
        return Run.of(domain.params.preset, TRAINED_AS.get(cell.problem, cell.problem), spec)

    def find_score(self, cell: Cell) -> Path:
        causes = asdict(self.params.evaluation), scoring_code(cell)
        return self.aggregate_path(cell, "scores", *causes)

    def analysis_path(self, cell: Cell, analysis: str) -> Path:
        return self.aggregate_path(cell, analysis, code_of(f"safeshift.training.{analysis}"))

    def aggregate_path(self, cell: Cell, kind: str, *causes: object) -> Path:
        folder, target = self.run(cell).folder, self.target(cell)
        predictions = folder.predictions(target.inputs, cell.recipe.unadapted)
        key = key_of(predictions.name, target.labels.key, *causes)
        return folder.path / kind / f"{cell.target}-{key}.json"

    def find_recipes(self, problem: str, source: str, target: str) -> list[Recipe]:
        """All that some report could ask for on this task."""
        if source not in OBJECT_DOMAINS:
            return self.hospital_recipes
        case = Case.of(problem, source, target)
        return object_cells.every_recipe(self.domain(source).params, case)

    @cached_property
    def hospital_recipes(self) -> list[Recipe]:
        return cells.every_recipe(self.params)

    def current_folders(self, cell: Cell) -> set[RunFolder]:
        """The folders of the other variants that stand beside this cell's run, not before it."""
        recipes = self.recipes(cell.problem, cell.source, cell.target)
        if cell.row in self.params.methods and not cell.is_object_task:
            # Its old settings may happen to be one of Figure 5's.
            recipes = [self.params.recipe(row) for row in self.params.methods]
        recipes = [recipe for recipe in recipes if recipe.method == cell.recipe.method]
        return {self.run(replace(cell, recipe=recipe)).folder for recipe in recipes}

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


def sees_target(cell: Cell) -> bool:
    """If not, one run serves every target."""
    return (
        traits(cell.recipe.method).adapts
        or cell.recipe.training.snapshots > 0
        or cell.is_object_task
    )


def scoring_code(cell: Cell) -> dict[str, str]:
    return code_of(f"safeshift.evaluation.{'class_scores' if cell.is_object_task else 'scores'}")


def unprepared(domains: list[str]) -> SafeshiftError:
    return SafeshiftError(
        f"The caches of {', '.join(domains)} are not up to date. "
        "Run `snakemake --cores all inputs` with the same settings first."
    )
