"""The risk model: LévyHyper's heads (7), mixture (8) and excitation (9), trained by likelihood."""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxstock.models.layers import Linear, Mlp
from jaxstock.ops import masked
from jaxstock.ops.jump_diffusion import Lanes, Law, corrections, return_law, scaled
from jaxstock.ops.mixture import Mixture
from jaxstock.settings import Amount, Count, Positive

QUANTILES = {"q01": 0.01, "q05": 0.05, "q95": 0.95, "q99": 0.99}
JUMP_MEMORY = 20  # days

_DAILY_WEIGHT = 0.3  # of single days' likelihood, which tells jumps from volatility
# Where training starts, and what weight decay pulls towards.
_EXCITATION = np.array([-4, -1.5])  # β and γ, before their softplus
_JUMPS = np.array([[0, 0, -1], [-4, 4, 0], [0.2, 0.2, 1.8]])  # logits, means and log stds
_DIFFUSIONS = np.array([[1, 0], [0, 0], [-0.2, 0.3]])
_PACE = 4  # these few numbers have further to go than a weight has
_MAX_STD = 1.0  # of a log return; past it exp() says more about the tail's shape than the data does


@dataclasses.dataclass(frozen=True)
class RiskSettings:
    enabled: bool = False
    calibrate: bool = False
    earnings: bool = False
    width: Count = 32
    steps: Count = 1200
    learning_rate: Positive = 2.5e-3
    weight_decay: Amount = 1.0


class RiskInputs(NamedTuple):
    """At a close, for stock-days side by side."""

    features: Float[Array, "feature lane"]
    scale: Lanes  # a plain estimate of daily volatility, which the heads correct
    surprises: Float[Array, "age lane"]  # the latest returns in units of it, today's first
    threshold: Float[Array, ""]  # a daily move beyond it counts as a jump


class Laws(NamedTuple):
    day: Law
    horizon: Law
    intensity: Lanes  # λ* of (9): the chance of a jump on a day
    jump_probability: Lanes  # of a move beyond the threshold within the horizon


class JumpDiffusion(nn.Module):
    width: int
    horizon: int

    @nn.compact
    def __call__(self, inputs: RiskInputs) -> Laws:
        zeros = nn.initializers.zeros
        hidden = nn.relu(Mlp((self.width, self.width), name="trunk")(inputs.features))
        heads = Linear(5, zeros, name="heads")(jnp.concatenate([hidden, inputs.features]))
        volatility, base, size, persistence, clustering = corrections(heads)

        def learned(name: str, start: np.ndarray) -> Array:
            return start + _PACE * self.param(name, zeros, start.shape)

        def mixture(name: str, start: np.ndarray) -> Mixture:
            logits, means, log_stds = learned(name, start)
            return Mixture(nn.softmax(logits), means, jnp.exp(log_stds))

        excitation, decay = nn.softplus(learned("excitation", _EXCITATION))
        fading = jnp.exp(-decay * np.arange(1, len(inputs.surprises) + 1, dtype=np.float32))
        past_jumps = nn.sigmoid(2 * (jnp.abs(inputs.surprises) - 3))
        memory = jnp.matmul(fading, past_jumps, precision="highest")
        rate = 0.01 * jnp.exp(2 * base) + excitation * memory
        intensity = 0.6 * nn.tanh(rate / 0.6)

        # The drift is a constant share of volatility. One that depends on the state only learns
        # the past's bull and bear markets.
        diffusions = mixture("diffusions", _DIFFUSIONS)
        diffusions = diffusions._replace(means=0.05 * diffusions.means)
        volatility = 0.8 * jnp.exp(volatility) * inputs.scale
        jumps = scaled(mixture("jumps", _JUMPS), jnp.exp(size) * inputs.scale)

        # Days are not independent: returns revert or trend, and large moves come together.
        day = return_law(scaled(diffusions, volatility), intensity, jumps, 1)
        lasting = scaled(diffusions, volatility * jnp.exp(persistence))
        horizon = return_law(lasting, intensity, jumps, self.horizon)
        down, up = (
            jnp.full_like(volatility, jnp.log1p(side * inputs.threshold.clip(max=0.9)))
            for side in (-1, 1)
        )
        beyond = (day.below(down) + day.mirrored().below(-up)).clip(1e-7, 0.999)
        calm = self.horizon * jnp.exp(clustering) * jnp.log1p(-beyond)
        return Laws(day, horizon, intensity, -jnp.expm1(calm))

    def losses(
        self,
        inputs: RiskInputs,
        coming: Float[Array, "horizon lane"],
        present: Bool[Array, " lane"],
    ) -> dict[str, Float[Array, ""]]:
        """Negative log-likelihoods, given the coming simple returns, which are NaN if halted."""
        laws = self(inputs)
        traded = ~jnp.isnan(coming)
        coming = jnp.nan_to_num(coming)
        moves = jnp.log1p(coming)
        jumped = (jnp.abs(coming) > inputs.threshold).any(0)

        def surprisal(law: Law, values: Lanes) -> Lanes:
            return -jnp.log(law.density(values) * inputs.scale + 1e-7)  # no misprint can dominate

        chance = laws.jump_probability.clip(1e-5, 1 - 1e-5)
        daily = jax.vmap(surprisal, (None, 0))(laws.day, moves)
        return {
            "days": _DAILY_WEIGHT * masked.mean(daily, traded & present[None]),
            "horizon": masked.mean(surprisal(laws.horizon, moves.sum(0)), present),
            "jump": masked.mean(-jnp.log(jnp.where(jumped, chance, 1 - chance)), present),
        }

    def forecast(self, inputs: RiskInputs) -> dict[str, Lanes]:
        """The columns that users get, as simple returns over the horizon."""
        laws = self(inputs)
        law = laws.horizon.capped(_MAX_STD)
        found = [
            law.quantile(level) if level < 0.5 else -law.mirrored().quantile(1 - level)
            for level in QUANTILES.values()
        ]
        # For a price that hardly moves, they lie closer together than the search can tell.
        bounds = dict(zip(QUANTILES, jnp.unstack(jnp.sort(jnp.stack(found), axis=0)), strict=True))
        quantiles = {name: jnp.expm1(bound) for name, bound in bounds.items()}
        # Dividing by the tail's own mass, not by 5%, cancels the error of the quantile's search.
        shortfall = law.partial_growth(bounds["q05"], -1) / law.below(bounds["q05"]) - 1
        upside = law.partial_growth(bounds["q95"], 1) / law.mirrored().below(-bounds["q95"]) - 1
        # A fifth of each tail lies past the outer quantile, which limits its mean. Rounding could
        # cross that limit for a price that hardly moves.
        shortfall = shortfall.clip(max=0.8 * quantiles["q05"] + 0.2 * quantiles["q01"])
        return {
            "jump_probability": laws.jump_probability,
            **quantiles,
            "expected_shortfall": shortfall,
            "expected_upside": upside.clip(min=0.8 * quantiles["q95"] + 0.2 * quantiles["q99"]),
            "intensity": laws.intensity,
        }


COLUMNS = ("jump_probability", *QUANTILES, "expected_shortfall", "expected_upside", "intensity")
