"""The Gaussian mixture of jump sizes, equation (8), and the marks that it gives a jump."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


class Mixture(NamedTuple):
    weights: Float[Array, " component"]
    means: Float[Array, " component"]
    stds: Float[Array, " component"]


def responsibilities(
    sizes: Float[Array, " stock"], mixture: Mixture
) -> Float[Array, "component stock"]:
    """The chance that each component produced a size: π_k N(y; μ_k, σ_k²), normalised over k."""
    weights, means, stds = (parameter[:, None] for parameter in mixture)
    distance = (sizes[None] - means) / stds
    return jax.nn.softmax(jnp.log(weights / stds) - distance**2 / 2, axis=0)


def jump_marks(sizes: Float[Array, " stock"], mixture: Mixture) -> Float[Array, "mark stock"]:
    """What y of equation (12) is a linear map of: |size|, size and the responsibilities.

    A size of zero means no jump, and all its marks are zero.
    """
    shares = jnp.where(sizes[None] != 0, responsibilities(sizes, mixture), 0)
    return jnp.concatenate([jnp.abs(sizes)[None], sizes[None], shares])
