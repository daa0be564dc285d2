"""LightGBM for the estimators of both tasks."""

import dataclasses

import numpy as np
from jaxtyping import Float, UInt8

from jaxstock.errors import import_extra, require, require_at_least

Rows = Float[np.ndarray, "row column"]
Saved = UInt8[np.ndarray, " byte"]  # LightGBM's text format


@dataclasses.dataclass(frozen=True)
class Boosting:
    trees: int = 300
    leaves: int = 31
    learning_rate: float = 0.04

    def __post_init__(self) -> None:
        require_at_least(2, "model", self, "trees", "leaves")
        require(self.learning_rate > 0, "model.learning_rate must be positive.")

    def boost(
        self, objective: str, rows: Rows, labels: np.ndarray, seed: int, leaf_rows: int = 100
    ) -> Saved:
        lightgbm = import_extra("lightgbm", "lightgbm")
        settings = {
            "objective": objective,
            "num_leaves": self.leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": leaf_rows,
            "feature_fraction": 0.3,
            "max_bin": 63,
            "seed": seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        booster = lightgbm.train(settings, lightgbm.Dataset(rows, labels), self.trees)
        return np.frombuffer(booster.model_to_string().encode(), np.uint8)

    def boosted(self, saved: Saved, rows: Rows) -> Float[np.ndarray, " row"]:
        lightgbm = import_extra("lightgbm", "lightgbm")
        return lightgbm.Booster(model_str=saved.tobytes().decode()).predict(rows)
