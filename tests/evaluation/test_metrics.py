import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jaxstock.evaluation import metrics, statistics
from jaxstock.evaluation.summary import Scorecard
from jaxstock.portfolio.fills import Fills


@pytest.mark.parametrize("seed", range(5))
def test_correlations_match_scipy_with_ties_and_gaps(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(2, 6, 40)).round(1)
    scores, returns = np.where(random.random(values.shape) < 0.2, np.nan, values)
    for day, both in enumerate(~np.isnan(scores + returns)):
        pair = scores[day, both], returns[day, both]
        pearson, spearman = stats.pearsonr(*pair).statistic, stats.spearmanr(*pair).statistic
        assert metrics.information_coefficient(scores, returns)[day] == pytest.approx(pearson)
        assert metrics.rank_information_coefficient(scores, returns)[day] == pytest.approx(spearman)


def test_flat_scores_count_as_zero_and_unlabelled_days_not_at_all():
    scores, returns = np.array([[1.0, 1, 1], [1, 2, 3]]), np.array([[1.0, 2, 3], [np.nan] * 3])
    np.testing.assert_array_equal(metrics.information_coefficient(scores, returns), [0, np.nan])


def test_precision_is_an_overlap_and_hit_rate_a_share_that_rose():
    scores, returns = np.array([[5.0, 4, 3, np.nan, 1]]), np.array([[0.1, 0.3, 0.2, 0.9, -0.1]])
    assert metrics.precision_at_k(scores, returns, 2) == 0.5
    assert metrics.hit_rate_at_k(scores, returns, 2) == 1
    assert metrics.hit_rate_at_k(-scores, returns, 2) == 0.5
    assert np.isnan(metrics.precision_at_k(scores, returns, 5))


def test_a_bootstrap_of_many_values_gives_the_normal_interval(random):
    values = random.normal(size=400)
    expected = values.mean() + np.array([-1.96, 1.96]) * values.std() / 20
    assert statistics.bootstrap_interval(values) == pytest.approx(expected, abs=0.01)
    assert statistics.bootstrap_interval(values[:1]) is None


def test_newey_west_interval_covers_the_mean_of_overlapping_values(random):
    overlapping = [np.convolve(random.normal(size=800), np.ones(5), "valid") for _ in range(400)]

    def coverage(lags):
        intervals = np.array([statistics.newey_west_interval(x, lags) for x in overlapping])
        return np.mean((intervals[:, 0] < 0) & (intervals[:, 1] > 0))

    assert coverage(20) == pytest.approx(0.95, abs=0.04)
    assert coverage(0) < 0.7


def test_the_fill_metric_starts_at_the_next_open(simulation):
    market = simulation.market()
    scorecard = Scorecard(market, pd.Series(1, range(300, 500)), 5, Fills(), {})
    foresight = np.full(market.close.shape, np.nan)
    foresight[:-6] = market.open[6:] / market.open[1:-5]
    summary = scorecard.summarise(scorecard.daily(foresight))
    assert summary["fill_ic"] == pytest.approx(1)
    assert 0.8 < summary["ic"] < 0.99
