"""The baselines of docs/volume_results.md, from the `cgm` sweep. What is finished is reused.

python benchmarks/volume_results.py --data PATH/us_news
"""

import argparse
import logging

import pandas as pd
from tables import header, row

import jaxstock
from jaxstock.config.loading import run_config_file

NARROW_PAPER = {"model.width": 32, "model.hidden": 32}
SMALL_BERT = {"model.checkpoint": "google/bert_uncased_L-2_H-128_A-2", "model.max_rows": 10_000}
FIXED_LENGTH = {"train.epochs": 10, "train.steps_per_epoch": 500, "train.passes": 0}
FIGURES = {"accuracy_all": 3, "mse_all": 4, "accuracy": 3, "mse": 4}


def on_budget():
    """The sweep with a BERT that fits two cores, and the paper's network once for each head."""
    sweep = run_config_file("cgm", "sweeps")
    next(one for one in sweep["models"] if one["name"] == "finbert")["settings"] = SMALL_BERT
    for head in ("movement", "volume"):
        settings = NARROW_PAPER | {"model.head": head}
        sweep["models"].append(
            {"name": f"cgm_paper.{head}", "preset": "cgm_paper", "settings": settings}
        )
    return sweep


def spreads(metrics):
    """Each figure's mean over the seeds, with their standard deviation if there are several."""
    seeds = pd.DataFrame(metrics["seeds"], dtype=float)
    for name, digits in FIGURES.items():
        parts = pd.Series([seeds[name].mean(), seeds[name].std()]).dropna()
        yield " ± ".join(f"{part:.{digits}f}" for part in parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--out", default="runs/volume")
    options = parser.parse_args()
    logging.getLogger("jaxstock").setLevel(logging.ERROR)
    jaxstock.configure_devices()
    jaxstock.cache_compilation()
    overrides = {"news.delay_hours": 5, "phases.final": False} | FIXED_LENGTH
    runs = jaxstock.sweep(on_budget(), options.data, options.out, overrides=overrides)
    results = {f"`{run.config['name']}`": run.metrics for run in runs}

    header("Model", "Accuracy, all", "MSE, all", "Accuracy, selection", "MSE, selection")
    for label, metrics in results.items():
        row(label, *spreads(metrics))
        if label == "`cgm`":
            row("`cgm`, ensemble", *(f"{metrics[name]:.{n}f}" for name, n in FIGURES.items()))

    compared = ["`cgm`", "`no_news`", "`no_integration`", "`lightgbm_volume`", "`lstm`"]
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
