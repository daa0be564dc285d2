"""Finding a market's files, and joining sectors, membership and news to its bars."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxstock.data.bars import read_bars
from jaxstock.data.cells import NO_VALUE, parse_dates, parse_tickers
from jaxstock.data.market import Market
from jaxstock.data.news import read_news
from jaxstock.data.sessions import SessionSettings, daily_sessions
from jaxstock.data.tables import SUFFIXES, Source, Table, read_table
from jaxstock.errors import require


def load_market(
    data: Source,
    sectors: Source | None = None,
    membership: Source | None = None,
    settings: SessionSettings | None = None,
) -> Market:
    """`data` is a table of bars, or a folder of `bars.*` and maybe `sectors.*`, `membership.*`."""
    bars = data
    if not isinstance(data, pd.DataFrame):
        path = Path(data).expanduser()
        require(path.exists(), f"{path}: no such file or folder.")
        if path.is_dir():
            found = _beside(data, "bars")
            require(found, f"{path} has no bars.parquet or bars.csv.")
            bars = str(found)
    market = read_bars(bars, settings or SessionSettings())
    if (sectors := _beside(data, "sectors") if sectors is None else sectors) is not None:
        market = _with_sectors(market, read_table(sectors, "sectors", ("ticker", "sector")))
    if (spells := _beside(data, "membership") if membership is None else membership) is not None:
        market = _with_membership(
            market, read_table(spells, "membership", ("ticker", "start", "end"))
        )
    return market


def with_sessions_and_news(
    market: Market, data: Source, news: Source | None, settings: SessionSettings
) -> Market:
    """What forecasting volume needs besides bars. The news may lie in the folder `data`."""
    news = _beside(data, "news") if news is None else news
    sessions, notes = market.sessions or daily_sessions(market.dates, settings), list(market.notes)
    if not sessions.from_calendar:
        opens, closes = sessions.hours.iloc[0][["open", "close"]]
        hours = f" ({opens:%H:%M} to {closes:%H:%M}, {sessions.zone})" if market.sessions else ""
        notes.append(
            f"The sessions{hours} are not New York's, and were taken from the bars. Name the "
            "exchange in sessions.calendar, so that holidays and half days are known."
        )
        require(
            news is None or not sessions.zone_assumed,
            f"{market.source}: the dates are not New York's. Name the exchange in "
            "sessions.calendar, so that news can be timed.",
        )
    headlines = None
    if news is not None:
        table = read_table(news, "news", ("timestamp", "ticker", "headline"), ("time",))
        stocks = _stocks_of(market, table, table.cells["ticker"].dropna().astype("str"))
        headlines, news_notes = read_news(table, stocks, sessions.zone, settings.timezone)
        notes += news_notes
        margin = pd.Timedelta(days=7)
        near = headlines["stamp"].between(market.dates[0] - margin, market.dates[-1] + margin)
        if count := (~near).sum():
            notes.append(f"{count:,} headlines lie outside the dates of the bars and are not read.")
    return dataclasses.replace(market, sessions=sessions, news=headlines, notes=tuple(notes))


def locate(tickers: pd.Index, wanted: pd.Index | pd.Series) -> Int[np.ndarray, " wanted"]:
    """Positions in `tickers`, or -1. Case counts only between tickers that differ in no more."""
    folded = {ticker.casefold(): position for position, ticker in enumerate(tickers)}
    exact = {ticker: position for position, ticker in enumerate(tickers)}
    codes, names = pd.factorize(wanted)
    return np.array([exact.get(name, folded.get(name.casefold(), -1)) for name in names], int)[
        codes
    ]


def _beside(data: Source, stem: str) -> Path | None:
    """The file of that name, if `data` is a folder that has one."""
    if isinstance(data, pd.DataFrame) or not (folder := Path(data).expanduser()).is_dir():
        return None
    found = sorted(path for path in folder.iterdir() if path.name.lower().split(".")[0] == stem)
    # An unreadable kind of file is kept when it stands alone, so that it is refused, not ignored.
    found = [path for path in found if path.suffix.lower() in SUFFIXES] or found
    require(len(found) < 2, f"{folder} has {' and '.join(path.name for path in found)}: keep one.")
    return found[0] if found else None


def _stocks_of(market: Market, table: Table, tickers: pd.Series) -> pd.Series:
    """The stock of each row whose ticker has bars."""
    stocks = pd.Series(locate(market.tickers, tickers), tickers.index)
    require(
        (stocks >= 0).any(),
        f"{table.name}: none of its tickers, such as {table.cells['ticker'].iloc[0]}, is among "
        f"those of the bars, such as {market.tickers[0]}.",
    )
    return stocks[stocks >= 0]


def _with_sectors(market: Market, table: Table) -> Market:
    names = table.cells["sector"].astype("str").str.casefold()
    names = names.mask(names.isin(NO_VALUE))
    rows = pd.DataFrame(
        {"stock": _stocks_of(market, table, parse_tickers(table)), "name": names}
    ).dropna()
    rows = rows.drop_duplicates()
    table.reject(rows.duplicated("stock"), "ticker", "has two different sectors")
    sectors = rows.set_index("stock")["name"].reindex(range(len(market.tickers)))
    notes = _note_missing(market, sectors.isna().to_numpy(), f"no sector in {table.name}")
    return dataclasses.replace(market, sectors=tuple(sectors.fillna("")), notes=notes)


def _with_membership(market: Market, table: Table) -> Market:
    """A stock is a member from `start` up to, but not on, `end`. An empty date sets no bound."""
    spells = parse_dates(table, ["start", "end"])
    table.reject(spells["end"] < spells["start"], "end", "is before the start")
    members = np.zeros_like(market.traded)
    stocks = _stocks_of(market, table, parse_tickers(table))
    for stock, (start, end) in zip(stocks, spells.loc[stocks.index].to_numpy(), strict=True):
        members[:, stock] |= ~(market.dates < start) & ~(market.dates >= end)
    notes = _note_missing(market, ~members.any(0), f"no day of membership in {table.name}")
    return dataclasses.replace(market, members=members, notes=notes)


def _note_missing(market: Market, missing: Any, what: str) -> tuple[str, ...]:
    if not missing.any():
        return market.notes
    examples = ", ".join(market.tickers[missing][:3])
    return (*market.notes, f"{missing.sum():,} tickers, such as {examples}, have {what}.")
