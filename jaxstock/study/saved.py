"""What predicting needs from a finished run folder, whatever its task."""

import datetime
import logging
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxstock.config import Settings
from jaxstock.data.loading import locate
from jaxstock.data.market import Market
from jaxstock.errors import InputError, require
from jaxstock.training.run_folder import Checkpoint, RunFolder

log = logging.getLogger(__name__)
Date = str | datetime.date


class Saved(NamedTuple):
    folder: RunFolder
    settings: Settings
    manifest: dict[str, Any]
    metrics: dict[str, Any]

    def phase_for(self, date: pd.Timestamp, market: Market, days: int, lookback: int) -> int:
        """The latest phase that had seen nothing of the date, for which there are `days` days."""
        phases = self.manifest["phases"]
        begun = [phase for phase in phases if pd.Timestamp(phase["test"][0]) <= date]
        require(
            begun,
            f"{date:%Y-%m-%d} is before this run's first test day, {phases[0]['test'][0]}. Its "
            "models have seen that day or later ones, so a score would be no forecast.",
        )
        needed = min(lookback, begun[-1]["days_before_test"])
        require(
            days >= needed,
            f"{market.source}: the history is too short. It has {days} trading days for "
            f"{date:%Y-%m-%d}, and this run's features need {needed}.",
        )
        return int(begun[-1]["phase"])

    def checkpoints(self, phase: int, fitted_type: type) -> list[Checkpoint]:
        return [self.folder.restore(phase, seed, fitted_type) for seed in self.manifest["seeds"]]

    def known_stocks(self, market: Market) -> Int[np.ndarray, " stock"]:
        """Each of the market's stocks on the run's own stock axis, or -1."""
        known = locate(pd.Index(self.manifest["data"]["tickers"]), market.tickers)
        if len(new := market.tickers[known < 0]):
            log.warning("%d tickers, such as %s, are new to this run.", len(new), new[0])
        return known


def parse_date(date: Date) -> pd.Timestamp:
    try:
        return pd.Timestamp(datetime.datetime.fromisoformat(str(date)).date())
    except ValueError:
        raise InputError(f"The date must be written as YYYY-MM-DD, not {date!r}.") from None


def find_day(dates: pd.DatetimeIndex, date: Date, source: str) -> int:
    wanted = parse_date(date)
    day = int(dates.searchsorted(wanted, "right")) - 1
    nearest = dates[max(day, 0)]
    require(
        nearest == wanted,
        f"{source} has no trading on {wanted:%Y-%m-%d}. Did you mean {nearest:%Y-%m-%d}?",
    )
    return day
