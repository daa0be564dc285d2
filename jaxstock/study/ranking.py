"""The ranking study, and scores from its run folder."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxstock.config import RankingSettings
from jaxstock.data.fitted import Fitted, fit_window
from jaxstock.data.market import Grid, Market
from jaxstock.data.outcomes import price_table
from jaxstock.data.panel import Panel, build_panel, pad_stocks
from jaxstock.data.phases import Phase
from jaxstock.data.reading.dates import Date
from jaxstock.data.relations import sector_edges, sector_names
from jaxstock.errors import require
from jaxstock.evaluation.backtest import backtest
from jaxstock.evaluation.metrics import rank_information_coefficient
from jaxstock.evaluation.summary import Scorecard, summarise_ledgers
from jaxstock.models.ranker import Ranker
from jaxstock.study.saved import Saved, find_day
from jaxstock.study.walk_forward import Progress, Results, RunKey, Study, marked
from jaxstock.training.ranking import RankingTask, edge_count, fit_estimator, score_runs
from jaxstock.training.run_folder import Checkpoint
from jaxstock.training.trainer import Trained
from jaxstock.training.windows import Windows, span

log = logging.getLogger(__name__)


class RankingStudy(Study):
    fitted_type = Fitted
    settings: RankingSettings

    def __init__(self, settings: RankingSettings, market: Market) -> None:
        super().__init__(settings, market, settings.data.horizon)
        require(
            market.universe(settings.data.members_only)[self.phases[0].test.start :].any(),
            f"{market.source}: no stock is a member on any test day. Check the membership file.",
        )
        stocks = len(market.tickers)
        if stocks <= max(settings.backtest.long_only, 2 * settings.backtest.long_short):
            self.notes.append(f"With only {stocks} stocks, a portfolio holds all: see `backtest`.")

    @property
    def _derived(self) -> dict[Any, Any]:
        """The panel and what was fitted to it. A market keeps those of its latest data settings."""
        memo = self.market.memo
        if memo.get("settings") != self.settings.data:
            memo.clear()
            memo.update(panel=build_panel(self.market, self.settings.data), settings=self.settings.data)
        return memo

    @property
    def panel(self) -> Panel:
        return self._derived["panel"]

    def windows(self, phase: Phase) -> Windows:
        if phase.train not in self._derived:
            self._derived[phase.train] = fit_window(self.market, self.panel, phase.train, self.settings.data)
        return Windows(self._derived[phase.train], span(phase.train), span(phase.validation))

    def prepare(self, phases: Sequence[Phase]) -> tuple[RankingTask, dict[Phase, Windows]]:
        assert isinstance(self.settings.model, Ranker)
        windows = {phase: self.windows(phase) for phase in phases}
        edges = edge_count([own.fitted for own in windows.values()])
        longest = max(len(phase.validation) for phase in self.phases)
        return RankingTask(self.settings.model, self.settings.train.block_days, edges, longest), windows

    def train(
        self, phases: Sequence[Phase], keys: Sequence[RunKey], on_progress: Progress
    ) -> Iterator[Checkpoint]:
        model = self.settings.model
        if isinstance(model, Ranker):
            task, windows = self.prepare(phases)
            results = self.run_trainer(task, self.panel, windows, keys, on_progress)
            for (phase, _), trained in zip(keys, results, strict=True):
                yield Checkpoint(trained, windows[phase].fitted)
            return
        for done, (phase, seed) in enumerate(keys, 1):
            fitted = self.windows(phase).fitted
            with self.training.timing():
                weights = fit_estimator(model, self.panel, fitted, phase.train, seed)
            on_progress(done)
            yield Checkpoint(Trained(weights, {}), fitted)

    def validation_score(self, phase: Phase, seeds: Sequence[Checkpoint]) -> float:
        """The mean RankIC."""
        runs = [(trained.weights, fitted, phase.validation) for trained, fitted in seeds]
        scores = np.mean(score_runs(self.settings.model, self.settings.train.block_days, self.panel, runs), 0)
        return float(np.nanmean(rank_information_coefficient(scores, self.panel.labels[phase.validation])))

    def outcomes(self) -> pd.DataFrame:
        return price_table(self.market.days(self.phases[0].test.start, self.phases[-1].test.stop + self.settings.data.horizon + 2))

    def evaluate(self, checkpoints: dict[RunKey, Checkpoint]) -> Results:
        market, settings = self.market, self.settings
        by_seed, trading = self._score(checkpoints), settings.backtest.on(market)
        ensemble = np.mean(list(by_seed.values()), axis=0)
        scorecard = Scorecard(market, self.phases, settings.data.horizon, trading)
        ledgers = backtest(ensemble, market, trading)
        metrics = scorecard.summarise(ensemble, by_seed)
        metrics |= {"fill": trading.fill, "backtest": summarise_ledgers(ledgers, market)}
        tables = [
            _score_table(market, phase.test, phase.number, ensemble[phase.test])
            for phase in self.phases
        ]
        return Results(pd.concat(tables, ignore_index=True), metrics, ledgers)

    def _score(self, checkpoints: dict[RunKey, Checkpoint]) -> dict[int, Grid]:
        runs = [
            (trained.weights, fitted, phase.test)
            for (phase, _), (trained, fitted) in checkpoints.items()
        ]
        results = score_runs(self.settings.model, self.settings.train.block_days, self.panel, runs, self.inference)
        shape = self.market.close.shape
        by_seed = {seed: np.full(shape, np.nan, np.float32) for seed in self.settings.seeds}
        for (phase, seed), scores in zip(checkpoints, results, strict=True):
            by_seed[seed][phase.test] = scores[:, : shape[1]]
        return by_seed


def predict_ranking(
    saved: Saved, settings: RankingSettings, market: Market, date: Date | None
) -> pd.DataFrame:
    day = len(market.dates) - 1 if date is None else find_day(market.dates, date, market.source)
    lookback = settings.data.lookback + settings.model.context
    phase = saved.phase_for(market.dates[day], market, day + 1, lookback, replay=date is not None)
    if (
        settings.data.members_only
        and saved.manifest["data"]["membership"]
        and market.members is None
    ):
        log.warning("This run ranked index members. With no membership, all stocks are ranked.")

    # Twice the lookback lets the exponential averages forget where they started.
    start = max(day + 1 - 2 * lookback, 0)
    recent, today = market.days(start, day + 1), range(day - start, day - start + 1)
    checkpoints = saved.checkpoints(phase, Fitted)
    fitted = _align(saved, settings, checkpoints[0].fitted, market)
    runs = [(trained.weights, fitted, today) for trained, _ in checkpoints]
    scores = score_runs(settings.model, 1, build_panel(recent, settings.data), runs)
    table = _score_table(recent, today, phase, np.mean(scores, axis=0))
    require(len(table), f"{market.source}: no member traded on {market.dates[day]:%Y-%m-%d}.")
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _align(saved: Saved, settings: RankingSettings, fitted: Fitted, market: Market) -> Fitted:
    """Carries hyperedges over by ticker. A new stock joins its sector's, if that is given."""
    known, sectors = saved.known_stocks(market), saved.manifest["data"]["sectors"]
    edge_of = np.where(known >= 0, fitted.edge_of[:, known], -1)
    if market.sectors and sectors:
        given = sector_edges(market.sectors, sector_names(sectors), settings.data.clusters)
        edge_of[1] = np.where(edge_of[1] >= 0, edge_of[1], given)
    trainable = (known >= 0) & fitted.trainable[known]
    return fitted._replace(edge_of=pad_stocks(edge_of, -1), trainable=pad_stocks(trainable, False))


def _score_table(market: Market, days: range, phase: int, scores: Grid) -> pd.DataFrame:
    """One row for each day and scored stock."""
    day, stock = np.nonzero(~np.isnan(scores))
    columns = {
        "date": market.dates[days.start + day].as_unit("us"),
        "ticker": market.tickers[stock],
        "phase": phase,
        "score": scores[day, stock],
    }
    return marked(pd.DataFrame(columns), market)
