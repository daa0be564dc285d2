"""A study's scores, reduced to the figures of `metrics.json`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxstock.evaluation import metrics, statistics
from jaxstock.evaluation.factors import Factors, residual_ics
from jaxstock.market.market import Daily, Grid, Market, forward_returns, lagged
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.simulator import Ledger

COSTS_BPS = (0, 10, 20)
_TOP_SIZES = (10, 20)
_RATIOS = {"icir": "ic", "rank_icir": "rank_ic"}


class Scorecard:
    """Measures [day, stock] scores. `phases` has each test day's number, by the day's index."""

    def __init__(
        self, market: Market, phases: pd.Series, horizon: int, fills: Fills, factors: Factors
    ) -> None:
        self.phases = pd.Index(phases.to_numpy(), name="phase")
        self.days = phases.index.to_numpy()
        self.horizon = horizon
        self.lags = statistics.overlap_lags(horizon)
        self.fills = fills
        self.factors = {name: grid[self.days] for name, grid in factors.items()}
        self.next_returns = forward_returns(market.close, 1)[self.days]
        self.returns = lagged(forward_returns(market.close, horizon), -fills.lag)[self.days]
        from_fill = lagged(forward_returns(fills.prices(market), horizon), -fills.delay)
        self.fill_returns = from_fill[self.days]

    def daily(self, scores: Grid) -> pd.DataFrame:
        """One row for each test day, indexed by its phase."""
        scores = scores[self.days]
        columns = {}
        for prefix, returns in (("", self.returns), ("fill_", self.fill_returns)):
            columns[f"{prefix}ic"] = metrics.information_coefficient(scores, returns)
            columns[f"{prefix}rank_ic"] = metrics.rank_information_coefficient(scores, returns)
        for k in _TOP_SIZES:
            columns[f"precision_at_{k}"] = metrics.precision_at_k(scores, self.returns, k)
            columns[f"hit_rate_at_{k}"] = metrics.hit_rate_at_k(scores, self.returns, k)
        return pd.DataFrame(columns, self.phases)

    def with_residuals(self, scores: Grid) -> pd.DataFrame:
        """`daily`, and what is left of its ICs without the factors, if there are any."""
        left = residual_ics(scores[self.days], self.returns, self.factors) if self.factors else {}
        return self.daily(scores).assign(**left)

    def protocol(self) -> dict[str, Any]:
        """What the figures mean."""
        timing = {"horizon": self.horizon, "label_lag": self.fills.lag, "fill": self.fills.fill}
        return timing | {"factors": list(self.factors)}

    def interval(self, daily: pd.Series) -> statistics.Interval:
        return statistics.newey_west_interval(daily.dropna().to_numpy(), self.lags)

    def summarise(self, daily: pd.DataFrame) -> dict[str, Any]:
        """Means per phase and then over phases. An ICIR is over all days, and not annualised."""
        by_phase = daily.groupby("phase").mean()
        spread = {
            name: {
                "std": by_phase[name].std(),
                "interval": statistics.bootstrap_interval(by_phase[name].dropna().to_numpy()),
                "daily_interval": self.interval(daily[name]),
            }
            for name in daily
        }
        phases = by_phase.reset_index().to_dict("records")
        noise = daily.std().replace(0, np.nan)
        ratios = {key: daily[name].mean() / noise[name] for key, name in _RATIOS.items()}
        return by_phase.mean().to_dict() | ratios | {"spread": spread, "phases": phases}


def performance(returns: Daily, periods: float) -> dict[str, float]:
    """Annualised return (56), annualised Sharpe ratio (57) and maximum drawdown (58)."""
    if len(returns) < 2:
        return dict.fromkeys(("annual_return", "sharpe", "max_drawdown"), np.nan)
    equity = np.cumprod(np.r_[1, 1 + returns])
    spread = returns.std(ddof=1)
    return {
        "annual_return": equity[-1] ** (periods / len(returns)) - 1,
        "sharpe": returns.mean() / spread * np.sqrt(periods) if spread else np.nan,
        "max_drawdown": np.max(1 - equity / np.maximum.accumulate(equity)),
    }


def summarise_ledgers(
    ledgers: Mapping[str, Ledger], market: Market, costs: Sequence[float] = COSTS_BPS
) -> list[dict[str, Any]]:
    """Turnover is half of what is bought and sold in a period: 1 replaces a long portfolio."""
    return [
        {"portfolio": name, "cost_bps": cost}
        | performance(ledger.at_cost(cost), market.periods_per_year)
        | {"turnover": pd.Series(ledger.traded).mean() / 2}
        for name, ledger in ledgers.items()
        for cost in costs
    ]


def without_nan(figures: dict[str, Any]) -> dict[str, Any]:
    """Plain JSON values, with None for what could not be measured."""
    return json.loads(json.dumps(figures, default=np.generic.item), parse_constant=lambda _: None)
