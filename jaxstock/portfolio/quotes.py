"""Whether the newest closes are prices that orders can be sized from."""

import datetime
import logging

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from jaxstock.errors import InputError, caution
from jaxstock.market.market import Market, are_among
from jaxstock.market.prices import doubts
from jaxstock.market.prices.moves import beyond
from jaxstock.market.prices.repairs import is_unit

log = logging.getLogger(__name__)

Stocks = Int[np.ndarray, " chosen"]

_UNCONFIRMED = 5  # sessions. A misprint is over by then, and a price that lasts is a real one
_STOCK_DIVIDEND = 1.04  # a step in the adjustment that may be one of 5%
_VALUE_DAYS = 20


def warn_if_old(market: Market, today: datetime.date) -> None:
    """Old is when a whole session has passed since. A holiday looks the same."""
    newest = market.dates[-1].date()
    spacing = np.busday_count(market.dates[-2:][0].date(), newest)
    daily = market.periods_per_year > 150
    if np.busday_count(newest, today) > (1 if daily else spacing) and not market.simulated:
        age = f"The newest bars are of {newest}, which is {(today - newest).days:,} days ago."
        advice = "Unless the exchange has been closed since, update them before you trade."
        log.warning(caution(f"{age} {advice}"))


def require_real_prices(market: Market, stocks: Stocks) -> None:
    """Refuses a last close that is in another unit, or follows a move that is still in doubt."""
    for change in _unit_changes(market, stocks).itertuples():
        raise InputError(
            f"{market.source}: the price of {change.ticker} is multiplied by {change.factor:.3g} "
            f"on {change.date:%Y-%m-%d}, which looks like a change of unit, as between pence and "
            "pounds. Orders need all its bars in the unit of the other stocks. If that was a "
            "split, a misprint or a real move, say so in actions.*."
        )

    inferred = market.repairs[market.repairs["repair"] == "missed split"]
    inferred = inferred.assign(**{"return": inferred["factor"] - 1}, doubt="looks like a split")
    suspect = market.doubts["doubt"].isin([doubts.SPLIT, doubts.MISPRINT, doubts.OTHER_COMPANY])
    moves = _of_stocks(pd.concat([inferred, market.doubts[suspect]]), market, stocks)
    for move in moves.to_dict("records"):
        if market.traded[market.dates >= move["date"], move["stock"]].sum() <= _UNCONFIRMED:
            raise InputError(
                f"{market.source}: {move['ticker']} moves by {move['return']:+.0%} on "
                f"{move['date']:%Y-%m-%d}, which {move['doubt']}, and the data does not say. No "
                "order is sized from its price until actions.* gives that as a split, a misprint "
                "or a real move."
            )


def possible_splits(market: Market, stocks: Stocks) -> pd.DataFrame:
    """By `date`, each `event` that may have divided a `stock`'s number of shares by `factor`."""
    doubtful = market.doubts[market.doubts["doubt"] == doubts.SPLIT]
    steps = _adjustment_steps(market, stocks)
    misprints = market.repairs[market.repairs["repair"] == "misprint"]
    steps = steps[~are_among(steps, misprints) & ~are_among(steps, market.dividends)]
    kinds = [
        market.splits.assign(event="had a split or a like change in its shares"),
        doubtful.assign(factor=1 + doubtful["return"], event="may have split"),
        steps.assign(event="may have paid a stock dividend"),
    ]
    events = pd.concat(kinds).drop_duplicates(["date", "ticker"])
    events = _of_stocks(events, market, stocks)[["date", "stock", "factor", "event"]]
    return events.astype({"date": "M8[s]", "factor": float}).sort_values("date")


def delisting(market: Market) -> tuple[Bool[np.ndarray, " stock"], Bool[np.ndarray, " stock"]]:
    """The stocks whose newest bar is their last, and those that are delisted later."""
    coming = market.coming_delistings
    is_over = pd.DatetimeIndex(coming["date"]) < market.dates[-1] + pd.offsets.BDay()
    ended = market.tickers.isin(coming["ticker"][is_over])
    return ended, market.tickers.isin(coming["ticker"]) & ~ended


def traded_range(market: Market, stock: int, start: pd.Timestamp) -> tuple[float, float]:
    """The lowest and the highest price as traded, from that date on."""
    cells = np.s_[market.dates.searchsorted(start) :, stock]
    scale = market.quotes[cells] / market.close[cells]
    return np.nanmin(market.low[cells] * scale), np.nanmax(market.high[cells] * scale)


def _unit_changes(market: Market, stocks: Stocks) -> pd.DataFrame:
    """The last of each stock that ends in another unit than it began in, however that is known.

    Nothing says which of the two is the account's, unless the whole market changed with it.
    """
    steps = _adjustment_steps(market, stocks)
    steps = steps[is_unit(steps["factor"])]
    are_splits = are_among(steps, market.splits)
    if are_splits.any():
        are_splits &= ~_changes_traded_value(market, steps)
    doubtful = market.doubts[market.doubts["doubt"] == doubts.UNIT]
    doubtful = _of_stocks(doubtful.assign(factor=1 + doubtful["return"]), market, stocks)
    changes = pd.concat([steps[~are_splits], doubtful]).astype({"factor": float})
    changes = changes[beyond(changes.groupby("ticker")["factor"].transform("prod"), 10)]
    changes = changes.sort_values("date").drop_duplicates("ticker", keep="last")

    days = market.cells(changes)[0]
    moves = market.quotes[days] / market.quotes[days - 1]
    return changes[(market.traded[days] & ~beyond(moves, 10) & ~np.isnan(moves)).any(axis=1)]


def _changes_traded_value(market: Market, steps: pd.DataFrame) -> np.ndarray:
    """A split leaves it about as it was, and a change of unit does not."""
    value = pd.DataFrame(market.traded_value()).where(market.traded)
    ratios = [
        value[stock][day:][:_VALUE_DAYS].median() / value[stock][:day][-_VALUE_DAYS:].median()
        for day, stock in zip(*market.cells(steps), strict=True)
    ]
    return np.array(beyond(np.array(ratios), 20))


def _adjustment_steps(market: Market, stocks: Stocks) -> pd.DataFrame:
    """The `factor` by which the traded price moved beyond the adjusted one, where that is large."""
    scale = pd.DataFrame(market.quotes[:, stocks] / market.close[:, stocks])
    steps = (scale / scale.shift()).to_numpy()
    day, at = np.nonzero(beyond(steps, _STOCK_DIVIDEND) & market.traded[:, stocks])
    return pd.DataFrame(
        {"date": market.dates[day], "ticker": market.tickers[stocks[at]], "factor": steps[day, at]}
    )


def _of_stocks(events: pd.DataFrame, market: Market, stocks: Stocks) -> pd.DataFrame:
    events = events.assign(stock=market.tickers.get_indexer(events["ticker"]))
    return events[events["stock"].isin(stocks)]
