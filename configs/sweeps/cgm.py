"""The CGM paper's study: the model, its baselines and its ablations."""

RATES = {"train.learning_rate": [1e-3, 3e-3, 3e-4]}
ABLATIONS = ("no_news", "no_dcca", "no_integration", "no_volume_graph", "no_price_graph")


def get_config():
    return {
        "trials": 3,
        "models": [
            *({"name": name, "grid": RATES} for name in ("cgm", "lstm", "lstm_svm", "lstm_rgcn")),
            {"name": "lightgbm_volume", "grid": {"model.leaves": [31, 15, 63]}},
            {"name": "random_forest", "grid": {"model.leaf_rows": [20, 5, 80]}},
            {"name": "svm", "grid": {"model.penalty": [1.0, 5.0, 0.2]}},
            {"name": "linear", "grid": {"model.penalty": [1.0, 100.0, 10_000.0]}},
            {"name": "finbert", "grid": {"model.learning_rate": [1e-4, 3e-5, 3e-4]}},
            *({"name": name} for name in ("yesterday", "moving_average", "random_volume")),
            *(
                {"name": name, "like": "cgm", "settings": {f"model.{name}": True}}
                for name in ABLATIONS
            ),
        ],
    }
