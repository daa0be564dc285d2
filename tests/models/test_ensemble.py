import chex
import numpy as np
import pytest
from scipy import stats

from jaxstock.features.z_scores import daily_z_scores
from jaxstock.models.ensemble import Ensemble, blend


def market(random, coefficients, days, stocks=200):
    """Independent members, and a label that holds each of them by its coefficient."""
    scores = random.normal(size=(len(coefficients), days, stocks))
    return scores, np.tensordot(coefficients, scores, 1) + random.normal(size=(days, stocks))


def test_with_much_evidence_the_weights_are_the_labels_own(random):
    scores, labels = market(random, [0.15, 0.05, 0, -0.1], days=3000)
    weights = Ensemble().weigh(scores, labels, 1)
    chex.assert_trees_all_close(weights, np.array([0.75, 0.25, 0, 0]), atol=0.03)


def test_a_member_that_is_there_twice_gains_no_weight(random):
    scores, labels = market(random, [0.1, 0.1], days=2000)
    weights = Ensemble().weigh(scores[[0, 0, 1]], labels, 1)
    chex.assert_trees_all_close(weights, np.array([0.25, 0.25, 0.5]), atol=0.03)


def test_with_little_evidence_or_when_asked_they_are_equal(random):
    scores, labels = market(random, [0.03, 0], days=60, stocks=10)
    assert Ensemble().weigh(scores, labels, 20) == pytest.approx([0.5, 0.5], abs=0.1)
    assert list(Ensemble("equal").weigh(scores, scores[0], 1)) == [0.5, 0.5]
    scores, labels = market(random, [-0.2, -0.2], days=200)
    assert list(Ensemble().weigh(scores, labels, 1)) == [0.5, 0.5]


def test_luck_in_one_validation_window_hardly_moves_the_weights_of_weak_members(random):
    markets = (market(random, [0.01, 0.01], days=80, stocks=50) for _ in range(30))
    weights = [Ensemble().weigh(scores, labels, 1)[0] for scores, labels in markets]
    assert 0 < np.abs(np.array(weights) - 0.5).max() < 0.15


@pytest.mark.parametrize("seed", range(5))
def test_weights_are_shares_whatever_the_scores_units_and_gaps(seed):
    random = np.random.default_rng(seed)
    scores, labels = market(random, random.normal(0, 0.1, 3), days=50, stocks=20)
    scores[:, random.random(labels.shape) < 0.2] = np.nan
    scores[2] *= seed % 2  # a member that says nothing
    weights = Ensemble().weigh(scores, labels, 5)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    rescaled = scores * np.array([100, 0.01, 1])[:, None, None] + 3
    chex.assert_trees_all_close(Ensemble().weigh(rescaled, labels, 5), weights, atol=1e-6)
    np.testing.assert_allclose(blend(rescaled, weights), blend(scores, weights), atol=1e-5)


def test_z_scores_are_the_usual_ones_but_for_extremes(random):
    values = random.normal(size=(4, 300))
    among = np.ones(values.shape, bool)
    chex.assert_trees_all_close(daily_z_scores(values, among), stats.zscore(values, 1), atol=1e-12)
    values[0, 0] = 100
    assert daily_z_scores(values, among)[0, 1:].std() > 0.85  # a plain z-score leaves 0.17
