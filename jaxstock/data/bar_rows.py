"""Choosing the usable rows of a table of daily or intraday bars."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxstock.data.cells import parse_dates, parse_numbers, parse_stamps, parse_tickers
from jaxstock.data.intraday import place_bars, roll_up
from jaxstock.data.sessions import Sessions, SessionSettings
from jaxstock.data.tables import Table
from jaxstock.errors import InputError, require

PRICES = ["open", "high", "low", "close"]


class BarRows(NamedTuple):
    """The bars in which a stock traded, once each, and notes on the others."""

    daily: pd.DataFrame
    intraday: pd.DataFrame | None
    sessions: Sessions | None  # of the intraday bars
    has_opens: bool
    notes: list[str]


def usable_rows(table: Table, settings: SessionSettings) -> BarRows:
    rows, sessions = _locate_rows(table, settings)
    counts = {"bars lie outside the sessions and were dropped": len(table.cells) - len(rows)}
    measures = [name for name in table.cells if name not in ("date", "time", "ticker")]
    numbers = parse_numbers(table, measures)
    rows[measures] = numbers.where((numbers > 0) & (numbers < np.inf))
    rows["open"] = rows.get("open", np.nan)

    copies = _exact_copies(table, rows, "start" if sessions else "date")
    rows = rows.drop(index=copies)
    bars = rows[rows["close"].notna() & rows["volume"].notna()]
    require(len(bars), f"{table.name} has no row with a positive close and volume.")
    outside = (bars["close"] > 1.01 * bars["high"]) | (bars["close"] < 0.99 * bars["low"])
    counts |= {
        "rows repeat another row exactly and were dropped": len(copies),
        "rows have no positive close or volume and count as no trade": len(rows) - len(bars),
        "rows have a close outside their range, which was widened": outside.sum(),
    }
    has_opens = bool(bars["open"].notna().any())
    bars = bars.assign(
        open=bars["open"].fillna(bars["close"]),
        high=bars[PRICES].max(axis=1),
        low=bars[PRICES].min(axis=1),
    )

    daily = roll_up(bars) if sessions else bars
    stocks = daily["date"].value_counts().sort_index()
    thin = stocks.index[stocks < stocks.shift().rolling(20, min_periods=1).median() / 2]
    daily = daily[~daily["date"].isin(thin)]
    tickers, listed = (pd.Index(frame["ticker"].unique()) for frame in (daily, rows))
    twins = tickers[tickers.str.casefold().duplicated()]
    found = {
        "dates on which under half of the usual stocks traded were dropped": thin[::-1].astype(str),
        "tickers never traded and were dropped": listed.difference(tickers),
        "tickers differ from another only in case, and count as other stocks": twins,
    }
    notes = [f"{count:,} {what}." for what, count in counts.items() if count]
    notes += [
        f"{len(all_):,} {what}, such as {all_[0]}." for what, all_ in found.items() if len(all_)
    ]
    intraday = bars[~bars["date"].isin(thin)] if sessions else None
    return BarRows(daily, intraday, sessions, has_opens, notes)


def _locate_rows(table: Table, settings: SessionSettings) -> tuple[pd.DataFrame, Sessions | None]:
    """Each row's ticker and date and, if tickers have several bars a day, its start and end."""
    rows = parse_dates(table, ["date"]).assign(ticker=parse_tickers(table))
    table.reject(rows["date"].isna(), "date", "is not a date")
    if rows.duplicated().mean() > 0.25:
        stamps = parse_stamps(table, "date")
        if stamps.wall.nunique() > rows["date"].nunique():
            times, sessions = place_bars(table.name, stamps, settings)
            return times.assign(ticker=rows["ticker"]), sessions
    return rows, None


def _exact_copies(table: Table, rows: pd.DataFrame, time: str) -> pd.Index:
    repeated = rows[rows.duplicated([time, "ticker"], keep=False)]
    distinct = repeated.drop_duplicates()
    clashes = distinct[distinct.duplicated([time, "ticker"], keep=False)]
    if len(clashes):
        when, ticker = clashes.iloc[0][[time, "ticker"]]
        first, second = clashes.index[(clashes[time] == when) & (clashes["ticker"] == ticker)][:2]
        raise InputError(
            f"{table.place(first)} and {table.unit} {second}: duplicate rows for {ticker} on "
            f"{str(when).removesuffix(' 00:00:00')} disagree. Keep one of them."
        )
    return repeated.index[repeated.duplicated()]
