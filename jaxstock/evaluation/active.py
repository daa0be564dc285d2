"""A portfolio's returns against its benchmark's."""

from typing import Any

import numpy as np
import pandas as pd

from jaxstock.evaluation import statistics
from jaxstock.market.market import Daily

_LAGS = 10
_DRAWDOWNS = 5


def active_figures(net: Daily, benchmark: Daily, periods_per_year: float) -> dict[str, Any]:
    """The excess return is the annualised mean of the differences, so that its parts add up."""
    differences = pd.Series(net - benchmark)
    excess = differences.mean() * periods_per_year
    tracking_error = differences.std() * np.sqrt(periods_per_year)
    risk = tracking_error if tracking_error > 1e-12 else np.nan
    bounds = statistics.newey_west_interval(differences.to_numpy(), _LAGS)
    interval = bounds and [bound * periods_per_year for bound in bounds]
    return {
        "excess_return": excess,
        "excess_interval": interval,
        "tracking_error": tracking_error,
        "information_ratio": excess / risk,
        "information_ratio_interval": interval and [bound / risk for bound in interval],
    }


def worst_drawdowns(returns: pd.Series, start: pd.Timestamp) -> list[dict[str, Any]]:
    """The deepest falls from a peak, with the days from it to the recovery or to the end."""
    equity = pd.concat([pd.Series(1.0, [start]), (1 + returns).cumprod()])
    depths = 1 - equity / equity.cummax()
    spells = (depths == 0).cumsum()
    rows = []
    for spell in (
        depths.groupby(spells).max().loc[lambda depth: depth > 0].nlargest(_DRAWDOWNS).index
    ):
        own = depths[spells == spell]
        later = depths.index[spells > spell]
        dates = {"peak": own.index[0], "trough": own.idxmax(), "recovery": next(iter(later), None)}
        rows.append(
            {name: date and f"{date:%Y-%m-%d}" for name, date in dates.items()}
            | {"depth": own.max(), "days": len(own) - later.empty}
        )
    return rows
