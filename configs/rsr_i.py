"""RSR with implicit relation weights."""

from jaxstock.config import ranking_config


def get_config():
    return ranking_config("rsr_i")
