"""The market as a backtest's books see it: with hindsight, and with the prices nobody could get."""

import dataclasses

import numpy as np
import pandas as pd
from jaxtyping import Int8

from jaxstock.data import doubts
from jaxstock.data.market import Market, Mask, lagged, trades_again
from jaxstock.data.repairs import REVERSAL_SESSIONS
from jaxstock.errors import InputError

# The values of `Market.blocks`. The sign is that of the orders that cannot be filled.
AT_CLOSE, ALL_DAY, MISPRINTED, DELISTED = 1, 2, 3, 4

_LEAST_LIMIT = 0.019  # India's narrowest band is 2%
_LIMITS = np.array([0.05, 0.1, 0.2, 0.3])
_TICK = 0.003  # a limit price is rounded to the tick
_ADVICE = {
    doubts.OTHER_COMPANY: (
        "after a long time without a bar, so it may be another company. In actions.*, give the old "
        "one's delisting, or call the move real"
    ),
    doubts.UNIT: (
        "which looks like a change of unit. In actions.*, give it as a unit, a split or a "
        "misprint, or call the move real"
    ),
}


def books_of(market: Market, first_day: int = 0) -> Market:
    """For outcomes from `first_day` on, and never for features or labels."""
    unsettled = market.doubts[
        market.doubts["doubt"].isin(_ADVICE) & (market.doubts["date"] > market.dates[first_day])
    ]
    if len(unsettled):
        date, ticker, change, doubt = unsettled.iloc[0]
        others = f" `jaxstock data check` lists {len(unsettled) - 1:,} more." * (len(unsettled) > 1)
        raise InputError(
            f"{market.source}: {ticker} moves by {change:+.0%} on {date:%Y-%m-%d}, "
            f"{_ADVICE[doubt]}.{others}"
        )
    books = rescaled(market, market.retractions, market.retractions["factor"])
    return dataclasses.replace(books, blocks=blocks_of(market), retractions=market.retractions[:0])


def without_doubts(books: Market) -> Market:
    """As if no doubtful move had happened."""
    cleared = rescaled(books, books.doubts, 1 / (1 + books.doubts["return"]))
    cells, opens = books.cells(books.doubts), cleared.open.copy()
    opens[cells] = cleared.close[cells]
    return dataclasses.replace(cleared, open=opens)


def rescaled(market: Market, moves: pd.DataFrame, factors: pd.Series) -> Market:
    """With each factor in its `ticker`'s prices from its `date` on."""
    if moves.empty:
        return market
    steps = np.ones(market.close.shape)
    np.multiply.at(steps, market.cells(moves), factors.to_numpy(float))
    scale = steps.cumprod(0)
    prices = {name: getattr(market, name) * scale for name in ("open", "high", "low", "close")}
    return dataclasses.replace(market, **prices)


def blocks_of(market: Market) -> Int8[np.ndarray, "day stock"]:
    """What stands in the way of an order on each day."""
    if market.blocks is not None:
        return market.blocks
    blocks, traded = _limit_locks(market), market.traded
    day, stock = market.cells(market.doubts[market.doubts["doubt"] == doubts.MISPRINT])
    for start, stop, own in zip(day, pd.Series(day).groupby(stock).shift(-1), stock, strict=True):
        if stop - start <= REVERSAL_SESSIONS:
            blocks[start : int(stop), own] = MISPRINTED
    blocks[~trades_again(traded)] = DELISTED
    for day, stock in zip(*market.cells(market.delistings), strict=True):
        blocks[day : day + traded[day:, stock].argmax(), stock] = DELISTED
    return blocks


def _limit_locks(market: Market) -> Int8[np.ndarray, "day stock"]:
    """A bar of one price, well away from the last close, is locked at a price limit.

    Where many such bars show what the limits are, a close that ends at one is locked too.
    """
    traded = market.traded
    change = np.nan_to_num(market.close / lagged(market.close, 1) - 1)
    is_flat = traded & (market.high == market.low)
    # A stock whose bars are mostly flat has closes only.
    all_day = is_flat & (np.abs(change) > _LEAST_LIMIT) & (2 * is_flat.sum(0) < traded.sum(0))
    all_day &= market.has_ranges
    at_close: Mask = np.zeros_like(traded)
    for limit in _LIMITS:
        if (np.abs(np.abs(change[all_day]) - limit) < _TICK).sum() > max(all_day.sum() / 20, 2):
            at_close |= (np.abs(change - limit) < _TICK) & (market.close == market.high)
            at_close |= (np.abs(change + limit) < _TICK) & (market.close == market.low)
    return (np.sign(change) * np.where(all_day, ALL_DAY, at_close * AT_CLOSE)).astype(np.int8)
