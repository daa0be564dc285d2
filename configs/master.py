"""MASTER, with the default data and protocol."""

from jaxstock.config import ranking_config


def get_config():
    return ranking_config("master")
