import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from jaxstock.ops import gumbel


@pytest.mark.parametrize(("epoch", "expected"), [(1, 0.904837), (6, 0.548812), (7, 0.5), (99, 0.5)])
def test_temperature_anneals_to_a_half(epoch, expected):
    assert gumbel.annealed_temperature(jnp.int32(epoch)) == pytest.approx(expected, abs=1e-6)


def test_noise_is_gumbel_and_belongs_to_the_stock():
    ids = jnp.arange(200, dtype=jnp.uint32)
    noise = gumbel.gumbel_noise(jax.random.key(0), ids, 16)
    assert stats.kstest(np.ravel(noise), "gumbel_r").pvalue > 0.01
    chex.assert_trees_all_equal(
        gumbel.gumbel_noise(jax.random.key(0), ids[::-3], 16), noise[:, ::-3]
    )


def test_membership_over_stocks_follows_equation_26(random):
    logits, noise = random.normal(size=(4, 7)), random.gumbel(size=(4, 7))
    present = np.arange(7) != 2
    odds = np.exp((np.log(softmax(logits, 0)) + noise) / 0.6) * present
    actual = gumbel.membership_over_stocks(logits, noise, 0.6, present)
    chex.assert_trees_all_close(actual, odds / odds.sum(1, keepdims=True), atol=1e-6)


def test_membership_over_centres_gives_each_stock_one_unit(random):
    logits, noise = random.normal(size=(4, 7)), random.gumbel(size=(4, 7))
    present = np.arange(7) != 2
    expected = softmax((np.log(softmax(logits, 0)) + noise) / 0.6, 0) * present
    actual = gumbel.membership_over_centres(logits, noise, 0.6, present)
    chex.assert_trees_all_close(actual, expected, atol=1e-6)


def test_hyperedge_sizes_agree_between_training_and_inference(random):
    # Some centres are far more popular than others, which a sharpened softmax would exaggerate.
    logits = random.normal(size=(16, 4000)) + np.linspace(-1, 1, 16)[:, None]
    present, noise = np.ones(4000, bool), random.gumbel(size=logits.shape)
    training = gumbel.membership_over_centres(logits, noise, 0.5, present).sum(1)
    inference = gumbel.membership_over_centres(logits, None, 0.5, present).sum(1)
    chex.assert_trees_all_close(training, inference, rtol=0.25)
    assert not np.allclose(training, softmax(logits / 0.5, 0).sum(1), rtol=0.25)
