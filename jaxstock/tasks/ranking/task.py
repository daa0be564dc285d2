"""The task of ranking stocks by their coming return."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jaxstock.features.bars import bar_channels
from jaxstock.features.padding import pad_stocks, padded_size
from jaxstock.features.panel import Panel
from jaxstock.models.ranker import History, Ranker, RankingEstimator
from jaxstock.tasks.phases import Phase
from jaxstock.tasks.ranking.objective import RankingObjective
from jaxstock.tasks.ranking.prepared import Dataset, RankingPrepared
from jaxstock.tasks.task import Columns, Fit, KnownStocks, Request, Task
from jaxstock.training.trainer import Objective, TrainSettings
from jaxstock.training.windows import FitWindows

_SHOWN_DAYS = 20  # of validation, where it selects nothing and only draws the training curve


class RankingTask(Task):
    prepared_type = RankingPrepared

    def __init__(
        self, dataset: Dataset, model: Ranker | RankingEstimator, train: TrainSettings
    ) -> None:
        super().__init__(dataset.market, train)
        self.dataset = dataset
        self.model = model

    @property
    def panel(self) -> Panel:
        return self.dataset.panel

    def prepare(self, phases: Sequence[Phase]) -> list[RankingPrepared]:
        return [self.dataset.prepare(self.model, phase.train) for phase in phases]

    def objective(
        self, prepared: Sequence[RankingPrepared], validation_rows: int = 0
    ) -> RankingObjective | None:
        if not isinstance(self.model, Ranker):
            return None
        # Rounded up, so that phases with a cluster more or less share a compiled program.
        edges = 16 * (max(0, *(int(own.edge_of.max()) for own in prepared)) // 16 + 1)
        stocks = self._most_present(slice(None))
        days = self.train.block_days
        only_shown = self.train.selection == "averaging" and days == 1
        stride = max(-(-validation_rows // _SHOWN_DAYS), 1) if only_shown else 1
        return RankingObjective(self.model, days, edges, validation_rows, stride, stocks, stocks)

    def plan(self, phases: Sequence[Phase]) -> tuple[Objective | None, dict[Phase, FitWindows]]:
        objective, windows = super().plan(phases)
        if isinstance(objective, RankingObjective):
            # No later day sets the shapes of training, so none can change even its rounding.
            stocks = max(self._most_present(phase.train) for phase in phases)
            objective = dataclasses.replace(objective, training_stocks=stocks)
        return objective, windows

    def fit_estimator(self, fit: Fit, rows: range, seed: int) -> Fit:
        if isinstance(self.model, Ranker):
            return fit
        history = self._history(fit.prepared, rows)
        history = history._replace(present=history.present & fit.prepared.trainable)
        params = self.model.fit(history, self.panel.labels[rows], seed)
        return fit._replace(weights=fit.weights._replace(params=params))

    def predict(self, requests: Sequence[Request]) -> list[Columns]:
        forecasts = zip(super().predict(requests), requests, strict=True)
        return [
            {"score": self.dataset.seasoned(own["score"], rows)} for own, (_, rows) in forecasts
        ]

    def forecast(self, requests: Sequence[Request]) -> list[Columns]:
        if isinstance(self.model, Ranker):
            return super().forecast(requests)
        forecasts = []
        for fit, rows in requests:
            with self.inference.timing():
                scores = self.model.predict(fit.weights.params, self._history(fit.prepared, rows))
            forecasts.append({"score": scores})
        return forecasts

    def score(self, forecasts: Columns, rows: range) -> float:
        """The mean RankIC."""
        return self.dataset.rank_ic(forecasts["score"], rows)

    def carried_over(self, prepared: RankingPrepared, known: KnownStocks) -> RankingPrepared:
        edge_of = np.where(known >= 0, prepared.edge_of[:, known], -1)
        trainable = (known >= 0) & prepared.trainable[known]
        return prepared._replace(
            edge_of=pad_stocks(edge_of, -1), trainable=pad_stocks(trainable, False)
        )

    def _most_present(self, days: range | slice) -> int:
        """The stocks that a block must have room for, or 0 if it keeps them all."""
        assert isinstance(self.model, Ranker)
        if not self.model.skips_absent_stocks or self.train.block_days > 1:
            return 0
        return padded_size(int(self.panel.universe[days].sum(1).max()))

    def _history(self, prepared: RankingPrepared, days: range) -> History:
        model = self.model
        panel = self.panel

        def rows(array: np.ndarray, context: int) -> np.ndarray:
            oldest = days.start - context
            before = np.full((max(-oldest, 0), *array.shape[1:]), np.nan, array.dtype)
            return np.concatenate([before, array[max(oldest, 0) : days.stop]])

        features = rows(panel.features, model.feature_context)
        for day in features[:, None]:  # in place, since a temporary would be as large as the panel
            day[:] = prepared.scaling.apply(day)
        returns = rows(panel.returns, model.context)
        bars = None
        if model.reads_bars:
            market, shapes = (rows(array, model.context) for array in (panel.market, panel.bars))
            bars = bar_channels(returns, market, shapes, prepared.jump_threshold)
        return History(
            features=features,
            returns=returns,
            present=panel.universe[days],
            stock_ids=panel.stock_ids,
            day_ids=panel.day_ids[days],
            edge_of=prepared.edge_of,
            bars=bars,
        )
