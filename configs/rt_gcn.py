"""RT-GCN, with time-aware relations."""

from jaxstock.config import ranking_config


def get_config():
    return ranking_config("rt_gcn")
