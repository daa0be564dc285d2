"""Finding price moves that never happened. Each rule reads nothing later than the day it judges."""

import numpy as np
import pandas as pd

from jaxstock.data.market import Grid, Market, carried_forward, lagged

_SPLITS = np.array([1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100])
_SPLIT_RATIOS = np.concatenate([1 / _SPLITS, _SPLITS])
_RATIO_TOLERANCE = 0.07  # of the ratio's logarithm: 5% for a split of 2, 17% for one of 10
_CALM_RANGE = 1.2  # high over low
_CALM_VOLUME = 3  # times the median of the previous 20 days
_LARGE_ADJUSTMENT = np.log(1.05)
_GLITCH_DAYS = 5
_WILD = 3  # times the last close, or the inverse


def false_adjustments(close: Grid, adjustment: Grid) -> Grid:
    """The step in `adj_close / close` on days when the close does not bear it out, else 1.

    A real dividend, split or spin-off moves the close by about as much as the adjustment
    moves, in the other direction. `close` is NaN on days without a trade.
    """
    step = adjustment / _previous(np.where(np.isnan(close), np.nan, adjustment))
    size, move = np.abs(np.log(step)), np.abs(np.log(close / _previous(close)))
    return np.where((size > _LARGE_ADJUSTMENT) & (move < size / 3), step, 1.0)


def missed_splits(high: Grid, low: Grid, close: Grid, volume: Grid) -> Grid:
    """The ratio by which an unadjusted split moved the price on each day, else 1.

    After a split the whole bar sits at a round ratio to the last close, and trading is calm.
    A real crash or takeover has a wide range or a surge in volume. All four are NaN on days
    without a trade. Where volume is unknown, the price alone decides, from a ratio of 2.
    """
    previous = _previous(close)
    matched, ratios = np.ones((2, *close.shape))
    moved = (high < previous / 1.35) | (low > previous * 1.35)
    soared = low > previous * _WILD * 0.85
    for day, stock in np.argwhere(moved & ((high < low * _CALM_RANGE) | soared)):
        bottom, top, last = (grid[day, stock] / previous[day, stock] for grid in (low, high, close))
        ratio = _SPLIT_RATIOS[np.abs(np.log(last / _SPLIT_RATIOS)).argmin()]
        # The smaller the split, the likelier a real move of its size, and the stricter the test.
        size = max(ratio, 1 / ratio)
        slack = size**_RATIO_TOLERANCE
        recent = range(max(day - _GLITCH_DAYS, 0), day)
        if not (bottom / slack <= ratio <= top * slack and top < bottom * _CALM_RANGE):
            # Reverse splits come in any ratio and on wild days. A recovery is no split.
            if not soared[day, stock] or (previous[recent, stock] > close[day, stock] / 1.5).any():
                continue
            ratio = size = np.round(np.sqrt(bottom * top))
        usual_volume = pd.Series(volume[:day, stock]).dropna().tail(20).median()
        # A split multiplies the shares traded without any surge in interest.
        surge = volume[day, stock] * min(ratio, 1) / usual_volume
        calm = (
            size >= 2
            if np.isnan(surge)
            else surge < (min(size, _CALM_VOLUME) if ratio < _WILD else size)
        )
        # A misprint that reverts is judged as its first day was, or half of it would remain.
        undone = [earlier for earlier in recent if np.isclose(matched[earlier, stock] * ratio, 1)]
        matched[day, stock] = ratio
        if ratios[undone[-1], stock] != 1 if undone else calm:
            ratios[day, stock] = ratio
    return ratios


def wild_moves(market: Market, factor: float = _WILD) -> pd.DataFrame:
    """The `date`, `ticker` and `return` of moves past a factor either way, largest first."""
    returns = market.returns()
    day, stock = np.nonzero((returns > factor - 1) | (returns < 1 / factor - 1))
    moves = {
        "date": market.dates[day],
        "ticker": market.tickers[stock],
        "return": returns[day, stock],
    }
    return pd.DataFrame(moves).sort_values("return", key=lambda change: -np.log1p(change).abs())


def _previous(grid: Grid) -> Grid:
    return lagged(carried_forward(grid), 1)
