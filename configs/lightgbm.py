"""LightGBM on each day's features and the week's bars."""

from jaxstock.config import rich_ranking_config


def get_config():
    config = rich_ranking_config("lightgbm")
    config.data.extra_features = "price_volume, against_vwap"
    config.data.extra_labels = "standardised, ranked 1"
    config.model.update(bar_days=5, stride=1, max_rows=600_000)
    config.model.update(trees=400, leaves=63, learning_rate=0.04)
    config.model.update(leaf_rows=200, leaf_penalty=100.0, feature_share=0.2, random_splits=True)
    return config
