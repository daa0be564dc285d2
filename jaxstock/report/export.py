"""Writing scores to a file."""

from pathlib import Path

import pandas as pd

from jaxstock.errors import require
from jaxstock.files import replacing


def check_destination(path: Path) -> None:
    """Refuses an unknown kind of file, and to replace anything but an earlier file of scores."""
    suffix = path.suffix.lower()
    require(suffix in (".csv", ".parquet"), f"{path}: --out must end in .csv or .parquet.")
    if path.exists() and path.stat().st_size:
        try:
            earlier = pd.read_csv(path) if suffix == ".csv" else pd.read_parquet(path)
        except ValueError:
            earlier = pd.DataFrame()
        require(
            {"date", "ticker", "phase"} <= set(earlier) and earlier["date"].nunique() <= 1,
            f"{path} exists and is not a day's scores, so it stays. Choose another --out.",
        )


def write_scores(scores: pd.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        if path.suffix.lower() == ".parquet":
            scores.to_parquet(draft, index=False)
        else:
            # The apostrophe keeps a spreadsheet from running a ticker as a formula.
            tickers = scores["ticker"].str.replace(r"^([=+\-@])", r"'\1", regex=True)
            scores.assign(ticker=tickers).to_csv(draft, index=False)
