"""Blending the scores of several rankers."""

import dataclasses
from typing import Literal

import numpy as np
from jaxtyping import Float

from jaxstock.features.z_scores import daily_z_scores
from jaxstock.market.market import Grid

Members = Float[np.ndarray, "member day stock"]
BlendWeights = Float[np.ndarray, " member"]

_PRIOR_SPREAD = 0.3  # of a member's coefficient, as a share of what it is in the equal blend
_LEAST_SKILL = 0.02  # the sum of the coefficients, in units of IC


@dataclasses.dataclass(frozen=True)
class Ensemble:
    """The `model` section of a config that has `members`."""

    weights: Literal["validation", "equal"] = "validation"

    def weigh(self, scores: Members, labels: Grid, horizon: int) -> BlendWeights:
        """Weights that sum to one, from days that no member was trained on.

        The members' mean ICs are their correlation matrix times the coefficients that predict the
        label best. Those ICs are noisy, so this takes the most probable non-negative coefficients
        under a normal prior about the equal blend. With little evidence, the weights stay equal.
        """
        from scipy.optimize import nnls  # slow to import, and prediction has no use for it

        equal = np.full(len(scores), 1 / len(scores))
        known = ~np.isnan(scores.sum(0) + labels)
        days = known.sum(1) > 2
        if self.weights == "equal" or days.sum() < 2 * max(horizon, len(scores)):
            return equal
        standard = [daily_z_scores(grid[days], known[days]) for grid in (*scores, labels)]
        series = np.where(known[days], standard, 0) / np.sqrt(known[days].sum(1))[:, None]
        daily = np.einsum("mds,nds->dmn", series[:-1], series)
        correlations = daily[:, :, :-1].mean(0)
        ics = daily[:, :, -1]

        # Labels that overlap say the same thing `horizon` times.
        noise = np.cov(ics.T) * horizon / len(ics) + 1e-8 * np.eye(len(scores))
        whiten = np.linalg.inv(np.linalg.cholesky(noise))
        skill = max(ics.mean() / max(correlations.mean(), 1e-6), _LEAST_SKILL)
        spread = _PRIOR_SPREAD * skill / len(scores)
        system = np.vstack([whiten @ correlations, np.eye(len(scores)) / spread])
        observed = np.r_[whiten @ ics.mean(0), skill * equal / spread]
        coefficients, _ = nnls(system, observed)
        # Where no member shows skill, the coefficients vanish and their ratios mean nothing.
        coefficients += max(_LEAST_SKILL - coefficients.sum(), 0) * equal
        return coefficients / coefficients.sum()


def blend(scores: Members, weights: BlendWeights) -> Grid:
    """The weighted mean of the members' daily z-scores."""
    standard = [daily_z_scores(grid, ~np.isnan(grid)) for grid in scores]
    return np.tensordot(weights, standard, 1).astype(np.float32)
