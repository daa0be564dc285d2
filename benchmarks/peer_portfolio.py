"""An optimised backtest of 500 stocks over 100 days, in cvxportfolio and in jaxstock.

Both are long-only and fully invested against equal weights, with a cap on each position, a spread
and square-root impact. cvxportfolio is given jaxstock's expected returns and factor model for each
day, so `speedup` compares policy and simulator alone; `speedup_with_set_up` charges jaxstock alone
for estimating them. Each runs in a fresh process. cvxportfolio's solvers are tried on the first
days, and the fastest whose weights agree is timed. Weights are compared after one step from the
same holdings, on every tenth day, and also along each side's own path. The paths part a little,
as cvxportfolio pays costs out of cash and lets the capital grow.
"""

import sys

import numpy as np
import pandas as pd
import peer_jobs
from portfolio_scale import skilful_scores

from jaxstock.market.books import books_of
from jaxstock.market.loading import load_market
from jaxstock.market.market import QUARTER
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.manager import Manager
from jaxstock.portfolio.outlook import Outlook
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.portfolio.simulator import Simulator

STOCKS = 500
DAYS = 100
HISTORY = 504  # days before the first trade, for the factor model and the scores' skill
TRIAL_DAYS = 12
TOLERANCE = 1e-4  # of a weight
# Sectors and volume are left without limits.
SETTINGS = PortfolioSettings(
    capital=1e8, max_active_weight=0.02, max_sector=1.0, max_participation=1.0
)
DAILY = {"solver": "CLARABEL", "ignore_dpp": True}
ACCURACY = ("tol_gap_abs", "tol_gap_rel", "tol_feas")
# OSQP cannot take the impact's cones, and SCS is twenty times as slow as these.
SOLVERS = {
    "clarabel": {"solver": "CLARABEL"},
    "clarabel, compiled daily": DAILY,
    "clarabel, compiled daily, 1e-6": DAILY | dict.fromkeys(ACCURACY, 1e-6),
    "clarabel, compiled daily, 1e-5": DAILY | dict.fromkeys(ACCURACY, 1e-5),
    "ecos": {"solver": "ECOS"},
}


def backtest_vs_cvxportfolio(data, python, scratch):
    write_inputs(data / "sp500", scratch)
    ours = peer_jobs.run(sys.executable, peer_jobs.jaxstock_optimised, folder=scratch)
    own = dict(np.load(scratch / "jaxstock.npz"))

    def peer(solver, days):
        options = {"folder": scratch, "days": days, "options": SOLVERS[solver]}
        return peer_jobs.run(python, peer_jobs.cvxportfolio_backtest, **options)

    kept = ("median_ms_a_day", "cpu_ms_a_day", "largest_weight_gap")
    trials = {solver: peer(solver, TRIAL_DAYS) for solver in SOLVERS}
    trials = {solver: {key: trial[key] for key in kept} for solver, trial in trials.items()}
    right = [solver for solver in trials if trials[solver]["largest_weight_gap"] < TOLERANCE]
    solver = min(right or trials, key=lambda solver: trials[solver]["cpu_ms_a_day"])
    theirs = peer(solver, DAYS)
    other = np.load(scratch / "cvxportfolio.npz")
    gaps = {name: float(f"{np.abs(other[name] - own[name]).max():.2g}") for name in other}
    ratio = ours["ms_a_day"] / theirs["ms_a_day"]
    with_set_up = ours["ms_a_day"] + 1e3 * ours["set_up_seconds"] / DAYS
    return {
        "what": " ".join(__doc__.split()),
        "cores": peer_jobs.CORES,
        "speedup": round(1 / ratio, 1),
        "cpu_speedup": round(theirs["cpu_ms_a_day"] / ours["cpu_ms_a_day"], 1),
        "speedup_with_set_up": round(theirs["ms_a_day"] / with_set_up, 1),
        "time_ratio": round(ratio, 4),
        "memory_ratio": round(ours["peak_mb"] / theirs["peak_mb"], 2),
        "cvxportfolio": theirs | {"solver": solver, "solvers_tried": trials},
        "jaxstock": ours,
        "agreement": {
            "days": DAYS,
            "stocks": own["weights"].shape[1],
            "factors": own["loadings"].shape[1],
            "turnover_a_day": round(own["traded"][1:].mean() / 2, 4),
            "tolerance": TOLERANCE,
            "largest_weight_gap": theirs["largest_weight_gap"],
            "largest_weight_gap_on_own_paths": gaps["weights"],
            "largest_return_gap_on_own_paths": gaps["net"],
        },
    }


def write_inputs(folder, scratch):
    """The most traded stocks that never lack a bar, as a new universe makes the peer recompile."""
    bars = pd.read_parquet(folder / "bars.parquet")
    dates = np.sort(bars["date"].unique())[-HISTORY - DAYS - 1 :]
    bars = bars[bars["date"].isin(dates) & (bars["volume"] > 0)]
    recent = bars[bars["date"] >= dates[HISTORY - QUARTER]]
    values = (recent["close"] * recent["volume"]).groupby(recent["ticker"], observed=True)
    tickers = values.min()[values.count() == QUARTER + DAYS + 1].nlargest(STOCKS).index
    bars[bars["ticker"].isin(tickers)].to_parquet(scratch / "bars.parquet")
    sectors = pd.read_csv(folder / "sectors.csv")
    sectors[sectors["ticker"].isin(tickers)].to_csv(scratch / "sectors.csv", index=False)


def loaded(folder):
    market = books_of(load_market(folder))
    return market, skilful_scores(market.close)


def set_up(market, scores):
    """The policy and the simulator, with all that they estimate before the first day."""
    is_traded = np.arange(len(scores))[:, None] >= HISTORY
    outlook = Outlook(market, np.where(is_traded, scores, np.nan))
    fills = Fills("same_close")  # as cvxportfolio trades
    simulator = Simulator(market, outlook, fills)
    manager = Manager(outlook, market.traded, SETTINGS, 1, HISTORY, earlier=scores)
    policy = manager.policy(SETTINGS, manager.risk_record(fills))
    _ = policy.gains(HISTORY), outlook.volatility, outlook.liquidity
    return policy, simulator


def peer_inputs(policy, simulator):
    outlook = policy.outlook
    days = simulator.days
    gains, holding_days = zip(*map(policy.gains, days), strict=True)
    risks = [policy.record.model.on(day) for day in days]
    return {
        "dates": outlook.market.dates[HISTORY:].to_numpy("M8[ns]"),
        "returns": outlook.market.close[days + 1] / outlook.market.close[days] - 1,
        "gains": gains,
        "loadings": [risk.loadings for risk in risks],
        "specific": [risk.specific for risk in risks],
        "volatility": outlook.volatility[days],
        "expected_volumes": outlook.liquidity[days],
        "volumes": outlook.traded_value[days],
        "cost_share": 2 / holding_days[0],  # a round trip, spread over the days held
        "rate": SETTINGS.rates[0],
        "aversion": SETTINGS.risk_aversion,
        "overweight": SETTINGS.max_active_weight,
        "capital": SETTINGS.capital,
    }
