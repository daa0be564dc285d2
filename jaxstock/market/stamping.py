"""Telling from a day's stamps whether they start or end their bars, and whose hours they keep."""

import importlib
from collections.abc import Iterable, Iterator
from datetime import time
from typing import Any, NamedTuple

import pandas as pd

from jaxstock.errors import InputError
from jaxstock.io.stamps import Stamps
from jaxstock.market import sessions
from jaxstock.market.sessions import Sessions

# Those that are recognised without being named. Of two that fit equally well, the first is taken.
_EXCHANGES = (
    *("XNYS", "XTKS", "XSHG", "XHKG", "XBOM", "XLON", "XETR", "XPAR", "XSWX", "XTSE", "XKRX"),
    *("XTAI", "XASX", "XSES", "BVMF", "XJSE"),
)
_NO_TIME = pd.Timedelta(0)


class Pattern(NamedTuple):
    """A usual day's stamps, as times since midnight."""

    first: pd.Timedelta
    last: pd.Timedelta
    length: pd.Timedelta  # of a bar
    times: pd.TimedeltaIndex

    def exact_edge(self, calendar: Sessions) -> str:
        """`start` or `end`, if bars that are counted from the open would be stamped so."""
        opens, closes = sessions.usual_hours(calendar)
        if self.first == opens and closes - self.length <= self.last < closes:
            return "start"
        return "end" if self.first == opens + self.length and self.last == closes else ""

    def edge(self, calendar: Sessions) -> str:
        """Likewise, if the last bar may overhang the close, and bars may follow the clock."""
        opens, _ = sessions.usual_hours(calendar)
        whole = calendar.hours["close"][~calendar.hours["early"]]
        closes = pd.TimedeltaIndex((whole - whole.index).unique())  # an exchange may move it
        for edge, lead in (("start", _NO_TIME), ("end", self.length)):
            holds_open = self.first - lead in (opens, opens - opens % self.length)
            before_close = closes - (self.last - lead)
            if holds_open and ((before_close > _NO_TIME) & (before_close <= self.length)).any():
                return edge
        return ""

    @property
    def pauses(self) -> bool:
        return bool(self.times.diff().max() > self.length)

    def suits(self, calendar: Sessions, edge: str) -> bool:
        """Whether the bars stop for lunch if the exchange does, and only then.

        A short gap shows a short bar, which the stamps of its other edge would hide.
        """
        gaps = self.times.diff()[1:]
        if not len(gaps) or gaps[-1 if edge == "start" else 0] < self.length:
            return False
        if calendar.lunch is None:
            return not self.pauses
        starts = self.times - self.length if edge == "end" else self.times
        stops, resumes = calendar.lunch
        return not ((starts >= stops) & (starts + self.length <= resumes)).any()


class Recognised(NamedTuple):
    calendar: Sessions
    edge: str


def pattern_of(clock: pd.Series) -> Pattern:
    distinct = pd.Series(clock.unique()).sort_values()
    days = distinct.dt.normalize()
    by_day = distinct.groupby(days)
    first, last = map(sessions.usual_time, (by_day.min(), by_day.max()))
    counts = (distinct - days).value_counts().sort_index()
    times = pd.TimedeltaIndex(counts.index[2 * counts > counts.max()])
    # Short bars before lunch and the close may be as many as the whole ones.
    return Pattern(first, last, by_day.diff().mode().max(), times)


def recognise(stamps: Stamps, naive_zone: str) -> Recognised | None:
    """The exchange whose hours and dates the stamps keep, unless two would read them differently.

    A wrong edge would let news from within a bar forecast it, so hours alone are not enough.
    """
    found = sorted(_candidates(stamps, naive_zone), key=lambda one: one[0])
    best = [one for rank, one in found if rank == found[0][0]]
    return best[0] if len({one.edge for one in best}) == 1 else None


def _candidates(stamps: Stamps, naive_zone: str) -> Iterator[tuple[tuple[bool, ...], Recognised]]:
    """Each after its faults, the gravest first."""
    distinct = ~pd.DataFrame({"wall": stamps.wall, "utc": stamps.utc}).duplicated()
    stamps = Stamps(stamps.wall[distinct], stamps.utc[distinct], stamps.zone)
    is_naive = not naive_zone and stamps.utc.isna().any()
    for code in _EXCHANGES:
        # Building a calendar is slow, so its class is asked first.
        module = importlib.import_module(f"exchange_calendars.exchange_calendar_{code.lower()}")
        kind = getattr(module, f"{code}ExchangeCalendar")
        clock = stamps.on_clock_of(str(kind.tz), naive_zone)
        pattern = pattern_of(clock)
        ends = (kind.open_times, pattern.first), (kind.close_times, pattern.last)
        if not all(_is_near(stamp, times, pattern.length) for times, stamp in ends):
            continue
        has_lunch = isinstance(kind.break_start_times, tuple) and kind.break_start_times[-1][1]
        if pattern.pauses and not has_lunch:
            continue
        dates = pd.DatetimeIndex(clock.dt.normalize().unique()).sort_values()
        try:
            calendar = sessions.exchange_sessions(code, dates.insert(0, dates[0] - sessions.DAY))
        except InputError:  # it does not reach these years
            continue
        if not (edge := pattern.edge(calendar)) or not pattern.suits(calendar, edge):
            continue
        in_zone = calendar.zone in (naive_zone, stamps.zone)
        on_dates = calendar.hours[dates[0] : dates[-1]].index.equals(dates)
        if stamps.zone and not in_zone and not on_dates:
            continue
        if own := sessions.covering(calendar, dates, named=""):
            own = own._replace(recognised=code)
        elif in_zone or pattern.pauses:
            hours = sessions.regular_hours(dates, *sessions.usual_hours(calendar))
            own = calendar._replace(hours=hours, from_calendar=False)
        else:
            continue
        faults = not in_zone, not on_dates, not own.from_calendar, not pattern.exact_edge(calendar)
        yield faults, Recognised(own._replace(zone_assumed=is_naive and not on_dates), edge)


def _is_near(stamp: pd.Timedelta, times: Iterable[tuple[Any, time]], length: pd.Timedelta) -> bool:
    """To any of the times at which an exchange has opened, or closed, over the years."""
    return any(abs(pd.Timedelta(clock.isoformat()) - stamp) <= length for _, clock in times)
