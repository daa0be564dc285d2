"""Writing scores or orders to a file."""

from collections.abc import Set
from pathlib import Path

import pandas as pd

from jaxstock.errors import require
from jaxstock.files import as_spreadsheet_text, replacing


def check_destination(path: Path, marks: Set[str]) -> None:
    """Refuses an unknown kind of file, and to replace any but a day's output with `marks`."""
    suffix = path.suffix.lower()
    require(suffix in (".csv", ".parquet"), f"{path}: --out must end in .csv or .parquet.")
    if path.exists() and path.stat().st_size:
        try:
            earlier = pd.read_csv(path) if suffix == ".csv" else pd.read_parquet(path)
        except ValueError:
            earlier = pd.DataFrame()
        require(
            {"date", "ticker", *marks} <= set(earlier) and earlier["date"].nunique() <= 1,
            f"{path} exists and is no earlier output of this command, so it stays. Choose another "
            "--out.",
        )


def write_table(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(draft, index=False)
        else:
            as_spreadsheet_text(table).to_csv(draft, index=False)
