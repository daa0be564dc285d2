"""All that is measured of a ranking, whether a study made it or a user brought it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.evaluation import managed
from jaxstock.evaluation.metrics import information_coefficient
from jaxstock.evaluation.scrutiny import is_too_good, weigh_doubts
from jaxstock.evaluation.summary import COSTS_BPS, Scorecard, performance, summarise_ledgers
from jaxstock.features.ranks import daily_ranks
from jaxstock.market.market import Grid, Market, Mask, lagged
from jaxstock.portfolio.equal_weights import UNIVERSE, paper_policies
from jaxstock.portfolio.manager import Manager
from jaxstock.portfolio.outlook import Outlook
from jaxstock.portfolio.settings import MANAGED, PortfolioSettings
from jaxstock.portfolio.simulator import Ledger, Simulator

BENCHMARK = "benchmark"
NET = f"{MANAGED}, net"

_DECAY_DAYS = (1, 2, 3, 4, 5, 7, 10, 15, 20)
_QUANTILES = 5
_HEADLINES = ("excess_return", "tracking_error", "information_ratio")


class Assessment(NamedTuple):
    metrics: dict[str, Any]
    daily: pd.DataFrame  # each test day's metrics, by date
    ledgers: dict[str, Ledger]
    managed: managed.Trial

    @property
    def returns(self) -> pd.DataFrame:
        """The managed portfolio's and the benchmark's, by the date on which each period ends."""
        trial = self.managed
        columns = {BENCHMARK: trial.benchmark, NET: trial.net}
        return pd.DataFrame({"date": trial.ledger.dates.as_unit("us")} | columns)


def assess(
    outlook: Outlook,
    universe: Mask,
    scorecard: Scorecard,
    portfolio: PortfolioSettings,
    earlier: Grid | float = np.nan,
) -> Assessment:
    """The outlook's market is the books'. `earlier` scores show skill, and are not traded."""
    market = outlook.market
    simulator = Simulator(market, outlook, scorecard.fills)
    first_day = outlook.scored_days[0]
    manager = Manager(outlook, universe, portfolio, scorecard.horizon, first_day, earlier)
    trial = managed.run_managed(manager, simulator, journalled=True)
    weights = trial.weights
    paper = paper_policies(simulator, universe)
    ledgers = {MANAGED: trial.ledger} | simulator.ledgers(paper)

    def repeat(other: Simulator) -> dict[str, Ledger]:
        return {MANAGED: managed.run_managed(manager, other).ledger} | other.ledgers(paper)

    daily = scorecard.with_residuals(outlook.scores)
    net = {
        name: performance(ledgers[name].net(portfolio.cost_bps), market.periods_per_year)
        for name in (MANAGED, UNIVERSE)
    } | {BENCHMARK: performance(trial.benchmark, market.periods_per_year)}
    figures: dict[str, Any] = scorecard.summarise(daily) | {
        **scorecard.protocol(),
        "backtest": summarise_ledgers(ledgers, market, cost_levels(portfolio)),
        "net": {"cost_bps": portfolio.cost_bps, "charges": _charges(portfolio)} | net,
        **{name: trial.figures[name] for name in _HEADLINES},
        "capacity": [],
        "decay": _decay(outlook.scores, market, scorecard),
        "quantiles": _quantile_returns(outlook.scores[scorecard.days], scorecard.fill_returns),
        "sectors": _sector_exposure(weights, universe[simulator.days], market),
        "doubts": weigh_doubts(simulator, repeat, ledgers, portfolio.cost_bps),
    }
    if len(simulator.days):  # a study's test may end before its first order is valued
        figures[MANAGED] = managed.describe(manager, simulator, trial)
        figures["drawdowns"] = managed.drawdowns(simulator, trial)
        figures["capacity"] = managed.capacity(manager, simulator)
    years = len(simulator.days) / market.periods_per_year
    figures["too_good"] = not market.simulated and is_too_good(figures, years)
    return Assessment(figures, daily.set_axis(market.dates[scorecard.days]), ledgers, trial)


def cost_levels(portfolio: PortfolioSettings) -> list[float]:
    """The protocol's costs, and the user's own."""
    return sorted({*COSTS_BPS, portfolio.cost_bps})


def _charges(portfolio: PortfolioSettings) -> list[str]:
    """What the managed portfolio pays besides its cost in basis points."""
    paid = {
        "market impact": portfolio.capital and portfolio.impact,
        "borrowing": (portfolio.shorts or portfolio.neutral) and portfolio.borrow_bps,
        "the extra rates": portfolio.extra_buy_bps or portfolio.extra_sell_bps,
    }
    return [name for name, rate in paid.items() if rate]


def _decay(scores: Grid, market: Market, scorecard: Scorecard) -> list[dict[str, float]]:
    """RankIC with the return of the first days after the fill, and of the last of them alone."""
    days = scorecard.days
    prices = lagged(scorecard.fills.prices(market), -scorecard.fills.delay)
    ranks = daily_ranks(scores[days], ~np.isnan(scores[days]))

    def rank_ic(start: int, end: int) -> float:
        returns = lagged(prices, -end)[days] / lagged(prices, -start)[days]
        return _mean(information_coefficient(ranks, daily_ranks(returns, ~np.isnan(ranks))))

    return [
        {"days": ahead, "so_far": rank_ic(0, ahead), "that_day": rank_ic(ahead - 1, ahead)}
        for ahead in _DECAY_DAYS
    ]


def _quantile_returns(scores: Grid, returns: Grid) -> list[dict[str, float]]:
    """The mean return of each fifth of the ranking, worst first, less that of all scored stocks."""
    both = ~np.isnan(scores + returns)
    fifth = (daily_ranks(scores, both) + 0.5) * _QUANTILES // 1
    known = pd.DataFrame(np.where(both, returns, np.nan))
    excess = known.sub(known.mean(axis=1), axis=0)
    return [
        {"quantile": at + 1, "excess_return": excess.where(fifth == at).mean(axis=1).mean()}
        for at in range(_QUANTILES)
    ]


def _sector_exposure(weights: Grid, universe: Mask, market: Market) -> list[dict[str, Any]]:
    if not market.sectors or not len(weights):
        return []
    shares = {MANAGED: weights.mean(0), "universe": universe.sum(0) / max(universe.sum(), 1)}
    table = pd.DataFrame(shares).groupby(np.array(market.sectors)).sum()
    return (
        table.rename(index={"": "unknown"}).rename_axis("sector").reset_index().to_dict("records")
    )


def _mean(values: np.ndarray) -> float:
    return float(pd.Series(values).mean())
