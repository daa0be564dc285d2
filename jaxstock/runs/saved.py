"""What forecasting needs from a finished run folder or from one of its refits, for any task."""

import dataclasses
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxstock.config.typed import Settings
from jaxstock.errors import require
from jaxstock.io.dates import Date, parse_date
from jaxstock.io.tickers import locate
from jaxstock.market.market import Market
from jaxstock.runs.folder import RunFolder
from jaxstock.runs.manifest import FitRecord, Manifest, PhaseRecord

TaskSettings = TypeVar("TaskSettings", bound=Settings)


@dataclasses.dataclass(frozen=True)
class SavedRun(Generic[TaskSettings]):
    folder: RunFolder
    settings: TaskSettings
    metrics: dict[str, Any]

    @property
    def manifest(self) -> Manifest:
        return self.folder.manifest

    @property
    def last_day(self) -> pd.Timestamp:
        """Of the data that its newest fit was made from."""
        return self.manifest.data.dates.last

    def as_trained(self, market: Market) -> Market:
        """Without the optional fields that its training lacked."""
        unlearned = {*self.settings.optional_fields} - {*self.manifest.data.fields}
        unlearned -= {*self.settings.required_fields}
        fields = {name: grid for name, grid in market.features.items() if name not in unlearned}
        return dataclasses.replace(market, features=fields)

    def phase_for(self, date: pd.Timestamp, market: Market, days: int, replay: bool) -> int:
        """The latest fit that had seen nothing after the date, for which there are `days` days.

        The study's last day is both a test day and the final fit's first. A `replay` of it gives
        what the test gave.
        """
        phases = self.manifest.phases
        starts: list[tuple[pd.Timestamp, FitRecord]] = [(one.test.first, one) for one in phases]
        final = self.manifest.final
        if final and self.manifest.is_refit:  # which is chosen by the day already
            require(
                date > self.last_day or self.manifest.task == "ranking",
                f"The newest model has seen all of {date:%Y-%m-%d}. Name that day with --date.",
            )
            starts = [(self.last_day, final)]
        elif final and not (replay and date == self.last_day):
            starts.append((self.last_day, final))
        begun = [(start, fit) for start, fit in starts if start <= date]
        require(
            begun,
            f"{date:%Y-%m-%d} is before this run's first test day, {starts[0][0]:%Y-%m-%d}. Its "
            "models have seen that day or later ones, so a score would be no forecast.",
        )
        fit = begun[-1][1]
        needed = min(self.settings.lookback, fit.days_before_test)
        require(
            days >= needed,
            f"{market.source}: the history is too short. It has {days} trading days for "
            f"{date:%Y-%m-%d}, and this run's features need {needed}.",
        )
        return fit.phase

    def staleness(self, phase: int, date: pd.Timestamp) -> str:
        """Why that fit is stale on the date, if it has served for longer than a test lasts."""
        fit = self.manifest.fit(phase)
        start = fit.test.first if isinstance(fit, PhaseRecord) else self.last_day
        months = self.settings.phases.test_months
        if date < start + pd.DateOffset(months=months) or date <= self.manifest.last_test_day:
            return ""
        return (
            f"The model is stale: it learned from days up to {fit.train.last:%Y-%m-%d}, and has "
            f"been in use for over {months} months."
        )

    def known_stocks(self, market: Market) -> Int[np.ndarray, " stock"]:
        """Each of the market's stocks on the run's own stock axis, or -1."""
        return locate(pd.Index(self.manifest.data.tickers), market.tickers)


def find_day(dates: pd.DatetimeIndex, date: Date, source: str) -> int:
    wanted = parse_date(date)
    day = int(dates.searchsorted(wanted, "right")) - 1
    nearest = dates[max(day, 0)]
    require(
        nearest == wanted,
        f"{source} has no trading on {wanted:%Y-%m-%d}. Did you mean {nearest:%Y-%m-%d}?",
    )
    return day
