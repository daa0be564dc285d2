"""Aggregation over a graph with several relations: Â = D^(-1/2) A D^(-1/2) of CGM's (3)."""

from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

Messages = Float[Array, "channel relation stock"]
Aggregator = Callable[[Messages], Float[Array, "channel stock"]]

# A matrix product does this many multiplications in the time that one edge is gathered.
DENSE_ADVANTAGE = 32


class Graph(NamedTuple):
    """Each stock's neighbours in each relation. Edges go both ways, and weight 0 is padding."""

    neighbours: Int[np.ndarray, "relation slot stock"]
    weights: Float[np.ndarray, "relation slot stock"]

    def relations(self, chosen: slice) -> "Graph":
        return Graph(self.neighbours[chosen], self.weights[chosen])


def aggregator(graph: Graph, present: Bool[Array, " stock"]) -> Aggregator:
    """Gives the map from each relation's messages M_r to Σ_r Â_r M_r, among present stocks.

    A small or crowded graph becomes a dense matrix. A sparse one uses `segment_sum`.
    """
    chex.assert_equal_shape(graph)
    relations, slots, stocks = graph.weights.shape
    weights = jnp.where(present[graph.neighbours] & present[None, None], graph.weights, 0)
    scale = jax.lax.rsqrt(jnp.maximum(weights.sum(1), 1e-12))
    relation, _, receiver = jnp.indices(weights.shape)
    weights *= scale[:, None] * scale[relation, graph.neighbours]

    if stocks <= DENSE_ADVANTAGE * slots:
        matrices = jnp.zeros((relations, stocks, stocks))
        matrices = matrices.at[relation, graph.neighbours, receiver].add(weights)
        return lambda messages: messages.reshape(len(messages), -1) @ matrices.reshape(-1, stocks)

    def aggregate(messages: Messages) -> Array:
        arriving = messages[:, relation.ravel(), graph.neighbours.ravel()].T * weights.reshape(
            -1, 1
        )
        return jax.ops.segment_sum(arriving, receiver.ravel(), stocks).T

    return aggregate
