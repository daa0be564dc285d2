"""Choosing the usable rows of a table of daily or intraday bars."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxstock.data.clean_bars import PRICES, CleanBars
from jaxstock.data.intraday import place_bars, roll_up
from jaxstock.data.sessions import Sessions, SessionSettings
from jaxstock.errors import require


class BarRows(NamedTuple):
    """The bars in which a stock traded, and notes on the others."""

    daily: pd.DataFrame
    intraday: pd.DataFrame | None
    sessions: Sessions | None  # of the intraday bars
    notes: list[str]
    thin_dates: pd.DatetimeIndex


def usable_rows(clean: CleanBars, settings: SessionSettings) -> BarRows:
    rows, sessions = clean.rows, None
    if clean.stamps is not None:
        times, sessions = place_bars(clean.name, clean.stamps, settings)
        rows = times.join(rows.drop(columns="date"))
    rows = rows.assign(**{name: np.nan for name in (*PRICES, "volume") if name not in rows})

    bars = rows[rows["close"].notna() & (rows["volume"] != 0)]
    require(len(bars), f"{clean.name} has no row with a positive close and volume.")
    outside = (bars["close"] > 1.01 * bars["high"]) | (bars["close"] < 0.99 * bars["low"])
    counts = {
        "bars lie outside the sessions and were dropped": len(clean.rows) - len(rows),
        "rows have no positive close or volume and count as no trade": len(rows) - len(bars),
        "rows have a close outside their range, which was widened": outside.sum(),
    }
    prices = [bars[name].to_numpy() for name in PRICES]
    bars = bars.assign(
        open=bars["open"].fillna(bars["close"]),
        high=np.fmax.reduce(prices),
        low=np.fmin.reduce(prices),
    )

    daily = roll_up(bars) if sessions else bars
    stocks = daily["date"].value_counts().sort_index()
    thin = stocks.index[stocks < stocks.shift().rolling(20, min_periods=1).median() / 2]
    daily = daily[~daily["date"].isin(thin)] if len(thin) else daily
    tickers, listed = (pd.Index(frame["ticker"].unique()) for frame in (daily, rows))
    twins = tickers[tickers.str.casefold().duplicated()]
    found = {
        "dates on which under half of the usual stocks traded were dropped": thin[::-1].astype(str),
        "tickers never traded and were dropped": listed.difference(tickers),
        "tickers differ from another only in case, and count as other stocks": twins,
    }
    notes = clean.notes + [f"{count:,} {what}." for what, count in counts.items() if count]
    notes += [
        f"{len(all_):,} {what}, such as {all_[0]}." for what, all_ in found.items() if len(all_)
    ]
    intraday = bars[~bars["date"].isin(thin)] if sessions else None
    return BarRows(daily, intraday, sessions, notes, thin)
