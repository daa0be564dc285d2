"""Phases, or walk-forward folds: training, validation and test windows."""

import dataclasses
import itertools
from typing import Annotated, NamedTuple

import pandas as pd
from pydantic import AfterValidator, Field

from jaxstock.errors import require
from jaxstock.settings import Count


def _spelt_in_full(text: str) -> str:
    return text and str(pd.Period(text[:10]))


DayOrMonth = Annotated[
    str,
    Field(
        pattern=r"^(|[12]\d{3}-\d\d(-\d\d( 00:00:00)?)?)$",
        description="a day such as 2019-12-31 or a month such as 2019-12",
    ),
    AfterValidator(_spelt_in_full),
]


@dataclasses.dataclass(frozen=True)
class PhaseSettings:
    count: Count = 10
    train_months: Count = 24
    validation_months: Count = 4
    test_months: Count = 8
    expanding: bool = False
    train_start: DayOrMonth = ""
    validation_start: DayOrMonth = ""
    test_start: DayOrMonth = ""
    end: DayOrMonth = ""
    final: bool = False

    def __post_init__(self) -> None:
        names = ("train_start", "validation_start", "test_start", "end")
        given = [(name, getattr(self, name)) for name in names if getattr(self, name)]
        for (name, date), (next_name, next_date) in itertools.pairwise(given):
            later = _last_moment(next_date) if next_name == "end" else pd.Timestamp(next_date)
            require(
                pd.Timestamp(date) < later,
                f"phases.{name} ({date}) must come before phases.{next_name} ({next_date}).",
            )

    @property
    def is_one_split(self) -> bool:
        """Exact dates make one phase, in place of a walk-forward."""
        return bool(self.validation_start or self.test_start)


class Phase(NamedTuple):
    """Ranges of day indices. No label of one reaches into the next."""

    number: int  # from 1, oldest first
    test_month: int  # in which the test starts, counted from year 0
    train: range
    validation: range
    test: range


class Split(NamedTuple):
    """A phase's validation and test, by the first moment of each and the test's last."""

    validation: pd.Timestamp
    test: pd.Timestamp
    end: pd.Timestamp


def make_phases(dates: pd.DatetimeIndex, settings: PhaseSettings, purge: int) -> list[Phase]:
    """The last `purge` days of training and of validation are dropped."""
    end = _last_moment(settings.end or f"{dates[-1]:%Y-%m}")
    first = max(dates[0], pd.Timestamp(settings.train_start or dates[0]))
    splits = [_split(settings, end)] if settings.is_one_split else _walk(settings, first, end)
    phases = []
    for number, split in enumerate(splits, 1):
        train_start = first
        if not (settings.expanding or (settings.is_one_split and settings.train_start)):
            train_start = max(first, split.validation - _months(settings.train_months))
        start, middle, test, stop = (int((dates < at).sum()) for at in (train_start, *split))
        if test >= stop:  # `end` is pinned beyond the data
            continue
        train = range(start, middle - purge)
        validation = range(middle, test - purge)
        for window, days in (("training", train), ("validation", validation)):
            require(
                days,
                f"The phase that is tested from {split.test:%Y-%m-%d} has no {window} days once "
                f"the last {purge} are purged for their labels. The data begins on "
                f"{dates[0]:%Y-%m-%d}. Lengthen that window with the settings of `phases`.",
            )
        month = split.test.year * 12 + split.test.month - 1
        phases.append(Phase(number, month, train, validation, range(test, stop)))
    require(
        phases,
        f"The data, from {dates[0]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}, has no day in any test that "
        f"phases.{'test_start' if settings.is_one_split else 'end'} sets.",
    )
    return phases


def final_phase(
    dates: pd.DatetimeIndex, last: Phase, settings: PhaseSettings, purge: int, validates: bool
) -> Phase | None:
    """The fit for use from the data's last day on. It has no test.

    It trains on every day that has a label, unless it `validates` to stop early. A study that
    pins `end` is about the past, and has none.
    """
    if not settings.final or settings.end:
        return None
    stop, validation = _newest_days(len(dates), len(last.validation), purge, validates)
    train = range(last.train.start if settings.expanding else stop - len(last.train), stop)
    month = last.test_month + settings.test_months
    return Phase(last.number + 1, month, train, validation, range(len(dates), len(dates)))


def refit_phase(
    dates: pd.DatetimeIndex,
    number: int,
    first: pd.Timestamp,
    settings: PhaseSettings,
    purge: int,
    validates: bool,
) -> Phase:
    """A final fit on later data. An expanding window still begins on the study's `first` day."""
    validation_days = int((dates > dates[-1] - _months(settings.validation_months)).sum())
    stop, validation = _newest_days(len(dates), validation_days, purge, validates)
    if not (settings.expanding or (settings.is_one_split and settings.train_start)):
        first = max(first, dates[max(stop - 1, 0)] - _months(settings.train_months))
    train = range(int(dates.searchsorted(first)), stop)
    month = dates[-1].year * 12 + dates[-1].month
    return Phase(number, month, train, validation, range(len(dates), len(dates)))


def _newest_days(days: int, validation_days: int, purge: int, validates: bool) -> tuple[int, range]:
    """Where training stops, and the validation window, which ends with the last label."""
    labelled = days - purge
    validation = range(labelled - validation_days, labelled)
    return validation.start - purge if validates else labelled, validation


def _split(settings: PhaseSettings, end: pd.Timestamp) -> Split:
    """Where only one of the two starts is given, validation has its usual length."""
    length = _months(settings.validation_months)
    test = pd.Timestamp(settings.test_start or pd.Timestamp(settings.validation_start) + length)
    return Split(pd.Timestamp(settings.validation_start or test - length), test, end)


def _walk(settings: PhaseSettings, first: pd.Timestamp, end: pd.Timestamp) -> list[Split]:
    """Counts back from the `end`'s month by the test length, for as many phases as fit."""
    last_month = end.to_period("M")
    available = (last_month - first.to_period("M")).n + 1
    before_test = settings.train_months + settings.validation_months
    count = min(settings.count, (available - before_test) // settings.test_months)
    require(
        count >= 1,
        f"The history is too short: {first:%Y-%m} to {last_month} is {max(available, 0)} months, "
        f"and one phase needs {before_test + settings.test_months}. Give more data, or lower "
        f"phases.train_months ({settings.train_months}), phases.validation_months "
        f"({settings.validation_months}) or phases.test_months ({settings.test_months}).",
    )
    splits = []
    for behind in range(count, 0, -1):
        test = last_month + 1 - behind * settings.test_months
        validation = test - settings.validation_months
        test_end = (test + settings.test_months - 1).end_time
        splits.append(Split(validation.start_time, test.start_time, min(test_end, end)))
    return splits


def _months(count: int) -> pd.DateOffset:
    return pd.DateOffset(months=count)


def _last_moment(day_or_month: str) -> pd.Timestamp:
    return pd.Period(day_or_month).end_time
