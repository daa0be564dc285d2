"""Which of a folder's files hold what, and the ticker that a file's name gives."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

import pandas as pd

from jaxstock.errors import InputError, require
from jaxstock.io.columns import FIELDS, is_known
from jaxstock.io.files import read_json
from jaxstock.io.key_columns import key_columns
from jaxstock.io.options import Reading
from jaxstock.io.sheets import SUFFIXES, header_of

Source: TypeAlias = str | Path | pd.DataFrame | Mapping[str, pd.DataFrame]

TABLES_FOLDER = "tables"  # nothing in it is bars
_TABLES = (
    *("bars", "sectors", "membership", "news", "actions", "benchmark", "earnings"),
    *("benchmark_weights", "holdings", "scores", "orders", "fills"),
)
# Data in a form that is not read. Such a file is named in a note, where others are just ignored.
_UNREAD = (
    *(".zip", ".xz", ".7z", ".rar", ".json", ".feather", ".h5", ".pkl", ".dta"),
    *(".jsonl", ".arrow", ".hdf5", ".pickle", ".sas7bdat", ".xlsb", ".dat", ".prn", ".asc"),
)
# What a command with a report writes into a folder, which may hold the user's files too.
_RESULTS = (
    *("returns.csv", "models.csv", "live_figures.csv"),
    *("trades.parquet", "scored_outcomes.parquet"),
)
# Such a table may quote a price, and is no bars for that.
_TABLE_TITLE = re.compile(r"(?i)fundamental|valuation|daily_basic")
_YEAR = r"(19|20)\d\d"
_FILLER = re.compile(
    r"(?i)historical(data|quotes|prices)?|history|daily|weekly|adjusted|data|prices?|quotes?|stock|"
    rf"download|ohlcv?|copy|full|bars|1d|1day|\(\d+\)|{_YEAR}(-?\d\d-?\d\d)?|-"
)


def folder_of(data: Source) -> Path | None:
    if isinstance(data, str | Path) and (folder := Path(data).expanduser()).is_dir():
        return folder
    return None


def beside(data: Source, table: str) -> Path | None:
    """The file or subfolder of that name, if `data` is a folder that has one."""
    if not (folder := folder_of(data)):
        return None
    found = [path for path in named_files(folder) if table_of(path.name) == table]
    # An unreadable kind of file is kept when it stands alone, so that it is refused, not ignored.
    found = [path for path in found if path.suffix.lower() in SUFFIXES or path.is_dir()] or found
    names = " and ".join(str(path.relative_to(folder)) for path in found)
    require(len(found) < 2, f"{folder} has {names}: keep one.")
    return found[0] if found else None


def named_files(folder: Path) -> list[Path]:
    """The files and subfolders whose names say what they hold, such as `tables/sectors.csv`."""
    inner = [path for path in folder.glob(f"{TABLES_FOLDER}/*") if table_of(path.name) != "bars"]
    return sorted(path for path in (*folder.iterdir(), *inner) if table_of(path.name))


def files_in(folder: Path, table: str = "bars", reading: Reading | None = None) -> list[Path]:
    """The files that may hold that table, in the folder and below it."""
    files = data_files(folder, table)
    if table != "bars":
        return files
    # If none looks like bars, their reader says what they lack.
    return [path for path in files if not _is_table(path, folder, reading or Reading())] or files


def table_files(folder: Path, reading: Reading, has_bars: bool) -> list[Path]:
    """The files that may be tables known as of a date: all that are not taken for bars."""
    if bars := beside(folder, "bars"):
        taken = hidden_by(bars, reading)
    else:
        taken = files_in(folder, "bars", reading) if has_bars else []
    return sorted(set(data_files(folder)) - set(taken))


def data_files(folder: Path, table: str = "") -> list[Path]:
    """In it and below it, but for those named for another table, and our own outputs."""
    found = []
    seen = set()

    def search(folder: Path) -> None:
        seen.add(folder.resolve())  # links may lead in a circle
        is_result = _json_beside(folder, "metrics.json").get("kind") in ("backtest", "comparison")
        for path in sorted(folder.iterdir()):
            if (
                path.name.startswith((".", "~$", "__"))
                or path.name.lower() in ("metrics.json", "manifest.json")
                or path.stem.lower() in ("readme", "license")
                or table_of(path.name) not in ("", table)
                or (is_result and path.name in _RESULTS)
            ):
                continue
            if not path.is_dir():
                found.extend([path] * (path.suffix.lower() in (*SUFFIXES, *_UNREAD)))
            elif path.resolve() not in seen and not _is_study(path):
                search(path)

    search(folder)
    return found


def hidden_by(bars: Path, reading: Reading | None = None) -> list[Path]:
    """Files next to `bars.*` that look like bars by their names, and are not read."""
    return [
        path
        for path in data_files(bars.parent, "bars")
        if not path.is_relative_to(bars)
        and (path.stem.lower().startswith("bars") or path.stem == path.stem.upper())
        and not _has_fields_only(path, reading or Reading())
    ]


def _is_table(path: Path, folder: Path, reading: Reading) -> bool:
    """Whether a file among bars is a table known as of a date."""
    title = path.relative_to(folder).with_suffix("").as_posix()
    if title.startswith(f"{TABLES_FOLDER}/"):
        return True
    if title.isascii() and title == title.upper() and sum(map(str.isalpha, title)) <= 5:
        return False  # it is named as a ticker
    return _has_fields_only(path, reading, may_quote=bool(_TABLE_TITLE.match(title)))


def _has_fields_only(path: Path, reading: Reading, may_quote: bool = False) -> bool:
    """Whether it has dates, tickers and no bar's prices or volume."""
    header = header_of(path, reading)
    close = reading.named.get("close", "").lower()
    prices = [name for name in header if is_known(name, *FIELDS) or name.lower() == close]
    return len(prices) <= may_quote and close != "*" and key_columns(header, reading).are_of_table


def _is_study(folder: Path) -> bool:
    """A run's folder, an account's, or a sweep's record of its trials. They hold no bars."""
    if {"format_version", "benchmark_kind"} <= set(_json_beside(folder, "account.json")):
        return True
    if folder.name == "trials":
        return all(path.suffix == ".json" for path in folder.iterdir())
    return {"format_version", "phases"} <= set(_json_beside(folder, "manifest.json"))


def _json_beside(folder: Path, name: str) -> dict[str, Any]:
    try:
        return read_json(folder / name)
    except InputError:  # there is none, or it is someone else's
        return {}


def folder_title(path: Path, root: Path) -> str:
    """The ticker in a path such as `ticker=AAPL/part-0.parquet` or `AAPL/2020.csv`, if any."""
    folders = path.relative_to(root).parts[:-1] if path != root else ()
    for key, _, value in (folder.partition("=") for folder in folders):
        if value and is_known(key, "ticker"):
            return unquote(value)
    # In `HK/2020.csv` the number is the ticker, as its neighbours show.
    return (
        folders[-1]
        if folders and folders[-1].isupper() and all(map(_FILLER.fullmatch, _stems(path.parent)))
        else ""
    )


def _stems(folder: Path) -> Iterator[str]:
    return (path.name.split(".")[0] for path in folder.iterdir() if not path.name.startswith("."))


def ticker_of(title: str) -> str:
    """`AAPL` from `AAPL Historical Data (1)` and from `daily_adjusted_AAPL`; `BRK_B` stays."""
    name = re.sub(rf"(?i)(?<=[a-z])(-1d)?-{_YEAR}(-\d\d){{0,2}}$", "", title.strip())
    name = re.sub(r"(?i)(?<=\d)[ _]to(?=[ _]\d)", "", name)  # elsewhere, TO is Toronto
    first, *others = re.split(r"[ _,]+", name)
    # A leading number is a ticker even if it could be a year, and so is any lone word.
    leads = not _FILLER.fullmatch(first) or re.fullmatch(_YEAR, first)
    kept = [first] * bool(leads) + [word for word in others if word and not _FILLER.fullmatch(word)]
    kept = kept or [
        next((word for word in (first, *others) if word.isupper() or word.isdigit()), first)
    ]
    capitals = [word for word in kept if not (word.islower() and word.isalpha() and len(word) > 2)]
    if (
        len(capitals) == 1
        and (len(capitals[0]) > 1 or len(kept) > 2)
        and capitals[0] == capitals[0].upper()
    ):
        return capitals[0]
    return (" " if " " in title else "_").join(kept)


def table_of(name: str) -> str:
    """`NEWS.csv` is the bars of the ticker NEWS, not news."""
    stem, _, suffixes = name.partition(".")
    is_ticker = stem in ("NEWS", "BARS") and suffixes.islower()
    has_exchange = (
        "." in suffixes and f".{suffixes.lower()}".rpartition(".")[0] not in SUFFIXES
    )  # news.us.txt
    return stem.lower() if stem.lower() in _TABLES and not is_ticker and not has_exchange else ""
