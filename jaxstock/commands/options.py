"""The options that several commands share."""

from argparse import Namespace
from typing import Any

import jaxstock


def start_jax(devices: int | None = None) -> None:
    jaxstock.configure_devices(devices)
    jaxstock.cache_compilation()


def reading_of(options: Namespace) -> Any:
    return jaxstock.Reading(options.columns, options.date_format, options.decimal, options.encoding)


def model_of(options: Namespace) -> Any:
    from jaxstock.config.loading import load_model_class

    return load_model_class(options.model) if options.model else None
