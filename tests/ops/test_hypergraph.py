import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebval

from jaxstock.ops import hypergraph

STOCKS, EDGES = 9, 4
# Counting more hyperedges than there are leaves the graph the same but picks `segment_sum`.
COUNTS = {"dense": EDGES, "segment_sum": hypergraph.DENSE_EDGE_LIMIT + 1}


def laplacian_of(edge_of, count, dynamic, gate, present):
    families = [
        (hypergraph.listed_hyperedges(edge_of, count), 1 - gate),
        (hypergraph.weighted_hyperedges(dynamic), gate),
    ]
    return hypergraph.scaled_laplacian(families, present)


@pytest.mark.parametrize("form", COUNTS)
@pytest.mark.parametrize("seed", range(3))
def test_convolution_equals_the_spectral_filter(form, seed):
    random = np.random.default_rng(seed)
    edge_of = np.stack([random.integers(-1, 2, STOCKS), random.integers(2, EDGES, STOCKS)])
    dynamic, gate = random.random((3, STOCKS)), random.random()
    signal, theta = random.normal(size=(2, STOCKS)), random.normal(size=(2, 4))

    predefined = (edge_of[:, :, None] == np.arange(EDGES)).any(0)
    incidence = np.hstack([(1 - gate) * predefined, gate * dynamic.T])  # (28)
    weights = np.r_[[1 - gate] * EDGES, [gate] * 3]
    scale = np.diag((incidence @ weights) ** -0.5)
    inverse_sizes = np.linalg.pinv(np.diag(incidence.sum(0)))
    smoothing = scale @ incidence @ np.diag(weights) @ inverse_sizes @ incidence.T @ scale
    values, vectors = np.linalg.eigh(np.eye(STOCKS) - smoothing)  # (29)
    assert values.min() > -1e-9
    assert values.max() < 1 + 1e-9
    filtered = [vectors @ np.diag(chebval(2 * values - 1, row)) @ vectors.T for row in theta]
    expected = np.einsum("cij,cj->ci", filtered, signal)  # (30)-(31)

    laplacian = laplacian_of(edge_of, COUNTS[form], dynamic, gate, np.ones(STOCKS, bool))
    actual = hypergraph.chebyshev_convolution(laplacian, jnp.asarray(signal), theta)
    chex.assert_trees_all_close(actual, expected, atol=1e-4)


def test_both_forms_give_the_same_finite_gradients_with_lone_and_absent_stocks(random):
    edge_of = jnp.array([[0, 0, -1, 1, 1], [2, -1, -1, 2, 2]])
    present = jnp.array([True, True, True, True, False])
    signal = jnp.asarray(random.normal(size=(2, 5)))

    def energy(signal, gate, count):
        output = laplacian_of(edge_of, count, jnp.zeros((1, 5)), gate, present)(signal)
        return (output**2).sum(), output

    results = [jax.grad(energy, (0, 1), has_aux=True)(signal, 0.3, n) for n in COUNTS.values()]
    chex.assert_tree_all_finite(results)
    chex.assert_trees_all_close(*results, atol=1e-4)
    chex.assert_trees_all_equal(results[0][1][:, 2], signal[:, 2])  # in no hyperedge
