"""FinBERT fine-tuned on the headlines. Needs the `finbert` extra."""

from jaxstock.config import volume_config


def get_config():
    return volume_config("finbert")
