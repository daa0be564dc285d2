"""Fitting the risk model beside a ranking: one run for each phase, with the first seed."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from jaxstock.config import RankingSettings
from jaxstock.data.market import Grid, Market
from jaxstock.data.phases import Phase
from jaxstock.data.risk import (
    RISK_LOOKBACK,
    RiskFitted,
    RiskPanel,
    build_risk_panel,
    fit_risk_window,
)
from jaxstock.models.risk import COLUMNS, JumpDiffusion
from jaxstock.study.saved import Saved
from jaxstock.study.walk_forward import Fits, Progress, RunKey
from jaxstock.training.risk import RiskTask
from jaxstock.training.run_folder import Checkpoint, RunFolder
from jaxstock.training.trainer import TrainSettings
from jaxstock.training.windows import Windows, span

_EPOCHS = 10


class RiskFits(Fits):
    fitted_type, part = RiskFitted, "risk"
    settings: RankingSettings

    def __init__(self, settings: RankingSettings, market: Market) -> None:
        risk = settings.risk
        train = TrainSettings(
            seeds=1,
            first_seed=settings.train.first_seed,
            epochs=_EPOCHS,
            steps_per_epoch=-(-risk.steps // _EPOCHS),
            learning_rate=risk.learning_rate,
            weight_decay=risk.weight_decay,
            selection="averaging",
        )
        super().__init__(dataclasses.replace(settings, train=train), market, settings.data.horizon)

    @functools.cached_property
    def panel(self) -> RiskPanel:
        return _panel(self.settings, self.market)

    def train(
        self, phases: Sequence[Phase], keys: Sequence[RunKey], on_progress: Progress
    ) -> Iterator[Checkpoint]:
        recent = round(
            self.settings.phases.train_months
            / 12
            * self.market.days(0, self.phases[0].train.stop).periods_per_year
        )
        windows = {
            phase: Windows(
                fit_risk_window(self.panel, phase.train, recent),
                span(phase.train),
                span(phase.validation),
            )
            for phase in phases
        }
        task = _task(self.settings, max(len(phase.validation) for phase in self.phases))
        for (phase, _), trained in zip(
            keys, self.run_trainer(task, self.panel, windows, keys, on_progress), strict=True
        ):
            yield Checkpoint(trained, windows[phase].fitted)

    def forecasts(self, checkpoints: dict[RunKey, Checkpoint]) -> dict[str, Grid]:
        """On the test days; NaN on the others."""
        runs = [
            (trained.weights, fitted, phase.test)
            for (phase, _), (trained, fitted) in checkpoints.items()
        ]
        shape = self.market.close.shape
        grids = {name: np.full(shape, np.nan, np.float32) for name in COLUMNS}
        for (*_, days), columns in zip(
            runs, _task(self.settings).forecast_runs(self.panel, runs), strict=True
        ):
            for name, grid in grids.items():
                grid[days] = columns[name][:, : shape[1]]
        return grids


def predict_risk(
    checkpoint: Checkpoint, settings: RankingSettings, market: Market, days: range
) -> dict[str, Grid]:
    run = checkpoint.trained.weights, checkpoint.fitted, days
    [columns] = _task(settings).forecast_runs(_panel(settings, market), [run])
    return {name: columns[name] for name in COLUMNS}


def forecast_risk(saved: Saved, market: Market, phase: int, days: range) -> dict[str, Grid]:
    """A fit's risk columns on `days` of the whole market, of which it reads what it needs."""
    settings = saved.settings
    assert isinstance(settings, RankingSettings)
    folder = RunFolder(saved.folder.path, RiskFits.part)
    checkpoint = folder.restore(phase, settings.seeds[0], RiskFitted)
    recent = market.days(max(days.start - 2 * RISK_LOOKBACK, 0), days.stop)
    return predict_risk(checkpoint, settings, recent, range(len(recent.dates))[-len(days) :])


def _panel(settings: RankingSettings, market: Market) -> RiskPanel:
    return build_risk_panel(
        market, market.universe(settings.data.members_only), settings.data.horizon
    )


def _task(settings: RankingSettings, validation_days: int = 1) -> RiskTask:
    return RiskTask(JumpDiffusion(settings.risk.width, settings.data.horizon), validation_days)
