"""Several models' forecasts measured on the days and stocks that all of them have."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.evaluation import statistics, volume
from jaxstock.evaluation.active import active_figures
from jaxstock.evaluation.summary import Scorecard, performance, summarise_ledgers
from jaxstock.market.market import Mask
from jaxstock.portfolio.equal_weights import UNIVERSE, paper_policies
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.outlook import Outlook
from jaxstock.portfolio.simulator import Simulator

_SIGNIFICANCE = 0.05
_ROUNDING = 1e-6  # the same scores, saved in another form, differ by less
_WHOLE = 0.99  # of the benchmark's stocks


class Measured(NamedTuple):
    figures: dict[str, Any]
    daily: pd.DataFrame  # indexed by phase; what the paired tests compare


def measure_ranking(outlook: Outlook, universe: Mask, scorecard: Scorecard) -> Measured:
    daily = scorecard.with_residuals(outlook.scores)
    simulator = Simulator(outlook.market, outlook, scorecard.fills)
    ledgers = simulator.ledgers(paper_policies(simulator, universe))
    figures = scorecard.summarise(daily) | {"backtest": summarise_ledgers(ledgers, outlook.market)}
    return Measured(figures, daily[["ic", "rank_ic", "fill_rank_ic"]])


def measure_benchmark(
    outlook: Outlook, universe: Mask, scored: Mask, fills: Fills
) -> tuple[dict[str, Any], pd.DatetimeIndex]:
    """Its stocks a day, and the days on which the portfolios' periods end.

    Where the `scored` stocks are only a part of it, they are measured in equal weights too.
    """
    market = outlook.market
    simulator = Simulator(market, outlook, fills)
    ledger, _ = simulator.run(paper_policies(simulator, scored & market.traded)[UNIVERSE])
    days = outlook.scored_days
    is_part = (universe & scored)[days].sum() < _WHOLE * universe[days].sum()
    figures = {
        "stocks": universe[days].sum(1).mean(),
        "scored_stocks": scored[days].sum(1).mean(),
        "backtest": summarise_ledgers({UNIVERSE: ledger}, market) if is_part else [],
    }
    return figures, ledger.dates


def measure_managed(
    returns: Sequence[pd.DataFrame | None], periods: pd.DatetimeIndex, periods_per_year: float
) -> list[dict[str, Any] | None]:
    """Each one's own `net` and `benchmark` returns, in those periods that all of them have."""
    for own in returns:
        if own is not None:
            periods = periods.intersection(own.index)

    def figures(own: pd.DataFrame) -> dict[str, Any]:
        net = performance(own["net"].to_numpy(), periods_per_year)
        benchmark = performance(own["benchmark"].to_numpy(), periods_per_year)
        active = active_figures(
            own["net"].to_numpy(), own["benchmark"].to_numpy(), periods_per_year
        )
        return net | active | {"benchmark_sharpe": benchmark["sharpe"], "days": len(own)}

    return [None if own is None else figures(own.loc[periods]) for own in returns]


def measure_volume(rows: pd.DataFrame, threshold: float) -> Measured:
    rows = rows.dropna(subset="z").assign(forecast=lambda own: own["log_volume"] - own["usual"])
    days = {key: volume.figures(day, threshold) for key, day in rows.groupby(["phase", "date"])}
    daily = pd.DataFrame.from_dict(days, orient="index").droplevel(1).rename_axis("phase")
    figures = volume.over_phases(volume.by_phase(rows, threshold))
    return Measured(figures, daily[["accuracy_all", "mse_all"]])


def paired_tests(
    measured: Mapping[str, Measured], reference: str, others: Sequence[str], lags: int
) -> list[dict[str, Any]]:
    """The reference less each other model, by metric. Holm corrects over `others`."""
    tests = []
    for metric, own in measured[reference].daily.items():
        rows = [_test(own - measured[name].daily[metric].to_numpy(), lags) for name in others]
        corrected = statistics.holm(np.array([row["p"] for row in rows]))
        for name, row, p in zip(others, rows, corrected, strict=True):
            verdict = {"holm_p": p, "significant": bool(p < _SIGNIFICANCE)}
            tests.append({"model": name, "metric": metric} | row | verdict)
    return tests


def _test(differences: pd.Series, lags: int) -> dict[str, Any]:
    """The t-test over phases or, with fewer than three, Newey-West's over days."""
    daily = differences.mask(differences.abs() < _ROUNDING, 0).dropna()
    phases = daily.groupby("phase").mean()
    row = {"difference": phases.mean(), "std": phases.std()}
    if len(phases) >= 3:
        p = statistics.t_test(phases.to_numpy())
        return row | {"error": phases.sem(), "p": p, "over": "phases"}
    # Each phase counts alike in the difference, so the days of a short one weigh more.
    weights = len(daily) / (len(phases) * daily.groupby("phase").transform("size"))
    values = (phases.mean() + (daily - phases.mean()) * weights).to_numpy()
    p = statistics.newey_west_test(values, lags)
    error = np.nan if np.isnan(p) else statistics.newey_west_error(values, lags)
    return row | {"error": error, "p": p, "over": "days"}
