"""Reasons to distrust a result: it is too good, or it rests on doubtful prices."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxstock.evaluation.metrics import rank_information_coefficient
from jaxstock.evaluation.summary import Scorecard, performance
from jaxstock.market.books import without_doubts
from jaxstock.market.market import Grid
from jaxstock.portfolio.settings import MANAGED
from jaxstock.portfolio.simulator import Ledger, Simulator

# About twice the best that real markets have given, for the lower end of a 95% interval.
_IMPLAUSIBLE_RANK_IC = 0.2
_IMPLAUSIBLE_SHARPE = 4.0
_MATERIAL = 0.01  # of annual return


def is_too_good(figures: Mapping[str, Any], years: float) -> bool:
    least_sharpe = figures["net"][MANAGED]["sharpe"] - 2 / np.sqrt(max(years, 1e-6))
    return ranks_too_well(figures) or bool(least_sharpe > _IMPLAUSIBLE_SHARPE)


def ranks_too_well(figures: Mapping[str, Any]) -> bool:
    intervals = [figures["spread"][name]["daily_interval"] for name in ("rank_ic", "fill_rank_ic")]
    return any(interval[0] > _IMPLAUSIBLE_RANK_IC for interval in intervals if interval)


def suspect_features(
    features: Iterable[tuple[str, Grid]], scorecard: Scorecard
) -> list[dict[str, Any]]:
    """Those that alone foretell the next day's or the horizon's return too well, worst first."""
    suspects = []
    for name, values in features:
        found = []
        for returns in (scorecard.next_returns, scorecard.returns):
            daily = pd.Series(rank_information_coefficient(values[scorecard.days], returns))
            low, high = scorecard.interval(daily) or (0, 0)
            if max(low, -high) > _IMPLAUSIBLE_RANK_IC:
                found.append(daily.mean())
        if found:
            suspects.append({"feature": name, "rank_ic": max(found, key=abs)})
    return sorted(suspects, key=lambda suspect: -abs(suspect["rank_ic"]))


def weigh_doubts(
    simulator: Simulator,
    repeat: Callable[[Simulator], dict[str, Ledger]],
    ledgers: dict[str, Ledger],
    cost_bps: float,
) -> dict[str, Any] | None:
    """Each portfolio's annual return with and without the doubtful moves, the most changed first.

    The move that is named is the largest of those on the days that changed that one the most.
    """
    market = simulator.market
    dates = ledgers[MANAGED].dates
    if len(dates) < 2:
        return None
    moves = market.doubts[market.doubts["date"].between(market.dates[simulator.days[0]], dates[-1])]
    if moves.empty:
        return None
    others = repeat(Simulator(without_doubts(market), simulator.outlook, simulator.fills))

    def annual(ledger: Ledger) -> float:
        return performance(ledger.net(cost_bps), market.periods_per_year)["annual_return"]

    real = {name: annual(ledger) for name, ledger in ledgers.items()}
    cleared = {name: annual(ledger) for name, ledger in others.items()}
    names = sorted(real, key=lambda name: -abs(real[name] - cleared[name]))
    effects = pd.Series(np.abs(ledgers[names[0]].gross - others[names[0]].gross), dates)
    moves["effect"] = moves["date"].map(effects).fillna(0)
    moves["size"] = np.log1p(moves["return"]).abs()
    named = moves.nlargest(1, ["effect", "size"]).iloc[0]
    return {
        "count": len(moves),
        "material": bool(abs(real[names[0]] - cleared[names[0]]) > _MATERIAL),
        "portfolios": [
            {"portfolio": name, "annual_return": real[name], "without": cleared[name]}
            for name in names
        ],
        "ticker": named["ticker"],
        "date": f"{named['date']:%Y-%m-%d}",
        "return": named["return"],
    }
