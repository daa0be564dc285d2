"""12-1 momentum."""

from jaxstock.config import ranking_config


def get_config():
    config = ranking_config("momentum")
    config.train.seeds = 1  # nothing in it is random
    return config
