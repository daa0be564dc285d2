import chex
import jax
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy import linalg

from jaxstock.ops.dcca import dcca_loss

EVERYONE = np.ones(60, bool)
gradient = jax.jit(jax.value_and_grad(dcca_loss, (0, 1)))


def views(seed):
    random = np.random.default_rng(seed)
    first = random.normal(size=(4, 60))
    return first, random.normal(size=(3, 4)) @ first + 2 * random.normal(size=(3, 60))


@pytest.mark.parametrize("seed", range(3))
def test_loss_is_minus_the_classical_canonical_correlations(seed):
    first, second = views(seed)
    angles = linalg.subspace_angles(*((view - view.mean(1)[:, None]).T for view in (first, second)))
    actual = dcca_loss(first, second, where=EVERYONE, ridge=0)
    chex.assert_trees_all_close(actual, -np.cos(angles).sum(), rtol=1e-4)


def test_the_square_root_is_of_the_matrix_and_not_of_its_elements():
    first, second = views(0)
    covariance = np.cov(np.r_[first, second]) + 0.1 * np.eye(7)
    left, right = (linalg.inv(linalg.sqrtm(covariance[at, at])) for at in np.s_[:4, 4:])
    e = left @ covariance[:4, 4:] @ right
    actual = dcca_loss(first, second, where=EVERYONE, ridge=0.1)
    chex.assert_trees_all_close(actual, -np.trace(linalg.sqrtm(e.T @ e)), rtol=1e-4)
    assert abs(actual + np.trace(np.sqrt(np.abs(e.T @ e)))) > 10 * 1e-4 * abs(actual)


def test_absent_stocks_are_no_samples():
    first, second = views(0)
    present = np.arange(60) < 40
    expected = dcca_loss(first[:, :40], second[:, :40], where=present[:40])
    chex.assert_trees_all_close(dcca_loss(first, second, where=present), expected, rtol=1e-5)


def test_gradient_matches_finite_differences():
    with jax.enable_x64():
        check_grads(jax.jit(lambda *pair: dcca_loss(*pair, where=EVERYONE)), views(0), 1, ["rev"])


DEGENERATE = {
    "zeros": (np.zeros((4, 60)), np.zeros((4, 60)), EVERYONE),
    "the same orthogonal view twice": (np.eye(4, 60), np.eye(4, 60), EVERYONE),
    "rank one and large": (1e4 * views(0)[0][[0, 0, 0, 0]], views(1)[0], EVERYONE),
    "fewer stocks than channels": (views(0)[0], views(1)[0], np.arange(60) < 2),
    "no stocks": (views(0)[0], views(1)[0], ~EVERYONE),
}


@pytest.mark.parametrize("case", DEGENERATE)
def test_gradients_stay_finite_on_degenerate_input(case):
    first, second, present = DEGENERATE[case]
    chex.assert_tree_all_finite(gradient(first, second, where=present))
