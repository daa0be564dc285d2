import chex
import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

from jaxstock.ops import losses, masked

WHERE = np.array([True, True, False])


class LossesTest(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_prediction_loss_follows_equation_47(self):
        loss = self.variant(losses.prediction_loss)
        actual = loss(np.array([1.0, 0, 9]), np.array([3.0, 1, 0]), where=WHERE, mae_share=0.7)
        chex.assert_trees_all_close(actual, 0.7 * 1.5 + 0.3 * 2.5)

    @chex.variants(with_jit=True, without_jit=True)
    def test_jump_loss_follows_equation_48(self):
        loss = self.variant(losses.jump_loss)
        actual = loss(np.array([0.2, 0.4, 9]), np.array([True, False, False]), where=WHERE)
        chex.assert_trees_all_close(actual, (0.64 + 0.16) / 2)


def test_squared_norm_follows_equation_49():
    assert losses.squared_norm({"a": np.array([1.0, 2]), "b": {"c": np.array(3.0)}}) == 14


def test_size_penalty_follows_equation_50_without_empty_hyperedges():
    assert losses.size_penalty(np.array([1.0, 3, 0])) == 5


def test_entropy_penalty():
    shares = np.array([[0.5, 0.9, 0.2], [0.5, 0.1, 0.8]])
    actual = losses.entropy_penalty(shares, where=WHERE)
    chex.assert_trees_all_close(actual, stats.entropy(shares)[:2].mean(), atol=1e-6)


def test_masked_correlation_matches_scipy(random):
    (scores, labels), where = random.normal(size=(2, 30)), random.random(30) < 0.7
    expected = stats.pearsonr(scores[where], labels[where]).statistic
    actual = masked.correlation(scores, np.where(where, labels, np.nan), where=where)
    chex.assert_trees_all_close(actual, expected, atol=1e-6)


def test_nothing_present_gives_zero_and_a_zero_gradient():
    nobody, unknown = jnp.zeros(3, bool), jnp.full(3, jnp.nan)

    def total(scores):
        loss = losses.prediction_loss(scores, unknown, where=nobody, mae_share=0.7)
        return loss + masked.softmax(scores, nobody).sum()

    chex.assert_trees_all_close(jax.value_and_grad(total)(jnp.ones(3)), (0.0, jnp.zeros(3)))
