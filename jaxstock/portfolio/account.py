"""Valuing holdings at the newest close, once the bars show that they are up to date."""

import logging
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxstock.errors import InputError, caution, require
from jaxstock.io.holdings.reader import Holdings
from jaxstock.io.tickers import named
from jaxstock.market.market import Market
from jaxstock.portfolio.quotes import delisting, possible_splits, require_real_prices, traded_range

log = logging.getLogger(__name__)

_GONE_AFTER = pd.Timedelta(days=365)  # shorter suspensions are common in China
_NEWER_THAN_BARS = pd.Timedelta(days=7)
_RECENT_SPLIT = 10  # sessions
_RECENT_PRICE = 5
_OTHER_PRICE = 1.2  # times the recent range. A split of 5:4 is beyond it


class Valuation(NamedTuple):
    shares: Float[np.ndarray, " stock"]  # negative if short
    capital: float


def value_account(
    holdings: Holdings, market: Market, cash: float | None, capital: float
) -> Valuation:
    """The capital is that of the holdings and the cash, unless it is given."""
    positions = _without_gone(holdings.positions, market)
    require_real_prices(market, positions["stock"].unique())
    _check_against_bars(positions, market)
    shares = np.zeros(len(market.tickers))
    np.add.at(shares, positions["stock"], positions["shares"])
    money = _money(holdings, cash, capital)
    capital = capital or float(shares @ np.nan_to_num(market.quotes[-1])) + money
    require(
        bool(capital) or cash is not None or not holdings.positions.empty,
        "There is nothing to invest. Give --holdings, --cash or both.",
    )
    require(
        0 < capital < np.inf,
        f"There is nothing to invest: with {money:,.2f} in cash, the account is worth "
        f"{capital:,.2f}.",
    )
    return Valuation(shares, capital)


def _money(holdings: Holdings, cash: float | None, capital: float) -> float:
    """What the user states goes before a balance that a broker's statement happens to list."""
    rows = holdings.cash
    sources = [cash is not None, bool(capital), bool(rows["as_quantity"].any())]
    require(
        sum(sources) < 2,
        "Give only one of --cash, a cash row in the holdings, and portfolio.capital.",
    )
    listed = float(rows["amount"].sum())
    if cash is not None:
        if listed and not np.isclose(listed, cash, atol=1):
            note = f"The holdings list {listed:,.0f} in cash, and --cash replaces that."
            log.warning(caution(note))
        return cash
    if not capital:
        for place in holdings.other_cash:
            problem = f"{place} states cash outside the rows"
            require(rows["amount"].notna().any(), f"{problem}. Give the money as --cash.")
            log.warning(caution(f"{problem}, which is not counted. Only the rows of cash are."))
        for name in rows["name"][rows["amount"].isna()]:
            note = f"The holdings' row for {name} has no amount. Give all the money as --cash."
            log.warning(caution(note))
    return listed


def _without_gone(positions: pd.DataFrame, market: Market) -> pd.DataFrame:
    """A stock that is delisted cannot be sold at its last close. A short in it is still owed."""
    stocks = positions["stock"].to_numpy()
    last_trade = market.dates[::-1][market.traded[::-1, stocks].argmax(0)]
    delisted = market.delistings.groupby("ticker")["date"].max().reindex(market.tickers[stocks])
    gone = (market.dates[-1] - last_trade > _GONE_AFTER) | (pd.DatetimeIndex(delisted) > last_trade)
    ended = delisting(market)[0][stocks]
    gone |= ended
    gone &= positions["shares"].to_numpy() > 0
    labels = market.tickers[stocks] + last_trade.strftime(" (last traded %Y-%m-%d)")
    unchanged = "They stay as they are, valued at their last close"
    fates = {
        "seem to be delisted, and count as worth nothing. Give any proceeds as cash": gone,
        f"did not trade in the newest session. {unchanged}": ~gone & ~market.traded[-1, stocks],
        f"are short and delisted. {unchanged}": ~gone & ended,
    }
    for fate, which in fates.items():
        if which.any():
            log.warning(caution(f"The holdings of {named(labels[which].unique(), 20)} {fate}."))
    return positions[~gone]


def _check_against_bars(positions: pd.DataFrame, market: Market) -> None:
    if positions.empty:
        return
    splits = possible_splits(market, positions["stock"].unique())
    latest = splits.drop_duplicates("stock", keep="last").set_index("stock")
    positions = positions.join(latest.rename(columns={"date": "split_date"}), on="stock")
    recent = positions["split_date"] >= market.dates[-_RECENT_SPLIT:][0]
    # An ambiguous date must pass on either reading. Otherwise, the later is meant if it can be.
    is_possible = positions["latest_date"] <= market.dates[-1] + _NEWER_THAN_BARS
    meant = positions["latest_date"].where(is_possible, positions["date"])
    positions = positions.assign(earliest_date=positions["date"], date=meant)
    for position in positions.assign(recent=recent).itertuples():
        verb = "are" if position.earliest_date == position.latest_date else "may be"
        require(
            not position.earliest_date < position.split_date,
            f"{position.place}: the holdings {verb} of {position.earliest_date.date()}, and "
            f"{_split_of(position)}. Export them again, or correct the quantity and write the "
            "date as YYYY-MM-DD.",
        )
        _require_current_price(position, market)

    date = positions["date"].max()
    if date < market.dates[-2:][0]:
        note = f"The holdings are of {date:%Y-%m-%d}, so later trades are not in them."
        log.warning(caution(note))
    unpriced = positions["price"].isna() & positions["value"].isna()
    bought_before = unpriced & (positions["acquired"] < positions["split_date"])
    doubtful = positions[positions["date"].isna() & (recent | bought_before)]
    for position in doubtful.drop_duplicates("stock").itertuples():
        note = f"The holdings have no date, and {_split_of(position)}. If their quantity is from "
        log.warning(caution(note + "before that, these orders are wrong."))


def _require_current_price(position: Any, market: Market) -> None:
    """A price that the stock has not had of late shows a split, another unit or a multiplier."""
    start = market.dates[-_RECENT_PRICE:][0]
    if position.date < start:
        start = market.dates[max(market.dates.searchsorted(position.date) - 1, 0)]
    if position.split_date > start:
        start = position.split_date
    low, high = traded_range(market, position.stock, start)
    slack = _OTHER_PRICE
    if position.recent:
        slack = min(slack, np.sqrt(max(position.factor, 1 / position.factor)))

    stated = {"price": position.price}
    if abs(position.value) >= 1:  # a smaller one is mostly rounding
        stated["value for each share"] = abs(position.value / position.shares)
    for what, price in stated.items():
        if price > 0 and not low / slack <= price <= high * slack:
            cause = "The holdings may be from before a split, or in another unit or currency"
            if position.recent:
                cause = f"{_split_of(position)}, and the holdings seem to be from before that"
            raise InputError(
                f"{position.place}: the {what} of {position.name} is {price:,.6g}, and its last "
                f"close is {market.quotes[-1, position.stock]:,.6g}. {cause}. Export them again; "
                "or if that is what you paid, head the column `cost`."
            )


def _split_of(position: Any) -> str:
    ratio = f"{1 / position.factor:.3g} for 1"
    return f"{position.name} {position.event} on {position.split_date.date()} ({ratio})"
