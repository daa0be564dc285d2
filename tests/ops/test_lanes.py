import jax
from jax.test_util import check_grads

from jaxstock.ops.lanes import repeated_product, scale_channels


def test_scalings_backward_pass_matches_finite_differences(random):
    with jax.enable_x64():
        arguments = random.normal(size=(4, 3, 2)), random.normal(size=(3, 2))
        check_grads(jax.jit(scale_channels), arguments, 1, ["rev"])


def test_a_repeated_products_backward_pass_matches_finite_differences(random):
    with jax.enable_x64():
        arguments = random.normal(size=(4, 3)), random.normal(size=(3, 2))
        check_grads(jax.jit(lambda matrix, x: repeated_product(matrix)(x)), arguments, 1, ["rev"])
