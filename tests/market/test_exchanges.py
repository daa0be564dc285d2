"""Intraday bars from outside New York."""

import functools

import pandas as pd
import pytest

from jaxstock.errors import InputError
from jaxstock.features.volume.slots import make_slots
from jaxstock.market.loading import load_market, with_sessions_and_news
from jaxstock.market.sessions import SessionSettings, exchange_sessions

BARS = {
    "XTKS": "09:00-10:00 10:00-11:00 11:00-11:30 12:30-13:30 13:30-14:30 14:30-15:00",
    "XSHG": "09:30-10:30 10:30-11:30 13:00-14:00 14:00-15:00",
    "XLON": " ".join(f"{hour:02}:00-{hour + 1:02}:00" for hour in range(8, 16)) + " 16:00-16:30",
    "XBOM": " ".join(f"{hour:02}:15-{hour + 1}:15" for hour in range(9, 15)) + " 15:15-15:30",
}


@functools.cache
def bars_of(code, edge):
    """They cross Europe's change of clocks, and holidays of each exchange."""
    sessions = exchange_sessions(code, pd.DatetimeIndex(["2024-03-01", "2024-05-10"]))
    days = sessions.hours[:"2024-05-10"].index
    clocks = [span.split("-")[edge == "end"] for span in BARS[code].split()]
    stamps = pd.DatetimeIndex([f"{day:%Y-%m-%d} {clock}" for day in days for clock in clocks])
    columns = {"ticker": "A", "high": 1, "low": 1, "close": 1, "volume": 100}
    return pd.DataFrame({"timestamp": stamps.tz_localize(sessions.zone)} | columns)


def load(bars, **settings):
    settings = SessionSettings(**settings)
    return with_sessions_and_news(load_market(bars, settings=settings), bars, None, settings)


@pytest.mark.parametrize(
    ("code", "edge", "told"),
    [
        ("XTKS", "start", "nothing"),
        ("XTKS", "end", "calendar"),
        ("XSHG", "start", "zone"),
        ("XSHG", "end", "nothing"),
        ("XLON", "start", "nothing"),
        ("XLON", "end", "UTC"),
        ("XBOM", "start", "calendar"),
        ("XBOM", "end", "UTC"),
    ],
)
def test_tomorrows_slots_have_the_exchanges_own_times(code, edge, told):
    bars = bars_of(code, edge)
    stamps = bars["timestamp"].dt
    spelt = {"zone": bars["timestamp"], "UTC": stamps.tz_convert("UTC")}
    bars = bars.assign(timestamp=spelt.get(told, stamps.tz_localize(None)))
    market = load(bars, calendar=code * (told == "calendar"))
    slots = make_slots(market, market.sessions, 60)
    times = (pd.DatetimeIndex(own[-1, slots.exists[-1]]) for own in slots.trading_times())
    assert " ".join(map("{:%H:%M}-{:%H:%M}".format, *times)) == BARS[code]
    assert slots.dates[-1] == pd.Timestamp("2024-05-13")
    assert market.sessions.recognised == code * (told != "calendar")
    assert "York" not in " ".join(market.notes)


def test_stamps_that_fit_no_exchange_are_refused_without_new_yorks_hours():
    bars = bars_of("XSHG", "start")
    odd = bars.assign(timestamp=bars["timestamp"].dt.tz_localize(None) - pd.Timedelta(hours=5))
    with pytest.raises(InputError, match=r"04:30 to 09:00, which .* sessions\.stamps") as error:
        load(odd)
    assert "16:00" not in str(error.value)
    with pytest.raises(InputError, match="session of XSHG is 09:30 to 15:00"):
        load(odd, calendar="XSHG")
    assert "York" not in " ".join(load(odd, stamps="start").notes)
