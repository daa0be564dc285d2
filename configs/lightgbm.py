"""LightGBM on each day's features."""

from jaxstock.config import ranking_config


def get_config():
    return ranking_config("lightgbm")
