"""Turning a table's cells into dates, numbers and tickers, without guessing."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxstock.data.tables import Table

NO_VALUE = ("na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "--")
# A daily bar belongs to the date as written, whatever time and zone follow it.
_TIME_OF_DAY = r"[ T]+\d{1,2}:\d{2}.*$"
_CLOCK = (
    r"(?i)^(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,]\d+)?)?\s*"
    r"(?P<half>[ap]m)?\s*(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$"
)
_DATE_FORMATS = (
    "%Y %m %d",
    "%Y%m%d",
    "%y %m %d",
    *(
        f"{order} {year}"
        for order in ("%m %d", "%d %m", "%d %b", "%b %d", "%d %B", "%B %d")
        for year in ("%Y", "%y")
    ),
)
_DECORATION = r"[\s$€£¥₹'’" + "\u00a0\u202f]"


class Stamps(NamedTuple):
    wall: pd.Series  # the date and time as written
    utc: pd.Series  # NaT where no zone or offset was written
    zone: str  # the name of the column's zone, if it has one other than UTC

    def on_clock_of(self, zone: str, naive_zone: str) -> pd.Series:
        """Wall-clock times in `zone`. Stamps without a zone are in `naive_zone`, or else in it."""

        def converted(instants: pd.Series) -> pd.Series:
            return instants.dt.tz_convert(zone).dt.tz_localize(None).dt.as_unit("s")

        naive = self.wall
        if naive_zone and naive_zone != zone:
            # When the clocks change, the later reading is the one that cannot leak.
            later = np.zeros(len(naive), bool)
            naive = converted(naive.dt.tz_localize(naive_zone, later, "shift_forward"))
        return converted(self.utc.dt.tz_localize("UTC")).fillna(naive)


def parse_tickers(table: Table) -> pd.Series:
    table.reject(table.cells["ticker"].isna(), "ticker", "")
    return table.cells["ticker"].astype("str")


def parse_dates(table: Table, columns: Sequence[str]) -> pd.DataFrame:
    """Calendar dates, NaT where empty. One spelling must fit all the columns."""
    cells = table.cells[list(columns)]
    codes, distinct = pd.factorize(pd.concat([_local_days(cells[column]) for column in columns]))
    text = pd.Series(distinct).astype("str").str.replace(r"\.0$", "", regex=True)
    text = text.str.replace(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "", regex=True)
    text = text.str.replace(r"[-/.,\s]+", " ", regex=True).str.strip()
    text = text.mask(text.str.lower().isin([word.replace("/", " ") for word in NO_VALUE]))

    def per_cell(values: pd.Series, empty: object) -> pd.DataFrame:
        spread = np.append(values.to_numpy(), np.array([empty], values.dtype))[codes]
        return pd.DataFrame(spread.reshape(len(columns), -1).T, cells.index, list(columns))

    def reject(bad: pd.Series, problem: str) -> None:
        for column, rows in per_cell(bad, False).items():
            table.reject(rows, str(column), problem)

    readings = [pd.to_datetime(text, format=form, errors="coerce") for form in _DATE_FORMATS]
    readings = [reading.where(reading.dt.year > 1800).astype("M8[s]") for reading in readings]
    best, *others = sorted(readings, key=lambda reading: -reading.count())
    reject(
        best.isna() & text.notna(),
        "is not a date spelt like the others; use YYYY-MM-DD, then any time",
    )
    for other in itertools.takewhile(lambda other: other.count() == best.count(), others):
        reject(
            (other != best) & best.notna(),
            "could be day-first or month-first, or start with the year; use YYYY-MM-DD",
        )
    return per_cell(best, "NaT")


def _local_days(column: pd.Series) -> pd.Series:
    if pd.api.types.is_datetime64_any_dtype(column):
        return column.dt.tz_localize(None).dt.normalize()
    return column.astype("str").str.replace(_TIME_OF_DAY, "", regex=True)


def parse_stamps(table: Table, column: str) -> Stamps:
    """Dates with their times of day, which may stand in a `time` column of their own."""
    cells = table.cells[column]
    timed = cells[:1000].dropna().astype("str").str.contains(_TIME_OF_DAY).any()
    apart = "time" in table.cells and not timed
    if pd.api.types.is_datetime64_any_dtype(cells) and not apart:
        wall, zone = cells.dt.tz_localize(None).dt.ceil("s").dt.as_unit("s"), cells.dt.tz
        if zone is None:
            return Stamps(wall, wall.where(wall.isna()), "")
        utc = cells.dt.tz_convert(None).dt.ceil("s").dt.as_unit("s")
        return Stamps(wall, utc, str(zone) if "/" in str(zone) and "Etc/" not in str(zone) else "")

    source = "time" if apart else column
    text = table.cells[source].astype("str")
    if not apart:
        has_time = text.str.contains(_TIME_OF_DAY, na=False)
        text = text.str.replace(r"^.*?[ T]+(\d{1,2}:\d{2})", r"\1", regex=True).where(has_time)
    codes, distinct = pd.factorize(text.fillna("00:00"))
    parts = pd.Series(distinct).str.extract(_CLOCK)
    number = parts[["hour", "minute", "second", "hours", "minutes"]].astype(float)
    hour = number["hour"].mask(
        parts["half"].notna(), number["hour"] % 12 + 12 * (parts["half"].str.lower() == "pm")
    )
    seconds = hour.where(hour < 24) * 3600 + number["minute"] * 60 + number["second"].fillna(0)
    offset = (number["hours"] * 3600 + number["minutes"].fillna(0) * 60).mask(
        parts["utc"].notna() & parts["sign"].isna(), 0
    ) * np.where(parts["sign"] == "-", -1, 1)

    def per_cell(values: pd.Series) -> pd.Series:
        return pd.Series(
            pd.to_timedelta(values, "s").dt.as_unit("s").to_numpy()[codes], cells.index
        )

    table.reject(
        per_cell(seconds).isna(), source, "has no time like 16:30, 4:30 PM or 16:30:00-05:00"
    )
    wall = parse_dates(table, [column])[column] + per_cell(seconds)
    return Stamps(wall, wall - per_cell(offset), "")


def parse_numbers(table: Table, columns: Sequence[str]) -> pd.DataFrame:
    """Floats, NaN where empty. The decimal mark is the one that fits all the columns."""
    cells = table.cells[list(columns)]
    try:
        return cells.apply(_floats)
    except (pa.ArrowException, ValueError):
        text = cells.astype("str").apply(lambda c: c.str.replace(_DECORATION, "", regex=True))
        text = text.mask(text.apply(lambda column: column.str.lower().isin(NO_VALUE)))

    point, comma = (text.apply(_with_marks, args=marks) for marks in ((".", ","), (",", ".")))
    fits_point, fits_comma = point.count().sum(), comma.count().sum()
    numbers = point if fits_point >= fits_comma else comma
    for column in columns:
        table.reject(numbers[column].isna() & text[column].notna(), column, "is not a number")
        if fits_point == fits_comma:
            table.reject(
                text[column].str.contains(",", na=False),
                column,
                "could have a decimal comma or a thousands mark; save plain numbers",
            )
    return numbers


def _with_marks(text: pd.Series, decimal: str, thousands: str) -> pd.Series:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
    pattern = rf"[-+]?(?:{whole})(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?"
    fits = text.str.fullmatch(pattern) & text.str.match(r"[-+.,]*\d")
    return _floats(text.where(fits).str.replace(thousands, "").str.replace(decimal, "."))


def _floats(column: pd.Series) -> pd.Series:
    values = pa.array(column).cast(pa.float64(), safe=False)
    return pd.Series(values.to_numpy(zero_copy_only=False), column.index)
