"""Runs the two sweeps on a budget that fits two cores, and records them in benchmarks/results.

    python benchmarks/comparison.py --data PATH [--market india] [--sweep levyhyper] [--only NAME...]

PATH holds the folders `india` and `sp500`. What is finished is not repeated.
"""

import argparse
import itertools
from pathlib import Path

import jaxstock
from jaxstock.config import run_config_file

RESULTS = Path(__file__).parent / "results"
MARKETS, SWEEPS = ("india", "sp500"), ("levyhyper_paper", "levyhyper")
NARROWED = {
    "dtml": {"model.width": 32},
    "master": {"model.width": 16},
    "rsr_e": {"model.width": 32},
    "rsr_i": {"model.width": 32},
    "estimate": {"model.width": 16, "model.graph_width": 8},
}
# An epoch of 100 steps takes every fifth day of a 24-month window.
STEPS = {"train.epochs": 5, "train.steps_per_epoch": 100}


def on_budget(name):
    sweep = run_config_file(name, "sweeps")
    for entry in sweep["models"]:
        by_day = "like" not in entry and (entry["name"], name) != ("levyhyper", "levyhyper")
        entry["settings"] = (
            entry.get("settings", {}) | NARROWED.get(entry["name"], {}) | (STEPS if by_day else {})
        )
    return sweep


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, default="runs/comparison")
    parser.add_argument("--market", choices=MARKETS, nargs="+", default=MARKETS)
    parser.add_argument("--sweep", choices=SWEEPS, nargs="+", default=SWEEPS)
    parser.add_argument("--only", nargs="+", help="trains these models, and records nothing")
    options = parser.parse_args()
    jaxstock.configure_devices()
    jaxstock.cache_compilation()
    overrides = {"train.seeds": 1, "phases.final": False}
    for name, market in itertools.product(options.sweep, options.market):
        out = options.out / f"{market}_{name}"
        runs = jaxstock.sweep(
            on_budget(name), options.data / market, out, overrides=overrides, only=options.only
        )
        if not options.only:
            record(runs, out)


if __name__ == "__main__":
    main()
