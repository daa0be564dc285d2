"""What predicting needs from a finished run folder, whatever its task."""

import logging
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxstock.config import Settings
from jaxstock.data.loading import locate
from jaxstock.data.market import Market
from jaxstock.data.reading.dates import Date, parse_date
from jaxstock.errors import require
from jaxstock.training.run_folder import Checkpoint, RunFolder

log = logging.getLogger(__name__)


class Saved(NamedTuple):
    folder: RunFolder
    settings: Settings
    manifest: dict[str, Any]
    metrics: dict[str, Any]

    def phase_for(
        self, date: pd.Timestamp, market: Market, days: int, lookback: int, replay: bool
    ) -> int:
        """The latest fit that had seen nothing after the date, for which there are `days` days.

        The study's last day is both a test day and the final fit's first. A `replay` of it gives
        what the test gave.
        """
        phases, final = self.manifest["phases"], self.manifest["final"]
        starts = [(pd.Timestamp(phase["test"][0]), phase) for phase in phases]
        last_day = pd.Timestamp(self.manifest["data"]["dates"][1])
        if final and not (replay and date == last_day):
            starts.append((last_day, final))
        begun = [(start, phase) for start, phase in starts if start <= date]
        require(
            begun,
            f"{date:%Y-%m-%d} is before this run's first test day, {phases[0]['test'][0]}. Its "
            "models have seen that day or later ones, so a score would be no forecast.",
        )
        start, phase = begun[-1]
        needed = min(lookback, phase["days_before_test"])
        require(
            days >= needed,
            f"{market.source}: the history is too short. It has {days} trading days for "
            f"{date:%Y-%m-%d}, and this run's features need {needed}.",
        )
        months = self.settings.phases.test_months
        if date >= start + pd.DateOffset(months=months):
            log.warning(
                f"The model is stale: it learned from days up to {phase['train'][1]}, and the "
                f"study used each model for {months} months only. Train again on the new data."
            )
        return int(phase["phase"])

    def require_like_training(self, market: Market) -> None:
        """A model reads bars of another kind as nonsense, and would not say so."""
        trained_on, phase = self.manifest["data"], self.manifest["phases"][-1]
        require(
            trained_on["intraday"] == (market.intraday is not None),
            f"This run was trained on {'intraday' if trained_on['intraday'] else 'daily'} bars, "
            f"and {market.source} holds the other kind.",
        )
        for has, part, name in (
            (market.has_volumes, "volumes", "volume"),
            (market.has_ranges, "ranges", "high and low"),
        ):
            require(
                has or not trained_on[part],
                f"This run was trained with the {name} of each bar, which {market.source} lacks.",
            )
        years = (
            pd.Timestamp(phase["test"][0]) - pd.Timestamp(trained_on["dates"][0])
        ).days / 365.25
        expected = phase["days_before_test"] / years
        require(
            len(market.dates) < 20 or 0.5 < market.periods_per_year / expected < 2,
            f"This run was trained on {expected:.0f} bars a year, and {market.source} has "
            f"{market.periods_per_year:.0f}.",
        )

    def checkpoints(self, phase: int, fitted_type: type) -> list[Checkpoint]:
        return [self.folder.restore(phase, seed, fitted_type) for seed in self.manifest["seeds"]]

    def known_stocks(self, market: Market) -> Int[np.ndarray, " stock"]:
        """Each of the market's stocks on the run's own stock axis, or -1."""
        known = locate(pd.Index(self.manifest["data"]["tickers"]), market.tickers)
        if len(new := market.tickers[known < 0]):
            log.warning("%d tickers, such as %s, are new to this run.", len(new), new[0])
        return known


def find_day(dates: pd.DatetimeIndex, date: Date, source: str) -> int:
    wanted = parse_date(date)
    day = int(dates.searchsorted(wanted, "right")) - 1
    nearest = dates[max(day, 0)]
    require(
        nearest == wanted,
        f"{source} has no trading on {wanted:%Y-%m-%d}. Did you mean {nearest:%Y-%m-%d}?",
    )
    return day
