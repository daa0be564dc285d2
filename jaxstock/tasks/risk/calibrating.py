"""Calibrating risk forecasts through a study's tests, and on from there."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from jaxstock.errors import require
from jaxstock.market.market import Market, forward_returns
from jaxstock.models.risk.calibration import Calibration, adapt, calibrated
from jaxstock.models.risk.jump_diffusion import QUANTILES
from jaxstock.tasks.task import Columns

_LEAST_HISTORY = 100  # days behind a forecast that is made again only to count its breaches
_DAYS_PER_PROGRAM = 32  # rounding up to this lets most days of daily use reuse a compiled program


def calibrate_tests(
    forecasts: Columns, market: Market, horizon: int
) -> tuple[Columns, pd.DataFrame]:
    """Of all the market's days, with a table of each day's calibration for later forecasts."""
    outcomes = forward_returns(market.close, horizon)
    opening = Calibration.neutral(min(horizon, len(outcomes)))
    calibration = adapt(forecasts, outcomes, horizon, opening)
    return calibrated(forecasts, calibration.stretch), _as_table(calibration, market.dates)


def calibrate_later(
    forecast: Callable[[range], Columns],
    days: range,
    market: Market,
    horizon: int,
    table: pd.DataFrame,
    study_start: pd.Timestamp,
) -> tuple[Columns, pd.DataFrame]:
    """The `forecast` of `days`, calibrated as in the study's `table`, and that table up to them.

    The calibration is carried through any later days anew, so nothing depends on earlier calls.
    """
    last = table["date"].iloc[-1]
    first_new = int(market.dates.searchsorted(last, "right"))
    if days.stop <= first_new:
        return calibrated(forecast(days), _as_of(table, market.dates[days]).stretch), table

    first_pending = first_new - horizon  # the study ended before these forecasts' outcomes
    require(
        first_pending >= (0 if market.dates[0] <= study_start else _LEAST_HISTORY),
        f"{market.source}: the history is too short. The risk forecasts are calibrated on every "
        f"outcome since the study's last day, {last:%Y-%m-%d}, so the data must begin "
        f"{_LEAST_HISTORY + horizon} trading days before it. Give more history, or train again.",
    )
    start = min(days.start, first_pending)
    start = max(start - (start - days.stop) % _DAYS_PER_PROGRAM, 0)
    forecasts = forecast(range(start, days.stop))
    outcomes = forward_returns(market.close[start : days.stop], horizon)
    opening = _as_of(table, market.dates[start:first_new])
    calibration = adapt(forecasts, outcomes, horizon, opening)
    later = _as_table(calibration, market.dates[start : days.stop])[first_new - start :]
    wanted = slice(days.start - start, None)
    columns = {name: grid[wanted] for name, grid in forecasts.items()}
    return calibrated(columns, calibration.stretch[wanted]), pd.concat([table, later])


def _as_table(calibration: Calibration, dates: pd.DatetimeIndex) -> pd.DataFrame:
    columns = [f"{part}_{name}" for part in Calibration._fields for name in QUANTILES]
    return pd.DataFrame(np.hstack(calibration), dates.rename("date"), columns).reset_index()


def _as_of(table: pd.DataFrame, dates: pd.DatetimeIndex) -> Calibration:
    """Neutral before the first test day."""
    rows = table.set_index("date").reindex(dates, method="ffill")
    return Calibration(
        rows.filter(like="stretch").fillna(1).to_numpy(),
        rows.filter(like="excess").fillna(0).to_numpy(),
        rows.filter(like="recent").fillna(0).to_numpy(),
    )
