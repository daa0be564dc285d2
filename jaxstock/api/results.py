"""Comparing models and backtesting scores."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from jaxstock.api.result_folder import BACKTEST, COMPARISON, claim_folder, write_result
from jaxstock.config.checking import flatten
from jaxstock.errors import require
from jaxstock.evaluation.assessment import BENCHMARK, NET, Assessment, assess, cost_levels
from jaxstock.evaluation.factors import Factors, common_factors
from jaxstock.evaluation.summary import Scorecard, without_nan
from jaxstock.io.folders import Source
from jaxstock.io.options import Reading
from jaxstock.market.as_of.catalogue import Tables
from jaxstock.market.books import books_of
from jaxstock.market.market import Market, Mask
from jaxstock.market.outcomes import price_table, require_same_moves
from jaxstock.market.scores import Scores
from jaxstock.report import comparison, html, ranking, ranking_charts
from jaxstock.report.charts import Charts, styled
from jaxstock.report.notebook import Displayed
from jaxstock.report.tables import Json, Page
from jaxstock.runs.comparison import compare_contenders
from jaxstock.runs.contenders import (
    Contender,
    distinct_names,
    of_backtest,
    open_contender,
    runs_inside,
)
from jaxstock.runs.inputs import Inputs
from jaxstock.runs.run import FinishedRun
from jaxstock.runs.signals import open_volume_run, set_up_trading


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Comparison(Displayed):
    metrics: Json  # as in `metrics.json`
    table: pd.DataFrame  # a row for each model
    page: Page  # the verdict and the tables, as text

    @functools.cached_property
    def charts(self) -> Charts:
        """The report's Plotly figures, by name."""
        return styled(comparison.charts(self.metrics))

    @property
    def _brief(self) -> Page:
        return self.page._replace(tables=comparison.brief(self.metrics))


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Backtest(Displayed):
    metrics: Json  # as in `metrics.json`
    table: pd.DataFrame  # each period's returns
    page: Page  # the verdict and the tables, as text
    _assessment: Assessment
    _scored_outcomes: Callable[[], pd.DataFrame]
    _folder: Path | None

    @functools.cached_property
    def holdings(self) -> pd.DataFrame:
        """The managed portfolio's `weight` of each `ticker`, after the fill on each `date`."""
        return self._assessment.managed.journal.holdings()

    @functools.cached_property
    def trades(self) -> pd.DataFrame:
        """Its fills. Their `weight` and `cost` are shares of equity."""
        return self._assessment.managed.journal.trades(
            self.metrics["config"]["portfolio"]["capital"]
        )

    @functools.cached_property
    def charts(self) -> Charts:
        """The report's Plotly figures, by name."""
        daily = ranking_charts.daily_charts(self.metrics, self._assessment)
        return styled(ranking_charts.metric_charts(self.metrics) | daily)

    @property
    def _brief(self) -> Page:
        return self.page._replace(tables=ranking.brief(self.metrics))


Comparable: TypeAlias = FinishedRun | Backtest | Source


def compare(
    runs: Sequence[Comparable] | Mapping[str, Comparable],
    out: str | Path | None = None,
    *,
    fill: str | None = None,
    data: Source | None = None,
    sectors: Source | None = None,
    membership: Source | None = None,
    actions: Source | None = None,
    tables: Tables | None = None,
    benchmark: Source | None = None,
    benchmark_weights: Source | None = None,
    reading: Reading | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Comparison:
    """Measures models on their common days and stocks, and tests the first against each other.

    Args:
        runs: Runs, backtests, the folders of either, and files or DataFrames of `date`, `ticker`
            and `score`, in any mix. A sweep's folder stands for its runs. A dict's keys name them.
        out: A folder for `report.html`, `metrics.json` and `models.csv`.
        fill: `next_open`, `next_close` or `same_close`. By default it is the models' own if they
            agree, and else the next open.
        data: The bars. Without them, the prices are those that a run or a backtest has kept.
        sectors: With `data`, a table of `ticker` and `sector`, for the residual IC.
        membership: With `data`, a table of `ticker`, `start` and `end`, for the benchmark.
        actions: With `data`, a table of splits, dividends, delistings and rulings.
        tables: Tables known as of a date, besides those in the data's folder.
        benchmark: An index's `date` and `close`.
        benchmark_weights: Its `date`, `ticker` and `weight`.
        reading: What the files leave ambiguous.
        overrides: Settings of `backtest` and `sessions` to change and, for tables of scores,
            `data.universe`, `data.horizon` and `data.label_lag`.

    Returns:
        The `metrics`, a `table` with a row for each model, and the `charts`.
    """
    folder = claim_folder(out, COMPARISON)
    inputs = Inputs(
        data, sectors, membership, None, reading, actions, tables, benchmark, benchmark_weights
    )
    changes = flatten(overrides or {}) | ({"backtest.fill": fill} if fill else {})
    metrics = compare_contenders(_named(runs), inputs, changes)
    nested = ["spread", "phases", "backtest", "cost", "tried", "managed", "own_managed"]
    table = pd.DataFrame(metrics["models"]).drop(columns=nested, errors="ignore")
    table["settings"] = [comparison.settings_text(model) for model in metrics["models"]]
    result = Comparison(metrics, table, comparison.page(metrics))
    if folder:
        report = html.render("comparison", result.page, metrics, result.charts)
        write_result(folder, COMPARISON, metrics, [table], report)
    return result


def backtest(
    scores: FinishedRun | Source,
    data: Source | None = None,
    out: str | Path | None = None,
    *,
    live: bool = False,
    volume: FinishedRun | str | Path | None = None,
    sectors: Source | None = None,
    membership: Source | None = None,
    actions: Source | None = None,
    tables: Tables | None = None,
    benchmark: Source | None = None,
    benchmark_weights: Source | None = None,
    reading: Reading | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Backtest:
    """Measures and trades a run's out-of-sample scores, or your own.

    Args:
        scores: A run or its folder; or a table of `date`, `ticker` and `score`, in which a score's
            date is the last close that it has seen.
        data: The bars, as a file, a folder or a DataFrame. A simulated run needs none.
        out: A folder for `report.html`, `metrics.json`, `returns.csv`, the holdings and the trades.
        live: Whether to trade the forecasts that a run has logged since its study, in place of its
            tests. These then only show its skill.
        volume: A run that forecasts volume, to cap the orders by in place of the 20-day ADV.
        sectors: A table of `ticker` and `sector`.
        membership: A table of `ticker`, `start` and `end`.
        actions: A table of splits, dividends, delistings and rulings on doubtful moves.
        tables: Tables known as of a date, besides those in the data's folder.
        benchmark: An index's `date` and `close`.
        benchmark_weights: Its `date`, `ticker` and `weight`.
        reading: What the files leave ambiguous.
        overrides: Settings of `backtest`, `portfolio` and `sessions` to change and, for a table
            of scores, `data.universe`, `data.horizon` and `data.label_lag`.

    Returns:
        The `metrics`, a `table` of each period's returns, `holdings`, `trades` and `charts`.
    """
    folder = claim_folder(out, BACKTEST)
    inputs = Inputs(
        data, sectors, membership, None, reading, actions, tables, benchmark, benchmark_weights
    )
    setup = set_up_trading(scores, inputs, dict(overrides or {}))
    run, settings, market = setup
    if run and "outcomes" in run.folder.manifest.tables:
        _require_same_market(run, market)
    if live:
        require(
            run and len(run.log.dates), "--live needs a run that `predict` or `trade` has used."
        )
    read = setup.read((run.live if live else run.predictions) if run else scores, reading)
    outlook = setup.outlook(read, None if volume is None else open_volume_run(volume).predictions)
    books = books_of(market, outlook.scored_days[0])
    outlook = dataclasses.replace(outlook, market=books)

    phases = read.phases(market.periods_per_year)
    factors = common_factors(market)
    scorecard = Scorecard(books, phases, settings.data.horizon, setup.fills, factors)
    universe = market.universe(settings.members_only)
    earlier = setup.scores_so_far() if live else setup.validation_scores()
    assessment = assess(outlook, universe, scorecard, settings.portfolio, earlier)
    require(
        len(assessment.managed.net),
        f"{market.source} ends before any of the scores could be traded and valued.",
    )

    covered = ~np.isnan(outlook.forecast_shares + outlook.scores)
    about = {
        "kind": BACKTEST.name,
        "name": read.name,
        "source": market.source,
        "simulated": market.simulated or bool(run and run.folder.manifest.data.simulated),
        "notes": [*market.notes, *read.notes],
        "weekend_scores": read.moved,
        "volume_forecasts": volume and covered[~np.isnan(outlook.scores)].mean(),
        "config": {name: settings.config[name] for name in ("data", "backtest", "portfolio")},
    }
    metrics = without_nan(about | assessment.metrics)
    if run:
        metrics["suspect_features"] = run.metrics.get("suspect_features", [])
        metrics["too_good"] &= not metrics["simulated"]
    returns = {
        f"{name}, {cost:g} bp": ledger.at_cost(cost)
        for name, ledger in assessment.ledgers.items()
        for cost in cost_levels(settings.portfolio)
    }
    table = pd.DataFrame({"date": assessment.managed.ledger.dates} | returns)
    table = table.join(assessment.returns[[NET, BENCHMARK]])
    kept = functools.partial(_scored_outcomes, read, scorecard, books, universe, factors, table)
    result = Backtest(metrics, table, ranking.backtest_page(metrics), assessment, kept, folder)
    if folder:
        report = html.render("backtest", result.page, metrics, result.charts)
        write_result(
            folder, BACKTEST, metrics, [table, kept(), result.holdings, result.trades], report
        )
    return result


def _named(runs: Sequence[Comparable] | Mapping[str, Comparable]) -> dict[str, Contender]:
    def opened(source: Comparable, name: str | int) -> Contender:
        kind = "backtest" if isinstance(source, Backtest) else "scores"
        label = name if isinstance(name, str) else f"{kind} {name}"
        if not isinstance(source, Backtest):
            return open_contender(source, label)
        folder = source._folder.resolve().name if source._folder else label
        names = (Path(source.metrics["name"]).stem, folder, label)
        return of_backtest(names, source.metrics, source._scored_outcomes(), source.table)

    require(
        not isinstance(runs, str | Path | FinishedRun | Backtest | pd.DataFrame) and len(runs),
        "Give a list of the runs, backtests or tables of scores to compare.",
    )
    if isinstance(runs, Mapping):
        sources: dict[str, Comparable] = {}
        for name, source in runs.items():
            inside = {f"{name}/{run.name}": run for run in runs_inside(source)}
            sources |= inside or {str(name): source}
        return {name: opened(source, name) for name, source in sources.items()}
    contenders: list[Contender] = []
    for at, source in enumerate(runs, 1):
        # A sweep's run that is named before the sweep stays there, to be the reference.
        earlier = {one.run.path.resolve() for one in contenders if one.run}
        if swept := runs_inside(source):
            contenders += [opened(run, at) for run in swept if run.resolve() not in earlier]
        else:
            contenders.append(opened(source, at))
    return dict(zip(distinct_names(contenders), contenders, strict=True))


def _require_same_market(run: FinishedRun, market: Market) -> None:
    if run.folder.manifest.data.fingerprint != market.fingerprint():
        require_same_moves(run.outcomes(), price_table(market), f"{run.path} and {market.source}")


def _scored_outcomes(
    scores: Scores,
    scorecard: Scorecard,
    books: Market,
    universe: Mask,
    factors: Factors,
    returns: pd.DataFrame,
) -> pd.DataFrame:
    """All that a comparison needs, up to the last day that a return or a portfolio reads."""
    grids = {name: scores.grids[name] for name in ("score", "phase") if name in scores.grids}
    labelled = scorecard.days[-1] + scorecard.fills.delay + scorecard.horizon
    valued = books.dates.get_loc(returns["date"].iloc[-1])
    days = slice(scorecard.days[0], max(labelled, valued) + 1)
    return price_table(books, factors | grids | {"universe": universe}, days)
