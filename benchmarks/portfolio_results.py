"""The portfolio tables of docs/results.md. Finished studies are reused.

    python benchmarks/portfolio_results.py --data PATH

PATH holds the folders `csi300`, `india` and `sp500`. The studies are those of `public.py qlib` and
`ranking_results.py`.
"""

import argparse
import logging
from pathlib import Path

import kept_runs
import numpy as np
import pandas as pd
from protocols import PROTOCOLS
from ranking_results import HELD_OUT_PHASES
from tables import header, row

import jaxstock
from jaxstock.evaluation.active import active_figures

POLICIES = ("optimised", "topk_dropout", "top")
RANDOM_DRAWS = 5


def studies(data):
    ensemble = kept_runs.our_rows(PROTOCOLS["qlib"])["ensemble"]
    scores = kept_runs.trained(ensemble, PROTOCOLS["qlib"], data, Path("runs/public"))
    return {"csi300": jaxstock.load_run(scores.parents[1])} | {
        market: jaxstock.train("levyhyper", data / market, f"runs/{market}")
        for market in ("india", "sp500")
    }


def policy_row(market, policy, managed):
    fills = {own["fill"]: own for own in managed["fills"]}
    cells = [
        f"{fills[fill]['excess_return']:.1%} / {fills[fill]['information_ratio']:.2f}"
        for fill in ("next_close", "next_open")
    ]
    low, high = fills["next_close"]["information_ratio_interval"]
    risk = f"{managed['tracking_error']:.1%} / {managed['forecast_tracking_error']:.1%}"
    size = f"{managed['turnover']:.1%}", f"{managed['stocks']:.0f}"
    row(market, f"`{policy}`", cells[0], f"{low:.1f} to {high:.1f}", cells[1], risk, *size)


def policies(runs, data):
    fills = "Next close: excess / IR", "IR, 95%", "Next open: excess / IR"
    header("Market", "Policy", *fills, "Tracking error / forecast", "Turnover", "Stocks")
    for market, run in runs.items():
        for policy in POLICIES:
            result = jaxstock.backtest(run, data / market, overrides={"portfolio.policy": policy})
            policy_row(market, policy, result.metrics["managed"])


def held_out(run, data):
    """The phases that nothing was chosen on, also where fills are harder to doubt."""
    start = pd.Timestamp(run.manifest["phases"][-HELD_OUT_PHASES]["test"][0])
    at_close = {"backtest.fill": "next_close"}
    cases = {
        "At the next open": {},
        "At the next close": at_close,
        "At the close after that": at_close | {"data.label_lag": 2},
        "At the next close, in the 60 most traded stocks": at_close
        | {"data.universe": "CSTop(Mean($amount, 60), 60)"},
    }
    header("Filled", "Excess return", "Information ratio")
    for name, overrides in cases.items():
        table = jaxstock.backtest(run.predictions, data, overrides=overrides).table
        late = table[table["date"] > start]
        a_year = len(late) / (late["date"].iloc[-1] - start).days * 365.25
        returns = (late[column].to_numpy() for column in ("managed, net", "benchmark"))
        figures = active_figures(*returns, a_year)
        row(name, f"{figures['excess_return']:.1%}", f"{figures['information_ratio']:.2f}")


def random_scores(runs, data):
    """On the study's own days and stocks."""
    header("Market", "Excess return of each draw", "Days with bets")
    for market, run in runs.items():
        keys = run.predictions[["date", "ticker"]]
        draws = [np.random.default_rng(seed).normal(size=len(keys)) for seed in range(RANDOM_DRAWS)]
        results = [
            jaxstock.backtest(keys.assign(score=draw), data / market).metrics["managed"]
            for draw in draws
        ]
        excess = ", ".join(f"{own['excess_return']:.2%}" for own in results)
        row(market, excess, f"{np.mean([own['skill']['shown'] for own in results]):.1%}")


def capacity(runs):
    header("Market", "Capital", "Invested", "Excess return", "Information ratio")
    for market, run in runs.items():
        for own in run.metrics["capacity"]:
            shares = f"{own['invested']:.0%}", f"{own['excess_return']:.1%}"
            row(market, f"{own['capital']:,.0f}", *shares, f"{own['information_ratio']:.2f}")


def papers_portfolios(runs):
    names = "Return, 0 bp", "Sharpe, 0 / 10 / 20 bp", "Drawdown, 10 bp", "Turnover"
    header("Market", "Portfolio", *names)
    for market in ("india", "sp500"):
        results = pd.DataFrame(runs[market].metrics["backtest"])
        for portfolio, costs in results.set_index("cost_bps").groupby("portfolio", sort=False):
            shares = costs["annual_return"][0], costs["max_drawdown"][10], costs["turnover"][0]
            gain, drawdown, turnover = (f"{share:.0%}" for share in shares)
            sharpe = " / ".join(f"{value:.2f}" for value in costs["sharpe"])
            row(market, portfolio, gain, sharpe, drawdown, turnover)


def doubtful_prices(runs):
    header("Market", "Doubtful moves", "Managed, 10 bp", "Without them")
    for market, run in runs.items():
        if doubts := run.metrics["doubts"]:
            [managed] = [own for own in doubts["portfolios"] if own["portfolio"] == "managed"]
            returns = (f"{managed[name]:.1%}" for name in ("annual_return", "without"))
            row(market, str(doubts["count"]), *returns)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    logging.getLogger("jaxstock").setLevel(logging.ERROR)
    jaxstock.configure_devices()
    jaxstock.cache_compilation()

    runs = studies(data)
    policies(runs, data)
    held_out(runs["india"], data / "india")
    random_scores(runs, data)
    capacity(runs)
    papers_portfolios(runs)
    doubtful_prices(runs)


if __name__ == "__main__":
    main()
