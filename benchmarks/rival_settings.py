"""Each rival's preset and settings on the public benchmarks. docs/baselines.md has the reasons.

The networks have their authors' inputs and sizes, less any look-ahead; nothing was chosen on data
after 2016. The trees are untuned. The protocols add their dates, horizon and lag.
"""

# Spelt out, so that no row moves with the presets' shared defaults.
PLAIN = {
    "data.universe": "members",
    "data.own_features": "",
    "data.rank_features": False,
    "data.neutral_to": "",
    "data.seasoning_days": 0,
    "data.label_from_open": 0.0,
    "data.peer_groups": False,
    "data.clusters": 0,
    "train.seeds": 1,
}
NETWORK = PLAIN | {
    "train.selection": "averaging",
    "train.block_days": 1,
    "train.steps_per_epoch": 1000,
    "train.epochs": 100,
    "train.learning_rate": 1e-3,
}

ALPHA158 = {"data.features": "alpha158", "data.labels": "standardised"}
ALPHA360 = {"data.features": "daily_bar", "data.labels": "ranked"}
CSI300 = NETWORK | {"model.batch_stocks": 304}  # every member, and none of the 486 other stocks
MASTER = CSI300 | ALPHA158 | {"model.width": 64, "train.learning_rate": 3e-4, "train.passes": 4.0}
ALPHA158_GRU = CSI300 | ALPHA158 | {"model.window": 8, "train.learning_rate": 2e-4}
# Plain trees on Alpha158 alone, whatever the preset adds.
TREES = {"model.trees": 300, "model.leaves": 63, "model.learning_rate": 0.03, "model.stride": 1}
TREES |= {"model.bar_days": 0, "model.max_rows": 0, "model.random_splits": False}
TREES |= {"model.leaf_rows": 500, "model.leaf_penalty": 0.0, "model.feature_share": 0.3}
NASDAQ = NETWORK | {
    "data.features": "moving_averages",
    "data.labels": "standardised",
    "train.steps_per_epoch": 750,
    "train.passes": 4.0,
}

RIVALS = {
    "qlib": {
        "plain_trees": ("lightgbm", PLAIN | ALPHA158 | TREES),
        "gru": ("gru", CSI300 | ALPHA360 | {"model.window": 60, "train.passes": 3.0}),
    },
    "master": {
        "master_width_64": ("master", MASTER),
        "gru": ("gru", ALPHA158_GRU | {"train.passes": 3.0}),
    },
    "nasdaq": {
        "levyhyper_from_close": ("levyhyper", {"data.label_from_open": 0.0}),
        "rsr_i": ("rsr_i", NASDAQ),
        "sthan_sr": ("sthan_sr", NASDAQ | {"model.window": 4}),
        "stockmixer": ("stockmixer", NASDAQ),
        "gru": ("gru", NASDAQ | {"model.window": 16, "model.batch_stocks": 400}),
    },
}
