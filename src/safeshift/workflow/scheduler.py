"""Asking for the runs, scores and analyses that trials lack, in as few jobs as is wise."""

from collections import Counter, defaultdict
from collections.abc import Callable
from math import ceil
from pathlib import Path

from safeshift.code import code_of
from safeshift.errors import SafeshiftError
from safeshift.files import key_of
from safeshift.progress import say
from safeshift.run_folder import Inputs
from safeshift.workflow.artifacts import ARTIFACTS, adopt
from safeshift.workflow.benchmarks import Trial
from safeshift.workflow.domains import DomainFiles
from safeshift.workflow.jobs import request_path, write_request
from safeshift.workflow.migrations import Earlier
from safeshift.workflow.requests import Analyse, Evaluate, OneScore, Train
from safeshift.workflow.runs import Run, differences, in_words
from safeshift.workflow.study import ANALYSES, SCORING, Study

Group = dict[Run, list[Inputs]]  # runs, each with the targets that it is to predict
Sides = tuple[DomainFiles, ...]


class Scheduler:
    def __init__(self, study: Study, cores: Callable[[], int]) -> None:
        self.study, self.jobs, self.cores = study, study.jobs, cores
        self.makers: dict[Path, list[str]] = {}  # the job that will write each file

    def jobs_for(self, trials: list[Trial], analysis: str) -> list[str]:
        unscored = [trial for trial in trials if not self.exists(trial)]
        unanalysed = [trial for trial in trials if analysis and not self.exists(trial, analysis)]
        self.ask_for_runs([*unscored, *unanalysed])
        self.ask_for_scores(unscored)
        jobs = {job for trial in unscored for job in self.makers[self.study.result_path(trial)]}
        return sorted(jobs.union(*(self.ask_for_analysis(t, analysis) for t in unanalysed)))

    def exists(self, trial: Trial, analysis: str = "") -> bool:
        path, run = self.study.result_path(trial, analysis), self.study.run(trial)
        if path in self.makers or path.exists():
            return path not in self.makers
        # Files of a colleague's run are not mixed into a run that was trained here.
        pulled, record = ARTIFACTS / run.folder.record, run.folder.record
        if not run.is_finished or (pulled.exists() and pulled.read_bytes() == record.read_bytes()):
            adopt(run.folder.path)
        return path.exists()

    def predictions(self, trial: Trial) -> Path:
        return self.study.run(trial).folder.predictions(self.study.scored(trial)[0])

    def ask_for_runs(self, trials: list[Trial]) -> None:
        """Runs that read the same domains share a job, and so start torch once."""
        wanted: dict[Run, dict[Inputs, Trial]] = defaultdict(dict)
        for trial in trials:
            if self.predictions(trial) not in self.makers:
                wanted[self.study.run(trial)].setdefault(self.study.scored(trial)[0], trial)
        groups: dict[tuple[str, Sides], Group] = defaultdict(dict)
        reasons: Counter[tuple[str, str]] = Counter()
        for run, asked in wanted.items():
            require_readable(sides := tuple(self.study.domains_of(asked.values())))
            is_new = not (run.is_finished or run.folder.record in self.makers)
            for sibling in run.siblings() if is_new else []:
                Earlier(sibling, run, list(asked)).migrate()
            if not run.request(list(asked)).is_done:
                step = "train" if is_new and not run.is_finished else "predict"
                groups[step, sides][run] = list(asked)
                if step == "train" and (old := self.study.predecessor(next(iter(asked.values())))):
                    reason = in_words(differences(old.read_record(), run.record))
                    reasons[run.spec.method, reason] += 1
        for (method, reason), count in sorted(reasons.items()):
            say(f"{count} finished {method} run(s) are due again. Changed {reason}")
        for_each_core = ceil(sum(map(len, groups.values())) / self.cores())
        for (step, sides), runs in groups.items():
            size = min(sides[0].params.active.resources.runs_per_job, for_each_core)
            for start in range(count := ceil(len(runs) / size)):
                self.ask_for_group(step, sides, dict(list(runs.items())[start::count]))

    def ask_for_group(self, step: str, sides: Sides, runs: Group) -> None:
        alone = {r.name: Train(r.provenance["code"], [r.request(t)]) for r, t in runs.items()}
        (name, request), *others = alone.items()
        if others:
            for name, one in alone.items():  # so that each can also be started by hand
                write_request(request_path(step, name), one)
            code = {module: key for one in alone.values() for module, key in one.code.items()}
            request = Train(code, [one.runs[0] for one in alone.values()])
            task = "-".join(side.name for side in sides)
            name = f"{sides[0].params.preset}/{task}/{len(runs)}_runs-{key_of(list(alone))}"
        if step == "predict":  # another report may ask the same runs for other targets
            name += f"-{key_of(list(runs.values()))}"
        needs = [job for side in sides for job in side.input_jobs]
        needs += [job for run in runs for job in self.makers.get(run.folder.record, [])]
        job = self.jobs.ask(step, name, request, needs)
        for run, targets in runs.items():
            self.makers.setdefault(run.folder.record, job)
            self.makers |= dict.fromkeys(map(run.folder.predictions, targets), job)

    def ask_for_scores(self, trials: list[Trial]) -> None:
        """One job for each source and target."""
        study = self.study
        scores: dict[str, dict[Path, OneScore]] = defaultdict(dict)
        needs: dict[str, list[str]] = defaultdict(list)
        for trial in trials:
            if (path := study.result_path(trial)) not in self.makers:
                scored, pair = study.scored(trial), f"{trial.source}-{trial.target}"
                run, metric = study.run(trial).folder, trial.benchmark.metric
                scores[pair][path] = OneScore(metric, *scored, run, trial.unadapted, path)
                needs[pair] += self.makers.get(self.predictions(trial), [])
        for pair, by_path in scores.items():
            request = Evaluate(code_of(SCORING), study.params.evaluation, list(by_path.values()))
            name = f"{study.params.preset}/{pair}-{key_of(list(by_path))}"
            job = self.jobs.ask("evaluate", name, request, needs[pair])
            self.makers |= dict.fromkeys(by_path, job)

    def ask_for_analysis(self, trial: Trial, analysis: str) -> list[str]:
        run, path = self.study.run(trial), self.study.result_path(trial, analysis)
        needs = [job for side in self.study.sides(trial) for job in side.input_jobs]
        needs += self.makers.get(run.folder.record, [])
        code = run.provenance["code"] | code_of(ANALYSES)
        request = Analyse(code, analysis, run.spec, run.folder, *self.study.scored(trial), path)
        return self.jobs.ask("analyse", f"{run.name}-{path.stem}", request, needs)


def require_readable(domains: Sides) -> None:
    for domain in domains:
        if not domain.is_readable:
            raise SafeshiftError(
                "The pulled results lack runs or scores that these settings and this code need, "
                f"and making them takes the data.\n{domain.absence}"
            )
