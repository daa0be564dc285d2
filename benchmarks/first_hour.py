"""The paper's own setting, the first hour after the night's news, for docs/volume_results.md.

python benchmarks/first_hour.py --data DATA
"""

import argparse
import logging
from pathlib import Path

import pandas as pd
from tables import header, row
from volume_results import FIGURES, spreads

import jaxstock
from jaxstock.config.loading import run_config_file

SPLIT = {
    "volume.slots": "1",
    "news.delay_hours": 5,
    "phases.validation_start": "2018-03-26",
    "phases.test_start": "2018-04-02",
    "phases.final": False,
}
# Five weeks of training are a fraction of one usual epoch.
SHORT = {"train.steps_per_epoch": 25}
FULL_WIDTH = {"train.seeds": 1, "train.epochs": 7, "model.head": "both"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--out", default="runs/first_hour", type=Path)
    options = parser.parse_args()
    logging.getLogger("jaxstock").setLevel(logging.ERROR)
    jaxstock.configure_devices()
    jaxstock.cache_compilation()
    bars = pd.read_parquet(options.data / "us_hourly" / "bars_2018.parquet")
    covered = pd.read_parquet(options.data / "us_news" / "bars.parquet")["ticker"]
    bars = bars[bars["ticker"].isin(covered)]
    news = pd.read_parquet(options.data / "us_news" / "news.parquet")
    news = news[news["timestamp"] < "2018-04-21"]

    ablations = (one for one in run_config_file("cgm", "sweeps")["models"] if "like" in one)
    models = {"cgm": ("cgm", {})} | {one["name"]: ("cgm", one["settings"]) for one in ablations}
    models |= {name: (name, {}) for name in ("yesterday", "moving_average")}
    models["cgm_paper"] = "cgm_paper", FULL_WIDTH
    header("Model", *FIGURES)
    for name, (preset, changes) in models.items():
        settings = {"news": news, "overrides": SPLIT | SHORT | changes, "progress": False}
        metrics = jaxstock.train(preset, bars, options.out / name, **settings).metrics
        row(f"`{name}`", *spreads(metrics))
    print(f"\n{metrics['rows_all']:,} stock-days, and {metrics['rows']:,} in the selection.")


if __name__ == "__main__":
    main()
