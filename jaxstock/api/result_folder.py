"""The folder that a backtest or a comparison writes."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jaxstock import files
from jaxstock.errors import require
from jaxstock.report.export import write_table
from jaxstock.report.tables import Page


class Result(NamedTuple):
    metrics: dict[str, Any]  # as in `metrics.json`
    table: pd.DataFrame  # a row for each model, or for each day of a backtest
    page: Page  # the verdict and the tables, as text


def claim_folder(out: str | Path | None, table: str) -> Path | None:
    """A folder may hold anything but files of these names from something else."""
    if out is None:
        return None
    folder = Path(out).expanduser()
    require(not folder.is_file(), f"{folder} is a file. --out names a folder.")
    taken = [
        name
        for name in ("metrics.json", "report.html", table, "manifest.json")
        if (folder / name).exists()
    ]
    kind = files.read_json(folder / "metrics.json").get("kind") if "metrics.json" in taken else None
    require(
        not taken or kind == {"models.csv": "comparison", "returns.csv": "backtest"}[table],
        f"{folder} holds a {(taken or [''])[0]} of something else, which stays. Choose another "
        "--out.",
    )
    return folder


def write_result(folder: Path, result: Result, table: str, report: str) -> None:
    files.write_json(folder / "metrics.json", result.metrics)  # first: it marks the folder as ours
    write_table(result.table, folder / table)
    with files.replacing(folder / "report.html") as draft:
        draft.write_text(report, "utf-8")
