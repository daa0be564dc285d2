"""The volume study."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.config import VolumeStudySettings
from jaxstock.data.market import Market
from jaxstock.data.phases import Phase
from jaxstock.data.volume.fitted import VolumeFitted, fit_volume_window
from jaxstock.data.volume.graph import padded_alike
from jaxstock.data.volume.panel import build_targets
from jaxstock.errors import require
from jaxstock.evaluation import volume as evaluation
from jaxstock.ops.graph import Graph
from jaxstock.study.forecasting import Forecasting, Forecasts
from jaxstock.study.walk_forward import Progress, Results, RunKey, Study
from jaxstock.training.meter import Meter
from jaxstock.training.run_folder import Checkpoint
from jaxstock.training.trainer import Trained, Weights
from jaxstock.training.volume import VolumeTask
from jaxstock.training.windows import Windows, span


class Exhibits(NamedTuple):
    rows: pd.DataFrame  # the ensemble's test rows, as `evaluation.volume` reads them
    graph: Graph  # of the last phase


class VolumeStudy(Study):
    fitted_type = VolumeFitted
    settings: VolumeStudySettings

    def __init__(self, settings: VolumeStudySettings, market: Market) -> None:
        require(market.has_volumes, f"{market.source} has no volume, so none can be forecast.")
        super().__init__(settings, market, horizon=0)  # a label lies on its own day
        if market.news is None and settings.model.reads_news:
            self.notes.append("There is no news, so the model trains and forecasts without it.")

    @functools.cached_property
    def forecasting(self) -> Forecasting:
        targets = build_targets(self.market, self.settings.volume, self.settings.news)
        return Forecasting(
            self.settings, self.market, targets, len(targets.panel.stock_ids), self.inference
        )

    def prepare(self, phases: Sequence[Phase]) -> tuple[VolumeTask | None, dict[Phase, Windows]]:
        targets, task, settings = self.forecasting.targets, self.forecasting.task, self.settings
        fitted = [
            fit_volume_window(self.market, targets, phase.train, settings.volume, settings.news)
            for phase in phases
        ]
        graphs = padded_alike([own.graph for own in fitted])
        windows = {
            phase: Windows(
                own._replace(graph=graph),
                span(targets.of_days(phase.train)),
                span(targets.of_days(phase.validation)),
            )
            for phase, own, graph in zip(phases, fitted, graphs, strict=True)
        }
        longest = max(len(targets.of_days(phase.validation)) for phase in self.phases)
        return task and dataclasses.replace(task, validation_targets=longest), windows

    def train(
        self, phases: Sequence[Phase], keys: Sequence[RunKey], on_progress: Progress
    ) -> Iterator[Checkpoint]:
        forecasting, (task, windows) = self.forecasting, self.prepare(phases)
        results = iter([Trained(Weights({}, np.array(0)), {})] * len(keys))
        if task:
            results = self.run_trainer(task, forecasting.targets.panel, windows, keys, on_progress)

        @functools.lru_cache(maxsize=1)
        def training_rows(phase: Phase) -> Any:
            return forecasting.rows(windows[phase].fitted, range(*windows[phase].train))

        for done, ((phase, seed), (weights, history)) in enumerate(
            zip(keys, results, strict=True), 1
        ):
            fitted, train, _ = windows[phase]
            weights = weights._replace(params={"network": weights.params} if task else {})
            if estimator := forecasting.estimator:
                [(_, encoded)] = forecasting.encode([weights], fitted, range(*train))
                with (Meter() if task else self.training).timing():
                    weights.params["estimator"] = training_rows(phase).fit(
                        estimator, seed, encoded.state
                    )
            if not task:
                on_progress(done)
            yield Checkpoint(Trained(weights, history), fitted)

    def validation_score(self, phase: Phase, seeds: Sequence[Checkpoint]) -> float:
        """Accuracy less MSE on all stock-days, as far as the model gives them."""
        forecasting, fitted = self.forecasting, seeds[0].fitted
        within = forecasting.targets.of_days(phase.validation)
        forecast = forecasting.forecast([trained.weights for trained, _ in seeds], fitted, within)
        rows = forecasting.table(forecast.ensemble, fitted, within, phase.number)
        figures = evaluation.figures(rows, self.settings.volume.threshold)
        return float(np.nansum([figures["accuracy_all"], -figures["mse_all"]]))

    def outcomes(self) -> pd.DataFrame:
        days = range(self.phases[0].test.start, self.phases[-1].test.stop)
        return self.forecasting.outcomes(self.forecasting.targets.of_days(days))

    def evaluate(self, *stages: dict[RunKey, Checkpoint]) -> Results:
        [checkpoints] = stages
        forecasting, seeds = self.forecasting, self.settings.seeds
        threshold, targets = self.settings.volume.threshold, forecasting.targets
        tests, validations, published, headlines, smearing = [], [], [], [], []
        for phase in self.phases:
            fitted = checkpoints[phase, seeds[0]].fitted
            within = targets.of_days(range(phase.validation.start, phase.test.stop))
            weights = [checkpoints[phase, seed].trained.weights for seed in seeds]
            forecasts = forecasting.forecast(weights, fitted, within)
            # The ensemble goes by seed -1.
            members = {-1: forecasts.ensemble} | dict(zip(seeds, forecasts.by_seed, strict=True))
            rows = pd.concat(
                forecasting.table(forecast, fitted, within, phase.number).assign(seed=seed)
                for seed, forecast in members.items()
            )
            tested = rows["date"] >= self.market.dates[phase.test.start]
            tests.append(rows[tested])
            validations.append(rows[~tested & (rows["seed"] < 0)])
            smearing.append(evaluation.mean_over_median(validations[-1]))
            published.append(forecasting.published(tests[-1].query("seed < 0"), smearing[-1]))
            headlines.append(self._attended(forecasts, within, targets.of_days(phase.test)))

        by_seed = dict(iter(pd.concat(tests, ignore_index=True).groupby("seed")))
        ensemble = by_seed.pop(-1)
        phases = evaluation.by_phase(ensemble, threshold)
        validation = evaluation.by_phase(pd.concat(validations, ignore_index=True), threshold)
        metrics = evaluation.over_phases(phases) | evaluation.analyses(ensemble, threshold)
        metrics |= {
            "phases": phases.reset_index().to_dict("records"),
            "validation": validation.assign(smearing=smearing).reset_index().to_dict("records"),
            "seeds": [
                {"seed": seed} | evaluation.over_phases(evaluation.by_phase(rows, threshold))
                for seed, rows in by_seed.items()
            ],
            "headlines": evaluation.most_attended(pd.concat(headlines), ensemble),
        }
        exhibits = Exhibits(ensemble, fitted.graph)
        return Results(pd.concat(published, ignore_index=True), metrics, exhibits)

    def _attended(self, forecasts: Forecasts, within: range, test: range) -> pd.DataFrame:
        """The attention that each stock paid to each of its headlines in the test."""
        targets = self.forecasting.targets
        if forecasts.attention is None or targets.headlines is None:
            return pd.DataFrame()
        shares = targets.headlines.shares(forecasts.attention[test.start - within.start :], test)
        labels = targets.labels(test).iloc[shares.pop("target")].reset_index(drop=True)
        return labels.assign(ticker=self.market.tickers[shares.pop("stock")], **shares)
