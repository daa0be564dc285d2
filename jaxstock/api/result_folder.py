"""The folder that a backtest, a comparison or a monitor writes."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import pandas as pd

from jaxstock.errors import InputError, require
from jaxstock.io import files
from jaxstock.runs.contenders import RETURNS, SCORED_OUTCOMES

_LOCK = ".result.lock"
_POSITIONS = ("holdings.parquet", "trades.parquet")


class ResultKind(NamedTuple):
    name: str  # as `kind` in `metrics.json`
    tables: tuple[str, ...]  # its files besides that and the report


BACKTEST = ResultKind("backtest", (RETURNS, SCORED_OUTCOMES, *_POSITIONS))
COMPARISON = ResultKind("comparison", ("models.csv",))
MONITOR = ResultKind("monitor", ("live_figures.csv",))


def claim_folder(out: str | Path | None, kind: ResultKind) -> Path | None:
    """Refuses a folder that cannot take the result, before the work starts."""
    if out is None:
        return None
    folder = Path(out).expanduser()
    require(not folder.is_file(), f"{folder} is a file. --out names a folder.")
    _require_ours(folder, kind)
    return folder


def write_result(
    folder: Path,
    kind: ResultKind,
    metrics: dict[str, Any],
    tables: Sequence[pd.DataFrame],
    report: str,
) -> None:
    """Replaces the folder's result, whole. If a file cannot be written, the old result stays."""
    contents = {"metrics.json": files.as_json(metrics).encode()}  # first: it marks it as ours
    for name, table in zip(kind.tables, tables, strict=True):
        if name.endswith(".csv"):
            contents[name] = files.as_spreadsheet_text(table).to_csv(index=False).encode()
        else:
            contents[name] = table.to_parquet(index=False, compression="zstd")
    contents["report.html"] = report.encode()
    with contextlib.ExitStack() as held:
        drafts = {}
        for name, content in contents.items():
            drafts[name] = held.enter_context(files.drafting(folder / name))
            drafts[name].write_bytes(content)
            files.flush(drafts[name])
        with filelock.FileLock(folder / _LOCK):
            _require_ours(folder, kind)  # another command may have finished meanwhile
            # These go first, so that a crash between the renames leaves no file of the old result.
            for name in (*kind.tables, "report.html"):
                (folder / name).unlink(missing_ok=True)
            for name, draft in drafts.items():
                draft.replace(folder / name)


def _require_ours(folder: Path, kind: ResultKind) -> None:
    """A folder may hold anything but files of these names from something else."""
    names = ("metrics.json", "report.html", *kind.tables, "manifest.json")
    taken = [name for name in names if (folder / name).exists()]
    earlier = files.read_json(folder / names[0]) if names[0] in taken else {}
    if earlier.get("kind") == kind.name:
        theirs = () if "managed" in earlier else _POSITIONS  # it wrote none
        taken = [name for name in taken if (folder / name).is_dir() or name in theirs]
    if taken:
        raise InputError(
            f"{folder} holds a {taken[0]} of something else, which stays. Choose another --out."
        )
