"""The options that several commands share."""

from argparse import Namespace
from typing import Any

import jaxstock
from jaxstock.errors import require


def start_jax(devices: int | None = None) -> None:
    require(devices is None or devices > 0, "--cores must be at least 1.")
    jaxstock.configure_devices(devices)
    jaxstock.cache_compilation()


def reading_of(options: Namespace) -> Any:
    return jaxstock.Reading(options.columns, options.date_format, options.decimal, options.encoding)


def inputs_of(options: Namespace) -> dict[str, Any]:
    """The arguments that go with `--data`."""
    return {"tables": options.tables, "reading": reading_of(options)}


def model_of(options: Namespace) -> Any:
    from jaxstock.config.loading import load_model_class

    return load_model_class(options.model) if options.model else None
