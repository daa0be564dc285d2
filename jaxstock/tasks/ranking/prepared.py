"""A ranking's panel, and what is fitted to a training window of it before the model is."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxstock.errors import require
from jaxstock.evaluation.metrics import rank_information_coefficient
from jaxstock.features.labels import training_labels
from jaxstock.features.padding import pad_stocks, padded_floats
from jaxstock.features.panel import Panel, build_panel
from jaxstock.features.relations import stock_groups
from jaxstock.features.scaling import Scaling, fit_scaling, jump_sizes, jump_threshold
from jaxstock.features.settings import DataSettings
from jaxstock.market.market import Grid, Market, Mask, while_listed
from jaxstock.models.ranker import Ranker, RankingEstimator, TrainingWindow


class RankingPrepared(NamedTuple):
    scaling: Scaling
    jump_threshold: Float[np.ndarray, ""]
    trainable: Bool[np.ndarray, " stock"]
    edge_of: Int[np.ndarray, "slot stock"]
    own: dict[str, np.ndarray]  # what only this model needs


class Dataset:
    """Models with equal data settings share one, so that each part of it is computed once."""

    def __init__(self, market: Market, settings: DataSettings) -> None:
        self.market = market
        self.settings = settings
        self._common: dict[range, RankingPrepared] = {}
        self._groups: dict[range, np.ndarray] = {}
        self._original: Dataset | None = None

    def relabelled(self, settings: DataSettings) -> "Dataset":
        """For settings that differ only in their labels. It shares everything else."""
        if settings == self.settings:
            return self
        other = Dataset(self.market, settings)
        other._common = self._common
        other._groups = self._groups
        other._original = self
        return other

    @functools.cached_property
    def panel(self) -> Panel:
        if self._original is None:
            return build_panel(self.market, self.settings)
        return self._original.panel._replace(labels=self._labels(self.settings))

    @functools.cached_property
    def scored_returns(self) -> Grid:
        """What scores are judged against, whichever labels were learned."""
        plain = dataclasses.replace(self.settings, labels="", extra_labels="", neutral_to="")
        return self._labels(plain)

    def rank_ic(self, scores: Grid, days: range) -> float:
        return float(np.nanmean(rank_information_coefficient(scores, self.scored_returns[days])))

    def seasoned(self, scores: Grid, days: range) -> Grid:
        """A new listing's score starts at the day's mean, as training has few features like its."""
        if not (needed := self.settings.seasoning_days):
            return scores
        first_days = np.isnan(self.market.close).argmin(0)
        ages = np.asarray(days)[:, None] - pad_stocks(first_days, 0)[None]
        means = pd.DataFrame(scores).mean(axis=1).to_numpy()[:, None]
        shrunk = means + (scores - means) * ages.clip(0) / needed
        return np.where(ages < needed, shrunk, scores).astype(scores.dtype)

    def prepare(self, model: Ranker | RankingEstimator, days: range) -> RankingPrepared:
        if days not in self._common:
            self._common[days] = self._fit_common(days)
        prepared = self._common[days]
        if model.reads_groups:
            if days not in self._groups:
                returns = self.panel.returns[days][:, : len(self.market.tickers)]
                groups = stock_groups(returns, self.market.sectors_on(days[-1]), self.settings)
                self._groups[days] = pad_stocks(groups, -1)
            prepared = prepared._replace(edge_of=self._groups[days])
        if isinstance(model, Ranker):
            returns = self.panel.returns[days][self.panel.universe[days] & prepared.trainable]
            sizes = jump_sizes(returns, prepared.jump_threshold)
            window = TrainingWindow(sizes[sizes != 0], self.settings)
            prepared = prepared._replace(own=model.prepare(window))
        return prepared

    def _labels(self, settings: DataSettings) -> Grid:
        universe = self.market.universe(settings.members_only)
        return padded_floats(training_labels(self.market, universe, settings))

    def _fit_common(self, days: range) -> RankingPrepared:
        market = self.market
        max_missing = self.settings.max_missing
        trainable = pad_stocks(_missing_share(market.traded[days]) <= max_missing, False)
        rows = self.panel.universe[days] & trainable
        returns = self.panel.returns[days]
        require(
            rows.sum(1).max() > 1 and np.nan_to_num(returns[rows]).any(),
            f"{market.source}: fewer than two stocks can be trained on from "
            f"{market.dates[days.start]:%Y-%m-%d} to {market.dates[days[-1]]:%Y-%m-%d}. A stock "
            "must trade at changing prices, be in the universe (data.universe) and miss at most "
            f"{max_missing:.0%} of its days (data.max_missing).",
        )
        return RankingPrepared(
            scaling=fit_scaling(self.panel.features[days.start : days.stop], rows, tail=0.01),
            jump_threshold=jump_threshold(returns, rows),
            trainable=trainable,
            edge_of=np.full((2, len(trainable)), -1, np.int32),
            own={},
        )


def _missing_share(traded: Mask) -> Float[np.ndarray, " stock"]:
    """Between a stock's first and last trade: to drop those that list or fail would be a bias."""
    return 1 - traded.sum(0) / np.maximum(while_listed(traded).sum(0), 1)
