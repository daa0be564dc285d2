"""Placing intraday bars in their sessions, and rolling them up to days."""

import numpy as np
import pandas as pd

from jaxstock.errors import InputError, require
from jaxstock.io.stamps import Stamps
from jaxstock.io.tables import OWN
from jaxstock.market import sessions
from jaxstock.market.sessions import Sessions, SessionSettings
from jaxstock.market.stamping import Pattern, pattern_of, recognise

BAR_TOTALS = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
_SEASONAL = (
    "{}: in {}, the first bar of the day moves by an hour with the seasons. Name the exchange in "
    "sessions.calendar."
)


def place_bars(
    name: str, stamps: Stamps, settings: SessionSettings
) -> tuple[pd.DataFrame, Sessions]:
    """The `date`, `start` and `end` of each bar inside a session, and the sessions.

    With no calendar named, the sessions are those of the exchange whose hours the bars keep, or
    else the bars' own.
    """
    written = pd.DatetimeIndex(stamps.wall.dt.normalize().unique())
    span = written.insert(0, written.min() - sessions.DAY)
    calendar = sessions.exchange_sessions(settings.calendar or sessions.DEFAULT_CALENDAR, span)
    zone = calendar.zone if settings.calendar else settings.timezone or stamps.zone or calendar.zone
    clock = stamps.on_clock_of(zone, settings.timezone)
    pattern = pattern_of(clock)
    found = calendar if settings.calendar else None
    fitting = pattern.edge(calendar) if found else pattern.exact_edge(calendar)
    edge = fitting if settings.stamps == "auto" else settings.stamps
    if not edge:
        if found or not (recognised := recognise(stamps, settings.timezone)):
            raise _unclear(name, pattern, settings.calendar, calendar)
        found, edge = recognised
        clock = stamps.on_clock_of(found.zone, settings.timezone)
        pattern = pattern_of(clock)
    at_end = edge == "end"
    first, last, length, _ = pattern

    date = clock.dt.normalize()
    dates = pd.DatetimeIndex(date.unique())
    distinct = pd.Series(clock.unique()).sort_values()
    by_day = distinct.groupby(distinct.dt.normalize())
    if not found and zone == calendar.zone and edge == fitting:
        found = sessions.covering(calendar, dates, named="")
    if not found:
        shifted = (by_day.min() - by_day.min().index - first).abs() == pd.Timedelta(hours=1)
        require(shifted.mean() < 0.1, _SEASONAL.format(name, zone))
        usual = (first - length, last) if at_end else (first, last + length)
        assumed = not settings.timezone and stamps.utc.isna().any()
        found = Sessions(zone, sessions.regular_hours(dates, *usual), False, bool(assumed))

    # A bar beside the open or the close may be short, as the hour from 15:30 to 16:00 is.
    neighbour = clock.map(by_day.shift(1 if at_end else -1).set_axis(distinct))
    start = (clock - length).mask(neighbour > clock - length, neighbour) if at_end else clock
    end = clock if at_end else (clock + length).mask(neighbour < clock + length, neighbour)
    opened, closed = (date.map(found.hours[column]) for column in ("open", "close"))
    inside = (end > opened) & (start < closed)
    require(inside.any(), f"{name} has no bar within a session. Check the `sessions` settings.")
    times = {"date": date, "start": start.clip(lower=opened), "end": end.clip(upper=closed)}
    return pd.DataFrame(times)[inside], found


def _unclear(name: str, pattern: Pattern, named: str, calendar: Sessions) -> InputError:
    """A wrong guess would let news from within a bar forecast it, so there is none."""
    times = (pattern.first, pattern.last, *sessions.usual_hours(calendar))
    first, last, opens, closes = (f"{pd.Timestamp(0) + time:%H:%M}" for time in times)
    against = "which does not point to one exchange's hours"
    advice = "Name the exchange in sessions.calendar"
    if named:
        against = f"and the session of {named} is {opens} to {closes}"
        advice = "Check sessions.calendar and sessions.timezone"
    return InputError(
        f"{name}: a day's bars are stamped from {first} to {last}, {against}, so it is unclear "
        f"whether a stamp is a bar's start or end. {advice}, or set sessions.stamps to start or "
        "end."
    )


def roll_up(bars: pd.DataFrame) -> pd.DataFrame:
    """Daily bars, with the realised (51) and bipower (52) variation of the day's bars.

    The first return starts at the day's open, so the overnight gap is left out.
    """
    bars = bars.sort_values(["ticker", "start"])
    day = bars.groupby(["date", "ticker"], sort=False).ngroup()
    returns = np.log(bars["close"] / bars["close"].groupby(day).shift().fillna(bars["open"]))
    products = np.pi / 2 * (returns * returns.groupby(day).shift()).abs()
    totals = BAR_TOTALS | {"realised": "sum", "bipower": "sum"}
    totals |= {name: "last" for name in bars if name == "adj_close" or name.startswith(OWN)}
    varied = bars.assign(realised=returns**2, bipower=products)
    daily = varied.groupby(["date", "ticker"], as_index=False).agg(totals)
    return daily.assign(volume=daily["volume"].replace(0, np.nan))  # the sum of unknowns
