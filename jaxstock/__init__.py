"""Forecast a whole stock market at once, in JAX."""

import importlib
from typing import Any

__version__ = "0.1.0"
_HOMES = {
    "InputError": "errors",
    "TrainingError": "errors",
    "Run": "study.run",
    "configure_devices": "training.placement",
    "load_config": "config",
    "load_run": "api",
    "simulate": "data.simulator",
    "train": "api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `jaxstock --help` answers without loading JAX.
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxstock.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'jaxstock' has no attribute {name!r}")
