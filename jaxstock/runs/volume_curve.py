"""A study's revisions of the day's curve: fitting, measuring and keeping them."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxstock.evaluation import execution
from jaxstock.market.market import YEAR
from jaxstock.models.revision import Revision, fit_weights
from jaxstock.runs.saved import SavedRun
from jaxstock.tasks.phases import Phase
from jaxstock.tasks.task import Columns, Fit, Request, mean_of
from jaxstock.tasks.volume.curve import DayForecasts
from jaxstock.tasks.volume.task import VolumeTask

REVISIONS = "revisions"  # the run folder's table


@dataclasses.dataclass
class _Window:
    """What the phases' validation windows, or their tests, have shown."""

    accuracy: list[dict[str, float]] = dataclasses.field(default_factory=list)
    orders: list[pd.DataFrame] = dataclasses.field(default_factory=list)

    def metrics(self) -> dict[str, Any]:
        totals = pd.DataFrame(self.accuracy).groupby("seen").sum().query("rows > 0")
        means = totals.div(totals["rows"], axis=0).assign(rows=totals["rows"])
        schedules = execution.summary(pd.concat(self.orders)) if any(map(len, self.orders)) else {}
        return schedules | {"revisions": means.reset_index().to_dict("records")}


class CurveStudy:
    def __init__(self, task: VolumeTask) -> None:
        self.task = task
        self.revisions: dict[int, Revision] = {}
        self.validation = _Window()
        self.test = _Window()

    def add(self, phase: Phase, fits: Sequence[Fit], forecasts: Columns) -> Columns:
        """The seeds' mean `forecasts` of the phase's validation and test, with their intervals.

        The weights and the lag come from the last year of training. The intervals come from
        validation, since a model's errors on its own training days are too small.
        """
        task = self.task
        settings = task.volume
        days = phase.train[-YEAR:]
        fitted = mean_of(task.predict([Request(fit, task.rows(days)) for fit in fits]))
        training = DayForecasts(task.targets, days, fitted)
        later = DayForecasts(
            task.targets, range(phase.validation.start, phase.test.stop), forecasts
        )
        revision = later.within(phase.validation).calibrated(fit_weights(training.errors))
        if is_whole := settings.slots == "all":
            revision = revision._replace(lag=training.orders(revision, settings.window).best_lag())
        self.revisions[phase.number] = revision
        for window, days in ((self.validation, phase.validation), (self.test, phase.test)):
            own = later.within(days)
            window.accuracy.extend(own.accuracy(revision))
            if is_whole:
                window.orders.append(own.orders(revision, settings.window).outcomes(revision.lag))
        return later.revised(revision, 0, settings.threshold)

    def table(self) -> pd.DataFrame:
        """It is empty for a model that forecasts only the side."""
        parts = [own.as_table().assign(phase=phase) for phase, own in self.revisions.items()]
        return pd.concat(parts) if parts else pd.DataFrame({"phase": np.zeros(0, int)})

    def metrics(self) -> dict[str, Any] | None:
        if not self.revisions:
            return None
        lags = [own.lag for own in self.revisions.values()]
        return self.test.metrics() | {"lags": lags, "validation": self.validation.metrics()}


def saved_revision(saved: SavedRun, phase: int) -> Revision | None:
    """The final fit has no days left to validate on, so it takes the last phase's."""
    if REVISIONS not in saved.manifest.tables:
        return None
    table = saved.folder.read_table(REVISIONS)
    table = table[table["phase"] == table["phase"][table["phase"] <= phase].max()]
    return Revision.from_table(table) if len(table) else None
