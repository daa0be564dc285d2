"""STHAN-SR, with the default data and protocol."""

from jaxstock.config import ranking_config


def get_config():
    config = ranking_config("sthan_sr")
    config.train.weight_decay = 5e-4
    return config
