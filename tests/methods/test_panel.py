"""How `safe` weighs its views, the disturbed copies and the class names, on generated features."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from safeshift.data.domain import Disturbed, Domain, Task
from safeshift.models.views import views_of
from safeshift.specs import TEXT_TOWERS, Config
from safeshift.training.trainer import Trainer

from support.shift import CPU, FROZEN, TRAINING

CLIP = next(iter(TEXT_TOWERS))
MODEL = replace(FROZEN, backbone="test_vit", crop=32, views=True, beside=(CLIP,))
WHOLE, CENTRE, MIDDLE, TEXT = views_of(MODEL)
CLASSES = 6
Y = np.arange(240) % CLASSES
MEANS = np.random.default_rng(0).normal(size=(CLASSES, TEXT.stop)).astype("f")
NAMES = TEXT.of(MEANS) / np.linalg.norm(TEXT.of(MEANS), axis=1, keepdims=True)


def rows(seed, signals, y=Y):
    """Noise, in which each view shows the class as strongly as `signals` says."""
    x = np.random.default_rng(seed).normal(size=(len(y), TEXT.stop)).astype("f")
    for view, strength in signals.items():
        view.of(x)[:] += strength * view.of(MEANS)[y]
    return x


def fitted(x, y=Y, copies=None, names=None, **options):
    patients = pd.Series(range(len(x)))
    disturbed = None if copies is None else Disturbed(copies, np.arange(len(x)))
    source, target = Domain("", x, patients, disturbed), Domain("", x[:5], patients[:5])
    config = Config("safe", {"train_backbone": False} | options, MODEL, TRAINING, 0)
    trainer = Trainer(Task(source, y, int(y.max()) + 1, target, names=names), config, CPU)
    fit = trainer.fit()
    return fit.method, (fit.held_out_logits.argmax(1) == y).mean()


def accuracy(method, x):
    return (method.unadapted(torch.from_numpy(x)).argmax(1).numpy() == Y).mean()


def test_a_view_that_tells_nothing_gets_no_weight_and_is_not_read():
    method, _ = fitted(rows(1, {CENTRE: 1}))
    assert method.used_views() == {CENTRE}
    x = rows(2, {CENTRE: 1})
    blank = np.zeros_like(x)
    CENTRE.of(blank)[:] = CENTRE.of(x)
    assert torch.equal(method(torch.from_numpy(x)), method(torch.from_numpy(blank)))


def test_two_weak_views_beat_the_first_alone():
    source, target = (rows(seed, {WHOLE: 0.25, TEXT: 0.15}) for seed in (1, 2))
    alone = accuracy(fitted(source, without="views")[0], target)
    assert accuracy(fitted(source)[0], target) > alone + 0.05


def test_the_middle_layers_are_used_only_where_the_last_ones_fail():
    assert MIDDLE in fitted(rows(1, {MIDDLE: 0.3}))[0].used_views()
    assert MIDDLE not in fitted(rows(1, {MIDDLE: 3, WHOLE: 1}))[0].used_views()


def test_a_view_that_breaks_on_the_disturbed_copies_loses_its_weight():
    source, copies, target = (
        rows(1, {WHOLE: 3, CENTRE: 1}),
        rows(2, {CENTRE: 1}),
        rows(3, {CENTRE: 1}),
    )
    WHOLE.of(target)[:] += 3 * WHOLE.of(MEANS)[0]
    assert accuracy(fitted(source, copies=copies, without="copies")[0], target) < 0.7
    assert accuracy(fitted(source, copies=copies)[0], target) > 0.95


@pytest.mark.parametrize("confused", [CLASSES, 2], ids=["every class", "two classes"])
def test_copies_that_change_what_tells_classes_apart_cost_nothing(confused):
    means = WHOLE.of(MEANS).copy()
    means[:confused] = means[0] + 0.3 * means[:confused]  # they differ by a little, such as colour
    source, copies, target = rows(1, {}), rows(2, {}), rows(3, {})
    recoloured = np.where(confused > Y, np.random.default_rng(0).integers(confused, size=len(Y)), Y)
    for x, y in (source, Y), (target, Y), (copies, recoloured):
        WHOLE.of(x)[:] += 2 * means[y]
    assert (
        accuracy(fitted(source, copies=copies)[0], target)
        > accuracy(fitted(source)[0], target) - 0.02
    )


def test_a_copy_is_held_out_with_its_image():
    x, y = rows(1, {}), np.random.default_rng(1).permutation(Y)
    assert fitted(x, y, copies=x.copy())[1] < 0.3


def test_names_that_fit_the_source_carry_a_target_that_the_views_fail_on():
    source, target = rows(1, {WHOLE: 3, TEXT: 0.25}), rows(2, {TEXT: 0.25})
    without = accuracy(fitted(source, names=NAMES, without="names")[0], target)
    assert accuracy(fitted(source, names=NAMES)[0], target) > max(without + 0.03, 0.95)


@pytest.mark.parametrize("kind", ["meaningless", "misleading"])
def test_names_that_do_not_fit_the_source_change_nothing(kind):
    names = np.roll(NAMES, 1, axis=0 if kind == "misleading" else 1)
    source, target = rows(1, {WHOLE: 1, TEXT: 0.3}), torch.from_numpy(rows(2, {TEXT: 0.3}))
    assert torch.equal(fitted(source, names=names)[0](target), fitted(source)[0](target))


def test_two_names_that_are_swapped_speak_for_the_classes_that_they_suit():
    source, target = rows(1, {WHOLE: 3, TEXT: 0.3}), rows(2, {TEXT: 0.3})
    swapped, _ = fitted(source, names=NAMES[[1, 0, 2, 3, 4, 5]])
    assert accuracy(swapped, target) > max(accuracy(fitted(source)[0], target), 0.9)
