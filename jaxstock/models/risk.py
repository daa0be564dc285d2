"""The risk model: LévyHyper's heads (7), mixture (8) and excitation (9), trained by likelihood."""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxstock.errors import require, require_at_least
from jaxstock.models.layers import Linear, Mlp
from jaxstock.ops import masked
from jaxstock.ops.jump_diffusion import Lanes, Law, return_law, scaled_jumps
from jaxstock.ops.lanes import stored
from jaxstock.ops.mixture import Mixture

QUANTILES = {"q01": 0.01, "q05": 0.05, "q95": 0.95, "q99": 0.99}
JUMP_MEMORY = 20  # days

_SHORTFALL_LEVEL = 0.05
_MAX_STD = 1.0  # of a log return; past it exp() says more about the tail's shape than the data does


@dataclasses.dataclass(frozen=True)
class RiskSettings:
    enabled: bool = False
    width: int = 32
    steps: int = 1200
    learning_rate: float = 5e-3
    weight_decay: float = 0.1
    mode: str = ""
    daily_weight: float = 1.0
    jump_weight: float = 1.0

    def __post_init__(self) -> None:
        require_at_least(1, "risk", self, "width", "steps")
        require_at_least(0, "risk", self, "weight_decay")
        require(self.learning_rate > 0, "risk.learning_rate must be positive.")


class Known(NamedTuple):
    """At a close, for stock-days side by side."""

    features: Float[Array, "feature lane"]
    scale: Lanes  # a plain estimate of daily volatility, which the heads correct
    surprises: Float[Array, "age lane"]  # the latest returns in units of it, today's first
    threshold: Float[Array, ""]  # a daily move beyond it counts as a jump


class Dynamics(NamedTuple):
    day: Law
    horizon: Law
    intensity: Lanes  # λ* of (9): the chance of a jump on a day
    jump_probability: Lanes  # of a move beyond the threshold within the horizon


class JumpDiffusion(nn.Module):
    width: int
    horizon: int
    daily_weight: float = 1.0
    jump_weight: float = 1.0

    @nn.compact
    def __call__(self, known: Known) -> Dynamics:
        hidden = nn.relu(Mlp((self.width, self.width), name="trunk")(known.features))
        heads = Linear(6, nn.initializers.zeros, name="heads")(jnp.concatenate([hidden, known.features]))
        drift, volatility, base, size, persistence, clustering = jnp.unstack(stored(3 * nn.tanh(heads / 6)))
        drift, volatility = 0.05 * drift * known.scale, 0.8 * jnp.exp(volatility) * known.scale

        excitation, decay = nn.softplus(self.param("excitation", lambda _: jnp.array([-4.0, -1.5])))
        fading = jnp.exp(-decay * np.arange(1, len(known.surprises) + 1, dtype=np.float32))
        past_jumps = nn.sigmoid(2 * (jnp.abs(known.surprises) - 3))
        rate = 0.04 * jnp.exp(2 * base) + excitation * (fading @ past_jumps)
        intensity = 0.6 * nn.tanh(rate / 0.6)

        logits, means, log_stds = self.param("mixture", lambda _: jnp.array([[1.0, 0, -1.5], [0, 0, 0], [0.3, 0.9, 1.6]]))
        jumps = scaled_jumps(Mixture(nn.softmax(logits), means, jnp.exp(log_stds)), jnp.exp(size) * known.scale)

        # Days are not independent: returns revert or trend, and large moves come together.
        day = return_law(drift, volatility, intensity, jumps, 1)
        horizon = return_law(drift, volatility * jnp.exp(persistence), intensity, jumps, self.horizon)
        down, up = (jnp.full_like(drift, jnp.log1p(side * known.threshold.clip(max=0.9))) for side in (-1, 1))
        beyond = (day.below(down) + day.mirrored().below(-up)).clip(1e-7, 0.999)
        calm = self.horizon * jnp.exp(clustering) * jnp.log1p(-beyond)
        return Dynamics(day, horizon, intensity, -jnp.expm1(calm))

    def losses(
        self, known: Known, coming: Float[Array, "horizon lane"], present: Bool[Array, " lane"]
    ) -> dict[str, Float[Array, ""]]:
        """Negative log-likelihoods, given the coming simple returns; those of halted days are NaN."""
        dynamics, traded = self(known), ~jnp.isnan(coming)
        coming = jnp.nan_to_num(coming)
        moves, jumped = jnp.log1p(coming), (jnp.abs(coming) > known.threshold).any(0)

        def surprisal(law: Law, values: Lanes) -> Lanes:
            return -jnp.log(law.density(values) * known.scale + 1e-7)  # one misprint cannot dominate

        chance = dynamics.jump_probability.clip(1e-5, 1 - 1e-5)
        return {
            "days": self.daily_weight * masked.mean(jax.vmap(surprisal, (None, 0))(dynamics.day, moves), traded & present[None]),
            "horizon": masked.mean(surprisal(dynamics.horizon, moves.sum(0)), present),
            "jump": self.jump_weight * masked.mean(-jnp.log(jnp.where(jumped, chance, 1 - chance)), present),
        }

    def forecast(self, known: Known) -> dict[str, Lanes]:
        """The columns that users get, as simple returns over the horizon."""
        dynamics = self(known)
        law = stored(dynamics.horizon._replace(stds=dynamics.horizon.stds.clip(max=_MAX_STD)))
        bounds = {
            name: law.quantile(level) if level < 0.5 else -law.mirrored().quantile(1 - level)
            for name, level in QUANTILES.items()
        }
        return {
            "jump_probability": dynamics.jump_probability,
            **{name: jnp.expm1(bound) for name, bound in bounds.items()},
            "expected_shortfall": law.partial_growth(bounds["q05"], -1) / _SHORTFALL_LEVEL - 1,
            "expected_upside": law.partial_growth(bounds["q95"], 1) / _SHORTFALL_LEVEL - 1,
            "intensity": dynamics.intensity,
        }


COLUMNS = ("jump_probability", *QUANTILES, "expected_shortfall", "expected_upside", "intensity")
