import chex
import jax
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.special import softmax

from jaxstock.ops.attention import causal_attention, sinusoidal_positions, sliding_attention


def normal(random, *shape):
    return random.normal(size=shape).astype(np.float32)


def attend(query, keys, values, bias=0.0):
    """Equation (15) for one day, head and stock."""
    return values @ softmax(query @ keys / np.sqrt(len(query)) + bias)


def test_positions_follow_equation_14():
    positions = sinusoidal_positions(20, 8)
    for day, pair in [(0, 0), (3, 0), (7, 2), (19, 3)]:
        angle = day / 10000 ** (2 * pair / 8)
        expected = np.array([np.sin(angle), np.cos(angle)])
        chex.assert_trees_all_close(positions[2 * pair : 2 * pair + 2, day], expected)


class CausalAttentionTest(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_follows_equations_15_and_16(self):
        queries, keys, values = normal(np.random.default_rng(0), 3, 2, 4, 9, 3)
        actual = self.variant(causal_attention)(queries, keys, values)
        for head, day, stock in np.ndindex(2, 9, 3):
            past = np.s_[head, :, : day + 1, stock]
            expected = attend(queries[head, :, day, stock], keys[past], values[past])
            chex.assert_trees_all_close(actual[head, :, day, stock], expected, atol=1e-5)


@pytest.mark.parametrize("days", [1, 10, 23])
def test_sliding_attention_sees_one_window(random, days):
    queries, (keys, values) = normal(random, 2, 3, days, 2), normal(random, 2, 2, 3, days + 4, 2)
    age_bias = normal(random, 2, 5)
    actual = jax.jit(sliding_attention)(queries, keys, values, age_bias)
    for head, day, stock in np.ndindex(2, days, 2):
        window = np.s_[head, :, day : day + 5, stock]
        query = queries[head, :, day, stock]
        expected = attend(query, keys[window], values[window], age_bias[head, ::-1])
        chex.assert_trees_all_close(actual[head, :, day, stock], expected, atol=1e-5)


def test_backward_pass_matches_finite_differences(random):
    with jax.enable_x64():
        check_grads(
            jax.jit(causal_attention), tuple(random.normal(size=(3, 2, 3, 9, 2))), 1, ["rev"]
        )
        keys, values = random.normal(size=(2, 2, 3, 15, 2))
        arguments = (random.normal(size=(2, 3, 12, 2)), keys, values, random.normal(size=(2, 4)))
        check_grads(jax.jit(sliding_attention), arguments, 1, ["rev"])


def test_extreme_logits_stay_finite(random):
    arguments = 1e4 * normal(random, 3, 1, 2, 4, 3)
    gradient = jax.jit(jax.value_and_grad(lambda qkv: causal_attention(*qkv).sum()))
    chex.assert_tree_all_finite(gradient(arguments))
