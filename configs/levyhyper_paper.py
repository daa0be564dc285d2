"""LévyHyper as its paper prints it."""

from jaxstock.config import default_config


def get_config():
    config = default_config("levyhyper")
    config.name = "levyhyper_paper"
    config.phases.final = True
    config.backtest.fill = "same_close"
    config.risk.calibrate = True
    config.risk.earnings = True
    return config
