import ast

import pytest
import yaml

from safeshift.code import essence
from safeshift.errors import SafeshiftError
from safeshift.registry import run_code
from safeshift.settings import Case, merged
from safeshift.workflow import benchmarks, catalog
from safeshift.workflow.params import load_params, validate
from safeshift.workflow.study import Study

from support.objects import write_own_set
from support.project import ROOT

DEFAULTS = yaml.safe_load((ROOT / "params.yaml").read_text())


def params(**changes):
    return validate(merged(DEFAULTS, changes))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("preset: papr", "no preset 'papr'. Did you mean 'paper'"),
        ("seed: 1", "seed: there is no such setting"),
        ("seeds: [0, 0]", "seeds: .*listed twice"),
        ("seeds: []", "seeds: "),
        ("seeds: [-1]", r"seeds\.0: "),
        ("hospitals: [nih, mimik]", "hospitals: .*Did you mean 'mimic'"),
        ("findings: [oedema]", "findings: .*Did you mean 'edema'"),
        ("rows: [dac]", "rows: .*'dac'"),
        ("labels: {uncertain: maybe}", r"labels\.uncertain: "),
        ("labels: {uncertian: positive}", r"labels\.uncertian: there is no such"),
        ("training: {batch_size: 1}", r"training\.batch_size: .* 2, not 1"),
        ("training: {lr: .nan}", r"training\.lr: "),
        ("target_holdout: 1", "target_holdout: "),
        ("methods: {dca: {treshold: 0.5}}", r"methods\.dca\.treshold: .*Did you mean 'threshold'"),
        ("methods: {dca: {threshold: 1.5}}", r"methods\.dca\.threshold: .*not 1\.5"),
        ("methods: {dca: {schedule: linear}}", r"methods\.dca\.schedule: "),
        ("methods: {st: {batch_size: 1}}", r"methods\.st\.batch_size: "),
        ("methods: {dn: {}}", r"methods\.dn: there is no method"),
        (
            "partial_methods: {etn: {entropy: 1}}",
            r"partial_methods\.etn\.entropy: .*entropy_weight",
        ),
        ("partial_training: {snapshots: -1}", r"partial_training\.snapshots: "),
        ("object_sets: [office32]", "object_sets: .*Did you mean 'office31'"),
        ("object_tasks: [amazon->webcom]", "object_tasks: .*Did you mean 'amazon->webcam'"),
        ("partial_classes: {imageclef: [brid]}", "partial_classes.imageclef: .*'bird'"),
        ("special_cases: [{when: {set: office}, methods: {}}]", r"special_cases\.0\.when\.set: "),
        (
            "special_cases: [{when: {}, methods: {ar: {rho: 0}}}]",
            r"special_cases\.0\.methods\.ar\.rho",
        ),
        ("methods: {'=cmd': {method: dca}}", r"methods\.=cmd"),
        ("presets: {paper: {training: {steps: 0}}}", r"presets\.paper\.training\.steps: "),
        ("presets: {paper: {methods: {cst: {lr: -1}}}}", r"presets\.paper\.methods\.cst\.lr: "),
        ("presets: {frozen: {model: {crop: 300}}}", r"presets\.frozen\.model\.crop: 300 exceeds"),
        ("presets: {demo: {model: {backbone: ../x}}}", r"presets\.demo\.model\.backbone: "),
        ("own_hospitals: {nih: {table: a.csv}}", r"own_hospitals\.nih: "),
        ("reports: [table8.csv]", "reports: there is no report 'table8.csv'"),
    ],
)
def test_a_bad_setting_is_refused_by_name(change, named):
    with pytest.raises(SafeshiftError, match=named):
        catalog.listed(params(**yaml.safe_load(change)))


def test_settings_are_layered_from_general_to_particular():
    changes = {"dann": {"lr": 0.5, "steps": 7}, "wide": {"method": "dann", "steps": 9}}
    frozen, paper = (params(preset=name, methods=changes) for name in ("frozen", "paper"))
    assert (
        frozen.config("methods", "st").training.steps,
        paper.config("methods", "st").training.steps,
    ) == (500, 10_000)
    assert (
        frozen.config("methods", "dann").training.lr,
        paper.config("methods", "dann").training.lr,
    ) == (0.5, 0.01)
    variant = frozen.config("methods", "wide")
    assert (variant.method, variant.training.lr, variant.training.steps) == ("dann", 0.5, 9)


def test_a_special_case_applies_to_its_tasks_alone():
    frozen = params(preset="frozen")
    rates = [
        frozen.config("partial_methods", "pada", Case(name, "partial", "dslr", target)).training.lr
        for name, target in [
            ("office31", "amazon"),
            ("office31", "webcam"),
            ("office_caltech", "amazon"),
        ]
    ]
    assert rates == [0.003, 0.01, 0.01]


def test_values_as_the_command_line_gives_them():
    typed = params(seeds=["0", "2"], hospitals="nih, openi", methods={"dca": {"eta": "2e-4"}})
    assert (typed.seeds, typed.hospitals) == ([0, 2], ["nih", "openi"])
    assert typed.config("methods", "dca").options["eta"] == 0.0002


@pytest.mark.parametrize("path", sorted(ROOT.glob("experiments/*.yaml")), ids=lambda p: p.stem)
def test_an_experiment_is_a_valid_overlay(path, scratch):
    (scratch / "params.yaml").write_bytes((ROOT / "params.yaml").read_bytes())
    write_own_set(scratch / "data/raw/wbc", dict.fromkeys("ab", ("cat", "dog")), count=1)
    overlaid = load_params([], [path])
    study = Study(overlaid)
    assert all(study.trials(r.name) for r in catalog.listed(overlaid) if r.benchmarks(overlaid))
    assert catalog.listed(overlaid)


def test_a_runs_key_covers_the_loop_and_its_method_and_no_other():
    covered = {name.removeprefix("safeshift.") for name in run_code("cdan")}
    assert covered >= {"methods.cdan", "methods.dann", "training.loop", "data.splits"}
    assert not any(
        name.startswith(("reporting", "evaluation.scores", "evaluation.metrics", "data.sets"))
        for name in covered
    )
    assert not covered & {"methods.dca", "methods.parts.strong_view", "methods.parts.curriculum"}


def test_code_is_hashed_by_its_meaning():
    def hashed(source):
        return essence(ast.parse(source))

    assert hashed('def f(x):\n  "Doc."\n  return (x +\n 1)  # why') == hashed(
        "def f(x): return x+1"
    )
    sources = [
        "x = 1",
        "x = 1.0",
        "x = '1'",
        "x = True",
        "x = None",
        "x = 0",
        "x = f'{y}'",
        "x = ''",
    ]
    assert len({str(hashed(source)) for source in sources}) == len(sources)


def test_the_whole_study_is_72_tasks_and_an_absent_task_has_a_stand_in():
    paper = params(preset="paper")
    assert len(list(benchmarks.hospitals(paper).tasks())) == 72
    assert benchmarks.hospitals(paper).nearest("nih", "mimic").pairs == [("nih", "mimic")]
    two = benchmarks.hospitals(params(preset="frozen", hospitals=["openi", "nih"]))
    assert two.nearest("nih", "mimic").pairs == [("nih", "openi")]
    assert two.nearest("chexpert", "nih").pairs == [("openi", "nih")]
