"""A file's cells under their header, as they were saved."""

import csv
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import python_calamine

from jaxstock.data import limits
from jaxstock.data.reading.columns import is_known, is_unnamed, plain
from jaxstock.data.reading.options import Reading
from jaxstock.errors import InputError, require

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".psv")
_COMPRESSED = (".gz", ".bz2", ".zst")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
SUFFIXES = (*_TEXT, *_COMPRESSED, *_PARQUET, *_WORKBOOKS)

_SEPARATORS = ",;\t|"
_CELL_BREAK = re.compile(f"[{_SEPARATORS}]")
_LETTER = re.compile(r"[^\W\d_]")
_HEADER_SEARCH_LINES = 50
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "gb18030", "cp932", "cp949"]
_CHUNK_BYTES = 1 << 24
_MEMORY_PER_BYTE = 6  # of text, until its cells are numbers


class NoTable(InputError):
    """There is nothing of the wanted kind here. Among other files or sheets, it is passed over."""


class NoRows(NoTable):
    """The header is right, and nothing stands under it."""


class Sheet(NamedTuple):
    name: str
    unit: str  # what the index of `cells` counts
    cells: pd.DataFrame  # two header rows make its columns a MultiIndex
    title: str = ""  # the file's or the sheet's own name, which may be its ticker
    semicolons: bool = False  # which hint at decimal commas


def read_sheets(path: Path, reading: Reading) -> list[Sheet]:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise NoTable(f"{path}: expected a file that ends in {', '.join(SUFFIXES)}.")
    title = path.stem
    if suffix in _COMPRESSED and Path(title).suffix.lower() in _TEXT:
        title = Path(title).stem
    try:
        if suffix in _PARQUET:
            limits.require_rows(str(path), pyarrow.parquet.read_metadata(path).num_rows)
            return [
                frame_sheet(
                    str(path),
                    pd.read_parquet(path, to_pandas_kwargs={"date_as_object": False}),
                    title,
                )
            ]
        if suffix in _WORKBOOKS:
            return _read_workbook(path, title, reading)
        return [_read_text(path, reading)._replace(title=title)]
    except (OSError, csv.Error, pa.ArrowException, python_calamine.CalamineError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def frame_sheet(name: str, frame: pd.DataFrame, title: str = "") -> Sheet:
    """Named levels of the index, and an unnamed one of dates, become columns."""
    frame = frame.to_frame(frame.name or "close") if isinstance(frame, pd.Series) else frame
    require(isinstance(frame, pd.DataFrame), f"{name} is no DataFrame.")
    index, names = frame.index, frame.columns.get_level_values(0)
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    for level in reversed(levels):
        is_time = level.inferred_type in ("datetime64", "datetime", "date")
        label = level.name if level.name is not None else "date" if is_time else ""
        if (label or not pd.api.types.is_numeric_dtype(level)) and label not in names:
            frame.insert(
                0, (label, *[""] * below) if (below := frame.columns.nlevels - 1) else label, level
            )
    for at, kind in enumerate(frame.dtypes):
        if isinstance(kind, pd.ArrowDtype):
            frame.isetitem(at, pa.array(frame.iloc[:, at]).to_pandas(date_as_object=False).array)
        elif isinstance(kind, pd.SparseDtype):
            frame.isetitem(at, frame.iloc[:, at].sparse.to_dense())
    return Sheet(name, "row", frame, title)


def _read_workbook(path: Path, title: str, reading: Reading) -> list[Sheet]:
    grids = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    grids = {name: grid for name, grid in grids.items() if grid.size}
    sheets = []
    for name, grid in grids.items():
        grid = grid.map(_cell_text)
        rows = grid[:_HEADER_SEARCH_LINES].to_numpy().tolist()
        header, above = _header(rows, _header_row(rows, reading))
        cells = grid.set_axis(header, axis=1).set_axis(grid.index + 1)[above:]
        own_name = len(grids) > 1 and not re.fullmatch(r"(?i)(sheet|tabelle|feuil|hoja)\d*", name)
        sheets.append(
            Sheet(f"{path}, sheet {name}", "row", cells.astype("str"), name if own_name else title)
        )
    return sheets


def _cell_text(cell: object) -> str:
    """A number is written with no point, so that it is the same beside text with decimal commas."""
    if isinstance(cell, float) and 0 < abs(cell) < 1e4:  # larger ones may be serial days
        whole, _, fraction = np.format_float_positional(cell).partition(".")
        return f"{whole}{fraction}e-{len(fraction)}"
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _read_bytes(path: Path) -> bytes:
    """In chunks, so that too large a file is refused before it fills the memory."""
    limits.require_memory(str(path), path.stat().st_size * _MEMORY_PER_BYTE)
    chunks, rows = [], 0
    with pa.input_stream(path, _codec(path)) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            chunks.append(chunk)
            limits.require_rows(str(path), rows := rows + chunk.count(b"\n"))
            limits.require_memory(str(path), len(chunks) * _CHUNK_BYTES * _MEMORY_PER_BYTE)
    return b"".join(chunks)


def _codec(path: Path) -> str | None:
    return {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower())


def _read_text(path: Path, reading: Reading) -> Sheet:
    data = _read_bytes(path)
    # Rows of plain numbers say nothing of the encoding, and would drown the few that do.
    telling = itertools.islice(
        (line for line in io.BytesIO(data) if not line.isascii() or 0 in line), 1000
    )
    encoding = (
        reading.encoding
        or chardet.detect(b"".join(telling), include_encodings=_ENCODINGS)["encoding"]
    )
    try:
        text = data.decode(str(encoding)).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise InputError(
            f"{path} is not text in {encoding or 'a usual encoding'}. Name its --encoding."
        ) from None
    lines = re.split(r"\r\n?|\n", text[: 1 << 24], maxsplit=_HEADER_SEARCH_LINES)[
        :_HEADER_SEARCH_LINES
    ]
    split = [_CELL_BREAK.split(line) for line in lines]
    at = _header_row(split, reading)
    if len(split[at]) < 2:
        raise NoTable(
            f"{path} {'has no header of two or more columns' if text.strip() else 'is empty'}."
        )

    separator = csv.Sniffer().sniff(lines[at], _SEPARATORS).delimiter
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    # Some programs end each row with a separator, but not the header, or the other way round.
    first = next((row for row in rows[at + 1 :] if len(row) > 1), rows[at])
    if len(first) - len(rows[at]) in (1, -1) and not max(first, rows[at], key=len)[-1].strip():
        rows[at] = [*rows[at], ""][: len(first)]
    header, above = _header(rows, at)

    ragged: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    columns = [str(position) for position in range(len(header))]
    frame = pyarrow.csv.read_csv(
        pa.BufferReader(text.rstrip("\r\n").encode() + b"\n"),
        # Rows are only numbered when read by one thread.
        pyarrow.csv.ReadOptions(
            skip_rows=above, column_names=columns, use_threads=False, block_size=_CHUNK_BYTES
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.large_string())),
    ).to_pandas(use_threads=False)
    for row in ragged:  # notes and padding are skipped, but nothing that looks like a row
        is_note = not re.search(
            rf"[{_SEPARATORS}][\s\"]*[\d$€£]|^[\s\"]*\d", row.text
        ) and row.actual_columns < len(header)
        require(
            (is_note and _is_prose(row.text, separator)) or not row.text.strip(separator + ' "'),
            f"{path}, line {row.number}: {row.actual_columns} cells under a header of "
            f"{len(header)}, with {separator!r} between them.",
        )
    skipped = np.array([row.number for row in ragged], int) - above - 1
    frame.index = np.delete(np.arange(len(frame) + len(ragged)), skipped) + above + 1
    frame.columns = header
    return Sheet(str(path), "line", frame, semicolons=separator == ";")


def _is_prose(line: str, separator: str) -> bool:
    return separator not in line or " " in line.split(separator)[0].strip()


def _header_row(rows: Sequence[Sequence[str]], reading: Reading) -> int:
    """Titles may stand above the header, which is the row that names the most columns."""
    named = {plain(name) for name in reading.named.values()}

    def merit(at: int) -> tuple[int, int]:
        words = [cell for cell in rows[at][:200] if _LETTER.search(cell)]
        known = {plain(cell) for cell in words if is_known(cell) or plain(cell) in named}
        return len(known), sum(plain(cell)[:1].isalpha() for cell in words)

    return max(range(len(rows)), key=merit)


def _header(rows: Sequence[Sequence[str]], at: int) -> tuple[pd.Index, int]:
    """The columns, and the number of rows above the data.

    A wide table, as pandas saves it, has a row of fields, one of tickers, and maybe one that only
    names the index.
    """

    def is_level(row: Sequence[str]) -> bool:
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
                return pd.MultiIndex.from_arrays(
                    [["date", *levels[0]], ["", *levels[1]]]
                ), top + 2 + labelled
    return pd.Index(rows[at]), at + 1
