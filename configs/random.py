"""Random scores: the null."""

from jaxstock.config import ranking_config


def get_config():
    return ranking_config("random")
