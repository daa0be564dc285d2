"""The task of forecasting the volume of the coming bar, by a network, an estimator or both."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from jaxstock.evaluation.volume import figures
from jaxstock.features.padding import pad_stocks
from jaxstock.features.scaling import Scaling
from jaxstock.features.volume.graph import moved_graph, padded_alike
from jaxstock.features.volume.panel import Targets, VolumePanel, build_targets
from jaxstock.features.volume.slots import VolumeSettings
from jaxstock.market.market import Market
from jaxstock.market.news import NewsSettings
from jaxstock.models.day_shape import fit_shape, reshaped
from jaxstock.models.forecaster import Estimator, Forecaster
from jaxstock.tasks.phases import Phase
from jaxstock.tasks.task import Columns, Fit, KnownStocks, Request, Task
from jaxstock.tasks.volume.curve import shape_inputs
from jaxstock.tasks.volume.objective import VolumeObjective
from jaxstock.tasks.volume.prepared import VolumePrepared, fit_volume_window
from jaxstock.tasks.volume.rows import RowTable
from jaxstock.tasks.volume.tables import outcome_table
from jaxstock.training.trainer import TrainSettings


class VolumeTask(Task):
    """A fit's `params` has the `network`'s, the `estimator`'s, or both; and maybe a day's `shape`.

    `embeddings` is the size of the stock axis in training, if that was on another market.
    """

    prepared_type = VolumePrepared

    def __init__(
        self,
        market: Market,
        model: Forecaster | Estimator,
        volume: VolumeSettings,
        news: NewsSettings,
        train: TrainSettings,
        embeddings: int = 0,
    ) -> None:
        super().__init__(market, train)
        self.network = model if isinstance(model, Forecaster) else None
        self.estimator = model.readout if isinstance(model, Forecaster) else model
        self.volume = volume
        self.news = news
        self.embeddings = embeddings
        self._latest: tuple[Scaling, range, RowTable] | None = None
        self._fits_shape = volume.draws_curve(market) and model.reads_context
        if volume.draws_curve(market):
            # A day's slots tell much the same, so a pass draws each day once, and not each slot.
            self.train = dataclasses.replace(train, passes=train.passes / len(self.targets.chosen))

    @functools.cached_property
    def targets(self) -> Targets:
        return build_targets(self.market, self.volume, self.news)

    @property
    def panel(self) -> VolumePanel:
        return self.targets.panel

    def rows(self, days: range) -> range:
        return self.targets.of_days(days)

    def prepare(self, phases: Sequence[Phase]) -> list[VolumePrepared]:
        prepared = [
            fit_volume_window(self.market, self.targets, phase.train, self.volume, self.news)
            for phase in phases
        ]
        graphs = padded_alike([own.graph for own in prepared])
        return [own._replace(graph=graph) for own, graph in zip(prepared, graphs, strict=True)]

    def objective(
        self, prepared: Sequence[VolumePrepared], validation_rows: int = 0
    ) -> VolumeObjective | None:
        if self.network is None:
            return None
        embeddings = self.embeddings or len(self.panel.stock_ids)
        return VolumeObjective(
            self.network, self.volume.threshold, embeddings, self.train.block_days, validation_rows
        )

    def fit_estimator(self, fit: Fit, rows: range, seed: int) -> Fit:
        params = {"network": fit.weights.params} if self.network else {}
        fit = fit._replace(weights=fit.weights._replace(params=params))
        if self.estimator:
            [encoded] = self._encode([Request(fit, rows)])
            table = self._row_table(fit, rows)
            params["estimator"] = table.fit(self.estimator, seed, encoded.get("state"))
        if self._fits_shape:
            surprise = self.targets.by_day(self.panel.surprise, rows)
            params["shape"] = fit_shape(shape_inputs(self.targets, rows), surprise)
        return fit

    def forecast(self, requests: Sequence[Request]) -> list[Columns]:
        """The rows of a curve are whole days."""
        forecasts = []
        for columns, (fit, rows) in zip(self._encode(requests), requests, strict=True):
            params = fit.weights.params
            if self.estimator:
                table = self._row_table(fit, rows)
                columns = table.predict(self.estimator, params["estimator"], columns.get("state"))
            if "shape" in params and "surprise" in columns:
                curves = self.targets.by_day(columns["surprise"], range(len(rows)))
                curves = reshaped(curves, shape_inputs(self.targets, rows), params["shape"])
                columns = columns | {"surprise": curves.reshape(len(rows), -1)}
            forecasts.append(columns)
        return forecasts

    def score(self, forecasts: Columns, rows: range) -> float:
        """Accuracy less MSE on all stock-days, as far as the model gives them."""
        table = outcome_table(self.targets, self.market, rows, forecasts)
        found = figures(table, self.volume.threshold)
        return float(np.nansum([found["accuracy_all"], -found["mse_all"]]))

    def carried_over(self, prepared: VolumePrepared, known: KnownStocks) -> VolumePrepared:
        embedding_of = np.where(known >= 0, prepared.embedding_of[known], -1)
        return prepared._replace(
            graph=moved_graph(prepared.graph, known), embedding_of=pad_stocks(embedding_of, -1)
        )

    def _encode(self, requests: Sequence[Request]) -> list[Columns]:
        """What the network says, or nothing if the model has none."""
        if self.network is None:
            return [{} for _ in requests]
        networks = []
        for fit, rows in requests:
            weights = fit.weights._replace(params=fit.weights.params["network"])
            networks.append(Request(fit._replace(weights=weights), rows))
        return super().forecast(networks)

    def _row_table(self, fit: Fit, rows: range) -> RowTable:
        """A phase's seeds come one after another, and share it."""
        assert self.estimator
        scaling = fit.prepared.context
        if not self._latest or self._latest[0] is not scaling or self._latest[1] != rows:
            reads_text = self.estimator.reads_text
            table = RowTable(self.targets, fit.prepared, rows, self.volume.threshold, reads_text)
            self._latest = scaling, rows, table
        return self._latest[2]
