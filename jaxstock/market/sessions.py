"""Trading sessions: from an exchange's calendar, or from intraday bars themselves."""

import dataclasses
import zoneinfo
from typing import Literal, NamedTuple

import pandas as pd

from jaxstock.errors import InputError, require

DEFAULT_CALENDAR = "XNYS"
# Past a month's end and any run of holidays, so the next session and its place are known.
LOOK_AHEAD = pd.Timedelta(days=45)
DAY = pd.Timedelta(days=1)


@dataclasses.dataclass(frozen=True)
class SessionSettings:
    calendar: str = ""
    timezone: str = ""
    stamps: Literal["auto", "start", "end"] = "auto"

    def __post_init__(self) -> None:
        require(
            not self.timezone or self.timezone in zoneinfo.available_timezones(),
            f"sessions.timezone must be a name such as Asia/Tokyo, not {self.timezone!r}.",
        )


class Sessions(NamedTuple):
    """`hours` has `open`, `close` and `early`, by date. Times are on the exchange's wall clock."""

    zone: str
    hours: pd.DataFrame
    from_calendar: bool = True
    zone_assumed: bool = False  # nothing says that the exchange is in that zone
    lunch: tuple[pd.Timedelta, pd.Timedelta] | None = None  # when trading stops, and resumes
    recognised: str = ""  # the calendar's code, if the bars pointed to it


def exchange_sessions(name: str, dates: pd.DatetimeIndex) -> Sessions:
    """The calendar's sessions from the first date to some weeks after the last."""
    import exchange_calendars  # slow to import, and ranking from daily bars has no use for it

    try:
        kind = type(exchange_calendars.get_calendar(name.upper()))
        end = min(dates.max() + LOOK_AHEAD, kind.bound_max() or pd.Timestamp.max)
        calendar = kind(start=dates.min(), end=end)
    except (exchange_calendars.errors.CalendarError, ValueError) as error:
        raise InputError(f"sessions.calendar={name} cannot be used: {error}") from error
    schedule = calendar.schedule.apply(
        lambda times: times.dt.tz_convert(calendar.tz).dt.tz_localize(None).dt.as_unit("s")
    )
    hours = schedule[["open", "close"]].assign(early=schedule.index.isin(calendar.early_closes))
    breaks = schedule[["break_start", "break_end"]].dropna()
    lunch = None
    if 2 * len(breaks) > len(schedule):
        lunch = usual_time(breaks["break_start"]), usual_time(breaks["break_end"])
    return Sessions(str(calendar.tz), hours.set_axis(hours.index.as_unit("s")), lunch=lunch)


def regular_hours(
    dates: pd.DatetimeIndex, opens: pd.Timedelta, closes: pd.Timedelta
) -> pd.DataFrame:
    """The same hours on the dates, and on each of their days of the week for some weeks more."""
    days = pd.date_range(dates.min(), dates.max() + LOOK_AHEAD, unit="s")
    weekdays = dates.day_of_week.value_counts(normalize=True)
    days = days[days.day_of_week.isin(weekdays.index[weekdays > 0.05]) | days.isin(dates)]
    return pd.DataFrame({"open": days + opens, "close": days + closes, "early": False}, days)


def usual_time(times: pd.Series) -> pd.Timedelta:
    """The commonest time of day, of times indexed by their date."""
    return (times - times.index).mode()[0]


def usual_hours(calendar: Sessions) -> tuple[pd.Timedelta, pd.Timedelta]:
    return usual_time(calendar.hours["open"]), usual_time(calendar.hours["close"])


def covering(calendar: Sessions, dates: pd.DatetimeIndex, named: str) -> Sessions | None:
    """The calendar with a session on each date, or None if the dates are another exchange's.

    Data that fills holidays in still fits: it has every session, and weekdays besides.
    """
    hours = calendar.hours
    strays = dates.difference(hours.index)
    has_every_session = hours[dates.min() : dates.max()].index.isin(dates).all()
    filled = has_every_session and (strays.day_of_week < 5).all()
    if len(strays) > 0.01 * len(dates) and not filled:
        require(
            not named,
            f"The bars have {len(strays):,} days on which {named} was closed, such as "
            f"{strays[0]:%Y-%m-%d}. Check sessions.calendar.",
        )
        return None
    regular = regular_hours(dates, *usual_hours(calendar))
    return calendar._replace(hours=pd.concat([hours, regular.loc[strays]]).sort_index())


def origin_notes(found: Sessions, of_intraday_bars: bool) -> list[str]:
    """What to tell a user who named no calendar."""
    if found.recognised:
        fact = f"The bars keep the hours of {found.recognised} ({found.zone})"
        return [f"{fact}, so its calendar is used. sessions.calendar names another."]
    if found.from_calendar:
        return []
    fact = "The sessions are not New York's, and were taken from the bars"
    if of_intraday_bars:
        opens, closes = found.hours.iloc[0][["open", "close"]]
        zone = "" if found.zone_assumed else f", {found.zone}"
        fact = f"The sessions ({opens:%H:%M} to {closes:%H:%M}{zone}) were taken from the bars"
    advice = "Name the exchange in sessions.calendar, so that holidays and half days are known."
    return [f"{fact}. {advice}"]


def daily_sessions(dates: pd.DatetimeIndex, settings: SessionSettings) -> Sessions:
    """If New York's calendar was only assumed and does not fit, the dates are the sessions."""
    calendar = exchange_sessions(settings.calendar or DEFAULT_CALENDAR, dates)
    hours = regular_hours(dates, *usual_hours(calendar))
    own = Sessions(calendar.zone, hours, from_calendar=False, zone_assumed=True)
    return covering(calendar, dates, settings.calendar) or own
