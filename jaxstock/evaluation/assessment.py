"""All that is measured of a ranking, whether a study made it or a user brought it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.data.market import Grid, Market, lagged
from jaxstock.data.ranks import daily_ranks
from jaxstock.evaluation import metrics
from jaxstock.evaluation.backtest import (
    BacktestSettings,
    Ledger,
    backtest,
    performance,
    signal_days,
)
from jaxstock.evaluation.portfolio import PortfolioSettings
from jaxstock.evaluation.summary import Scorecard, summarise_ledgers
from jaxstock.evaluation.trading import MANAGED, Desk, Signals

_DECAY_DAYS = (1, 2, 3, 4, 5, 7, 10, 15, 20)
_QUANTILES = 5


class Assessment(NamedTuple):
    metrics: dict[str, Any]
    daily: pd.DataFrame  # each test day's metrics, by date
    ledgers: dict[str, Ledger]


def assess(
    signals: Signals, market: Market, scorecard: Scorecard, portfolio: PortfolioSettings
) -> Assessment:
    scores, fills, desk = signals.scores, scorecard.fills, Desk(signals, market)
    managed, weights = desk.trade(fills, portfolio)
    ledgers = {MANAGED: managed} | backtest(scores, market, fills)
    daily = scorecard.daily(scores)
    capacity = [
        {"capital": settings.capital, "invested": _mean(np.maximum(held, 0).sum(1))}
        | performance(ledger.net(portfolio.cost_bps), market.periods_per_year)
        for settings in desk.capitals(portfolio)
        for ledger, held in [desk.trade(fills, settings)]
    ]
    figures = scorecard.summarise(daily) | {
        "fill": fills.fill,
        "backtest": summarise_ledgers(ledgers, market),
        "capacity": capacity,
        "decay": _decay(scores, market, scorecard),
        "quantiles": _quantile_returns(scores[scorecard.days], scorecard.fill_returns),
        "sectors": _sector_exposure(weights, scores[signal_days(scores, fills)], market),
    }
    return Assessment(figures, daily.set_axis(market.dates[scorecard.days]), ledgers)


def _decay(scores: Grid, market: Market, scorecard: Scorecard) -> list[dict[str, float]]:
    """RankIC with the return of the first days after the fill, and of the last of them alone."""
    fills: BacktestSettings = scorecard.fills
    days, prices = scorecard.days, lagged(fills.prices(market), -fills.delay)
    ranks, rows = daily_ranks(scores[days], ~np.isnan(scores[days])), []
    for ahead in _DECAY_DAYS:
        end = lagged(prices, -ahead)[days]
        starts = {"so_far": prices[days], "that_day": lagged(prices, 1 - ahead)[days]}
        returns = {
            name: daily_ranks(end / start, ~np.isnan(ranks)) for name, start in starts.items()
        }
        rows.append(
            {"days": ahead}
            | {
                name: _mean(metrics.information_coefficient(ranks, r))
                for name, r in returns.items()
            }
        )
    return rows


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


def _sector_exposure(weights: Grid, scores: Grid, market: Market) -> list[dict[str, Any]]:
    if not market.sectors or not len(weights):
        return []
    scored = ~np.isnan(scores)
    shares = {MANAGED: weights.mean(0), "universe": scored.sum(0) / scored.sum()}
    table = (
        pd.DataFrame(shares).groupby(np.array(market.sectors)).sum().rename(index={"": "unknown"})
    )
    return list(table.rename_axis("sector").reset_index().to_dict("records"))


def _mean(values: np.ndarray) -> float:
    return float(pd.Series(values).mean())
