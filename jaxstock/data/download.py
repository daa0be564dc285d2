"""Keeping a folder of daily bars up to date from Yahoo Finance, one file for each ticker."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import filelock
import numpy as np
import pandas as pd

from jaxstock.data.clean_bars import MEASURES, PRICES, clean_bars
from jaxstock.data.reading.folders import beside, files_in, ticker_of
from jaxstock.data.reading.options import Reading
from jaxstock.errors import InputError, import_extra, require
from jaxstock.files import as_spreadsheet_text, replacing

_DEFAULT_START = "2010-01-01"


class Update(NamedTuple):
    ticker: str
    rows: int = 0
    added: int = 0
    problem: str = ""  # why its file was left as it was


def update_folder(
    tickers: Sequence[str], folder: Path, start: pd.Timestamp | None
) -> Iterator[Update]:
    """With no tickers, those of the folder's own files. One failure does not stop the others."""
    yfinance = import_extra("yfinance", "download")
    require(not folder.is_file(), f"{folder} is a file. --out names a folder.")
    require(
        not beside(folder, "bars"), f"{folder} has its own bars, which would hide the downloads."
    )
    held = files_in(folder) if folder.is_dir() else []
    paths = {
        unquote(ticker_of(path.stem)).upper(): path
        for path in held
        if path.suffix.lower() == ".csv"
    }
    wanted = list(dict.fromkeys(ticker.strip().upper() for ticker in tickers or paths))
    require(wanted and all(wanted), f"Name the tickers to download: {folder} has none yet.")

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder} is being updated by another process.") from None
    with lock:
        limited = False
        for ticker in wanted:
            if limited:
                yield Update(ticker, problem="not asked for, since Yahoo is limiting requests")
                continue
            # Quoting keeps a ticker from naming a path, or a hidden file.
            name = quote(ticker, safe="^=&").replace(".", "%2E", ticker.startswith("."))
            try:
                yield _update(yfinance, ticker, paths.get(ticker, folder / f"{name}.csv"), start)
            except Exception as error:  # yfinance lets its HTTP client's own errors through
                limited = isinstance(error, yfinance.exceptions.YFRateLimitError)
                yield Update(ticker, problem=str(error) or type(error).__name__)


def _update(yfinance: Any, ticker: str, path: Path, start: pd.Timestamp | None) -> Update:
    old = _read_own(path, ticker) if path.exists() else None
    # The whole span is asked for again, since a split or a dividend changes every earlier price.
    if old is not None:
        start = min(start or old.index[0], old.index[0])
    new = _request(yfinance, ticker, start or pd.Timestamp(_DEFAULT_START))
    bars = new if old is None else merged(old, new)
    with replacing(path) as draft:
        table = bars.reset_index()
        table.insert(1, "ticker", ticker)
        as_spreadsheet_text(table).to_csv(draft, index=False, float_format="%.12g")
    return Update(ticker, len(bars), len(bars) - (0 if old is None else len(old)))


def _request(yfinance: Any, ticker: str, start: pd.Timestamp) -> pd.DataFrame:
    source = yfinance.Ticker(ticker)
    history = source.history(start=f"{start:%Y-%m-%d}", auto_adjust=False, actions=False)
    # By default yfinance logs a failure and returns an empty table.
    require(len(history), "Yahoo gave no bars")
    session = source.get_history_metadata().get("currentTradingPeriod", {}).get("regular")
    if session and pd.Timestamp.now("UTC") < session["end"]:  # today's bar is not over
        history = history[history.index.date < session["end"].date()]
    return _by_date(clean_bars({ticker: history}, Reading()).table())


def _read_own(path: Path, ticker: str) -> pd.DataFrame:
    clean = clean_bars(path, Reading())
    table = clean.table()
    header = next(csv.reader(path.read_text(errors="replace").splitlines()))
    named = "ticker" in map(str.lower, header)
    require(
        clean.stamps is None and len(header) - named == len(table.columns) - 1,
        f"{path} holds times of day or columns of its own, which an update would lose",
    )
    require(
        not named or (table["ticker"].str.upper() == ticker).all(),
        f"{path} holds another stock's bars, which an update would lose",
    )
    return _by_date(table)


def _by_date(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index("date").reindex(columns=MEASURES)


def merged(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The new rows, and the old ones that they lack, brought to the new adjustments."""
    shared = old.index.intersection(new.index)
    require(len(shared), "the new bars share no date with the old ones, so they cannot be joined")
    # Adjustments change a few days' returns. Another company under the ticker changes them all.
    before, after = (np.log(bars["close"][shared]).diff() for bars in (old, new))
    require(
        not (after - before).abs().median() > 1e-4 + before.abs().median() / 2,
        "the new bars move differently from the old ones, so they may be another company's",
    )
    ratios = (new.loc[shared] / old.loc[shared]).reindex(old.index).bfill().ffill()
    kept = old.copy()
    kept[PRICES] = old[PRICES].mul(ratios["close"], axis=0)
    kept["adj_close"] *= ratios["adj_close"]
    kept["volume"] = (old["volume"] / ratios["close"]).round()
    return pd.concat([new, kept.drop(index=shared)]).sort_index()
