"""Which of a folder's files hold what, and the ticker that a file's name gives."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from jaxstock.data.reading.sheets import SUFFIXES
from jaxstock.errors import require

Source: TypeAlias = str | Path | pd.DataFrame | Mapping[str, pd.DataFrame]

_TABLES = ("bars", "sectors", "membership", "news")
_FILLER = re.compile(
    r"(?i)historical(data|quotes|prices)?|history|daily|weekly|adjusted|data|prices?|quotes?|stock|"
    r"download|ohlcv?|copy|full|to|1d|1day|\(\d+\)|(19|20)\d\d(-?\d\d-?\d\d)?|-"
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
    """The readable files that are no other table's; if there is none, those of the subfolders."""
    entries = sorted(
        path
        for path in folder.iterdir()
        if not path.name.startswith((".", "~$", "__")) and not _table_of(path)
    )
    found = [
        path
        for path in entries
        if path.suffix.lower() in SUFFIXES
        and path.stem.lower() not in ("readme", "license")
        and not path.is_dir()
    ]
    subfolders = [
        path
        for path in entries
        if path.is_dir() and not path.is_symlink() and not (path / "manifest.json").exists()
    ]
    return found or [path for subfolder in subfolders for path in files_in(subfolder)]


def ticker_of(title: str) -> str:
    """`AAPL` from `AAPL Historical Data (1)` and from `daily_adjusted_AAPL`; `BRK_B` stays."""
    words = re.split(r"([ _]+)", title.strip())[::2]
    # A year may be a ticker, as 2020 is in Hong Kong, and so may a word in capitals.
    kept = (
        [word for word in words if not _FILLER.fullmatch(word)]
        or [word for word in words if word.isupper() or word.isdigit()][:1]
        or words
    )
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
    return stem.lower() if stem.lower() in _TABLES and not is_ticker else ""
