import numpy as np
import pytest

from safeshift.evaluation.metrics import threshold_for
from safeshift.evaluation.thresholds import carried
from safeshift.spread import Spread, log_odds


def site(seed, incidence=0.1, stretch=1.0, offset=0.0, images=20_000):
    random = np.random.default_rng(seed)
    positive = random.random(images) < incidence
    odds = stretch * random.normal(1.5 * positive) + offset
    return np.column_stack([np.zeros(images), odds]), positive


def reached(**target):
    """By the source's threshold for 90%, and by the carried one."""
    (logits_s, positive_s), (logits, positive) = site(0), site(1, **target)
    threshold = threshold_for(0.9, log_odds(logits_s), positive_s)
    both = threshold, carried(threshold, Spread.of(logits_s), Spread.of(logits))
    return [(log_odds(logits)[positive] >= value).mean() for value in both]


@pytest.mark.parametrize("target", [{"offset": -1}, {"stretch": 0.7, "offset": -0.8}])
def test_a_scanner_that_lowers_the_scores_costs_little_sensitivity(target):
    before, after = reached(**target)
    assert before < 0.7
    assert 0.83 < after < 0.9


@pytest.mark.parametrize("target", [{}, {"incidence": 0.6}, {"incidence": 0.01}])
def test_other_patients_leave_the_sensitivity_as_asked(target):
    assert reached(**target)[1] == pytest.approx(0.9, abs=0.04)


def test_a_threshold_is_never_raised_nor_moved_by_a_few_images():
    for target in site(1, offset=2), site(1, offset=-3, images=20):
        assert carried(0.3, Spread.of(site(0)[0]), Spread.of(target[0])) == 0.3
