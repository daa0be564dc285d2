"""LightGBM with CGM's context, news counts and calendar. Needs the `lightgbm` extra."""

from jaxstock.config import volume_config


def get_config():
    return volume_config("lightgbm_volume")
