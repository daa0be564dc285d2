"""How well a forecast of the day's volume curve serves an order that is to track the VWAP.

Each stock-day has one order, which is too small to move the price or to meet a limit.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.evaluation import statistics
from jaxstock.portfolio.slicing import ByOrder, BySlot, as_shares, market_progress, tracking_weights

SCHEDULES = ("even", "profile", "lagged_profile", "evening", "revised")
_BASIS_POINTS = 1e4
_LAGS = np.linspace(0, 0.5, 11)


class Orders(NamedTuple):
    """What each order's day brought, and what was expected of it."""

    dates: pd.DatetimeIndex
    volume: BySlot
    price: BySlot
    minutes: BySlot
    profile: BySlot
    evening: BySlot  # the forecast of volume
    progress: BySlot  # as `revised_progress` gives it

    def slippage(self, progress: BySlot, lag: float) -> ByOrder:
        weights = tracking_weights(progress, np.zeros(len(progress)), lag)
        return slippage(weights, self.volume, self.price)

    def best_lag(self) -> float:
        """That with the least tracking error on these days."""
        errors = [np.square(self.slippage(self.progress, lag)).sum() for lag in _LAGS]
        return float(_LAGS[np.argmin(errors)])

    def outcomes(self, lag: float) -> pd.DataFrame:
        """As `summary` reads them."""
        curves = {"even": self.minutes, "profile": self.profile, "evening": self.evening}
        even, profile, evening = (
            market_progress(own, np.zeros(len(own))) for own in curves.values()
        )
        plans = (even, 0), (profile, 0), (profile, lag), (evening, lag), (self.progress, lag)
        table = pd.DataFrame({"date": self.dates})
        for name, plan in zip(SCHEDULES, plans, strict=True):
            table[f"{name}_slippage"] = self.slippage(*plan)
        for name, curve in curves.items():
            table[f"{name}_curve_error"] = curve_error(curve, self.volume)
        return table


def slippage(weights: BySlot, volume: BySlot, price: BySlot) -> ByOrder:
    """A purchase's mean price over the VWAP, in basis points. A sale's has the other sign."""
    return _BASIS_POINTS * ((weights * price).sum(1) / (as_shares(volume) * price).sum(1) - 1)


def curve_error(expected: BySlot, volume: BySlot) -> ByOrder:
    """The sum over the slots of the absolute error in their share of the day. It is at most 2."""
    return np.abs(as_shares(expected) - as_shares(volume)).sum(1)


def revised_progress(expected: Iterable[BySlot], volume: BySlot) -> BySlot:
    """The market's progress by each slot's end, as it is expected when that slot begins.

    `expected` has the forecast of all slots as it stands at each of those times.
    """
    progress = np.zeros(volume.shape)
    for seen, forecast in enumerate(expected):
        progress[:, seen] = market_progress(forecast[:, seen:], volume[:, :seen].sum(1))[:, 0]
    return progress


def summary(orders: pd.DataFrame) -> dict[str, Any]:
    """Of a table with a `date`, and each schedule's `NAME_slippage` and `NAME_curve_error`.

    A `gain` is the share of the profile's error that a schedule saves.
    """
    dates = orders["date"]
    schedules = {}
    for name in SCHEDULES:
        slipped = orders[f"{name}_slippage"]
        squares, bounds = _ratio(slipped**2, orders["profile_slippage"] ** 2, dates)
        schedules[name] = {
            "tracking_error_bps": math.sqrt((slipped**2).mean()),
            "mean_absolute_slippage_bps": slipped.abs().mean(),
            "mean_slippage_bps": slipped.mean(),
            "tracking_gain": 1 - math.sqrt(squares),
            "tracking_gain_interval": bounds and [1 - math.sqrt(max(b, 0)) for b in bounds[::-1]],
        }
        if (errors := orders.get(f"{name}_curve_error")) is not None:
            ratio, bounds = _ratio(errors, orders["profile_curve_error"], dates)
            schedules[name] |= {
                "curve_error": errors.mean(),
                "curve_gain": 1 - ratio,
                "curve_gain_interval": bounds and [1 - bound for bound in bounds[::-1]],
            }
    return {"stock_days": len(orders), "days": dates.nunique(), "schedules": schedules}


def _ratio(own: pd.Series, other: pd.Series, dates: pd.Series) -> tuple[float, statistics.Interval]:
    """Of the means, with its 95% interval by the delta method. A day is one observation."""
    if not other.sum() > 0:
        return math.nan, None
    ratio = own.sum() / other.sum()
    daily = (own - ratio * other).groupby(dates).sum() * dates.nunique() / other.sum()
    return ratio, statistics.newey_west_interval(ratio + daily.to_numpy(), math.isqrt(len(daily)))
