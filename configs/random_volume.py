"""A random side: the null."""

from jaxstock.config import volume_config


def get_config():
    return volume_config("random_volume")
