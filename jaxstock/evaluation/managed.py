"""The managed portfolio's backtest, judged against its benchmark."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.errors import require
from jaxstock.evaluation.active import active_figures, worst_drawdowns
from jaxstock.evaluation.attribution import Journal
from jaxstock.evaluation.summary import performance
from jaxstock.features.ranks import daily_ranks
from jaxstock.market.market import Daily, Grid
from jaxstock.portfolio.limits import stated_limits
from jaxstock.portfolio.manager import Manager
from jaxstock.portfolio.optimised import Optimised
from jaxstock.portfolio.policy import Policy
from jaxstock.portfolio.risk_record import RiskRecord
from jaxstock.portfolio.settings import INVESTED, USUAL_STOCKS, PortfolioSettings
from jaxstock.portfolio.simulator import Ledger, Simulator

_FOLLOWS_SCORES = 0.9  # of the mean rank of score that the portfolio holds without caps


class Trial(NamedTuple):
    """One backtest of the managed portfolio."""

    ledger: Ledger
    weights: Grid
    net: Daily
    benchmark: Daily
    figures: dict[str, Any]
    policy: Policy
    record: RiskRecord
    journal: Journal  # empty unless it was asked for


def run_managed(
    manager: Manager,
    simulator: Simulator,
    settings: PortfolioSettings | None = None,
    journalled: bool = False,
) -> Trial:
    settings = settings or manager.settings
    market = simulator.market
    record = manager.risk_record(simulator.fills)
    policy = manager.policy(settings, record)
    journal = Journal(market, record)
    observers: list[Callable] = [journal.book] if journalled else []
    if journalled or settings.max_tracking_error:
        observers.append(record.book)
    ledger, weights = simulator.run(policy, observers)
    net = ledger.net(settings.cost_bps)
    benchmark = _benchmark_returns(manager, simulator)
    figures = active_figures(net, benchmark, market.periods_per_year)
    figures["turnover"] = pd.Series(ledger.traded).mean() / 2
    return Trial(ledger, weights, net, benchmark, figures, policy, record, journal)


def describe(manager: Manager, simulator: Simulator, trial: Trial) -> dict[str, Any]:
    """The figures of `managed` in `metrics.json`, of a trial that was journalled."""
    periods = simulator.market.periods_per_year
    held = (trial.weights != 0).sum(1)
    of_weights = _benchmark_returns(manager, simulator, of_weights=True)
    a_year = periods / len(trial.net)
    parts = {name: total * a_year for name, total in trial.journal.factor_returns().items()}
    parts["selection"] = (trial.ledger.gross - of_weights).mean() * periods - sum(parts.values())
    parts["costs"] = (trial.net - trial.ledger.gross).mean() * periods
    parts["index_gap"] = (of_weights - trial.benchmark).mean() * periods
    return trial.figures | {
        "policy": manager.settings.policy,
        "dates": [f"{date:%Y-%m-%d}" for date in trial.ledger.dates[[0, -1]]],
        "benchmark": _describe_benchmark(manager, simulator, trial.benchmark - of_weights),
        "benchmark_return": trial.benchmark.mean() * periods,
        "forecast_tracking_error": np.sqrt(np.mean(trial.record.variances) * periods),
        "risk_scale": trial.record.scale(len(simulator.market.dates)),
        "active_share": trial.journal.active_share,
        "stocks": held.mean(),
        "attribution": parts,
        "exposures": trial.journal.exposures(),
        "fills": _by_fill(manager, simulator, trial),
        **_describe_optimiser(manager, simulator, trial),
    }


def drawdowns(simulator: Simulator, trial: Trial) -> list[dict[str, Any]]:
    start = simulator.market.dates[simulator.days[0] + simulator.fills.delay]
    return worst_drawdowns(pd.Series(trial.net, trial.ledger.dates), start)


def capacity(manager: Manager, simulator: Simulator) -> list[dict[str, float]]:
    """Up to the capital at which the caps on volume keep the portfolio from following its scores.

    Beyond it the holdings are stale, and their return is the market's, not the ranking's. The
    optimiser follows them less on purpose as it grows, so it goes on while it can stay invested.
    """
    outlook = simulator.outlook
    portfolio = manager.settings
    values = outlook.liquidity[~np.isnan(outlook.scores) & (outlook.liquidity > 0)]
    if not len(values):
        return []
    scores = outlook.scores[simulator.days]
    ranks = np.nan_to_num(daily_ranks(scores, ~np.isnan(scores)))
    adapts = portfolio.policy == "optimised"
    # Powers of ten, up to where a position is a day's trading. The least meets no cap.
    highest = round(np.log10(np.median(values) * (portfolio.longs or USUAL_STOCKS)))
    # An account's lots and least order have no bearing on how much money the scores can take.
    portfolio = dataclasses.replace(portfolio, lot=1, min_order=0)
    rows = []
    exposures = []
    for capital in 10.0 ** np.arange(highest - (2 if adapts else 4), highest + 1 + adapts):
        trial = run_managed(manager, simulator, dataclasses.replace(portfolio, capital=capital))
        invested = trial.weights.clip(0).sum(1).mean()
        exposures.append((trial.weights * ranks).sum())
        if adapts and invested < INVESTED and not portfolio.neutral:
            break
        if not adapts and exposures[0] > 0 and exposures[-1] < _FOLLOWS_SCORES * exposures[0]:
            break
        results = performance(trial.net, outlook.market.periods_per_year) | trial.figures
        rows.append({"capital": capital, "invested": invested} | results)
    return rows


def _benchmark_returns(manager: Manager, simulator: Simulator, of_weights: bool = False) -> Daily:
    levels = manager.benchmark.levels(simulator.market, simulator.fills, of_weights)
    fills = simulator.days + simulator.fills.delay
    return levels[fills + 1] / levels[fills] - 1


def _describe_benchmark(manager: Manager, simulator: Simulator, gaps: Daily) -> dict[str, Any]:
    """`gaps` are its returns less those of its weights."""
    benchmark = manager.benchmark
    about = benchmark.about()
    if (listed := simulator.market.index_weights) is not None and not manager.settings.is_neutral:
        about["unlisted_days"] = np.isnan(listed[simulator.days]).all(1).sum()
    if benchmark.index_levels is not None:
        missing = np.isnan(benchmark.index_levels[simulator.days + simulator.fills.delay + 1])
        gap = active_figures(gaps, np.zeros(1), simulator.market.periods_per_year)
        about["missing_days"] = missing.sum()
        about |= {"tracking_error": gap["tracking_error"], "lag": -gap["excess_return"]}
    return about


def _by_fill(manager: Manager, simulator: Simulator, trial: Trial) -> list[dict[str, Any]]:
    """Its own fill, then the next open and the next close, as the data allows."""
    own = simulator.fills
    market = simulator.market
    rows = {own.fill: trial.figures}
    for fill in ("next_open", "next_close"):
        fills = dataclasses.replace(own, fill=fill).on(market, own.lag)
        if fills.fill not in rows:
            other = Simulator(market, simulator.outlook, fills)
            rows[fills.fill] = run_managed(manager, other).figures
    return [{"fill": fill} | figures for fill, figures in rows.items()]


def _describe_optimiser(manager: Manager, simulator: Simulator, trial: Trial) -> dict[str, Any]:
    policy = trial.policy
    if not isinstance(policy, Optimised):
        return {}
    settings = manager.settings
    days = np.intersect1d(simulator.days, simulator.outlook.scored_days)
    broken = [
        f"portfolio.{name}"
        for name, count in policy.breaches.items()
        if getattr(settings, name) and count > len(days) / 2
    ]
    require(
        not broken,
        f"{stated_limits(settings)} cannot all hold: {' and '.join(broken)} would be passed on "
        "most days. Loosen one of them.",
    )
    last = len(simulator.market.dates) - 1
    # As of the end of the last period, which no later day of the data may change.
    end = min(simulator.days[-1] + simulator.fills.delay + 1, last)
    skill = manager.skill_on(end, simulator.fills)._asdict() | {
        "date": f"{simulator.market.dates[end]:%Y-%m-%d}",
        "stated_ic": settings.ic or None,
        "shown": np.mean([manager.skill_on(day, simulator.fills).is_shown for day in days]),
    }
    breaches = [
        {"setting": name, "days": count, "stated": bool(getattr(settings, name))}
        for name, count in policy.breaches.most_common()
    ]
    figures = {"skill": skill, "breaches": breaches, "decisions": len(days)}
    if not settings.neutral:  # which holds only what has a score
        figures |= {"coverage": manager.coverage(days), "invested": trial.weights.sum(1).mean()}
    return figures
