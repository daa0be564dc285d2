"""Yesterday's volume and side."""

from jaxstock.config import volume_config


def get_config():
    return volume_config("yesterday")
