"""What a portfolio is judged against. It never depends on which stocks have scores."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.market import books
from jaxstock.market.market import QUARTER, Daily, Grid, Market, Mask, carried_forward, lagged
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.policy import ByStock
from jaxstock.portfolio.replication import replicating_weights
from jaxstock.portfolio.styles import capitalisation

EQUAL, BY_CAPITALISATION, LISTED, CASH = "equal", "capitalisation", "table", "cash"

_GAP_DAYS = 2 * QUARTER


class Benchmark(NamedTuple):
    weights: Grid  # at each close
    source: str  # of the weights
    index_levels: Daily | None = None  # they give the returns where there are any
    is_fitted: bool = False  # the weights were adjusted to follow the index
    gap_variance: Daily | None = None  # of a day's index return that the weights do not explain

    def unexplained(self, day: int) -> float:
        return 0.0 if self.gap_variance is None else float(self.gap_variance[day])

    def about(self) -> dict[str, Any]:
        has_index = self.index_levels is not None
        return {"weights": self.source, "index": has_index, "fitted": self.is_fitted}

    def at_fill(self, day: int, fills: Fills) -> ByStock:
        """The weights of the last close up to the fill of that day's orders."""
        return self.weights[day + fills.delay - (fills.fill == "next_open")]

    def levels(self, market: Market, fills: Fills, of_weights: bool = False) -> Daily:
        """Its value at each day's fill. An index has only closes, so the weights give the rest."""
        closes = np.cumprod(1 + weighted_returns(self.weights, market.close))
        before = np.r_[1, closes[:-1]]
        own = before * (1 + weighted_returns(self.weights, market.close, fills.prices(market)))
        if self.index_levels is None or of_weights:
            return own
        ratios = pd.Series(self.index_levels / closes).ffill()
        return own * ratios.shift(int(fills.fill == "next_open")).bfill().to_numpy()


def cash_benchmark(market: Market) -> Benchmark:
    return Benchmark(np.broadcast_to(0.0, market.close.shape), CASH)


def market_benchmark(market: Market, universe: Mask, first_day: int) -> Benchmark:
    """Weights from a table, else by capitalisation, else equal; as needed from `first_day` on."""
    members = _members(market, universe)
    caps = pd.DataFrame(capitalisation(market)).where(members)
    if caps[first_day:].count().sum() > members[first_day:].sum() / 2:
        sizes, source = caps.T.fillna(caps.median(axis=1)).T.to_numpy() * members, BY_CAPITALISATION
    else:
        sizes, source = _equal_sizes(market, universe), EQUAL
    if market.index_weights is not None and not np.isnan(market.index_weights[first_day:]).all():
        alive = books.blocks_of(market) != books.DELISTED
        listed = market.index_weights * alive
        sizes, source = np.where(np.isnan(listed), sizes, listed), LISTED  # from its first list on
    weights = _shares(np.where(np.nansum(sizes, 1, keepdims=True) > 0, sizes, universe))
    levels = market.index_levels
    if levels is None:
        return Benchmark(weights, source)

    index_returns = levels / lagged(levels, 1)[:, 0] - 1
    if source != LISTED:
        start = max(first_day - _GAP_DAYS, 0)
        prior = _shares(members) if source == EQUAL else weights
        weights = replicating_weights(market, prior, index_returns, start, source != EQUAL)
    gaps = pd.Series(index_returns - weighted_returns(weights, market.close))
    variance = (gaps**2).rolling(_GAP_DAYS, min_periods=1).mean().ffill().fillna(0).to_numpy()
    return Benchmark(weights, source, levels, source != LISTED, variance)


def weighted_returns(weights: Grid, closes: Grid, prices: Grid | None = None) -> Daily:
    """From the close before each day to its own, or to its other `prices`."""
    moves = (closes if prices is None else prices) / lagged(closes, 1) - 1
    return np.nansum(lagged(weights, 1) * moves, axis=1)


def _equal_sizes(market: Market, universe: Mask) -> Grid:
    """Nobody can buy at a misprint, so a weight drifts through one and gains nothing by it."""
    real = np.where(books.blocks_of(market) == books.MISPRINTED, np.nan, market.close)
    return np.where(universe, market.close / carried_forward(real), 0)


def _members(market: Market, universe: Mask) -> Mask:
    """A suspended stock stays in an index, as long as it is listed and a member."""
    last_known = pd.DataFrame(np.where(market.traded, universe, np.nan)).ffill().to_numpy() == 1
    listed = books.blocks_of(market) != books.DELISTED
    still_member = True if market.members is None else market.members | universe
    return last_known & listed & still_member


def _shares(sizes: Grid) -> Grid:
    sizes = np.nan_to_num(sizes)
    return sizes / np.maximum(sizes.sum(1, keepdims=True), 1e-300)
