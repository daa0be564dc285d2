"""Sums over short axes, written out term by term.

Heads are 8 wide and windows 20 days long, too small for a matrix kernel, and XLA's CPU
reductions are slow over any axis but the last. A written-out sum instead compiles to one loop
of vector multiply-adds over the stocks.
"""

import functools
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Tree = TypeVar("Tree")


def stored(arrays: Tree) -> Tree:
    """The same values, computed once: XLA would otherwise redo a sum inside each of its readers.

    On the CPU this needs the compiler options that `Placement` passes.
    """
    return jax.lax.optimization_barrier(arrays)


def fold(combine: Callable[[Array, Array], Array], values: Array, axis: int) -> Array:
    """Reduces an axis by a binary function."""
    return functools.reduce(combine, _slices(values, axis))


def sum_products(left: Array, right: Array, axis: int) -> Array:
    """Σ left · right over an axis; the other axes broadcast."""
    return functools.reduce(jnp.add, map(jnp.multiply, _slices(left, axis), _slices(right, axis)))


@jax.custom_jvp
def sum_channels(values: Float[Array, "channel *rest"]) -> Float[Array, "*rest"]:
    """The sum over the first axis. Its gradient is a broadcast, not a sum of padded slices."""
    return stored(fold(jnp.add, values, 0))


@sum_channels.defjvp
def _sum_tangent(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return sum_channels(*primals), tangents[0].sum(0)


@jax.custom_vjp
def scale_channels(values: Float[Array, "channel *rest"], gain: Float[Array, "*rest"]) -> Array:
    """values · gain, with the gain's gradient summed term by term."""
    return values * gain[None]


def _scale_forward(values: Array, gain: Array) -> tuple[Array, tuple[Array, Array]]:
    return scale_channels(values, gain), (values, gain)


def _scale_backward(residuals: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    values, gain, cotangent = stored((*residuals, cotangent))
    return cotangent * gain[None], stored(sum_products(values, cotangent, 0))


scale_channels.defvjp(_scale_forward, _scale_backward)


def repeated_product(matrix: Float[Array, "output channel"]) -> Callable[[Array], Array]:
    """x → matrix @ x, for use in a scan: the gradient's transpose is made once, ahead of it."""
    return functools.partial(_product, *stored((matrix, matrix.T)))


@jax.custom_vjp
def _product(matrix: Array, transposed: Array, columns: Array) -> Array:
    return matrix @ columns


def _product_forward(matrix: Array, transposed: Array, columns: Array) -> tuple[Array, tuple]:
    return matrix @ columns, (transposed, columns)


def _product_backward(residuals: tuple, cotangent: Array) -> tuple[Array, None, Array]:
    transposed, columns = residuals
    return cotangent @ columns.T, None, transposed @ cotangent


_product.defvjp(_product_forward, _product_backward)


def _slices(values: Array, axis: int) -> list[Array]:
    return [jax.lax.index_in_dim(values, i, axis, False) for i in range(values.shape[axis])]
