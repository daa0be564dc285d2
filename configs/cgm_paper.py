"""CGM as its paper has it. `--config.model.head=volume` trains the other head."""

from jaxstock.config import volume_config


def get_config():
    config = volume_config("cgm")
    config.name = "cgm_paper"
    config.volume.update(universe="all", relations="levels", min_correlation=0.6, neighbours=0)
    config.volume.update(slots="1", curve=False, earnings=False)
    config.train.update(epochs=10, steps_per_epoch=500, passes=0.0, selection="early_stopping")
    return config
