"""Forecast a whole stock market at once, in JAX."""

import importlib
from typing import Any

__version__ = "0.2.0"
_HOMES = {
    "InputError": "errors",
    "TrainingError": "errors",
    "Run": "study.run",
    "Ranker": "models.ranker",
    "RankingEstimator": "models.ranker",
    "Forecaster": "models.forecaster",
    "Estimator": "models.forecaster",
    "cache_compilation": "training.placement",
    "configure_devices": "training.placement",
    "load_config": "config",
    "load_run": "api",
    "simulate": "data.simulator",
    "sweep": "api",
    "train": "api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `jaxstock --help` answers without loading JAX.
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxstock.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'jaxstock' has no attribute {name!r}")
