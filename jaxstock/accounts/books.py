"""An account's holdings and equity on each day, from its entries and the bars."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxstock.accounts.entries import FILL, STATEMENT, TRANSFER, last_statement_date
from jaxstock.errors import InputError, caution, require
from jaxstock.io.tickers import locate, named
from jaxstock.market.market import Grid, Market, are_among, lagged
from jaxstock.market.prices.moves import beyond, nearer
from jaxstock.portfolio.quotes import Stocks, possible_splits

log = logging.getLogger(__name__)

_RESTATED = 1.04  # a close that has changed by more since it was booked counts other shares
_ROUND = 1.005
_TOLD_DAYS = 5
_LEAST_DIVIDEND = 5e-4  # of the price; less is the rounding of an adjusted close
_REMEDY = (
    "If it was a split or a cash dividend, give it in actions.*. Otherwise give the broker's "
    "holdings to `jaxstock account restate`."
)


class Books(NamedTuple):
    """`holdings` and `cash` are those after the data's last close."""

    holdings: pd.DataFrame  # `ticker`, `shares`, `price`, `value` and `weight`
    cash: float
    ledger: pd.DataFrame  # a row for each day


def keep_books(entries: pd.DataFrame, market: Market) -> Books:
    """From the first statement that the bars reach. Dividends are paid in cash."""
    entries = _placed(entries, market)
    stocks = np.unique(entries["stock"][entries["stock"] >= 0])
    entries["column"] = stocks.searchsorted(entries["stock"])
    events = _share_events(market, stocks)
    entries["shares"] *= _later_units(entries, events, market)

    quotes = np.nan_to_num(market.quotes[:, stocks])
    ratios = _shown_ratios(events, market, stocks)
    dividends = _dividends(market, stocks, ratios)
    shares = np.zeros(len(stocks))
    cash = 0.0
    by_day = dict(iter(entries.groupby("day")))
    stated_until = last_statement_date(entries)
    rows = []
    for day in range(entries["day"].min(), len(market.dates)):
        date = market.dates[day]
        if date > stated_until:
            is_recent = day >= len(market.dates) - _TOLD_DAYS
            _settle(events[events["date"] == date], pd.Series(shares, stocks), is_recent)
        paid = shares @ dividends[day]
        shares, in_lieu = _split(shares, ratios[day])
        own = by_day.get(day, entries[:0])
        fills = own[own["kind"] == FILL]
        np.add.at(shares, fills["column"], fills["shares"])
        cash += paid + in_lieu @ quotes[day] + fills["cash"].sum()
        earned = cash + shares @ quotes[day]
        if len(stated := own[own["kind"] == STATEMENT]):
            held = stated[stated["stock"] >= 0]
            shares = np.bincount(held["column"], held["shares"], len(stocks)).astype(float)
            cash = stated["cash"].sum()
        cash += own["cash"][own["kind"] == TRANSFER].sum()
        equity = cash + shares @ quotes[day]
        traded = (fills["cash"] + fills["fees"]).abs().sum()
        rows.append((date, equity, cash, traded, fills["fees"].sum(), paid, equity - earned))

    names = ["date", "equity", "cash", "traded", "fees", "dividends", "flow"]
    ledger = pd.DataFrame(rows, columns=names)
    ledger["return"] = (ledger["equity"] - ledger["flow"]) / ledger["equity"].shift() - 1
    values = shares * quotes[-1]
    columns = {"ticker": market.tickers[stocks], "shares": shares, "price": quotes[-1]}
    holdings = pd.DataFrame(columns | {"value": values, "weight": values / equity})
    return Books(holdings[np.abs(shares) > 1e-9].reset_index(drop=True), float(cash), ledger)


def _placed(entries: pd.DataFrame, market: Market) -> pd.DataFrame:
    """With each one's `day` and `stock`. The books begin after anything that the bars lack."""
    last = entries["date"].max()
    require(
        last <= market.dates[-1],
        f"{market.source} ends on {market.dates[-1]:%Y-%m-%d}, and the account has entries of "
        f"{last:%Y-%m-%d}. Update the bars.",
    )
    entries = entries.assign(
        day=market.dates.get_indexer(entries["date"]),
        stock=locate(market.tickers, entries["ticker"]),
    )
    lacking = entries[(entries["day"] < 0) | ((entries["stock"] < 0) & (entries["ticker"] != ""))]
    is_stated = entries["kind"] == STATEMENT
    starts = entries["date"][is_stated & ~(entries["date"] <= lacking["date"].max())]
    if starts.empty:
        lacking = lacking[lacking["date"] >= last_statement_date(entries)]
        of = named([name for name in lacking["ticker"].unique() if name]) or "the market"
        raise InputError(
            f"The account needs the bars of {of} from {lacking['date'].min():%Y-%m-%d} on, which "
            f"{market.source} lacks. Add them, or give the broker's holdings to `jaxstock account "
            "restate`."
        )
    start = starts.min()
    is_in_it = (entries["date"] == start) & (entries["kind"] == FILL)
    return entries[(entries["date"] >= start) & ~is_in_it].copy()


def _share_events(market: Market, stocks: Stocks) -> pd.DataFrame:
    """`possible_splits`, with whether each `is_shown` by the quotes and `is_sure`.

    It is sure if the data calls it a split, or if the vendor adjusts by a whole ratio or 3:2.
    """
    events = possible_splits(market, stocks).reset_index(drop=True)
    events["ticker"] = market.tickers[events["stock"]]
    day, stock = market.cells(events)
    scale = market.quotes[day, stock] / market.close[day, stock]
    step = scale / (market.quotes[day - 1, stock] / market.close[day - 1, stock])
    is_split = are_among(events, market.splits)
    declared = are_among(events, market.splits[market.splits["declared"].astype(bool)])
    size = np.maximum(events["factor"], 1 / events["factor"])
    whole = size.round().where(size > 1.75, 1.5)
    is_round = is_split & ~beyond(size / whole, _ROUND) & ~are_among(events, market.repairs)
    rounded = whole ** np.sign(1 - events["factor"])
    return events.assign(
        ratio=(1 / events["factor"]).mask(is_round & ~declared, rounded),
        is_shown=is_split & nearer(step, events["factor"]),
        declared=declared,
        is_sure=declared | is_round,
    )


def _later_units(entries: pd.DataFrame, events: pd.DataFrame, market: Market) -> np.ndarray:
    """For each entry, today's shares for one of its own.

    Some vendors divide all earlier closes by a split, and only that change in them shows it.
    """
    hidden = events[events["declared"] & ~events["is_shown"]]
    ratios = np.ones(len(entries))
    for event in hidden.itertuples():
        ratios[(entries["stock"] == event.stock) & (entries["date"] < event.date)] *= event.ratio
    now = market.quotes[entries["day"], entries["stock"]]
    changes = (entries["close"] / now).fillna(1).to_numpy()
    ratios = np.where(nearer(changes, ratios), ratios, 1)
    is_current = entries["date"] > last_statement_date(entries)
    is_current |= (entries["date"] == last_statement_date(entries)) & (entries["kind"] == STATEMENT)
    unexplained = beyond(changes / ratios, _RESTATED) & is_current
    for entry in entries.assign(now=now)[unexplained].itertuples():
        raise InputError(
            f"The close of {entry.ticker} on {entry.date:%Y-%m-%d} was {entry.close:.6g} when the "
            f"account booked it, and is now {entry.now:.6g}, so its shares may have changed. "
            f"{_REMEDY}"
        )
    return np.where(is_current | ~beyond(changes / ratios, _RESTATED), ratios, changes)


def _shown_ratios(events: pd.DataFrame, market: Market, stocks: Stocks) -> Grid:
    """New shares for each old one, on the days on which the quotes step by a split."""
    shown = events[events["is_shown"]]
    ratios = np.ones((len(market.dates), len(stocks)))
    ratios[market.cells(shown)[0], stocks.searchsorted(shown["stock"])] = shown["ratio"]
    return ratios


def _dividends(market: Market, stocks: Stocks, ratios: Grid) -> Grid:
    """For each share of the day before. Most vendors adjust by a dividend's share of that close."""
    quotes = market.quotes[:, stocks]
    scale = quotes / market.close[:, stocks]
    yields = 1 - scale / lagged(scale, 1) * ratios
    paid = np.where(np.abs(yields) > _LEAST_DIVIDEND, yields * lagged(quotes, 1), 0)
    day, stock = market.cells(market.dividends)
    own = np.isin(stock, stocks)
    paid[day[own], stocks.searchsorted(stock[own])] = market.dividends["value"][own]
    return paid


def _split(shares: np.ndarray, ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The new shares, and the fractions of whole ones that are paid in cash."""
    exact = (shares * ratios).round(6)
    kept = np.where(shares % 1 == 0, np.trunc(exact), exact)
    return kept, exact - kept


def _settle(events: pd.DataFrame, held: pd.Series, is_recent: bool) -> None:
    """Tells of a day's changes in the shares that are `held`, and refuses one that is in doubt."""
    for event in events[events["stock"].isin(held.index[held != 0])].itertuples():
        fact = f"{event.ticker} {event.event} on {event.date:%Y-%m-%d} ({event.ratio:.4g} for 1)"
        require(event.is_sure, f"{fact}, and the account holds it. {_REMEDY}")
        if is_recent or not event.declared:
            note = f"{fact}, and the account's shares have been changed by that."
            log.warning(note if event.declared else caution(f"{note} Only adj_close shows it."))
