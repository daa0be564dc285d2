"""News over the price relations, with no bars."""

from jaxstock.config import volume_config


def get_config():
    return volume_config("lstm_rgcn")
