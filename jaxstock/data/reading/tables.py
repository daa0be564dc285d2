"""Reading a file, a folder of files or DataFrames into one table of columns with known meanings."""

import dataclasses
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from jaxstock.data import limits
from jaxstock.data.reading import columns
from jaxstock.data.reading.folders import Source, files_in, folder_title, ticker_of
from jaxstock.data.reading.options import Reading
from jaxstock.data.reading.sheets import SUFFIXES, NoRows, NoTable, Sheet, frame_sheet, read_sheets
from jaxstock.data.reading.wide import lengthened
from jaxstock.errors import InputError, require

OWN = "feature "  # before the name of a user's own column
_TOTAL = r"(?i)(grand )?(totals?|average|highest):?$|Sum$"


class Layout(NamedTuple):
    role: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    own: tuple[str, ...] = ()  # a user's own columns, by their headers
    cell: str = ""  # what a table with a column for each ticker holds


@dataclasses.dataclass(frozen=True)
class Table:
    """Cells as they were saved. A *part* is a file or a sheet; the index finds a row's origin."""

    name: str
    cells: pd.DataFrame
    reading: Reading
    notes: list[str]
    semicolons: bool
    places: list[str]  # of each part, such as "bars.csv, line"
    headers: list[dict[str, str]]  # of each part: its own name for each meaning that it has
    shares_per_unit: Float[np.ndarray, " part"]  # of volume
    part_of: Int[np.ndarray, " row"]
    number_of: Int[np.ndarray, " row"]

    @property
    def parts(self) -> Int[np.ndarray, " cell_row"]:
        return self.part_of[self.cells.index]

    def without(self, dropped: pd.Series) -> "Table":
        return dataclasses.replace(self, cells=self.cells[~dropped])

    def place(self, row: int) -> str:
        return f"{self.places[self.part_of[row]]} {self.number_of[row]}"

    def reject(self, bad: pd.Series, column: str, problem: str) -> None:
        """Raises an error that points to the first row for which `bad` holds, if there is one."""
        if bad.any():
            row = int(bad.idxmax())
            value = self.cells.at[row, column]
            shown = "is empty" if pd.isna(value) else f"{str(value)[:60]!r} {problem}"
            raise InputError(f"{self.place(row)}: {column} {shown}.")


class Part(NamedTuple):
    place: str
    cells: pd.DataFrame
    headers: dict[str, str]
    ticker: str  # if no column says
    shares_per_unit: int
    semicolons: bool
    notes: list[str]


def read_table(source: Source, layout: Layout, reading: Reading) -> Table:
    """The layout's columns, without empty rows, repeated headers and footnotes."""
    name, found = _read_parts(source, layout, reading)
    parts = [part for part in found if isinstance(part, Part)]
    skipped = [error for error in found if isinstance(error, NoTable)]
    if not parts:
        raise skipped[0] if skipped else NoTable(f"{name} holds no table.")
    limits.require_rows(name, sum(len(part.cells) for part in parts))
    notes = [note for part in parts for note in part.notes][:3]
    if skipped:
        notes.append(
            f"{len(skipped):,} files or sheets hold no {layout.role} and were passed over. "
            f"{skipped[0]}"
        )

    cells = _stacked([part.cells for part in parts]).apply(_trimmed)
    part_of = np.repeat(np.arange(len(parts)), [len(part.cells) for part in parts])
    filled = cells.notna().any(axis=1)
    if any(part.ticker for part in parts):
        titles = pd.Series([part.ticker or None for part in parts], dtype="str").array.take(part_of)
        cells["ticker"] = (
            cells["ticker"].astype("str").fillna(pd.Series(titles)) if "ticker" in cells else titles
        )
    key = layout.required[0]
    headers = {part.headers.get(key) for part in parts}
    if cells[key].dtype == "str":
        filled &= ~cells[key].isin(headers)
    if layout.role == "bars":
        filled &= ~_remarks(cells)
    cells = cells if filled.all() else cells[filled]
    if not len(cells):
        raise NoRows(f"{name} has no rows.")
    return Table(
        name,
        cells,
        reading,
        notes,
        any(part.semicolons for part in parts),
        [part.place for part in parts],
        [part.headers for part in parts],
        np.array([part.shares_per_unit for part in parts], float),
        part_of,
        np.concatenate([part.cells.index for part in parts]),
    )


def _read_parts(
    source: Source, layout: Layout, reading: Reading
) -> tuple[str, list[Part | NoTable]]:
    def attempt(sheet: Sheet) -> Part | NoTable:
        try:
            return _part(sheet, layout, reading)
        except NoTable as error:
            return error

    def of_file(path: Path) -> list[Part | NoTable]:
        try:
            sheets = read_sheets(path, reading)
        except NoTable as error:
            return [error]
        if title := folder_title(path, root):
            sheets = [sheet._replace(title=title) for sheet in sheets]
        own = [sheet for sheet in sheets if sheet.title.lower() == layout.role]
        return [attempt(sheet) for sheet in own or sheets]

    name = f"The {layout.role} DataFrame"
    if isinstance(source, pd.DataFrame):
        return name, [attempt(frame_sheet(name, source))]
    if isinstance(source, Mapping):
        sheets = (frame_sheet(f"{name} of {ticker}", frame) for ticker, frame in source.items())
        labelled = zip(source, sheets, strict=True)
        return f"{name}s", [
            attempt(s._replace(cells=s.cells.assign(ticker=str(t)))) for t, s in labelled
        ]
    require(isinstance(source, str | Path), f"The {layout.role} must be a path or a DataFrame.")
    root = Path(source).expanduser()
    require(root.exists(), f"{source}: no such file or folder.")
    paths = files_in(root) if root.is_dir() else [root]
    require(paths, f"{source} has no file of {layout.role} that ends in {', '.join(SUFFIXES)}.")
    limits.require_memory(str(source), 6 * sum(path.stat().st_size for path in paths))
    with ThreadPoolExecutor(4) as pool:
        return str(source), [part for parts in pool.map(of_file, paths) for part in parts]


def _part(original: Sheet, layout: Layout, reading: Reading) -> Part:
    sheet, notes = lengthened(original, reading, layout.cell) if layout.cell else (original, [])
    named = {} if sheet is not original else reading.named  # a wide table has been given our names
    header = list(sheet.cells.columns)
    wanted = (*layout.required, *layout.optional)
    found = _find_columns(sheet, layout, named)
    if (
        layout.cell
        and {layout.cell, "adj_close"} & set(found)
        and "date" not in found
        and columns.is_unnamed(header[0])
    ):
        found["date"] = 0
    if "adj_close" in found and "close" not in found:
        # Without the close there is no telling how the other prices would be adjusted.
        found = {name: at for name, at in found.items() if name not in ("open", "high", "low")}
        found["close"] = found["adj_close"]

    # Each stock may have its own file. A company's name is then no better than the file's.
    by_title = (
        sheet.title
        and "ticker" in wanted
        and layout.role in ("bars", "news")
        and sheet.title.lower() != "news"
    )
    if by_title and "ticker" in found and columns.plain(header[found["ticker"]]) == "name":
        names = (
            sheet.cells.iloc[:, found["ticker"]].astype("str").replace("", None).dropna().unique()
        )
        if len(names) == 1 and not names[0].isupper():
            del found["ticker"]
    _require_columns(sheet, layout, named, found, absent_ok=("ticker",) if by_title else ())

    cells = sheet.cells.iloc[:, list(found.values())].set_axis(list(found), axis=1)
    if len(cells) < 100 and cells.astype("str").eq("").all(axis=None):
        raise NoRows(f"{sheet.name} has no rows.")
    unit = columns.shares_per_unit(header, found["volume"]) if "volume" in found else 1
    if unit != 1:
        notes.append(
            f"The volume in {sheet.name} counts lots of {unit:,} shares, and was multiplied out."
        )
    if "close" in found and columns.plain(header[found["close"]]) in ("prc", "dlyprc"):
        # CRSP marks the midpoint of the quotes, on a day without a closing trade, by a minus sign.
        cells = cells.assign(close=cells["close"].astype("str").str.strip().str.removeprefix("-"))
    headers = {name: str(header[at]).strip() for name, at in found.items()}
    return Part(
        f"{sheet.name}, {sheet.unit}",
        cells,
        headers,
        "" if "ticker" in found else ticker_of(sheet.title),
        unit,
        sheet.semicolons,
        notes,
    )


def _find_columns(sheet: Sheet, layout: Layout, named: dict[str, str]) -> dict[str, int]:
    """A user's own column may be a price or the volume too, but declares no corporate action."""
    header = list(sheet.cells.columns)
    own = {OWN + name: name for name in layout.own}
    features = columns.find_columns(sheet.name, header, own, own)
    found = columns.find_columns(sheet.name, header, (*layout.required, *layout.optional), named)
    return features | {
        meaning: at
        for meaning, at in found.items()
        if meaning in named or meaning not in columns.DECLARATIONS or at not in features.values()
    }


def _require_columns(
    sheet: Sheet,
    layout: Layout,
    named: dict[str, str],
    found: dict[str, int],
    absent_ok: Sequence[str],
) -> None:
    header = [str(name) for name in sheet.cells.columns]
    has = f"It has {', '.join(header[:20])}."
    needed = (*layout.required, *(OWN + name for name in layout.own))
    if missing := [name for name in needed if name not in found and name not in absent_ok]:
        # Among many files, one without dates is a list or a note, and one with scores is an output.
        is_other = layout.required[0] in missing or (
            layout.role == "bars" and {"score", "p_high", "side"} & set(header)
        )
        advice = (
            f" Say which is which with --columns {missing[0]}=HEADER."
            if missing[0] in columns.MEANINGS
            else ""
        )
        if missing == ["close"]:
            advice += " If each column is a ticker's closes, say --columns 'close=*'."
        if not "".join(header).isascii():
            advice += " If those names look garbled, name the --encoding."
        raise (NoTable if is_other else InputError)(
            f"{sheet.name} has no {' or '.join(repr(name.removeprefix(OWN)) for name in missing)} "
            f"column. {has}{advice}"
        )
    plain = [columns.plain(name) for name in header]
    for meaning, name in named.items():
        # The tickers' column may be named for another table. Any other is named for this one.
        require(
            meaning not in (*layout.required, *layout.optional)
            or meaning in ("ticker", "time")
            or columns.plain(name) in plain,
            f"{sheet.name} has no column {name!r}, which --columns names. {has}",
        )


def _stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """A column that differs in type between the parts goes back to text."""
    kinds: dict[str, set[object]] = {}
    for frame in frames:
        for name, kind in frame.dtypes.items():
            kinds.setdefault(str(name), set()).add(kind)
    if mixed := {name for name, found in kinds.items() if len(found) > 1}:
        frames = [frame.astype(dict.fromkeys(mixed & set(frame), "str")) for frame in frames]
    return pd.concat(frames, ignore_index=True)


def _trimmed(column: pd.Series) -> pd.Series:
    if column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
        text = column.astype("str").str.strip()
        return text.mask(blank) if (blank := text == "").any() else text
    return column


def _remarks(cells: pd.DataFrame) -> pd.Series:
    """Footnotes, rows of units and rows of totals."""
    remarks = cells.drop(columns=["date", "ticker", "time"], errors="ignore").isna().all(axis=1)
    if cells["date"].dtype == "str":
        undated = cells[~cells["date"].str.contains(r"\d", na=False)].astype("str")
        has_number = undated["close"].str.contains(r"\d", na=False)
        remarks[undated.index] |= ~has_number | undated["date"].str.match(_TOTAL, na=False)
    if cells["ticker"].dtype == "str":
        totals = cells["ticker"][cells["ticker"].str.match(_TOTAL, na=False)]
        remarks[totals.index] |= ~totals.duplicated(keep=False)  # Total is a company too
    return remarks
