"""Telling a user what their tables hold, and which of their files go unused."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxstock.errors import InputError
from jaxstock.io.columns import FIELDS, is_known
from jaxstock.io.folders import (
    TABLES_FOLDER,
    Source,
    beside,
    data_files,
    folder_of,
    hidden_by,
    named_files,
    table_of,
)
from jaxstock.io.options import Reading
from jaxstock.io.sheets import SUFFIXES, header_of
from jaxstock.io.tickers import counted, named
from jaxstock.market.as_of.catalogue import DatedTable
from jaxstock.market.as_of.publications import TableReader, spelt_day

UNUSED_NEWS = "is not used: only volume forecasts read news."
_REASONS = {
    "news": UNUSED_NEWS,
    "earnings": "is not used: it lacks dates or tickers, or other earnings were given.",
    **dict.fromkeys(("holdings", "scores", "orders"), "is not read as market data."),
}


def unread_note(table: DatedTable) -> str:
    return f"{table.title} is not used: no formula reads its fields ({table.listed_fields()})."


def unused_file_notes(
    data: Source, tables: Sequence[DatedTable], given: Mapping[str, Source | None], reading: Reading
) -> list[str]:
    """On all but `tables`. A role that is `given` as None is read from the folder."""
    if not (folder := folder_of(data)):
        return []
    read = [role for role, source in given.items() if source is None]
    sources = [*given.values(), *(table.source for table in tables)]
    known = {Path(path).expanduser().resolve() for path in sources if isinstance(path, str | Path)}
    notes = [
        f"{path} {_REASONS.get(role, 'is not used: another file was given.')}"
        for path in named_files(folder)
        if (role := table_of(path.name)) not in ("bars", *read) and path.resolve() not in known
    ]
    notes += [
        f"{path} is not used: it belongs in {folder} or its subfolder `{TABLES_FOLDER}`."
        for path in sorted(folder.glob("*/*"))
        if table_of(path.name) in ("earnings", *given)
        and path.parent.name != TABLES_FOLDER
        and not table_of(path.parent.name)
        and path.resolve() not in known
    ]
    # Without `bars.*`, their reader has been through every other file, and names those it left.
    if bars := beside(folder, "bars"):
        known |= {path.resolve() for path in (bars, *hidden_by(bars, reading))}
        others = [
            str(path.relative_to(folder))
            for path in data_files(folder, "bars")
            if known.isdisjoint([path.resolve(), *path.resolve().parents[:-1]])
        ]
        if others:
            notes.append(
                f"Not used in {folder}: {named(others)}. A table needs dates and tickers, and "
                "gives way to one of its name that is given."
            )
    return notes


def unread_files(data: Source, tables: Sequence[DatedTable], reading: Reading) -> str:
    """A sentence on the files that are neither bars nor tables, and may hold a missing field."""
    if not (folder := folder_of(data)):
        return ""
    read = {table.source for table in tables if isinstance(table.source, Path)}
    files = [
        str(path.relative_to(folder))
        for path in data_files(folder)
        if read.isdisjoint([path, *path.parents])
        and not any(is_known(name, *FIELDS) for name in header_of(path, reading))
    ]
    advice = (
        f"A table needs dates and tickers, and a name that ends in one of {', '.join(SUFFIXES)}. "
        f"If it is named like a ticker, move it to a subfolder `{TABLES_FOLDER}`."
    )
    return f"Not read as tables: {named(files)}. {advice}" if files else ""


def describe_table(table: DatedTable, reader: TableReader) -> str:
    fields = f"Its fields: {table.listed_fields()}."
    try:
        rows, _, dated_by, notes = reader.read(table, [])
    except InputError as error:
        return f"A study that reads {table.title} would stop here: {error} {fields}"
    span = f"from {spelt_day(rows['date'].min())} to {spelt_day(rows['date'].max())}"
    covered = rows["stock"].nunique() / len(reader.market.tickers)
    summary = (
        f"{table.title} has {counted(len(rows), 'row')} on {covered:.0%} of the stocks, {span},"
    )
    return " ".join([summary, f"dated by {dated_by}.", fields, *notes])
