"""The default's readout, which lets a stock be seen against its peers.

The paper's scalar θ and linear head can only blur one score across a hyperedge. Here each of
several channels has its own filter, and a hidden layer reads them beside the stock's own.
"""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxstock.models.layers import Linear

Channels = Float[Array, "channel day stock"]

_small = nn.initializers.normal(0.01)


class PeerHead(nn.Module):
    @nn.compact
    def __call__(self, own: Channels, convolved: Channels | None) -> Float[Array, "day stock"]:
        both = own if convolved is None else jnp.concatenate([own, convolved])
        hidden = nn.relu(Linear(len(own), name="hidden")(both))
        return (Linear(1, _small, name="linear")(both) + Linear(1, _small, name="output")(hidden))[
            0
        ]
