"""Forecast a whole stock market at once, in JAX."""

import importlib
from typing import Any

__version__ = "0.6.0"
_NAMES = {
    "api.accounts": "Account open_account",
    "api.features": "compute_features",
    "api.market_data": "check_data convert_data download read_bars",
    "api.monitor": "monitor",
    "api.orders": "trade",
    "api.results": "backtest compare",
    "api.run": "Run",
    "api.schedule": "schedule",
    "api.studies": "load_run sweep train update",
    "config.loading": "ensemble_config load_config",
    "io.options": "Reading",
    "market.simulator": "simulate",
    "errors": "InputError NoNewData TrainingError",
    "models.forecaster": "Encoded Estimator Forecast Forecaster",
    "models.ranker": "Ranker RankingEstimator",
    "training.hosts": "join_hosts",
    "training.placement": "cache_compilation configure_devices",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return [*globals(), *__all__]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `jaxstock --help` answers without loading JAX.
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxstock.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'jaxstock' has no attribute {name!r}")
