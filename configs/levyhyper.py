"""The default LévyHyper. docs/levyhyper.md gives the reason for each departure from the paper."""

from jaxstock.config import ranking_config


def get_config():
    config = ranking_config("levyhyper")

    config.model.encoder = "sliding"
    config.model.width = 16
    config.model.heads = 2
    config.model.hidden = 32
    config.model.peer_channels = 16
    config.model.chebyshev_terms = 2
    config.model.centres = 16
    config.model.membership_over = "centres"
    config.model.jump_target = "next_day"
    config.model.sparsity = "entropy"

    config.train.block_days = 61
    config.train.epochs = 8
    config.train.steps_per_epoch = 20
    config.train.learning_rate = 3e-3
    config.risk.enabled = True
    return config
