"""The 20-day mean of log volume."""

from jaxstock.config import volume_config


def get_config():
    return volume_config("moving_average")
