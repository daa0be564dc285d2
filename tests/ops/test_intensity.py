import chex
import jax.numpy as jnp
import numpy as np
import pytest

from jaxstock.ops.intensity import decayed_sums


@pytest.mark.parametrize("memory", [1, 4, 10, 11, 30])
@pytest.mark.parametrize("decay", [0.01, 0.7])
def test_scan_equals_the_explicit_sum(random, memory, decay):
    marks = random.normal(size=(12, 3)).astype(np.float32)
    expected = np.zeros_like(marks)
    for day in range(12):
        for earlier in range(max(day - memory, 0), day):
            expected[day] += np.exp(-decay * (day - earlier)) * marks[earlier]
    actual = decayed_sums(jnp.asarray(marks), jnp.float32(decay), memory)
    chex.assert_trees_all_close(actual, expected, atol=1e-5)
