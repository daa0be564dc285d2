"""Forecast a whole stock market at once, in JAX."""

import importlib
from typing import Any

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Run",
    "TrainingError",
    "configure_devices",
    "load_config",
    "load_run",
    "simulate",
    "train",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `jaxstock --help` answers without loading JAX.
    if name in __all__:
        return getattr(importlib.import_module("jaxstock.api"), name)
    raise AttributeError(f"module 'jaxstock' has no attribute {name!r}")
