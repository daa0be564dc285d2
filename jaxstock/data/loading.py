"""Finding a market's files, and joining sectors and membership to its bars."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxstock.data.bars import read_bars
from jaxstock.data.cells import NO_VALUE, parse_dates, parse_tickers
from jaxstock.data.market import Market
from jaxstock.data.tables import SUFFIXES, Source, Table, read_table
from jaxstock.errors import require


def load_market(
    data: Source, sectors: Source | None = None, membership: Source | None = None
) -> Market:
    """`data` is a table of bars, or a folder of `bars.*` and maybe `sectors.*`, `membership.*`."""
    if not isinstance(data, pd.DataFrame):
        path = Path(data).expanduser()
        require(path.exists(), f"{path}: no such file or folder.")
        if path.is_dir():
            bars = _file_in(path, "bars")
            require(bars, f"{path} has no bars.parquet or bars.csv.")
            data = str(bars)
            sectors = _file_in(path, "sectors") if sectors is None else sectors
            membership = _file_in(path, "membership") if membership is None else membership
    market = read_bars(data)
    if sectors is not None:
        market = _with_sectors(market, read_table(sectors, "sectors", ("ticker", "sector")))
    if membership is not None:
        spells = read_table(membership, "membership", ("ticker", "start", "end"))
        market = _with_membership(market, spells)
    return market


def locate(tickers: pd.Index, wanted: pd.Index | pd.Series) -> Int[np.ndarray, " wanted"]:
    """Positions in `tickers`, or -1. Case counts only between tickers that differ in no more."""
    folded = {ticker.casefold(): position for position, ticker in enumerate(tickers)}
    exact = {ticker: position for position, ticker in enumerate(tickers)}
    return np.array([exact.get(name, folded.get(name.casefold(), -1)) for name in wanted], int)


def _file_in(folder: Path, stem: str) -> Path | None:
    found = sorted(path for path in folder.iterdir() if path.name.lower().split(".")[0] == stem)
    # An unreadable kind of file is kept when it stands alone, so that it is refused, not ignored.
    found = [path for path in found if path.suffix.lower() in SUFFIXES] or found
    require(len(found) < 2, f"{folder} has {' and '.join(path.name for path in found)}: keep one.")
    return found[0] if found else None


def _stocks_of(market: Market, table: Table) -> pd.Series:
    """The stock of each row whose ticker has bars."""
    stocks = pd.Series(locate(market.tickers, parse_tickers(table)), table.cells.index)
    require(
        (stocks >= 0).any(),
        f"{table.name}: none of its tickers, such as {table.cells['ticker'].iloc[0]}, is among "
        f"those of the bars, such as {market.tickers[0]}.",
    )
    return stocks[stocks >= 0]


def _with_sectors(market: Market, table: Table) -> Market:
    names = table.cells["sector"].astype("str").str.casefold()
    names = names.mask(names.isin(NO_VALUE))
    rows = pd.DataFrame({"stock": _stocks_of(market, table), "name": names}).dropna()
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
    stocks = _stocks_of(market, table)
    for stock, (start, end) in zip(stocks, spells.loc[stocks.index].to_numpy(), strict=True):
        members[:, stock] |= ~(market.dates < start) & ~(market.dates >= end)
    notes = _note_missing(market, ~members.any(0), f"no day of membership in {table.name}")
    return dataclasses.replace(market, members=members, notes=notes)


def _note_missing(market: Market, missing: Any, what: str) -> tuple[str, ...]:
    if not missing.any():
        return market.notes
    examples = ", ".join(market.tickers[missing][:3])
    return (*market.notes, f"{missing.sum():,} tickers, such as {examples}, have {what}.")
