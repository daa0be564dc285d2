"""The development table of docs/results.md: variants of both presets on the first seven phases.

    python benchmarks/choices.py --data PATH/india

The last three phases of that market are never scored here. Finished studies are reused.
"""

import argparse
import logging

import numpy as np
from tables import header, row

import jaxstock

DEVELOPMENT = {"phases.end": "2012-12", "phases.count": 7, "train.seeds": 2}
VARIANTS = [
    ("levyhyper", {}),
    ("levyhyper", {"train.learning_rate": 1e-3}),
    ("levyhyper", {"train.steps_per_epoch": 10}),
    ("levyhyper", {"model.sparsity_weight": 0.0}),
    ("levyhyper", {"train.selection": "early_stopping"}),
    ("levyhyper_paper", {"train.learning_rate": 1e-3}),
    ("levyhyper_paper", {"train.learning_rate": 1e-4}),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    options = parser.parse_args()
    logging.getLogger("jaxstock").setLevel(logging.ERROR)
    jaxstock.configure_devices()

    header("Preset", "Change", "Validation", "RankIC", "RankIC from the fill")
    for preset, change in VARIANTS:
        overrides = DEVELOPMENT | {"backtest.fill": "next_open"} | change
        metrics = jaxstock.train(preset, options.data, overrides=overrides, progress=False).metrics
        kept = [run["validation"][run["kept_epoch"] - 1] for run in metrics["training"]]
        label = ", ".join(f"`{name}={value}`" for name, value in change.items()) or "none"
        row(f"`{preset}`", label, np.mean(kept), metrics["rank_ic"], metrics["fill_rank_ic"])


if __name__ == "__main__":
    main()
