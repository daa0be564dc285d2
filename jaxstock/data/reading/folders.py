"""Which of a folder's files hold what, and the ticker that a file's name gives."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

import pandas as pd

from jaxstock.data.reading.columns import is_known
from jaxstock.data.reading.sheets import SUFFIXES
from jaxstock.errors import require

Source: TypeAlias = str | Path | pd.DataFrame | Mapping[str, pd.DataFrame]

_TABLES = ("bars", "sectors", "membership", "news", "actions")
# Data in a form that is not read. Such a file is named in a note, where others are just ignored.
_UNREAD = (".zip", ".xz", ".7z", ".rar", ".json", ".feather", ".h5", ".pkl", ".dta")
_YEAR = r"(19|20)\d\d"
_FILLER = re.compile(
    r"(?i)historical(data|quotes|prices)?|history|daily|weekly|adjusted|data|prices?|quotes?|stock|"
    rf"download|ohlcv?|copy|full|to|1d|1day|\(\d+\)|{_YEAR}(-?\d\d-?\d\d)?|-"
)


def beside(data: Source, table: str) -> Path | None:
    """The file or subfolder of that name, if `data` is a folder that has one."""
    if not isinstance(data, str | Path) or not (folder := Path(data).expanduser()).is_dir():
        return None
    found = sorted(path for path in folder.iterdir() if _table_of(path) == table)
    # An unreadable kind of file is kept when it stands alone, so that it is refused, not ignored.
    found = [path for path in found if path.suffix.lower() in SUFFIXES or path.is_dir()] or found
    require(len(found) < 2, f"{folder} has {' and '.join(path.name for path in found)}: keep one.")
    return found[0] if found else None


def files_in(folder: Path) -> list[Path]:
    """The files of data in it and below it, but for other tables and our own output folders."""
    found = []
    for path in sorted(folder.iterdir()):
        if (
            path.name.startswith((".", "~$", "__"))
            or _table_of(path)
            or path.stem.lower() in ("readme", "license")
        ):
            continue
        if not path.is_dir():
            found += [path] * (path.suffix.lower() in (*SUFFIXES, *_UNREAD))
        elif not path.is_symlink() and not any(
            (path / name).exists() for name in ("manifest.json", "metrics.json", "trials")
        ):
            found += files_in(path)
    return found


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
    first, *others = re.split(
        r"[ _,]+", re.sub(rf"(?i)(?<=[a-z])(-1d)?-{_YEAR}(-\d\d){{0,2}}$", "", title.strip())
    )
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


def _table_of(path: Path) -> str:
    """`NEWS.csv` is the bars of the ticker NEWS, not news."""
    stem, _, suffixes = path.name.partition(".")
    is_ticker = stem in ("NEWS", "BARS") and suffixes.islower()
    has_exchange = (
        "." in suffixes and f".{suffixes.lower()}".rpartition(".")[0] not in SUFFIXES
    )  # news.us.txt
    return stem.lower() if stem.lower() in _TABLES and not is_ticker and not has_exchange else ""
