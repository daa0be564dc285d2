"""Finding the header among a sheet's first rows."""

import re
from collections.abc import Sequence

import pandas as pd

from jaxstock.data.reading.columns import is_known, is_unnamed, plain
from jaxstock.data.reading.options import Reading
from jaxstock.data.reading.remarks import Row

SEARCH_ROWS = 50
_LETTER = re.compile(r"[^\W\d_]")


def header_row(rows: Sequence[Row], reading: Reading) -> int:
    """Titles may stand above the header, which is the row that names the most columns."""
    named = {plain(name) for name in reading.named.values()}

    def merit(at: int) -> tuple[int, int]:
        words = [cell for cell in rows[at][:200] if _LETTER.search(cell)]
        known = {plain(cell) for cell in words if is_known(cell) or plain(cell) in named}
        return len(known), sum(plain(cell)[:1].isalpha() for cell in words)

    return max(range(len(rows)), key=merit)


def column_names(rows: Sequence[Row], at: int) -> tuple[pd.Index, range]:
    """The columns of the header in row `at`, and the rows that it takes up.

    A wide table, as pandas saves it, has a row of fields, one of tickers, and maybe one that only
    names the index.
    """

    def is_level(row: Row) -> bool:
        if len(row) != len(rows[at]) or not any(row[1:]):
            return False
        return (
            is_unnamed(row[0])
            or is_known(row[0], "ticker")
            or (is_known(row[0], "date") and len(set(row)) < len(row))  # its fields repeat
            or plain(row[0]) in ("price", "attributes")
        )

    for top in (at, at - 1) if is_level(rows[at]) else ():
        if 0 <= top < len(rows) - 1 and all(is_level(row) for row in rows[top : top + 2]):
            # A workbook merges the cells of the upper row.
            upper = pd.Series(rows[top][1:]).replace("", None).ffill().fillna("")
            levels = [list(upper), list(rows[top + 1][1:])]
            if any(all(is_known(cell) for cell in level[:2]) for level in levels) and not any(
                is_known(cell, "date") for cell in rows[at][1:3]
            ):
                labelled = len(rows) > top + 2 and not any(rows[top + 2][1:])
                names = pd.MultiIndex.from_arrays([["date", *levels[0]], ["", *levels[1]]])
                return names, range(top, top + 2 + labelled)
    return pd.Index(rows[at]), range(at, at + 1)
