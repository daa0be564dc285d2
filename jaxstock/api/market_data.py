"""Reading, checking, converting and downloading data. Only a config's phases need JAX."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from jaxstock.errors import InputError, caution, require
from jaxstock.io.dates import Date, parse_date
from jaxstock.io.files import replacing
from jaxstock.io.folders import Source, beside
from jaxstock.io.numbers import parse_tickers
from jaxstock.io.options import Reading
from jaxstock.market import loading
from jaxstock.market.as_of import overview
from jaxstock.market.as_of.catalogue import Tables, find_tables
from jaxstock.market.as_of.publications import TableReader
from jaxstock.market.as_of.settings import TableSettings
from jaxstock.market.clean_bars import clean_bars
from jaxstock.market.download import Update, update_folder
from jaxstock.market.sessions import SessionSettings
from jaxstock.runs.data_checks import Finding, check_market
from jaxstock.tasks.phases import PhaseSettings

log = logging.getLogger(__name__)

_CONVERTED = "jaxstock_converted"


def read_bars(
    data: Source, *, features: Sequence[str] = (), reading: Reading | None = None
) -> pd.DataFrame:
    """Bars in any form as one long DataFrame, sorted and unrepaired.

    Args:
        data: A file, a folder, a DataFrame, or a dict of DataFrames by ticker.
        features: Other columns to keep.
        reading: What the files do not say about their columns, dates, numbers or encoding.
    """
    clean = clean_bars(data, reading or Reading(), features)
    for note in clean.notes:
        log.warning(note)
    return clean.table()


def convert_data(
    data: Source, out: str | Path, *, features: Sequence[str] = (), reading: Reading | None = None
) -> pd.DataFrame:
    """Writes `read_bars` as Parquet. It replaces no file but an earlier conversion.

    Args:
        data: The bars, as for `read_bars`.
        out: The file to write, which ends in `.parquet`.
        features: Other columns to keep.
        reading: What the files do not say about their columns, dates, numbers or encoding.
    """
    path = Path(out).expanduser()
    require(path.suffix.lower() == ".parquet", f"{out}: --out must end in .parquet.")
    if isinstance(data, str | Path):
        require(
            Path(data).expanduser().resolve() not in (path.resolve(), path.resolve().parent),
            f"{out} would replace or hide what it is made from. Choose an --out elsewhere.",
        )
    require(
        not path.exists() or not path.stat().st_size or _is_conversion(path),
        f"{out} exists and is no earlier conversion, so it stays. Choose another --out.",
    )
    bars = read_bars(data, features=features, reading=reading)
    if actions := beside(data, "actions"):
        log.warning(caution(f"{actions} is not in {out}. Keep the two in one folder."))
    table = pyarrow.Table.from_pandas(bars, preserve_index=False)
    with replacing(path) as draft:
        pyarrow.parquet.write_table(
            table.replace_schema_metadata(table.schema.metadata | {_CONVERTED: ""}), draft
        )
    return bars


def check_data(
    data: Source,
    *,
    sectors: Source | None = None,
    membership: Source | None = None,
    news: Source | None = None,
    actions: Source | None = None,
    tables: Tables | None = None,
    reading: Reading | None = None,
    phases: PhaseSettings | None = None,
    sessions: SessionSettings | None = None,
    table_settings: TableSettings | None = None,
    horizon: int = 5,
) -> dict[str, Finding]:
    """What to know before trusting a study, by topic. Each has `text`, and maybe `rows`.

    Args:
        data: The bars, as a file, a folder, a DataFrame, or a dict of DataFrames by ticker.
        sectors: Each ticker's sector, in place of the folder's. So are the next three.
        membership: The spells in which each ticker was in the index.
        news: Headlines with their time stamps.
        actions: Splits, dividends and delistings.
        tables: Tables known as of a date, besides the folder's.
        reading: What the files do not say about their columns, dates, numbers or encoding.
        phases: The walk-forward folds to try on the dates.
        sessions: The exchange's calendar and time zone.
        table_settings: The delay of tables that do not say when they were published.
        horizon: The label's length in trading days, which each fold is purged of.
    """
    reading = reading or Reading()
    sessions = sessions or SessionSettings()
    dated = find_tables(data, tables, reading)
    market = loading.load_bars(data, actions, sessions, reading)
    sources = {loading.SECTORS: sectors, loading.MEMBERSHIP: membership, loading.NEWS: news}
    tickers = {}
    problems = []
    for layout, source in sources.items():
        if (table := loading.table_beside(data, source, layout, reading)) is None:
            continue
        tickers[layout.role] = pd.Index(parse_tickers(table, required=False).dropna().unique())
        try:
            if layout is loading.NEWS:
                market = loading.with_sessions_and_news(market, data, source, sessions, reading)
            else:
                join = (
                    loading.with_sectors if layout is loading.SECTORS else loading.with_membership
                )
                market = join(market, table)
        except InputError as error:  # the other findings may well explain it
            problems.append(f"A study would stop here: {error}")
    try:
        market = loading.with_benchmark(market, data, None, None, reading)
    except InputError as error:
        problems.append(f"A study would stop here: {error}")
    findings = check_market(market, tickers, phases or PhaseSettings(), horizon)
    reader = TableReader(market, reading, sessions, table_settings or TableSettings())
    descriptions = [overview.describe_table(table, reader) for table in dated]
    given = {"sectors": sectors, "membership": membership, "news": news, "actions": actions}
    given |= dict.fromkeys(("benchmark", "benchmark_weights"))
    notes = [*problems, *market.notes, *overview.unused_file_notes(data, dated, given, reading)]
    return findings | {
        "tables": Finding("\n".join(descriptions) or "There is no table known as of a date."),
        "notes": Finding("\n".join(notes) or "None."),
    }


def download(
    tickers: Sequence[str] | str = (),
    out: str | Path = "market",
    *,
    start: Date | None = None,
    on_update: Callable[[Update], None] | None = None,
) -> pd.DataFrame:
    """Fetches or updates `out/TICKER.csv` from Yahoo Finance; with no tickers, all that it holds.

    Args:
        tickers: Yahoo's symbols, as a list or with spaces between them.
        out: The folder of the files.
        start: The first date to ask for.
        on_update: Called with each ticker's result as it arrives.

    Returns:
        Each ticker's `rows`, how many were `added`, and the `problem` if it failed.
    """
    names = tickers.split() if isinstance(tickers, str) else tickers
    updates = []
    for update in update_folder(
        names, Path(out).expanduser(), parse_date(start) if start else None
    ):
        updates.append(update)
        if on_update:
            on_update(update)
    return pd.DataFrame(updates)


def _is_conversion(path: Path) -> bool:
    try:
        return _CONVERTED.encode() in (pyarrow.parquet.read_schema(path).metadata or {})
    except (OSError, ValueError):
        return False
