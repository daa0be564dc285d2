"""A walk-forward study: train each phase and seed, score the test windows, evaluate."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.config import Settings
from jaxstock.data.fitted import fit_window
from jaxstock.data.market import Grid, Market
from jaxstock.data.panel import Panel, build_panel
from jaxstock.data.phases import Phase, make_phases
from jaxstock.errors import require
from jaxstock.evaluation.backtest import Ledger, backtest
from jaxstock.evaluation.summary import Scorecard, summarise_ledgers, without_nan
from jaxstock.training.placement import Placement
from jaxstock.training.ranking import RankingTask, Windows, score_runs
from jaxstock.training.run_folder import Checkpoint, RunFolder
from jaxstock.training.trainer import Job, Trainer

log = logging.getLogger(__name__)
Progress = Callable[[float, int], None]  # runs done, of how many
RunKey = tuple[Phase, int]  # with the seed


class Results(NamedTuple):
    predictions: pd.DataFrame
    metrics: dict[str, Any]
    ledgers: dict[str, Ledger]


@dataclasses.dataclass(frozen=True)
class Study:
    settings: Settings
    market: Market
    phases: list[Phase]

    @classmethod
    def plan(cls, settings: Settings, market: Market) -> "Study":
        phases = make_phases(market.dates, settings.phases, settings.data.horizon)
        require(
            market.universe(settings.data.members_only)[phases[0].test.start :].any(),
            f"{market.source}: no stock is a member on any test day. Check the membership file.",
        )
        return cls(settings, market, phases)

    @property
    def notes(self) -> list[str]:
        notes, wanted = list(self.market.notes), self.settings.phases.count
        if len(self.phases) < wanted:
            notes.append(f"The history has room for {len(self.phases)} of the {wanted} phases.")
        backtest, stocks = self.settings.backtest, len(self.market.tickers)
        if stocks <= max(backtest.long_only, 2 * backtest.long_short):
            notes.append(f"With only {stocks} stocks, a portfolio holds them all: see `backtest`.")
        return notes

    def manifest(self) -> dict[str, Any]:
        market = self.market

        def dates(days: range) -> list[str]:
            return [f"{market.dates[day]:%Y-%m-%d}" for day in (days[0], days[-1])]

        return {
            "seeds": list(self.settings.seeds),
            "phases": [
                {"phase": phase.number, "days_before_test": phase.test.start}
                | {split: dates(getattr(phase, split)) for split in ("train", "validation", "test")}
                for phase in self.phases
            ],
            "data": {
                "source": market.source,
                "simulated": market.simulated,
                "fingerprint": market.fingerprint(),
                "dates": dates(range(len(market.dates))),
                "members_only": self.settings.data.members_only and market.members is not None,
                "notes": self.notes,
                "repairs": market.repairs.astype({"date": "str"}).to_dict("records"),
                "tickers": list(market.tickers),
                "sectors": market.sectors,
            },
        }

    def run(self, folder: RunFolder, on_progress: Progress) -> Results:
        panel = build_panel(self.market, self.settings.data)
        keys = [(phase, seed) for phase in self.phases for seed in self.settings.seeds]
        missing = [key for key in keys if not folder.has_checkpoint(key[0].number, key[1])]
        if len(missing) < len(keys):
            log.warning("%s already holds %d of the runs.", folder.path, len(keys) - len(missing))
        if missing:
            self._train(panel, missing, folder, on_progress)
        # Scoring what was saved, not what is in memory, makes `predict` agree by construction.
        checkpoints = {(phase, seed): folder.restore(phase.number, seed) for phase, seed in keys}
        return self._evaluate(self._score(panel, checkpoints), checkpoints)

    def _train(
        self, panel: Panel, keys: Sequence[RunKey], folder: RunFolder, on_progress: Progress
    ) -> None:
        settings = self.settings
        on_progress(0, len(keys))
        windows = {
            phase: Windows.of(phase, fit_window(self.market, panel, phase.train, settings.data))
            for phase in self.phases
        }
        task = RankingTask.of(settings.model, settings.train.block_days, list(windows.values()))
        # Seeding by the month makes a phase the same whichever others are in the study.
        jobs = [
            Job(
                f"phase {phase.number}, seed {seed}",
                np.array([seed, phase.test_month]),
                windows[phase],
            )
            for phase, seed in keys
        ]
        trainer = Trainer(task, settings.train, Placement(len(jobs)))
        results = trainer.train(panel, jobs, lambda done: on_progress(done, len(jobs)))
        for (phase, seed), trained in zip(keys, results, strict=True):
            folder.save(phase.number, seed, Checkpoint(trained, windows[phase].fitted))

    def _score(self, panel: Panel, checkpoints: dict[RunKey, Checkpoint]) -> dict[int, Grid]:
        runs = [
            (trained.weights, fitted, phase.test)
            for (phase, _), (trained, fitted) in checkpoints.items()
        ]
        results = score_runs(self.settings.model, self.settings.train.block_days, panel, runs)
        shape = self.market.close.shape
        by_seed = {seed: np.full(shape, np.nan, np.float32) for seed in self.settings.seeds}
        for (phase, seed), scores in zip(checkpoints, results, strict=True):
            by_seed[seed][phase.test] = scores[:, : shape[1]]
        return by_seed

    def _evaluate(self, by_seed: dict[int, Grid], checkpoints: dict[RunKey, Checkpoint]) -> Results:
        market, settings = self.market, self.settings
        trading = settings.backtest.on(market)
        ensemble = np.mean(list(by_seed.values()), axis=0)
        scorecard = Scorecard(market, self.phases, settings.data.horizon, trading)
        ledgers = backtest(ensemble, market, trading)
        training = [
            {"phase": phase.number, "seed": seed, "kept_epoch": int(trained.weights.epoch)}
            | {name: values.tolist() for name, values in trained.history.items()}
            for (phase, seed), (trained, _) in checkpoints.items()
        ]
        metrics: dict[str, Any] = {"simulated": market.simulated, "fill": trading.fill}
        metrics |= scorecard.summarise(ensemble, by_seed)
        metrics |= {"backtest": summarise_ledgers(ledgers, market), "training": training}
        tables = [
            score_table(market, phase.test, phase.number, ensemble[phase.test])
            for phase in self.phases
        ]
        return Results(pd.concat(tables, ignore_index=True), without_nan(metrics), ledgers)


def score_table(market: Market, days: range, phase: int, scores: Grid) -> pd.DataFrame:
    """One row for each day and scored stock."""
    day, stock = np.nonzero(~np.isnan(scores))
    table = pd.DataFrame(
        {
            "date": market.dates[days.start + day].as_unit("us"),
            "ticker": market.tickers[stock],
            "phase": phase,
            "score": scores[day, stock],
        }
    )
    return table.assign(simulated=True) if market.simulated else table
