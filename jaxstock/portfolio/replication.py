"""Weights that follow an index whose own weights are not given.

An index counts only free float, and may cap or leave out stocks, so plain capitalisation can stray
from it by several percent a year. Its past returns show much of the difference.
"""

import numpy as np

from jaxstock.market.market import MONTH, YEAR, Daily, Grid, Market, lagged
from jaxstock.portfolio.policy import ByStock

_HALF_LIFE = YEAR / 2
_SPREAD_OF_CAPS = 0.5  # of the log of a stock's weight about its prior, before any return is seen
_SPREAD_OF_EQUAL = 1.0
_NOISE = 0.15  # the share of the prior's gap, in standard deviations, that no weights could close
_STEPS = 4


def replicating_weights(
    market: Market, prior: Grid, index_returns: Daily, start: int, drifts: bool
) -> Grid:
    """Fitted at each month's first close from `start` on, to the year up to it.

    Unless the prior `drifts` with prices, as capitalisation does, it is taken as of each fit.
    """
    closes = np.nan_to_num(market.close, nan=1.0)
    returns = np.nan_to_num(market.close / lagged(market.close, 1) - 1)
    months = market.dates.to_period("M")
    firsts = np.flatnonzero(np.r_[True, months[1:] != months[:-1]])
    spread = _SPREAD_OF_CAPS if drifts else _SPREAD_OF_EQUAL
    weights = prior.copy()
    for day, stop in zip(firsts, [*firsts[1:], len(months)], strict=True):
        seen = np.arange(1, day + 1)[-YEAR:]
        seen = seen[np.isfinite(index_returns[seen]) & prior[seen - 1].any(1)]
        if stop <= start or len(seen) < MONTH:
            continue
        before, after = prior[seen - 1], prior[day:stop]
        if not drifts:
            before = before * closes[seen - 1] / closes[day]
            after = after * closes[day:stop] / closes[day]
        recency = 0.5 ** ((day - seen) / _HALF_LIFE)
        after = after * _multiples(before, returns[seen], index_returns[seen], recency, spread)
        weights[day:stop] = after / np.maximum(after.sum(1, keepdims=True), 1e-300)
    return weights


def _multiples(prior: Grid, returns: Grid, index: Daily, recency: Daily, spread: float) -> ByStock:
    """The most probable, by Gauss-Newton on their logs. The system is days by days."""
    logs = np.zeros(prior.shape[1])
    noise = None
    for _ in range(_STEPS):
        weights = prior * np.exp(logs)
        weights /= weights.sum(1, keepdims=True)
        own = (weights * returns).sum(1)
        gaps = index - own
        gaps -= np.median(gaps)  # a price index falls behind by its dividends
        if noise is None:
            noise = np.diag((_NOISE * gaps.std()) ** 2 / recency + 1e-14)
        slopes = weights * (returns - own[:, None])
        gram = spread**2 * slopes @ slopes.T + noise
        fitted = spread**2 * np.linalg.solve(gram, gaps + slopes @ logs) @ slopes
        logs += (fitted - logs).clip(-1, 1)
    return np.exp(logs)
