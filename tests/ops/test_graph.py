import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxstock.ops import graph as ops


@pytest.mark.parametrize("advantage", [0, 99], ids=["gathered", "dense"])
@pytest.mark.parametrize("seed", range(3))
def test_both_forms_apply_the_normalised_adjacency(advantage, seed, monkeypatch):
    monkeypatch.setattr(ops, "DENSE_ADVANTAGE", advantage)
    random = np.random.default_rng(seed)
    upper = np.triu(random.random((3, 8, 8)) * (random.random((3, 8, 8)) < 0.4), 1)
    adjacency = (upper + upper.swapaxes(1, 2)) * np.array([1, 1, 0])[:, None, None]  # one is empty
    neighbours = np.argsort(-adjacency, 1)
    graph = ops.Graph(neighbours, np.take_along_axis(adjacency, neighbours, 1))
    present, messages = np.arange(8) != 3, random.normal(size=(3, 2, 8))

    expected = np.zeros((2, 8))
    for matrix, message in zip(adjacency * np.outer(present, present), messages, strict=True):
        scale = np.linalg.pinv(np.diag(np.sqrt(matrix.sum(0))))
        expected += message @ scale @ matrix @ scale
    actual, pull_back = jax.vjp(
        ops.aggregator(graph, jnp.asarray(present)), jnp.swapaxes(messages, 0, 1)
    )
    chex.assert_trees_all_close(actual, expected, atol=1e-5)
    # The map is linear, so its gradient is its adjoint.
    direction = random.normal(size=(2, 8)).astype(np.float32)
    [gradient] = pull_back(direction)
    assert float((gradient * np.swapaxes(messages, 0, 1)).sum()) == pytest.approx(
        (direction * expected).sum(), abs=1e-4
    )
