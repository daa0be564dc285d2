"""A random forest on the flattened window."""

from jaxstock.config import volume_config


def get_config():
    return volume_config("random_forest")
