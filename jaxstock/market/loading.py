"""Finding a market's files, and joining sectors, membership, tables and news to its bars."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxstock.errors import InputError, require
from jaxstock.io.columns import is_known, plain
from jaxstock.io.folders import Source, beside, files_in, folder_of
from jaxstock.io.key_columns import key_columns
from jaxstock.io.numbers import parse_tickers
from jaxstock.io.options import Reading
from jaxstock.io.sheets import NoRows, header_of
from jaxstock.io.tables import Layout, Table, read_table
from jaxstock.io.tickers import counted
from jaxstock.market.as_of import overview
from jaxstock.market.as_of.catalogue import Tables, find_tables, unknown_field
from jaxstock.market.as_of.fields import columns_for, left_out_note, with_fields
from jaxstock.market.as_of.publications import TableReader, stocks_of
from jaxstock.market.as_of.sectors import join_sectors, read_spells
from jaxstock.market.as_of.settings import TableSettings
from jaxstock.market.bars import market_of_bars
from jaxstock.market.benchmark import INDEX, WEIGHTS, with_index, with_index_weights
from jaxstock.market.clean_bars import clean_bars
from jaxstock.market.market import Market
from jaxstock.market.news import read_news
from jaxstock.market.prices.actions import ACTIONS, read_actions
from jaxstock.market.sessions import SessionSettings, daily_sessions, origin_notes

SECTORS = Layout("sectors", ("ticker", "sector"))
MEMBERSHIP = Layout("membership", ("ticker", "start", "end"))
NEWS = Layout("news", ("timestamp", "ticker", "headline"), ("time",))


def load_market(
    data: Source,
    sectors: Source | None = None,
    membership: Source | None = None,
    settings: SessionSettings | None = None,
    reading: Reading | None = None,
    features: Sequence[str] = (),
    actions: Source | None = None,
    *,
    optional: Sequence[str] = (),
    tables: Tables | None = None,
    table_settings: TableSettings | None = None,
) -> Market:
    """`data` holds the bars. If it is a folder, the other tables may lie in it.

    `Market.features` gets each field of `features`, and those of `optional` that exist, under the
    name that was asked for. A field is a column of the bars, or of a table known as of a date.
    """
    reading = reading or Reading()
    settings = settings or SessionSettings()
    wanted = list(dict.fromkeys([*features, *optional]))
    dated = find_tables(data, tables, reading)
    columns = _first_header(data, "bars", reading) if features else []
    # What one file of bars has, all must have.
    own = [name for name in features if plain(name) in map(plain, columns)]
    maybe = [column for name in wanted for column in columns_for(name)]
    try:
        market = load_bars(data, actions, settings, reading, own, maybe)
    except InputError as error:  # the fault may lie in a column that is not required
        header = set(map(plain, _first_header(data, "bars", reading)))
        spare = [
            name
            for name in optional
            if name not in features and not header.isdisjoint(map(plain, columns_for(name)))
        ]
        if not spare:
            raise
        maybe = [column for name in wanted if name not in spare for column in columns_for(name)]
        market = load_bars(data, actions, settings, reading, own, maybe)
        left_out = [left_out_note(name, error) for name in spare]
        market = dataclasses.replace(market, notes=(*market.notes, *left_out))
    if (table := table_beside(data, sectors, SECTORS, reading)) is not None:
        market = with_sectors(market, table)
    if (table := table_beside(data, membership, MEMBERSHIP, reading)) is not None:
        market = with_membership(market, table)

    reader = TableReader(market, reading, settings, table_settings or TableSettings())
    market = with_fields(reader, wanted, features, dated)
    for name in features:
        if name not in market.features:
            unread = overview.unread_files(data, dated, reading)
            raise unknown_field(name, market.source, columns, dated, unread)
    given = {"sectors": sectors, "membership": membership, "actions": actions}
    given |= dict.fromkeys((INDEX.role, WEIGHTS.role))
    notes = overview.unused_file_notes(data, dated, given, reading)
    return dataclasses.replace(market, notes=(*market.notes, *notes))


def load_bars(
    data: Source,
    actions: Source | None,
    settings: SessionSettings,
    reading: Reading,
    features: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> Market:
    table = table_beside(data, actions, ACTIONS, reading)
    listed = None if table is None else read_actions(table)
    clean = clean_bars(data, reading, features, optional)
    clean.notes.extend(table.notes if table else [])
    return market_of_bars(clean, settings, listed)


def table_beside(
    data: Source, given: Source | None, layout: Layout, reading: Reading
) -> Table | None:
    source = beside(data, layout.role) if given is None else given
    if source is None:
        return None
    if layout is SECTORS:
        layout, reading = _with_sector_dates(_first_header(source, layout.role, reading), reading)
    try:
        return read_table(source, layout, reading)
    except NoRows:
        if layout in (NEWS, ACTIONS):  # a quiet night, or nothing to settle yet
            return None
        raise


def _first_header(source: Source, role: str, reading: Reading) -> list[str]:
    """That of the first file or DataFrame of the table."""
    if isinstance(source, Mapping):
        source = next(iter(source.values()), "")
    if folder := folder_of(source := beside(source, role) or source):
        source = next(iter(files_in(folder, role, reading)), folder)
    if isinstance(source, str | Path):
        return header_of(Path(source).expanduser(), reading)
    return header_of(source, reading) if isinstance(source, pd.DataFrame) else []


def _with_sector_dates(header: Sequence[str], reading: Reading) -> tuple[Layout, Reading]:
    """Whichever column dates the sectors is read as their `start`."""
    keys = key_columns(header, reading)
    starts = [name for name in header if is_known(name, "start") or plain(name) == "validfrom"]
    ends = [name for name in header if is_known(name, "end") or plain(name) == "validto"]
    if not (start := next(filter(None, [*starts, keys.date, *keys.published]), "")):
        return SECTORS, reading
    dates = {"start": start} | ({"end": ends[0]} if ends else {})
    named = dataclasses.replace(reading, columns=reading.named | dates)
    return SECTORS._replace(optional=tuple(dates)), named


def with_benchmark(
    market: Market, data: Source, index: Source | None, weights: Source | None, reading: Reading
) -> Market:
    """What judging a portfolio needs besides bars. Either table may lie in the folder `data`."""
    for given, layout, join in ((index, INDEX, with_index), (weights, WEIGHTS, with_index_weights)):
        if (source := beside(data, layout.role) if given is None else given) is not None:
            # The columns that were named for the bars need not be here.
            header = set(map(plain, _first_header(source, layout.role, reading)))
            named = {"ticker": "con_code"} if "concode" in header else {}  # Tushare's weights
            named |= {key: name for key, name in reading.named.items() if plain(name) in header}
            own = dataclasses.replace(reading, columns=named)
            market = join(market, read_table(source, layout, own))
    return market


def with_sessions_and_news(
    market: Market,
    data: Source,
    news: Source | None,
    settings: SessionSettings,
    reading: Reading | None = None,
) -> Market:
    """What forecasting volume needs besides bars. The news may lie in the folder `data`."""
    table = table_beside(data, news, NEWS, reading or Reading())
    sessions = market.sessions or daily_sessions(market.dates, settings)
    notes = [note for note in market.notes if not note.endswith(overview.UNUSED_NEWS)]
    notes += origin_notes(sessions, of_intraday_bars=market.sessions is not None)
    require(
        table is None or not sessions.zone_assumed,
        f"{market.source}: the dates do not show which exchange this is. Name it in "
        "sessions.calendar, so that news can be timed.",
    )
    headlines = None
    if table is not None:
        stocks = stocks_of(market, table, parse_tickers(table, required=False).dropna())
        headlines, news_notes = read_news(table, stocks, sessions.zone, settings.timezone)
        notes += table.notes + news_notes
        margin = pd.Timedelta(days=7)
        near = headlines["stamp"].between(market.dates[0] - margin, market.dates[-1] + margin)
        if count := (~near).sum():
            notes.append(f"{count:,} headlines lie outside the dates of the bars and are not read.")
    return dataclasses.replace(market, sessions=sessions, news=headlines, notes=tuple(notes))


def with_sectors(market: Market, table: Table) -> Market:
    market = join_sectors(market, table, stocks_of(market, table, parse_tickers(table)))
    notes = _note_missing(market, (market.sector_codes() < 0).all(0), "no sector", table)
    return dataclasses.replace(market, notes=notes)


def with_membership(market: Market, table: Table) -> Market:
    """A stock is a member from `start` up to, but not on, `end`. An empty date sets no bound."""
    spells = read_spells(table)
    members = np.zeros_like(market.traded)
    stocks = stocks_of(market, table, parse_tickers(table))
    spells = spells.loc[stocks.index]
    starts = market.dates.searchsorted(spells["start"].fillna(market.dates[0]))
    stops = np.where(spells["end"].isna(), len(members), market.dates.searchsorted(spells["end"]))
    for stock, start, stop in zip(stocks, starts, stops, strict=True):
        members[start:stop, stock] = True
    notes = _note_missing(market, ~members.any(0), "no day of membership", table)
    return dataclasses.replace(market, members=members, notes=notes)


def _note_missing(market: Market, missing: Any, what: str, table: Table) -> tuple[str, ...]:
    notes = (*market.notes, *table.notes)
    if not missing.any():
        return notes
    examples = ", ".join(market.tickers[missing][:3])
    count = counted(missing.sum(), "ticker")
    return (*notes, f"{table.name} gives {what} to {count}, such as {examples}.")
