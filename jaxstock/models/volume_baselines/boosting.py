"""LightGBM on the window, the context, news counts and the calendar."""

import dataclasses
from typing import ClassVar

import numpy as np

from jaxstock.errors import import_extra, require, require_at_least
from jaxstock.models.forecaster import Estimator, Forecast, Rows
from jaxstock.models.volume_baselines.rules import two_sided


@dataclasses.dataclass(frozen=True)
class LightGbm(Estimator):
    reads_news: ClassVar[bool] = True
    reads_context: ClassVar[bool] = True

    trees: int = 300
    leaves: int = 31
    learning_rate: float = 0.04

    def __post_init__(self) -> None:
        require_at_least(2, "model", self, "trees", "leaves")
        require(self.learning_rate > 0, "model.learning_rate must be positive.")

    def fit(self, rows: Rows, seed: int) -> dict[str, np.ndarray]:
        """The models are saved in LightGBM's text format, as bytes."""
        lightgbm = import_extra("lightgbm", "lightgbm")
        settings = {
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": 100,
            "feature_fraction": 0.3,
            "max_bin": 63,
            "seed": seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }

        def boost(objective: str, rows: Rows, labels: np.ndarray) -> np.ndarray:
            data = lightgbm.Dataset(np.c_[rows.bars, rows.extras], labels)
            booster = lightgbm.train(settings | {"objective": objective}, data, self.trees)
            return np.frombuffer(booster.model_to_string().encode(), np.uint8)

        moved = rows.moved()
        return {
            "side": boost("binary", moved, moved.side),
            "volume": boost("l2", rows, rows.surprise),
        }

    def predict(self, fitted: dict[str, np.ndarray], rows: Rows) -> Forecast:
        lightgbm, features = import_extra("lightgbm", "lightgbm"), np.c_[rows.bars, rows.extras]
        texts = (fitted[name].tobytes().decode() for name in ("side", "volume"))
        return two_sided(*(lightgbm.Booster(model_str=text).predict(features) for text in texts))
