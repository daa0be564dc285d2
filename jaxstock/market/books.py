"""The market as a backtest's books see it: with hindsight, and with the prices nobody could get."""

import dataclasses

import numpy as np
import pandas as pd
from jaxtyping import Int8

from jaxstock.errors import InputError
from jaxstock.market.market import MONTH, Market, trades_again
from jaxstock.market.prices import doubts
from jaxstock.market.prices.moves import PRICES, compounded
from jaxstock.market.prices.repairs import REVERSAL_SESSIONS

# The values of `Market.blocks`. The sign is that of the orders that cannot be filled.
AT_CLOSE, ALL_DAY, MISPRINTED, DELISTED = range(1, 5)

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
    later = market.doubts[market.doubts["date"] > market.dates[first_day]]
    unsettled = later[later["doubt"].isin(_ADVICE)]
    if len(unsettled):
        date, ticker, change, doubt = unsettled.iloc[0]
        others = f" `jaxstock data check` lists {len(unsettled) - 1:,} more." * (len(unsettled) > 1)
        raise InputError(
            f"{market.source}: {ticker} moves by {change:+.0%} on {date:%Y-%m-%d}, "
            f"{_ADVICE[doubt]}.{others}"
        )
    return dataclasses.replace(with_retractions(market), blocks=blocks_of(market))


def with_retractions(market: Market) -> Market:
    """With the moves put back that were repaired until later days showed them real."""
    restored = _rescaled(market, market.retractions, market.retractions["factor"])
    return dataclasses.replace(restored, retractions=market.retractions[:0])


def without_doubts(books: Market) -> Market:
    """As if no doubtful move had happened."""
    cleared = _rescaled(books, books.doubts, 1 / (1 + books.doubts["return"]))
    opens = np.where(books.mask_of(books.doubts), cleared.close, cleared.open)
    return dataclasses.replace(cleared, open=opens)


def _rescaled(market: Market, moves: pd.DataFrame, factors: pd.Series) -> Market:
    """With each factor in its `ticker`'s prices from its `date` on."""
    if moves.empty:
        return market
    scale = compounded(market.close.shape, market.cells(moves), factors)
    prices = {name: getattr(market, name) * scale for name in PRICES}
    return dataclasses.replace(market, **prices)


def blocks_of(market: Market) -> Int8[np.ndarray, "day stock"]:
    """What stands in the way of an order on each day."""
    if market.blocks is not None:
        return market.blocks
    blocks = _limit_locks(market)
    traded = market.traded
    day, stock = market.cells(market.doubts[market.doubts["doubt"] == doubts.MISPRINT])
    for start, stop, own in zip(day, pd.Series(day).groupby(stock).shift(-1), stock, strict=True):
        if stop - start <= REVERSAL_SESSIONS:
            blocks[start : int(stop), own] = MISPRINTED
    # Bars that stop shortly before the data does are as likely a suspension.
    lately = traded[len(traded) - min(MONTH, len(traded) // 10) :].any(0)
    blocks[~trades_again(traded) & ~lately] = DELISTED
    for day, stock in zip(*market.cells(market.delistings), strict=True):
        blocks[day : day + traded[day:, stock].argmax(), stock] = DELISTED
    return blocks


def _limit_locks(market: Market) -> Int8[np.ndarray, "day stock"]:
    """A bar of one price, well away from the last close, is locked at a price limit.

    Where returns pile up at a limit, a close that ends there is locked too.
    """
    change = np.nan_to_num(market.returns())
    day, stock = cells = np.nonzero(np.abs(change) > _LEAST_LIMIT)
    rose = change[cells] > 0
    high, low = (grid[cells] for grid in (market.high, market.low))
    past = np.abs(change[cells])[:, None] - _LIMITS[None]
    at_limit = np.abs(past) < _TICK
    just_past = (past > _TICK) & (past < 3 * _TICK)
    is_limit = at_limit.sum(0) > 3 * np.maximum(just_past.sum(0), 1)
    at_close = at_limit[:, is_limit].any(1) & (market.close[cells] == np.where(rose, high, low))

    # Among other flat bars, one more only shows that the data has no range there.
    is_flat = market.traded & (market.high == market.low)
    is_flat[day[at_limit.any(1)], stock[at_limit.any(1)]] = False
    flat = np.flatnonzero(high == low)
    around = (day[flat, None] + np.arange(-10, 11)[None]).clip(0, len(change) - 1)
    all_day = np.zeros(len(day), bool)
    all_day[flat] = is_flat[around, stock[flat, None]].mean(1) < 0.4
    all_day &= market.has_ranges | (at_close & market.has_opens)

    locks = np.zeros(change.shape, np.int8)
    locks[cells] = np.where(rose, 1, -1) * np.where(all_day, ALL_DAY, at_close * AT_CLOSE)
    return locks
