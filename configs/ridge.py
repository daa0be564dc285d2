"""Ridge regression on each day's features."""

from jaxstock.config import ranking_config


def get_config():
    config = ranking_config("ridge")
    config.train.seeds = 1  # nothing in it is random
    return config
