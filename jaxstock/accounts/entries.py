"""What is booked in an account: statements of all its holdings, fills, and transfers of cash.

An entry has a `date`, a `kind`, a `ticker`, signed `shares`, their `price`, the `fees`, the `cash`
that it brings, and that day's `close` as the data then gave it. Cash alone has an empty ticker.
"""

import logging

import numpy as np
import pandas as pd

from jaxstock.errors import InputError, NoNewData, caution, require
from jaxstock.io.tables import Table
from jaxstock.io.tickers import counted, locate
from jaxstock.market.market import Market, are_among
from jaxstock.portfolio.account import Valuation

log = logging.getLogger(__name__)

STATEMENT, FILL, TRANSFER = "statement", "fill", "transfer"

_SAME_FILL = ["date", "ticker", "shares", "price"]
_BEYOND_RANGE = 1.1  # of the day's prices, which leave out trades before and after the session


def statement_entries(account: Valuation, date: pd.Timestamp, market: Market) -> pd.DataFrame:
    """The holdings after the close of that date."""
    held = np.flatnonzero(account.shares)
    closes = market.quotes[market.dates.get_loc(date), held]
    cash = account.capital - account.shares[held] @ market.quotes[-1, held]
    columns = {
        "date": date,
        "kind": STATEMENT,
        "ticker": ["", *market.tickers[held]],
        "shares": np.r_[0, account.shares[held]],
        "price": np.r_[np.nan, closes],
        "fees": 0.0,
        "cash": np.r_[cash, np.zeros(len(held))],
        "close": np.r_[np.nan, closes],
    }
    return pd.DataFrame(columns)


def last_statement_date(entries: pd.DataFrame) -> pd.Timestamp:
    return entries.loc[entries["kind"] == STATEMENT, "date"].max()


def with_statement(entries: pd.DataFrame, statement: pd.DataFrame) -> pd.DataFrame:
    date = statement["date"].iloc[0]
    last = last_statement_date(entries)
    require(
        date >= last,
        f"These holdings are of {date:%Y-%m-%d}, and the account has those of {last:%Y-%m-%d}.",
    )
    replaced = (entries["kind"] != FILL) & (entries["date"] == date)
    return pd.concat([entries[~replaced], statement], ignore_index=True)


def with_transfer(entries: pd.DataFrame, date: pd.Timestamp, cash: float) -> pd.DataFrame:
    row = {"date": date, "kind": TRANSFER, "ticker": "", "shares": 0.0, "fees": 0.0, "cash": cash}
    return pd.concat([entries, pd.DataFrame([row])], ignore_index=True)


def fill_entries(
    table: Table, fills: pd.DataFrame, market: Market, after: pd.Timestamp
) -> pd.DataFrame:
    """Those `after` the last statement, once the bars bear them out."""
    if stated := (fills["date"] <= after).sum():
        log.warning(
            f"Passed over: {counted(stated, 'fill')} up to {after:%Y-%m-%d}, which the holdings "
            "that were stated for that day include."
        )
    fills = fills[fills["date"] > after]
    if (last := fills["date"].max()) > market.dates[-1]:
        raise NoNewData(
            f"{table.name} has fills of {last:%Y-%m-%d}, and {market.source} ends on "
            f"{market.dates[-1]:%Y-%m-%d}. Update the bars first, so that they can be checked."
        )
    day = market.dates.get_indexer(fills["date"])
    stock = locate(market.tickers, fills["ticker"])

    def reject(bad: np.ndarray, column: str, problem: str) -> None:
        table.reject(pd.Series(bad, fills.index), column, problem)

    reject(stock < 0, "ticker", "has no bars")
    reject(day < 0, "date", "is no session in the bars. Give the day of the trade")
    reject(~market.traded[day, stock], "ticker", "did not trade on that day, by the bars")
    close = market.quotes[day, stock]
    price = fills["price"].to_numpy()
    adjusted = price * market.close[day, stock] / close
    too_low = adjusted < market.low[day, stock] / _BEYOND_RANGE
    too_high = adjusted > market.high[day, stock] * _BEYOND_RANGE
    problem = "is far outside that day's range. Check its date, its unit and any split"
    reject(too_low | too_high, "price", problem)
    cash = -fills["shares"] * price - fills["fees"]
    return fills.assign(kind=FILL, ticker=market.tickers[stock], cash=cash, close=close)


def with_fills(entries: pd.DataFrame, fills: pd.DataFrame, replace: bool) -> pd.DataFrame:
    """A file may repeat fills that are booked, so that giving it twice changes nothing.

    If it has others for a stock and day, they could be corrections or additions, so it has to
    `replace` the fills of its days.
    """
    booked = entries[entries["kind"] == FILL]
    if replace:
        gone = booked[are_among(booked, fills, ["date"])]
        log.warning(f"Booked {counted(len(fills), 'fill')} in place of {len(gone):,}.")
        return pd.concat([entries.drop(gone.index), fills], ignore_index=True)
    booked, fills = (
        rows.assign(copy=rows.groupby(_SAME_FILL).cumcount()) for rows in (booked, fills)
    )
    again = booked[are_among(booked, fills)]
    for fill in again[~are_among(again, fills, [*_SAME_FILL, "copy"])].itertuples():
        raise InputError(
            f"A fill of {abs(fill.shares):,.10g} {fill.ticker} at {fill.price:.10g} on "
            f"{fill.date:%Y-%m-%d} is booked, and this file has other fills of that stock and day. "
            "Give all of that day's fills in one file, with --replace."
        )
    is_new = ~are_among(fills, booked, [*_SAME_FILL, "copy"])
    if not np.isclose(fills["fees"][~is_new].sum(), again["fees"].sum()):
        note = "Fills that are booked already have other fees here. To take these, add --replace."
        log.warning(caution(note))
    log.warning(f"Booked {is_new.sum():,} of {counted(len(fills), 'fill')}.")
    return pd.concat([entries, fills[is_new].drop(columns="copy")], ignore_index=True)
