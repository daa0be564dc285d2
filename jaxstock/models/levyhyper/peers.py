"""The default's head, which sees each stock against its peers."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxstock.models.layers import Linear

Channels = Float[Array, "channel day stock"]


class PeerHead(nn.Module):
    hidden: int
    mode: str = ""

    @nn.compact
    def __call__(self, own: Channels, peers: Channels | None, features: Channels) -> Float[Array, "day stock"]:
        both = own if peers is None else jnp.concatenate([own, peers])
        small = nn.initializers.normal(0.01)
        total = Linear(1, small, name="linear")(both)[0]
        if self.hidden:
            hidden = nn.relu(Linear(self.hidden, name="hidden")(both))
            total += Linear(1, small, name="output")(hidden)[0]
        if "s" in self.mode:
            total += Linear(1, nn.initializers.zeros, name="skip")(features)[0]
        return total
