import chex
import jax
import numpy as np
from jax.test_util import check_grads

from jaxstock.ops.normalise import standardise


def test_columns_are_standardised(random):
    columns = random.normal(3, 2, (8, 5))
    expected = (columns - columns.mean(0)) / np.sqrt(columns.var(0) + 1e-5)
    chex.assert_trees_all_close(standardise(columns.astype(np.float32)), expected, atol=1e-5)


def test_backward_pass_matches_finite_differences(random):
    with jax.enable_x64():
        check_grads(jax.jit(standardise), (random.normal(size=(6, 4)),), 1, ["rev"])
