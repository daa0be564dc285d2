"""The ranking table of docs/results.md. Finished studies are reused.

    python benchmarks/ranking_results.py --data PATH

PATH holds the folders `india` and `sp500`. The runs go to `runs/MARKET` and `runs/MARKET_ensemble`.
"""

import argparse
import logging
from pathlib import Path

import pandas as pd
from tables import header, row

import jaxstock

HELD_OUT_PHASES = 3  # of the development market


def ranking_rows(market, preset, metrics):
    phases = pd.DataFrame(metrics["phases"])[["ic", "rank_ic", "fill_rank_ic", "hit_rate_at_10"]]
    low, high = metrics["spread"]["rank_ic"]["interval"]
    row(market, f"`{preset}`", "all ten", *phases.mean(), f"{low:.3f} to {high:.3f}")
    if market == "india":
        row("", "", "first seven", *phases[:-HELD_OUT_PHASES].mean(), "")
        row("", "", "last three", *phases[-HELD_OUT_PHASES:].mean(), "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    logging.getLogger("jaxstock").setLevel(logging.ERROR)
    jaxstock.configure_devices()

    jaxstock.cache_compilation()
    studies = {
        market: jaxstock.train("levyhyper", data / market, f"runs/{market}").metrics
        for market in ("india", "sp500")
    }
    ensembles = {
        market: jaxstock.train("ensemble", data / market, f"runs/{market}_ensemble").metrics
        for market in studies
    }

    names = ("IC", "RankIC", "Tradable RankIC", "Hit rate at 10", "RankIC, 95% by phase")
    header("Market", "Preset", "Phases", *names)
    for market, metrics in studies.items():
        ranking_rows(market, "levyhyper", metrics)
        ranking_rows(market, "ensemble", ensembles[market])


if __name__ == "__main__":
    main()
