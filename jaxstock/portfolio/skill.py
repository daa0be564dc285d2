"""From scores to expected returns, by what the scores have earned out of sample so far.

A position is kept for weeks, so it is worth the returns of all those days and not of the first
alone. They are summed with fading weights and regressed on today's score and on its recent mean.
The portfolio thus trades toward the part of a score that lasts (Gârleanu and Pedersen, 2013).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxstock.features.z_scores import daily_z_scores
from jaxstock.market.market import MONTH, QUARTER, YEAR, Daily, Grid, Market, Mask, lagged
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.policy import ByStock

SMOOTHING_DAYS = 10
LEAST_DAYS = 2 * MONTH  # with an outcome, before they can show skill
PROOF = 2.0  # the t-statistic below which they show none

_HOLDING_DAYS = 10  # on daily scores
_QUICK_DAYS = 3
_HALF_LIFE = 3 * YEAR
_RIDGE = 0.2  # on the slope of the recent mean, which is the less certain
_LIMIT = 3  # of a standardised score
_OUTLIER = 5  # of a return, in its standard deviations

Signals = Float[np.ndarray, "day 2 stock"]  # today's standardised score, and its recent mean


class Skill(NamedTuple):
    """What is known of the scores at one close."""

    of_score: float  # the return over the holding period, in a day's volatilities
    of_recent_mean: float
    holding_days: float
    t_statistic: float
    days: float  # with an outcome

    @property
    def is_shown(self) -> bool:
        return bool(self.of_score or self.of_recent_mean)

    def daily_gains(self, signals: Float[np.ndarray, "2 stock"], volatility: ByStock) -> ByStock:
        total = self.of_score * signals[0] + self.of_recent_mean * signals[1]
        return total * volatility / self.holding_days


def stated_skill(ic: float, horizon: int) -> Skill:
    """Grinold's rule: over the horizon, a stock earns IC × volatility × its standardised score."""
    return Skill(ic * horizon**0.5, 0.0, max(horizon, _HOLDING_DAYS), np.nan, np.nan)


def signals_of(scores: Grid) -> Signals:
    """0 for a stock without a score."""
    days = np.flatnonzero(~np.isnan(scores).all(1))
    scored = ~np.isnan(scores[days])
    today = np.nan_to_num(daily_z_scores(scores[days], scored)).clip(-_LIMIT, _LIMIT)
    totals = np.vstack([np.zeros(scores.shape[1]), today.cumsum(0)])
    firsts = days.searchsorted(days - SMOOTHING_DAYS, "right")
    counts = np.arange(1, len(days) + 1) - firsts
    signals = np.zeros((len(scores), 2, scores.shape[1]), np.float32)
    signals[days, 0] = today
    signals[days, 1] = (totals[1:] - totals[firsts]) / counts[:, None] * scored
    return signals


def relative_volatility(market: Market, universe: Mask) -> Grid:
    """Of a day's return against the market's, over a quarter, within twice the usual."""
    returns = pd.DataFrame(market.returns())
    sizes = returns.sub(returns.where(universe).median(axis=1), axis=0).abs()
    own = sizes.rolling(QUARTER, min_periods=MONTH).mean()
    usual = own.where(universe).median(axis=1).fillna(0.015).clip(lower=1e-4).to_numpy()[:, None]
    sizes = np.where(own.isna(), usual, own.to_numpy().clip(usual / 2, usual * 2))
    return np.sqrt(np.pi / 2) * sizes


def measured_skill(signals: Signals, volatility: Grid, market: Market, fills: Fills) -> list[Skill]:
    """At each close. The slopes shrink by 1 − (2 / t)², which reaches nothing at t = 2.

    A day's return is set against the faded sum of the signals that could have earned it. That gives
    one figure a day with no overlap, so a return counts as soon as it is known.
    """
    scored = (signals[:, 0] != 0).any(1)
    if not scored.any():  # equal scores rank nothing
        return [Skill(0.0, 0.0, _HOLDING_DAYS, 0.0, len(signals))] * len(signals)
    term = float(np.median(np.diff(np.flatnonzero(scored)[:3]))) if scored.sum() > 1 else 1.0
    holding_days = max(_HOLDING_DAYS * term**0.5, term)
    latest = np.maximum.accumulate(np.where(scored, np.arange(len(scored)), 0))
    returns, counts = _outcomes(market, fills, volatility, signals[latest, 0] != 0)
    # A stock that is locked at a limit moves on as its score foretold, and nobody gains by it.
    can_fill = lagged(np.logical_and(*fills.access(market)) * 1.0, -fills.delay) == 1
    held = signals * can_fill[:, None]
    shares = 1 / np.maximum(counts, 1)

    def earned(signal: Grid, days: float) -> Daily:
        return np.einsum("ds,ds->d", _faded_sums(signal, 1 - 1 / days), returns) * shares

    def so_far(values: np.ndarray, retention: float = 0.5 ** (1 / _HALF_LIFE)) -> np.ndarray:
        """Of the days whose return is known by each close."""
        unknown = np.zeros((fills.delay + 1, *values.shape[1:]))
        return np.concatenate([unknown, _faded_sums(values, retention)])[: len(values)]

    quick = earned(held[:, 0], max(_QUICK_DAYS, term))
    t_statistic = so_far(quick) / np.sqrt(so_far(quick**2, 0.25 ** (1 / _HALF_LIFE)) + 1e-30)
    days = so_far(1.0 * (counts > 0), 1)
    trust = (1 - (PROOF / np.maximum(t_statistic, PROOF)) ** 2) * (days >= LEAST_DAYS)

    gains = so_far(np.column_stack([earned(held[:, at], holding_days) for at in range(2)]))
    overlaps = so_far(np.einsum("dms,dns->dmn", held, held) * shares[:, None, None])
    overlaps[:, 1, 1] *= 1 + _RIDGE
    slopes = np.linalg.solve(overlaps + 1e-9 * np.eye(2), gains[..., None])[..., 0]
    columns = [*(slopes.T * trust), np.full(len(days), holding_days), t_statistic, days]
    return list(map(Skill._make, np.column_stack(columns).tolist()))


def _outcomes(market: Market, fills: Fills, volatility: Grid, scored: Mask) -> tuple[Grid, Daily]:
    """The first return after each day's fill, against the others', and how many stocks have one."""
    prices = lagged(fills.prices(market), -fills.delay)
    returns = pd.DataFrame(lagged(prices, -1) / prices).where(scored)
    returns = (returns.sub(returns.median(axis=1), axis=0) / volatility).clip(-_OUTLIER, _OUTLIER)
    centred = returns.sub(returns.mean(axis=1), axis=0)
    return centred.fillna(0).to_numpy(), returns.count(axis=1).to_numpy()


def _faded_sums(values: np.ndarray, retention: float) -> np.ndarray:
    from scipy.signal import lfilter  # slow to import, and a run's orders have no use for it

    return lfilter([1], [1, -retention], values, axis=0)
