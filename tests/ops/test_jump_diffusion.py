import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate

from jaxstock.ops.jump_diffusion import return_law, scaled
from jaxstock.ops.mixture import Mixture

MIXTURE = Mixture(np.array([0.7, 0.3]), np.array([1.0, -3.0]), np.array([2.0, 4.0]))
DIFFUSIONS = Mixture(np.array([0.75, 0.25]), np.array([0.1, 0.1]), np.array([0.9, 1.3]))


def law_of(intensity, days):
    one = jnp.ones(1)
    return return_law(
        scaled(DIFFUSIONS, 0.01 * one), intensity * one, scaled(MIXTURE, 0.01 * one), days
    )


@pytest.mark.parametrize(("intensity", "days"), [(0.02, 1), (0.02, 5), (0.1, 5)])
def test_quantiles_and_shortfall_match_a_simulation(random, intensity, days):
    shape = (400_000, days)
    kinds = (random.random(shape) < MIXTURE.weights[1]).astype(int)
    jumps = (
        0.01
        * random.normal(MIXTURE.means[kinds], MIXTURE.stds[kinds])
        * (random.random(shape) < intensity)
    )
    volatility = 0.01 * random.choice(DIFFUSIONS.stds, (shape[0], 1), p=DIFFUSIONS.weights)
    returns = (random.normal(0.001, volatility, shape) + jumps).sum(1)

    law = law_of(intensity, days)
    quantiles = [law.quantile(0.01), law.quantile(0.05), -law.mirrored().quantile(0.05)]
    np.testing.assert_allclose(
        np.ravel(quantiles), np.quantile(returns, [0.01, 0.05, 0.95]), rtol=0.03
    )
    np.testing.assert_allclose(law.below(quantiles[0]), 0.01, rtol=1e-4)
    tails = [
        law.partial_growth(bound, side)[0] / 0.05 - 1
        for bound, side in zip(quantiles[1:], (-1, 1), strict=True)
    ]
    ordered = np.expm1(np.sort(returns))
    np.testing.assert_allclose(
        tails, [ordered[:20_000].mean(), ordered[-20_000:].mean()], rtol=0.04
    )


def test_the_density_integrates_to_the_distribution():
    law, grid = law_of(0.05, 5), np.linspace(-0.6, 0.02, 2000)
    assert integrate.trapezoid(law.density(grid), grid) == pytest.approx(
        float(law.below(grid[-1:])[0]), abs=1e-4
    )
