"""LévyHyper, its baselines and its ablations, all on the default features and protocol."""

RATES = {"train.learning_rate": [1e-3, 3e-3, 3e-4]}
NETWORKS = ("dtml", "master", "rsr_e", "rsr_i", "rt_gcn", "sthan_sr", "estimate")
ABLATIONS = (
    "no_levy",
    "no_fusion",
    "no_conv",
    "no_regime",
    "no_jump_loss",
    "hawkes",
    "static_only",
    "single_scale",
)


def get_config():
    return {
        "trials": 3,
        "models": [
            {"name": "levyhyper", "grid": {"train.learning_rate": [3e-3, 1e-3, 1e-2]}},
            *({"name": name, "grid": RATES} for name in NETWORKS),
            {"name": "ridge", "grid": {"model.penalty": [0.01, 0.1, 1.0]}},
            {"name": "lightgbm", "grid": {"model.leaves": [15, 7, 31]}},
            *({"name": name} for name in ("momentum", "reversal", "random")),
            *({"name": name, "like": "levyhyper", "settings": {f"model.{name}": True}} for name in ABLATIONS),
        ],
    }
