"""Whole days of forecasts: their intervals, their revision during the day, and their use."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxstock.evaluation import execution
from jaxstock.evaluation.volume import mean_over_median
from jaxstock.features.volume.panel import Targets
from jaxstock.features.volume.profile import PROFILE_FEATURES, SLOT_FEATURES, trailing_profile
from jaxstock.models import revision as revising
from jaxstock.models.day_shape import ShapeInputs
from jaxstock.models.revision import Curves, Revision
from jaxstock.portfolio.slicing import BySlot
from jaxstock.tasks.task import Columns

BOUNDS = {"q05": 0.05, "q95": 0.95}


def shape_inputs(targets: Targets, rows: range) -> ShapeInputs:
    """For the rows of whole days."""
    panel = targets.panel
    slots = targets.slots
    profile = np.nan_to_num(targets.by_day(panel.context[:, -PROFILE_FEATURES:], rows))
    # The first slot's calendar ends with that slot's own flag, which serves as the constant.
    flags = targets.by_day(panel.calendar, rows)[:, 0]
    flags = flags[:, : flags.shape[1] - len(targets.chosen) + 1, None].repeat(profile.shape[3], 2)
    is_open = targets.by_day((slots.starts < slots.ends)[:, targets.chosen].ravel(), rows)
    planned = is_open[:, :, None] & ~np.isnan(targets.by_day(targets.usual_log_volume, rows))
    of_day = np.concatenate([profile[:, 0, SLOT_FEATURES:], flags], 1)
    return ShapeInputs(profile[:, :, :SLOT_FEATURES], of_day, planned)


@dataclasses.dataclass(frozen=True)
class DayForecasts:
    """What was forecast on the evening before each of some days, for all their chosen slots."""

    targets: Targets
    days: range
    columns: Columns

    def within(self, days: range) -> "DayForecasts":
        first = self.days.start
        rows = self.targets.of_days(range(days.start - first, days.stop - first))
        columns = {name: grid[rows.start : rows.stop] for name, grid in self.columns.items()}
        return DayForecasts(self.targets, days, columns)

    @functools.cached_property
    def errors(self) -> Curves:
        return self._of_days(self.targets.panel.surprise) - self._forecast("surprise")

    @functools.cached_property
    def std(self) -> Curves:
        return self._of_days(self.targets.panel.std)

    def calibrated(self, weights: np.ndarray) -> Revision:
        """With the spread of the errors that these `weights` leave on these days."""
        quantiles = []
        smearing = []
        for seen in range(len(weights)):
            left = self.errors - revising.correction(weights, self.errors, seen)
            quantiles.append(revising.error_quantiles(left, self.std))
            smearing.append(mean_over_median(pd.Series(left[:, seen:].ravel(), dtype=float)))
        return Revision(weights, np.stack(quantiles), np.nan_to_num(smearing, nan=1.0))

    def revised(self, revision: Revision, seen: int, threshold: float) -> Columns:
        """As they stand once `seen` slots are over, with the `BOUNDS` and the `smearing`."""
        surprise = self._surprise(revision, seen)
        quantiles = revision.quantiles[seen]
        curves = {
            "surprise": surprise,
            "smearing": np.full(surprise.shape, revision.smearing[seen]),
        }
        for name, level in BOUNDS.items():
            error = quantiles[:, np.isclose(revising.LEVELS, level)]
            curves[name] = surprise + error * revising.spread(self.std)
        if seen and "p_high" in self.columns:
            low, not_high = (
                revising.share_below(sign * threshold * self.std - surprise, quantiles, self.std)
                for sign in (-1, 1)
            )
            # A model with two classes speaks only of the days that are high or low.
            has_two = np.isclose(self._forecast("p_high") + self._forecast("p_low"), 1, atol=1e-5)
            total = np.where(has_two, low + 1 - not_high, 1)
            curves |= {"p_high": (1 - not_high) / total, "p_low": low / total}
        rows = {name: grid.reshape(-1, grid.shape[2]) for name, grid in curves.items()}
        return self.columns | {name: grid.astype(np.float32) for name, grid in rows.items()}

    def accuracy(self, revision: Revision) -> Iterator[dict[str, float]]:
        """For each number of slots that are over, sums over the forecasts of the others."""
        for seen in range(len(revision.weights)):
            before = self.errors[:, seen:]
            after = (self.errors - revising.correction(revision.weights, self.errors, seen))[
                :, seen:
            ]
            at = np.isin(revising.LEVELS, list(BOUNDS.values()))
            low, high = revision.quantiles[seen, seen:][:, at].T[:, :, None]
            scaled = after / revising.spread(self.std[:, seen:])
            yield {
                "seen": seen,
                "rows": (~np.isnan(before)).sum(),
                "evening_mse": np.nansum(before**2),
                "mse": np.nansum(after**2),
                "coverage": ((scaled >= low) & (scaled <= high)).sum(),
            }

    def orders(self, revision: Revision, window: int) -> execution.Orders:
        """One for each stock and finished day on which it traded. All slots must be chosen."""
        slots = self.targets.slots
        days = slice(self.days.start, self.days.stop)
        usual = self._of_days(self.targets.usual_log_volume)
        profile = np.nan_to_num(trailing_profile(slots, window)[days]) * slots.exists[days, :, None]
        is_forecast = ~np.isnan(self._forecast("surprise")[..., : profile.shape[2]])
        is_over = (slots.finished == slots.exists)[days].all(1)
        judged = is_forecast.any(1) & (profile.sum(1) > 0) & is_over[:, None]
        day, stock = np.nonzero(judged & (np.nansum(slots.volume[days], 1) > 0))

        def of_orders(curves: Curves) -> BySlot:
            return curves[day, :, stock]

        def expected(seen: int) -> BySlot:
            log_volume = of_orders(usual + self._surprise(revision, seen)).astype(float)
            return np.nan_to_num(np.exp(log_volume)) * revision.smearing[seen]

        volume = np.nan_to_num(of_orders(slots.volume[days]))
        typical = of_orders((slots.high[days] + slots.low[days] + slots.close[days]) / 3)
        starts, ends = slots.trading_times()
        minutes = (ends - starts) / np.timedelta64(1, "m") * slots.exists
        return execution.Orders(
            dates=slots.dates[days][day],
            volume=volume,
            # A slice for a slot without a trade waits for the next one, if there is one.
            price=pd.DataFrame(typical).bfill(axis=1).ffill(axis=1).to_numpy(),
            minutes=minutes[days][day],
            profile=of_orders(profile),
            evening=expected(0),
            progress=execution.revised_progress(map(expected, range(volume.shape[1])), volume),
        )

    def _surprise(self, revision: Revision, seen: int) -> Curves:
        return self._forecast("surprise") + revising.correction(revision.weights, self.errors, seen)

    def _forecast(self, name: str) -> Curves:
        return self.columns[name].reshape(len(self.days), len(self.targets.chosen), -1)

    def _of_days(self, grid: np.ndarray) -> Curves:
        return self.targets.by_day(grid, self.targets.of_days(self.days))
