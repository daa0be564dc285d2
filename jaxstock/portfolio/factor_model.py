"""The factor risk model: the market, sectors and styles, and each stock's specific risk.

A day's forecast reads that day's close and earlier ones. No matrix is stocks by stocks.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxstock.market.market import QUARTER, YEAR, Grid, Market, Mask
from jaxstock.portfolio.outlook import Outlook, first_known
from jaxstock.portfolio.policy import ByStock
from jaxstock.portfolio.styles import STYLES, style_exposures

Exposures = Float[np.ndarray, "factor stock"]  # the market, each of the styles, then the sectors
ByFactor = Float[np.ndarray, " factor"]

OF_STYLES = slice(1, 1 + len(STYLES))
OF_SECTORS = slice(1 + len(STYLES), None)

_WARM_UP = 2 * YEAR
_COVARIANCE_HALF_LIFE = 90
_SPECIFIC_HALF_LIFE = 40
_PRIOR_DAYS = 10  # for which a stock is taken to have had the market's mean specific variance
_PRIOR_STOCKS = 2.0  # a sector or style of few stocks is shrunk, or it would absorb their own risk
_OUTLIER = 6  # times the day's mean absolute return, about its median


class Risk(NamedTuple):
    """Of one day's return."""

    exposures: Exposures
    loadings: Exposures  # on uncorrelated factors of unit variance
    specific: ByStock  # variance

    def variance(self, weights: ByStock) -> float:
        return float(np.square(self.loadings @ weights).sum() + self.specific @ weights**2)


class FactorModel:
    """Forecasts from `first_day` on, estimated on the `universe`."""

    def __init__(self, outlook: Outlook, universe: Mask, first_day: int) -> None:
        self._start = start = max(first_day - _WARM_UP, 0)
        self._styles = style_exposures(outlook.market, universe, start)
        self._sectors = outlook.sectors[start:]
        self._codes = np.unique(self._sectors[self._sectors >= 0])
        self._universe = universe[start:]
        self._latest: tuple[int, Any] = -1, None
        returns = outlook.market.returns()[start:]

        count = 1 + len(STYLES) + len(self._codes)
        factor_returns = np.full((len(returns), count), np.nan)
        residuals = np.full(returns.shape, np.nan, np.float32)
        for at in range(1, len(returns)):
            known = self._universe[at - 1] & np.isfinite(returns[at])
            if known.any():
                exposures = self.exposures(start + at - 1)
                factor_returns[at] = _regress(exposures[:, known], returns[at, known])
                residuals[at] = returns[at] - factor_returns[at] @ exposures
        self._roots = _covariance_roots(factor_returns)
        self._specific = _specific_variances(residuals, self._universe)
        self._specific *= _outlook_against_past(outlook, returns, self._universe, start)

    def on(self, day: int) -> Risk:
        if self._latest[0] != day:  # a policy and its observers each ask
            exposures = self.exposures(day)
            at = day - self._start
            specific = self._specific[at].astype(float)
            self._latest = day, Risk(exposures, self._roots[at] @ exposures, specific)
        return self._latest[1]

    def exposures(self, day: int) -> Exposures:
        at = day - self._start
        in_sector = self._sectors[at][None] == self._codes[:, None]
        return np.vstack([np.ones(in_sector.shape[1]), self._styles[at], in_sector])

    def factor_returns(self, day: int, returns: ByStock) -> ByFactor:
        """Those of some later returns, by that day's exposures."""
        known = self._universe[day - self._start] & np.isfinite(returns)
        return _regress(self.on(day).exposures[:, known], returns[known])

    def describe(self, market: Market) -> pd.DataFrame:
        """Each one's name as `factor`, and its `kind`."""
        sectors = dict(zip(self._sectors[-1], market.sectors or (), strict=False))
        if market.sector_history is not None:
            sectors = dict(enumerate(market.sector_history.names))
        rows = [("net exposure", "net"), *((style, "style") for style in STYLES)]
        rows += [(sectors[code], "sector") for code in self._codes]
        return pd.DataFrame(rows, columns=["factor", "kind"])


def _regress(exposures: Exposures, returns: ByStock) -> ByFactor:
    """Ridge regression, which leaves to the market what all sectors share."""
    if not len(returns):
        return np.zeros(len(exposures))
    middle = np.partition(returns, len(returns) // 2)[len(returns) // 2]
    limit = _OUTLIER * np.abs(returns - middle).mean()
    gram = exposures @ exposures.T
    gram.flat[len(gram) + 1 :: len(gram) + 1] += _PRIOR_STOCKS
    return np.linalg.solve(gram, exposures @ returns.clip(middle - limit, middle + limit))


def _covariance_roots(returns: Float[np.ndarray, "day factor"]) -> Float[np.ndarray, "day f f"]:
    """The transposed Cholesky factor of each day's exponentially weighted covariance."""
    retention = 0.5 ** (1 / _COVARIANCE_HALF_LIFE)
    count = returns.shape[1]
    total = np.diag([1e-4] + [1e-5] * (count - 1))  # one day of usual moves to start from
    weight = 1.0
    covariances = np.empty((len(returns), count, count))
    for day, moves in enumerate(returns):
        if not np.isnan(moves[0]):
            total = retention * total + np.outer(moves, moves)
            weight = retention * weight + 1
        covariances[day] = total / weight
    return np.linalg.cholesky(covariances + 1e-12 * np.eye(count), upper=True)


def _specific_variances(residuals: Grid, universe: Mask) -> Grid:
    squares = pd.DataFrame(residuals**2)
    own = squares.ewm(halflife=_SPECIFIC_HALF_LIFE, ignore_na=True).mean()
    days = squares.notna().cumsum().clip(upper=QUARTER).to_numpy()
    usual = own.where(universe).mean(axis=1).ffill().fillna(4e-4).to_numpy()[:, None]
    variances = (days * own.fillna(0).to_numpy() + _PRIOR_DAYS * usual) / (days + _PRIOR_DAYS)
    return variances.clip(min=1e-6).astype(np.float32)


def _outlook_against_past(outlook: Outlook, returns: Grid, universe: Mask, start: int) -> Grid:
    """How much riskier the risk forecasts find each stock than its past was, against the others.

    Their quantiles leave out the far tails, so they set no level for a variance.
    """
    if np.ndim(outlook.forecast_volatility) == 0:
        return np.ones((1, 1))
    forecast = np.asarray(outlook.forecast_volatility)[start:] ** 2
    past = pd.DataFrame(returns**2).ewm(halflife=_SPECIFIC_HALF_LIFE, ignore_na=True).mean()
    ratios = (forecast / past.clip(lower=1e-6)).where(universe)
    return first_known(ratios.div(ratios.mean(axis=1), axis=0).clip(0.5, 2).to_numpy(), 1.0)
