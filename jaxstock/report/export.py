"""Writing scores or orders to a file, without ever replacing a user's own work."""

import hashlib
from collections.abc import Mapping, Set
from pathlib import Path

import pandas as pd

from jaxstock.errors import require
from jaxstock.io.files import as_spreadsheet_text, replacing
from jaxstock.io.folders import table_of


def check_destination(
    path: Path, marks: Set[str], inputs: Mapping[str, str | Path | None] | None = None
) -> None:
    """Only an unedited output with the columns `marks` may be replaced.

    `inputs` are the files and folders that the command reads, by the options that name them.
    """
    suffix = path.suffix.lower()
    require(suffix in (".csv", ".parquet"), f"{path}: --out must end in .csv or .parquet.")
    for option, source in (inputs or {}).items():
        if source:
            _require_apart(path, Path(source).expanduser(), option)
    if not path.exists() or not path.stat().st_size:
        return
    record = _checksum_file(path)
    require(
        record.is_file() and record.read_bytes() == _checksum(path),
        f"{path} exists and was edited, or is no earlier output of this command, so it stays. "
        "Delete it, or choose another --out.",
    )
    earlier = pd.read_csv(path) if suffix == ".csv" else pd.read_parquet(path)
    require(
        marks <= set(earlier),
        f"{path} is the output of another command, so it stays. Choose another --out.",
    )


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Its checksum goes into a hidden file beside it, by which an edit is noticed."""
    with replacing(path) as draft:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(draft, index=False)
        else:
            as_spreadsheet_text(table).to_csv(draft, index=False)
        checksum = _checksum(draft)
    with replacing(_checksum_file(path)) as draft:
        draft.write_bytes(checksum)


def _require_apart(path: Path, source: Path, option: str) -> None:
    require(
        path.resolve() != source.resolve(),
        f"{path} is read as {option}, so it stays. Choose another --out.",
    )
    require(
        not path.resolve().is_relative_to(source.resolve())
        or table_of(path.name) in ("", "scores", "orders"),
        f"{path} lies in the folder of {option}, and would be read as its {table_of(path.name)} "
        "the next time. Choose another --out.",
    )


def _checksum_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _checksum(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()
