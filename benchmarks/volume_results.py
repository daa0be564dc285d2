"""The volume tables of docs/results.md. Finished studies are reused.

python benchmarks/volume_results.py --data PATH/us_news
"""

import argparse
import logging

import pandas as pd
from tables import header, row

import jaxstock

ABLATIONS = ("no_news", "no_dcca", "no_integration", "no_volume_graph", "no_price_graph")
NARROW_PAPER = {"model.width": 32, "model.hidden": 32}
SMALL_BERT = {"model.checkpoint": "google/bert_uncased_L-2_H-128_A-2", "model.max_rows": 10_000}
# A row's label, its preset, and the changes for each study that it takes figures from.
ROWS = [
    ("`cgm`", "cgm", [{}]),
    *((f"`{name}`", name, [{}]) for name in ("lightgbm_volume", "lstm", "lstm_svm", "lstm_rgcn")),
    *((f"`{name}`", name, [{}]) for name in ("random_forest", "svm", "linear")),
    ("`finbert`, run on a two-layer BERT", "finbert", [SMALL_BERT]),
    *((f"`{name}`", name, [{}]) for name in ("yesterday", "moving_average", "random_volume")),
    *((f"`cgm`, `{name}`", "cgm", [{f"model.{name}": True}]) for name in ABLATIONS),
    (
        "`cgm_paper`, width 32",
        "cgm_paper",
        [NARROW_PAPER | {"model.head": head} for head in ("movement", "volume")],
    ),
]
FIGURES = {"accuracy": 3, "mse": 4, "accuracy_all": 3, "mse_all": 4}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    data = parser.parse_args().data
    logging.getLogger("jaxstock").setLevel(logging.ERROR)
    jaxstock.configure_devices()

    def study(preset, changes):
        overrides = {"news.delay_hours": 5} | changes
        return jaxstock.train(preset, data, overrides=overrides, progress=False).metrics

    results = {}
    header("Model", "Accuracy, selection", "MSE, selection", "Accuracy, all", "MSE, all")
    for label, preset, variants in ROWS:
        studies = [study(preset, changes) for changes in variants]
        seeds = pd.concat(pd.DataFrame(metrics["seeds"], dtype=float) for metrics in studies)
        spreads = ((seeds[name].dropna(), digits) for name, digits in FIGURES.items())
        row(label, *(f"{x.mean():.{n}f} ± {x.std():.{n}f}" if len(x) else "" for x, n in spreads))
        results[label] = studies[0]
        if label == "`cgm`":
            row("`cgm`, ensemble", *(f"{studies[0][name]:.{n}f}" for name, n in FIGURES.items()))

    compared = [
        "`cgm`",
        "`cgm`, `no_news`",
        "`cgm`, `no_integration`",
        "`lightgbm_volume`",
        "`lstm`",
    ]
    for analysis, key in (("neighbours", "group"), ("thresholds", "threshold")):
        header(key.capitalize(), "Stock-days", *compared)
        for groups in zip(*(results[label][analysis] for label in compared), strict=True):
            if groups[0]["rows"]:
                row(
                    str(groups[0][key]),
                    f"{groups[0]['rows']:,}",
                    *(one["accuracy"] for one in groups),
                )


if __name__ == "__main__":
    main()
