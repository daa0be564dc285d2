"""The time and peak memory of `jaxstock.backtest` on simulated markets, by their number of stocks.

    python benchmarks/portfolio_scale.py [--stocks 500 5000] [--months 24] [--json FILE]

Each backtest has a fresh process, and is timed from Parquet files to its metrics. The scores are
made up with real skill, so that the optimiser trades.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import peer_jobs

import jaxstock


def skilful_scores(closes, ic=0.1, days=10):
    """A peek at the return of the coming days, in noise that lasts as long."""
    logs = pd.DataFrame(np.log(closes))
    coming = (logs.shift(-days) - logs).rank(axis=1, pct=True).sub(0.5).fillna(0) * 12**0.5
    draws = np.random.default_rng(0).normal(size=logs.shape)
    noise = pd.DataFrame(draws).rolling(days, min_periods=1).sum() / days**0.5
    return (ic * coming + noise).where(logs.notna()).to_numpy()


def write_market(stocks, months, folder):
    simulation = jaxstock.simulate(stocks=stocks, months=months)
    (folder / "data").mkdir()
    simulation.bars.to_parquet(folder / "data" / "bars.parquet")
    simulation.sectors.to_csv(folder / "data" / "sectors.csv", index=False)
    closes = simulation.bars.pivot(index="date", columns="ticker", values="close")
    scores = pd.DataFrame(skilful_scores(closes.to_numpy()), closes.index, closes.columns)
    scores.stack().dropna().reset_index(name="score").to_parquet(folder / "scores.parquet")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stocks", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--months", type=int, default=24)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    results = {}
    for stocks in options.stocks:
        with tempfile.TemporaryDirectory() as folder:
            write_market(stocks, options.months, Path(folder))
            figures = peer_jobs.run(sys.executable, peer_jobs.jaxstock_backtest, folder=folder)
        results[stocks] = figures | {"months": options.months}
    print(text := json.dumps(results, indent=1))
    if options.json:
        options.json.write_text(text + "\n")


if __name__ == "__main__":
    main()
