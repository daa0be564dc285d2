"""Configs: ml-collections for users to edit, checked into typed settings for the code.

These are what a preset starts from.
"""

from ml_collections import ConfigDict

from jaxstock.config.checking import default_config


def ranking_config(model: str) -> ConfigDict:
    """The data and protocol that `levyhyper` and its baselines share."""
    config = default_config(model)
    config.data.update(
        universe="members", year_long_features=True, rank_features=True, rank_labels=True
    )
    config.data.update(residual_features=True, label_from_open=0.5, peer_groups=True, clusters=0)
    config.phases.update(expanding=True, final=True)
    config.train.selection = "averaging"
    config.risk.update(calibrate=True, earnings=True)
    return config


def rich_ranking_config(model: str) -> ConfigDict:
    """With the many unranked features and the several labels of `levyhyper` and the trees."""
    config = ranking_config(model)
    config.data.update(extra_features="price_volume", rank_features=False)
    config.data.extra_labels = "standardised, ranked 1, ranked 5"
    config.data.seasoning_days = 60
    return config


def volume_config(model: str) -> ConfigDict:
    """The split, seeds, relations and training that the volume presets share."""
    config = default_config(model)
    config.phases.update(count=1, expanding=True, final=True)
    config.volume.update(universe="members", within_day=False)
    config.volume.update(slots="all", curve=True, earnings=True)
    config.volume.update(relations="residuals", min_correlation=0.1, neighbours=5)
    config.train.update(seeds=5, epochs=20, steps_per_epoch=250, passes=7.0, selection="averaging")
    return config
