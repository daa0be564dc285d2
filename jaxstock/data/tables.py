"""Reading a CSV or Parquet file, or a DataFrame, into columns with known meanings."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from jaxstock.errors import InputError, require

Source: TypeAlias = str | Path | pd.DataFrame
SUFFIXES = (".parquet", ".csv", ".tsv", ".txt")

# What each column may be called, best name first, in lower case and without punctuation.
_NAMES = {
    "date": ("date", "tradedate", "timestamp", "datetime"),
    "timestamp": ("timestamp", "datetime", "publishedat", "published", "date"),
    "headline": ("headline", "title"),
    "ticker": ("ticker", "symbol", "stock"),
    "time": ("time",),
    "open": ("open",),
    "high": ("high",),
    "low": ("low",),
    "close": ("close",),
    "adj_close": ("adjclose", "adjustedclose", "closeadj", "adjusted", "adjprice", "adjustedprice"),
    "volume": ("volume", "vol"),
    "sector": ("sector", "gicssector"),
    "start": ("start", "startdate"),
    "end": ("end", "enddate"),
}
_SEPARATORS = ",;\t|"
_CELL_BREAK = re.compile(f"[{_SEPARATORS}]")
_HEADER_SEARCH_LINES = 50
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Table:
    """Cells as they were saved, indexed by their line or row number for error messages."""

    name: str
    unit: str
    cells: pd.DataFrame

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def reject(self, bad: pd.Series, column: str, problem: str) -> None:
        """Raises an error that points to the first row for which `bad` holds, if there is one."""
        if bad.any():
            number = int(bad.idxmax())
            value = self.cells.at[number, column]
            shown = "is empty" if pd.isna(value) else f"{str(value)[:60]!r} {problem}"
            raise InputError(f"{self.place(number)}: {column} {shown}.")


def read_table(
    source: Source, role: str, required: Sequence[str], optional: Sequence[str] = ()
) -> Table:
    """The named columns, without empty rows. `role` names a DataFrame in messages."""
    if isinstance(source, pd.DataFrame):
        name, unit, frame = f"The {role} DataFrame", "row", _numbered(source)
    else:
        require(isinstance(source, str | Path), f"The {role} must be a path or a DataFrame.")
        name, path = str(source), Path(source).expanduser()
        require(path.is_file(), f"{name}: no such file.")
        require(
            path.suffix.lower() in SUFFIXES,
            f"{name}: expected a file that ends in {', '.join(SUFFIXES)}.",
        )
        try:
            if path.suffix.lower() == ".parquet":
                unit, frame = "row", _numbered(pd.read_parquet(path))
            else:
                unit, frame = "line", _read_text(path, required)
        except (OSError, csv.Error, pa.ArrowException) as error:
            raise InputError(f"{name} cannot be read: {error}") from error

    positions = _find_columns(name, list(frame.columns), required, optional)
    cells = pd.DataFrame({column: _trimmed(frame.iloc[:, at]) for column, at in positions.items()})
    cells = cells.dropna(how="all")
    require(len(cells), f"{name} has no rows.")
    return Table(name, unit, cells)


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _read_text(path: Path, required: Sequence[str]) -> pd.DataFrame:
    decoded = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS).best()
    require(decoded is not None, f"{path} is not text in UTF-8, UTF-16 or Windows-1252.")
    text = str(decoded)
    require(text.strip(), f"{path} is empty.")

    # Titles may stand above the header, which is the line that names the most columns.
    lines = re.split(r"\r\n?|\n", text, maxsplit=_HEADER_SEARCH_LINES)[:_HEADER_SEARCH_LINES]
    named = [_plain(_CELL_BREAK.split(line)) for line in lines]
    above = int(np.argmax([sum(not set(_NAMES[c]).isdisjoint(n) for c in required) for n in named]))
    require(len(named[above]) > 1, f"{path}: found no header with {', '.join(required)}.")
    separator = csv.Sniffer().sniff(lines[above], _SEPARATORS).delimiter
    header = next(csv.reader([lines[above]], delimiter=separator))

    ragged: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    columns = [str(position) for position in range(len(header))]
    frame = pyarrow.csv.read_csv(
        io.BytesIO(text.encode() + b"\n"),
        # Rows are only numbered when read by one thread.
        pyarrow.csv.ReadOptions(skip_rows=above + 1, column_names=columns, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.string())),
    ).to_pandas()
    for row in ragged:  # notes and padding are skipped, but nothing that looks like a row
        is_note = row.actual_columns == 1 and len(_CELL_BREAK.split(row.text)) < len(header)
        require(
            is_note or not row.text.strip(separator + " "),
            f"{path}, line {row.number}: {row.actual_columns} cells under a header of "
            f"{len(header)}, with {separator!r} between them.",
        )
    numbers = np.arange(len(frame) + len(ragged)) + above + 2
    numbers = numbers[~np.isin(numbers, [row.number for row in ragged])]
    return frame.set_axis(header, axis=1).set_axis(numbers)


def _find_columns(
    name: str, header: list[object], required: Sequence[str], optional: Sequence[str]
) -> dict[str, int]:
    plain = _plain(header)
    positions = {}
    for column in (*required, *optional):
        if found := next((alias for alias in _NAMES[column] if alias in plain), None):
            require(plain.count(found) == 1, f"{name} has more than one {column} column.")
            positions[column] = plain.index(found)
    missing = [column for column in required if column not in positions]
    require(
        not missing,
        f"{name} has no {' or '.join(map(repr, missing))} column. It needs {', '.join(required)}, "
        f"and has {', '.join(map(str, header[:20]))}.",
    )
    return positions


def _plain(names: Iterable[object]) -> list[str]:
    return [re.sub(r"[\W_]", "", str(name)).lower() for name in names]


def _trimmed(column: pd.Series) -> pd.Series:
    if column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
        text = column.astype("str").str.strip()
        return text.mask(text == "")
    return column
