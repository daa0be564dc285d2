import chex
import numpy as np
from scipy.stats import norm
from sklearn.linear_model import Ridge

from jaxstock.models import revision
from jaxstock.models.day_shape import ShapeInputs, fit_shape, reshaped


def test_a_revision_is_the_posterior_mean_of_the_days_level(random):
    errors = random.normal(0, 0.4, (60, 1, 200)) + random.normal(0, 0.2, (60, 4, 200))
    weights = revision.fit_weights(errors)
    for seen in range(4):
        posterior = errors[:, :seen].sum(1) * 0.16 / (seen * 0.16 + 0.04)
        found = revision.correction(weights, errors, seen)
        assert np.std(found[:, 3] - posterior) < 0.01
        assert not found[:, :seen].any()
    later = np.where(np.arange(4)[None, :, None] >= 2, np.nan, errors)
    chex.assert_trees_all_equal(*(revision.correction(weights, own, 2) for own in (errors, later)))


def test_quantiles_and_probabilities_are_those_of_the_errors(random):
    std = np.broadcast_to(random.uniform(0.1, 1, 500), (80, 2, 500))
    errors = np.sqrt(std) * random.normal(0, np.array([0.3, 0.6])[None, :, None], std.shape)
    quantiles = revision.error_quantiles(errors, std)
    expected = np.outer([0.3, 0.6], norm.ppf(revision.LEVELS))
    chex.assert_trees_all_close(quantiles, expected, atol=0.03)
    chances = revision.share_below(0.3 * np.sqrt(std), quantiles, std)[0, :, 0]
    chex.assert_trees_all_close(chances, norm.cdf([1, 0.5]), atol=0.01)


def test_the_shape_is_a_ridge_regression_and_keeps_the_days_level(random):
    of_slot, of_day = random.normal(size=(30, 3, 2, 5)), random.normal(size=(30, 1, 5))
    surprise = 0.1 * of_slot[:, :, 0] + random.normal(0, 0.05, (30, 3, 5))
    inputs = ShapeInputs(of_slot, of_day, np.ones(surprise.shape, bool))
    weights = fit_shape(inputs, surprise)

    by_slot = of_day[..., None] * np.eye(3)[None, :, None]
    features = np.concatenate([of_slot.swapaxes(2, 3), by_slot], 3).reshape(-1, 5)
    shape = surprise - surprise.mean(1, keepdims=True)
    expected = Ridge(30, fit_intercept=False).fit(features, shape.ravel()).coef_
    chex.assert_trees_all_close(np.r_[weights[0, :2], weights[:, 2]], expected)
    forecast = random.normal(size=surprise.shape)
    chex.assert_trees_all_close(reshaped(forecast, inputs, weights).mean(1), forecast.mean(1))
