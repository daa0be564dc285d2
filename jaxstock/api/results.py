"""Comparing runs, backtesting scores, and turning scores into orders."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock import files
from jaxstock.config import OwnModel
from jaxstock.data.outcomes import price_table
from jaxstock.data.reading.folders import Source
from jaxstock.data.reading.options import Reading
from jaxstock.data.scores import read_holdings
from jaxstock.errors import require
from jaxstock.evaluation.assessment import assess
from jaxstock.evaluation.backtest import COSTS_BPS, scored_days
from jaxstock.evaluation.summary import Scorecard, without_nan
from jaxstock.evaluation.trading import MANAGED
from jaxstock.report import comparison, html, ranking
from jaxstock.report.export import write_table
from jaxstock.report.tables import Page
from jaxstock.study.comparison import compare_runs
from jaxstock.study.orders import write_orders
from jaxstock.study.run import Inputs, Run
from jaxstock.study.signals import Subject, open_volume_run


class Result(NamedTuple):
    metrics: dict[str, Any]  # as in `metrics.json`
    table: pd.DataFrame  # a row for each model, or for each day of a backtest
    page: Page  # the verdict and the tables, as text


def compare(
    runs: Sequence[Run | str | Path],
    out: str | Path | None = None,
    *,
    fill: str | None = None,
    data: Source | None = None,
    reading: Reading | None = None,
) -> Result:
    """Measures runs on their common days and stocks, and tests the first against each other.

    `fill` is by default the runs' own if they agree, else the next open. Only folders of format 1
    need `data`.
    """
    folder = _claim(out, "models.csv")
    opened = [run if isinstance(run, Run) else Run(run) for run in runs]
    metrics = compare_runs(opened, Inputs(data, reading=reading), fill)
    models = pd.DataFrame(metrics["models"]).drop(
        columns=["spread", "phases", "backtest", "cost"], errors="ignore"
    )
    result = Result(metrics, models, comparison.page(metrics))
    if folder:
        _write(folder, result, "models.csv", html.render_comparison(result.page, metrics))
    return result


def backtest(
    scores: Run | Source,
    data: Source | None = None,
    out: str | Path | None = None,
    *,
    volume: Run | str | Path | None = None,
    sectors: Source | None = None,
    reading: Reading | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Result:
    """Measures and trades a run's test scores, or any table of `date`, `ticker` and `score`.

    A score's date is the last close that it has seen. `volume` is a run that forecasts volume.
    """
    folder = _claim(out, "returns.csv")
    subject = Subject.of(scores, Inputs(data, sectors, reading=reading), overrides or {})
    source, settings, _, market = subject
    if isinstance(source, Run) and source.manifest["data"]["fingerprint"] != market.fingerprint():
        source.require_same_market(price_table(market), market.source)
    read = subject.read(source.predictions if isinstance(source, Run) else source)
    signals = subject.signals(read, None if volume is None else open_volume_run(volume).predictions)

    days = scored_days(signals.scores)
    years = max(round((days[-1] - days[0]) / market.periods_per_year), 1)
    phases = pd.Series(1 + np.arange(len(days)) * years // len(days), days)
    if "phase" in read.grids:
        phases = (
            pd.DataFrame(read.grids["phase"][days], days).max(axis=1).fillna(phases).astype(int)
        )
    scorecard = Scorecard(market, phases, settings.data.horizon, settings.backtest.on(market))
    assessment = assess(signals, market, scorecard, settings.portfolio)
    require(
        len(assessment.ledgers[MANAGED].dates),
        f"{market.source} ends before any of the scores could be traded and valued.",
    )

    simulated = market.simulated or (
        isinstance(source, Run) and source.manifest["data"]["simulated"]
    )
    about = {
        "kind": "backtest",
        "name": str(source.path) if isinstance(source, Run) else read.name,
        "source": market.source,
        "simulated": simulated,
        "notes": [*market.notes, *read.notes],
        "volume_forecasts": None
        if signals.shares is None
        else float(np.mean(~np.isnan(signals.shares[~np.isnan(signals.scores)]))),
        "config": {
            section: settings.config[section] for section in ("data", "backtest", "portfolio")
        },
    }
    metrics = without_nan(about | assessment.metrics)
    returns = {
        f"{name}, {cost} bp": pd.Series(ledger.net(cost), ledger.dates)
        for name, ledger in assessment.ledgers.items()
        for cost in COSTS_BPS
    }
    result = Result(
        metrics,
        pd.DataFrame(returns).rename_axis("date").reset_index(),
        ranking.backtest_page(metrics),
    )
    if folder:
        _write(
            folder, result, "returns.csv", html.render_backtest(result.page, metrics, assessment)
        )
    return result


def trade(
    scores: Run | Source,
    data: Source | None = None,
    holdings: Source | Mapping[str, float] | None = None,
    *,
    cash: float | None = None,
    volume: Run | str | Path | None = None,
    sectors: Source | None = None,
    membership: Source | None = None,
    news: Source | None = None,
    reading: Reading | None = None,
    model: OwnModel | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The orders that the backtest's managed portfolio would place after the data's last close.

    `scores` is a run, which scores that day, or a table of scores that ends on it. `holdings` has
    `ticker` and `shares`, or is a dict of them. Nothing is sent anywhere.
    """
    require(
        not any(name.startswith("backtest") for name in overrides or {}),
        "The backtest settings have no effect on orders. Those of portfolio have.",
    )
    inputs = Inputs(data, sectors, membership, news, reading)
    if isinstance(holdings, Mapping):
        holdings = pd.DataFrame({"ticker": list(holdings), "shares": list(holdings.values())})
    held = read_holdings(
        pd.DataFrame(columns=["ticker", "shares"]) if holdings is None else holdings,
        reading or Reading(),
    )
    # The capital that a run was backtested with is not the account's.
    subject = Subject.of(scores, inputs, {"portfolio.capital": 0} | dict(overrides or {}), model)
    source, settings, _, market = subject
    read = subject.read(
        source.forecast(market, days=settings.portfolio.stagger)
        if isinstance(source, Run)
        else source
    )
    volumes = (
        None
        if volume is None
        else open_volume_run(volume).predict(data, news=news, reading=reading)
    )
    return write_orders(subject.signals(read, volumes), read.grids, market, held, cash, settings)


def _claim(out: str | Path | None, table: str) -> Path | None:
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


def _write(folder: Path, result: Result, table: str, report: str) -> None:
    files.write_json(folder / "metrics.json", result.metrics)  # first: it marks the folder as ours
    write_table(result.table, folder / table)
    with files.replacing(folder / "report.html") as draft:
        draft.write_text(report, "utf-8")
