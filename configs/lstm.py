"""A two-layer LSTM over the bars."""

from jaxstock.config import volume_config


def get_config():
    return volume_config("lstm")
