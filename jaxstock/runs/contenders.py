"""What a comparison may be given: runs, backtests and tables of scores, opened to one form."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from jaxstock.config.checking import Flat, default_config, flatten, without_model
from jaxstock.errors import InputError, require
from jaxstock.evaluation.assessment import BENCHMARK, NET
from jaxstock.io import files
from jaxstock.io.folders import Source
from jaxstock.portfolio.equal_weights import UNIVERSE
from jaxstock.portfolio.settings import MANAGED
from jaxstock.runs.run import FinishedRun
from jaxstock.runs.signals import as_run

# A backtest's outcomes, with its `score`, `universe` and any `phase`. No user's file is named so.
SCORED_OUTCOMES = "scored_outcomes.parquet"
RETURNS = "returns.csv"
DEFAULT_PRESETS = {"ranking": "levyhyper", "volume": "cgm"}


@dataclasses.dataclass(frozen=True, eq=False)
class Contender:
    names: tuple[str, str, str]  # from the shortest to the one that no other has
    forecasts: Any  # our own DataFrame if there is a `config`, else the user's scores, still unread
    config: dict[str, Any] = dataclasses.field(default_factory=dict)
    metrics: dict[str, Any] = dataclasses.field(default_factory=dict)
    outcomes: Callable[[], pd.DataFrame] | None = None
    run: FinishedRun | None = None
    managed: pd.DataFrame | None = None  # its own `net` and `benchmark` returns, by date

    def __str__(self) -> str:
        return self.names[-1]

    @property
    def task(self) -> str:
        return self.run.folder.manifest.task if self.run else "ranking"

    @functools.cached_property
    def settings(self) -> Flat:
        """One that an older config lacks has its default. A table of scores has none."""
        if not self.config:
            return {}
        defaults = without_model(default_config(DEFAULT_PRESETS[self.task]).to_dict())
        return flatten(defaults) | flatten(self.config)

    @property
    def fingerprint(self) -> str | None:
        return self.run.folder.manifest.data.fingerprint if self.run else None


def runs_inside(source: object) -> list[Path]:
    """Those of a sweep's folder, or any other folder of runs, by name."""
    if not isinstance(source, str | Path):
        return []
    folder = Path(source).expanduser()
    if (folder / "manifest.json").exists() or (folder / "metrics.json").exists():
        return []
    return sorted(manifest.parent for manifest in folder.glob("*/manifest.json"))


def open_contender(source: FinishedRun | Source, label: str) -> Contender:
    """`label` names a table that has no file."""
    if run := as_run(source):
        names = (run.config["name"], run.path.resolve().name, str(run.path))
        outcomes = run.outcomes if "outcomes" in run.folder.manifest.tables else None
        has_returns = "returns" in run.folder.manifest.tables
        managed = _managed_returns(run.folder.read_table("returns")) if has_returns else None
        return Contender(names, run.predictions, run.config, run.metrics, outcomes, run, managed)
    if not isinstance(source, str | Path):
        return Contender((label, label, label), source)
    path = Path(source).expanduser()
    require(path.exists(), f"{source} does not exist.")
    names = (path.resolve().stem, path.resolve().name, str(source))
    if not (path / "metrics.json").exists():
        return Contender(names, path)
    metrics = files.read_json(path / "metrics.json")
    require(metrics.get("kind") == "backtest", f"{source} holds neither a run nor a backtest.")
    require(
        "horizon" in metrics,
        f"{source} is a backtest from a release that kept no scores. Repeat the backtest, or "
        "compare the run or the file that it was made from.",
    )
    try:
        table = pd.read_parquet(path / SCORED_OUTCOMES)
        returns = pd.read_csv(path / RETURNS)
        return of_backtest((names[1], *names[1:]), metrics, table, returns)
    except (OSError, KeyError, ValueError) as error:
        raise InputError(
            f"{path / SCORED_OUTCOMES} or {RETURNS} is missing or damaged. Repeat the backtest, "
            "which writes them."
        ) from error


def of_backtest(
    names: tuple[str, str, str],
    metrics: dict[str, Any],
    scored_outcomes: pd.DataFrame,
    returns: pd.DataFrame,
) -> Contender:
    forecasts = scored_outcomes.filter(["date", "ticker", "phase", "score"]).dropna(subset="score")
    config = metrics["config"]
    if MANAGED not in metrics:  # from a release with one policy and one benchmark
        returns = returns.assign(
            benchmark=returns[f"{UNIVERSE}, {metrics['net']['cost_bps']:g} bp"]
        )
        config = config | {"portfolio": config["portfolio"] | {"policy": "top"}}
    managed = _managed_returns(returns)
    return Contender(names, forecasts, config, metrics, lambda: scored_outcomes, managed=managed)


def _managed_returns(returns: pd.DataFrame) -> pd.DataFrame:
    dates = pd.to_datetime(returns["date"], format="ISO8601")
    return pd.DataFrame(returns[[NET, BENCHMARK]].to_numpy(float), dates, ["net", "benchmark"])


def distinct_names(contenders: Sequence[Contender]) -> list[str]:
    """The shortest kind of name that tells them all apart."""
    for names in map(list[str], zip(*(one.names for one in contenders), strict=True)):
        if len(set(names)) == len(contenders):
            break
    [(name, count)] = Counter(names).most_common(1)
    require(count == 1, f"{name} is named twice.")
    return names
