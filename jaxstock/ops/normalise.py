"""The LayerNorm of equation (18), over the first axis."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxstock.ops.lanes import fold, stored, sum_products

Columns = Float[Array, "channel column"]
Residuals = tuple[Columns, Float[Array, "1 column"]]


@jax.custom_vjp
def standardise(columns: Columns) -> Columns:
    """(x − mean) / √(variance + 1e-5) for each column. Autodiff's gradient is 5× slower."""
    return _forward(columns)[0]


def _forward(columns: Columns) -> tuple[Columns, Residuals]:
    columns = stored(columns)
    centred = columns - _mean(columns)
    inverse_std = stored(jax.lax.rsqrt(_mean_product(centred, centred) + 1e-5))
    normal = stored(centred * inverse_std)
    return normal, (normal, inverse_std)


def _backward(residuals: Residuals, cotangent: Columns) -> tuple[Columns]:
    normal, inverse_std = residuals
    cotangent = stored(cotangent)
    along = normal * _mean_product(cotangent, normal)
    return (stored(inverse_std * (cotangent - _mean(cotangent) - along)),)


standardise.defvjp(_forward, _backward)


def _mean(columns: Columns) -> Float[Array, "1 column"]:
    return stored(fold(jnp.add, columns, 0) / len(columns))[None]


def _mean_product(left: Columns, right: Columns) -> Float[Array, "1 column"]:
    return stored(sum_products(left, right, 0) / len(left))[None]
