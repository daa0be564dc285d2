"""Evaluating a ranking, and its risk forecasts, on a study's tests."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.config.typed import RISK, Datasets, RankingSettings
from jaxstock.errors import require
from jaxstock.evaluation.assessment import Assessment, assess
from jaxstock.evaluation.factors import common_factors
from jaxstock.evaluation.risk import assess_risk, daily_volatility
from jaxstock.evaluation.scrutiny import suspect_features
from jaxstock.evaluation.summary import Scorecard
from jaxstock.market.books import books_of
from jaxstock.market.market import Grid, Market
from jaxstock.market.outcomes import price_table
from jaxstock.models.risk.jump_diffusion import COLUMNS
from jaxstock.portfolio.outlook import Outlook
from jaxstock.portfolio.settings import require_tradable
from jaxstock.runs.study import Fits, Results, Study, marked
from jaxstock.tasks.phases import Phase
from jaxstock.tasks.ranking.internals import look_inside
from jaxstock.tasks.ranking.prepared import Dataset
from jaxstock.tasks.ranking.task import RankingTask
from jaxstock.tasks.risk.calibrating import calibrate_tests
from jaxstock.tasks.task import Columns, Fit, Request, mean_of


class RankingExhibits(NamedTuple):
    assessment: Assessment
    internals: dict[str, Any]


class Scored(NamedTuple):
    tests: Grid  # of the whole market's days; NaN outside the tests
    by_seed: list[Grid]  # likewise
    validations: list[Grid]  # of each phase's own days
    metrics: dict[str, Any]
    tables: dict[str, pd.DataFrame]


class RankingStudy(Study):
    settings: RankingSettings
    task: RankingTask

    def __init__(
        self, settings: RankingSettings, market: Market, datasets: Datasets = Dataset
    ) -> None:
        self.rankers = settings.ranking_tasks(market, datasets)
        risk = {RISK: settings.risk_task(market)} if settings.risk.enabled else {}
        super().__init__(settings, market, {**self.rankers, **risk})
        self.universe = market.universe(settings.members_only)
        require(
            self.universe[self.test_days.start :].any(),
            f"{market.source}: no stock is in the universe on any test day. Check the "
            "membership file and data.universe.",
        )
        require_tradable(market, settings.portfolio)
        self.books = books_of(market, self.test_days.start)
        self.tables.append("returns")
        if risk and settings.risk.calibrate:
            self.tables.append("calibration")
        stocks = len(market.tickers)
        if stocks <= max(settings.backtest.long_only, 2 * settings.backtest.long_short):
            self.notes.append(f"With only {stocks} stocks, a portfolio holds all: see `backtest`.")

    @functools.cached_property
    def factors(self) -> dict[str, Grid]:
        return common_factors(self.market)

    @property
    def trial_days(self) -> range:
        """Purged of the scored return alone, so that trials of other labels have the same days."""
        first = self.phases[0]
        data = self.settings.data
        return range(first.validation.start, first.test.start - data.label_lag - data.horizon)

    def outcomes(self) -> pd.DataFrame:
        days = slice(self.test_days.start, self.test_days.stop + self.settings.purge + 2)
        return price_table(self.books, self.factors, days)

    def evaluate(self, fits: Fits) -> Results:
        settings = self.settings
        market = self.market
        horizon = settings.data.horizon
        phase_of = pd.concat(pd.Series(phase.number, phase.test) for phase in self.phases)
        fills = settings.backtest.on(self.market, settings.data.label_lag)
        scorecard = Scorecard(self.books, phase_of, horizon, fills, self.factors)
        scored = self.scores(fits, scorecard)
        risk, tables = self._risk(fits[RISK]) if RISK in fits else ({}, {})

        outlook = Outlook(self.books, scored.tests, daily_volatility(risk, horizon))
        # Later phases are validated on days that an earlier test has scored.
        earlier = np.full(self.universe.shape, np.nan, np.float32)
        earlier[self.phases[0].validation] = scored.validations[0][:, : len(market.tickers)]
        assessment = assess(outlook, self.universe, scorecard, settings.portfolio, earlier)
        seeds = [
            {"seed": seed} | mean_metrics(scorecard, own)
            for seed, own in zip(self.task.seeds, scored.by_seed, strict=True)
        ]
        suspects = suspect_features(self._features(assessment.metrics["too_good"]), scorecard)
        metrics = assessment.metrics | scored.metrics
        metrics |= {"seeds": seeds, "suspect_features": suspects}
        if risk:
            thresholds = {
                phase.number: float(fit.prepared.jump_threshold)
                for phase, [fit] in fits[RISK].items()
            }
            metrics["risk"] = assess_risk(risk, self.books, phase_of, thresholds, horizon)

        columns = {"score": scored.tests} | risk
        tests = []
        validations = []
        for phase, scores in zip(self.phases, scored.validations, strict=True):
            tests.append(score_table(market, phase.test, phase.number, _on(columns, phase.test)))
            validations.append(
                score_table(market, phase.validation, phase.number, {"score": scores})
            )
        tables |= scored.tables | {"returns": assessment.returns}
        tables["predictions"] = pd.concat(tests, ignore_index=True)
        tables["validation"] = pd.concat(validations, ignore_index=True)
        first_seed = [Request(own[0], phase.test) for phase, own in fits[self.main].items()]
        internals = look_inside(self.task, first_seed)
        return Results(tables, metrics, RankingExhibits(assessment, internals))

    def scores(self, fits: Fits, scorecard: Scorecard) -> Scored:
        return self.scores_of(self.main, fits)

    def scores_of(self, name: str, fits: Fits) -> Scored:
        """The tests and the validations go through one compiled program."""
        task = self.rankers[name]
        tests = [Request(fit, phase.test) for phase in self.phases for fit in fits[name][phase]]
        others = [Request(fit, one.validation) for one in self.phases for fit in fits[name][one]]
        forecasts = task.predict(tests + others)
        if self.settings.members[name].is_own:
            _require_causal(task, tests[0], forecasts[0]["score"])
        seeds = len(task.seeds)
        by_seed = [self.joined(forecasts[at : len(tests) : seeds])["score"] for at in range(seeds)]
        validations = [
            mean_of(forecasts[at : at + seeds])["score"]
            for at in range(len(tests), len(forecasts), seeds)
        ]
        return Scored(np.mean(by_seed, axis=0), by_seed, validations, {}, {})

    def _risk(self, fits: dict[Phase, list[Fit]]) -> tuple[Columns, dict[str, pd.DataFrame]]:
        """The forecasts, and their calibration, which carries on from each phase to the next."""
        requests = [Request(fit, phase.test) for phase, [fit] in fits.items()]
        columns = self.joined(self.tasks[RISK].predict(requests))
        if not self.settings.risk.calibrate:
            return columns, {}
        days = self.test_days
        market = self.market.days(days.start, days.stop)
        tested, table = calibrate_tests(_on(columns, days), market, self.settings.data.horizon)
        for name, grid in tested.items():
            columns[name][days] = grid
        return columns, {"calibration": table}

    def joined(self, tests: Sequence[Columns]) -> Columns:
        """The phases' test forecasts as grids of the whole market."""
        grids = {name: np.full(self.universe.shape, np.nan, np.float32) for name in tests[0]}
        for phase, columns in zip(self.phases, tests, strict=True):
            for name, grid in grids.items():
                grid[phase.test] = columns[name][:, : len(self.market.tickers)]
        return grids

    def _features(self, every: bool) -> Iterator[tuple[str, Grid]]:
        """Those that read the user's own fields, as the models did, or else `every` one."""
        seen = set()
        for task in self.rankers.values():
            formulas = task.dataset.settings.formulas
            own = formulas.of_own_fields.names
            for at, name in enumerate(formulas.names):
                if (every or name in own) and name not in seen:
                    seen.add(name)
                    values = task.panel.features[:, at, : len(self.market.tickers)]
                    yield name, np.where(self.universe, values, np.nan)


def mean_metrics(scorecard: Scorecard, scores: Grid) -> dict[str, float]:
    return dict(scorecard.daily(scores).groupby("phase").mean().mean())


def score_table(market: Market, days: range, phase: int, columns: Columns) -> pd.DataFrame:
    """One row for each day and scored stock."""
    day, stock = np.nonzero(~np.isnan(columns["score"]))
    keys = {
        "date": market.dates[days.start + day].as_unit("us"),
        "ticker": market.tickers[stock],
        "phase": phase,
    }
    names = [name for name in ("score", *COLUMNS) if name in columns]
    return marked(pd.DataFrame(keys | {name: columns[name][day, stock] for name in names}), market)


def _on(columns: Columns, days: range) -> Columns:
    return {name: grid[days] for name, grid in columns.items()}


def _require_causal(task: RankingTask, request: Request, scores: Grid) -> None:
    """A user's model must score a day alone as it does beside the later days of its block."""
    [alone] = task.predict([Request(request.fit, request.rows[:1])])
    tolerance = 0.01 * np.nanstd(scores) + 1e-6
    require(
        np.allclose(alone["score"], scores[:1], 0, tolerance, equal_nan=True),
        f"{type(task.model).__name__} scores a day differently when later days are in "
        "its block, so it reads the future. Look for a mean, a norm or attention over the "
        "first axis.",
    )
