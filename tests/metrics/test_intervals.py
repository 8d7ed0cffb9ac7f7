import numpy as np
import pytest
from scipy import stats

from egg_icc.metrics.intervals import accuracy_over_items, estimate, format_accuracy


@pytest.mark.parametrize("won", [0, 3, 50, 74, 100])
def test_items_that_win_every_round_or_none_get_wilsons_interval(won):
    low, high = stats.binomtest(won, 100).proportion_ci(method="wilson")
    found = accuracy_over_items([1] * won + [0] * (100 - won))
    assert found == pytest.approx({"mean": won / 100, "low": low, "high": high})


@pytest.mark.parametrize("n_items", [20, 100])
@pytest.mark.parametrize("chances", [[0.5], [0.99] * 49 + [0], [1] * 9 + [0.6], [0.2]])
def test_the_interval_covers_the_accuracy_on_all_items(chances, n_items):
    rng = np.random.default_rng(0)
    samples = rng.binomial(5, rng.choice(chances, (2000, n_items))) / 5
    found = [accuracy_over_items(shares) for shares in samples]
    assert np.mean([one["low"] <= np.mean(chances) <= one["high"] for one in found]) >= 0.94


@pytest.mark.parametrize("n_items", [20, 100])
def test_on_items_that_win_every_round_or_none_it_covers_95_percent_on_average(n_items):
    """Counts are discrete, so Wilson's coverage swings about 95%. For an accuracy of 75% on 20 items it is 93.5%."""
    chances = np.linspace(0.05, 0.95, 91)
    coverage = np.zeros_like(chances)
    for won in range(n_items + 1):
        found = accuracy_over_items([1] * won + [0] * (n_items - won))
        coverage += stats.binom.pmf(won, n_items, chances) * (found["low"] <= chances) * (chances <= found["high"])
    assert coverage.mean() == pytest.approx(0.95, abs=0.005)


def test_items_that_hardly_differ_count_as_more_than_one_trial():
    shares = np.random.default_rng(0).binomial(10, 0.5, 1000) / 10
    found = accuracy_over_items(shares)
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 * stats.sem(shares), rel=0.05)


def test_a_mean_of_shares_stays_within_100_percent_and_one_value_has_no_interval():
    assert format_accuracy(estimate([1, 1, 0.94]).as_accuracy()) == "98.0 [89.4, 100.0]"
    assert format_accuracy(estimate([0.5]).as_accuracy()) == "50.0"
