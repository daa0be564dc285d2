"""The default CGM. docs/cgm.md gives the reason for each departure from the paper."""

from jaxstock.config import volume_config


def get_config():
    config = volume_config("cgm")
    config.model.head = "both"
    config.model.classes = 3
    config.model.width = 16
    config.model.hidden = 128
    config.model.dcca_width = 4
    config.model.dcca_weight = 0.01
    config.model.tune_words = False
    config.model.extras = True
    return config
