"""Five-day reversal."""

from jaxstock.config import ranking_config


def get_config():
    config = ranking_config("reversal")
    config.train.seeds = 1  # nothing in it is random
    return config
