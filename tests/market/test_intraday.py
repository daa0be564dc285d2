import numpy as np
import pandas as pd
import pytest

from jaxstock.errors import InputError
from jaxstock.features.expressions import compute_grids, parse_features
from jaxstock.features.volume.slots import make_slots
from jaxstock.market.loading import load_market
from jaxstock.market.sessions import SessionSettings

HOUR = pd.Timedelta(hours=1)


@pytest.fixture(scope="module")
def bars(hourly):
    """They cross the end of daylight saving time, Thanksgiving and the half day after it."""
    stamps = hourly.bars["timestamp"]
    chosen = stamps.between("2024-10-28", "2024-12-04") & (hourly.bars["ticker"] < "SIM0003")
    return hourly.bars[chosen].reset_index(drop=True)


def load(bars, **settings):
    return load_market(bars, settings=SessionSettings(**settings))


def stamped_at_end(bars):
    closes = bars["timestamp"].dt.normalize() + 16 * HOUR
    closes = closes.mask(closes.dt.strftime("%m-%d") == "11-29", closes - 3 * HOUR)
    return bars.assign(timestamp=(bars["timestamp"] + HOUR).clip(upper=closes))


def test_bars_roll_up_to_days_with_true_variation(bars):
    market = load(bars)
    day = bars[(bars["ticker"] == "SIM0001") & (bars["timestamp"].dt.day == 3)]
    returns = np.diff(np.log([day["open"].iloc[0], *day["close"]]))
    expected = {
        "open": day["open"].iloc[0],
        "high": day["high"].max(),
        "low": day["low"].min(),
        "close": day["close"].iloc[-1],
        "volume": day["volume"].sum(),
        "realised": np.sum(returns**2),
        "bipower": np.pi / 2 * np.sum(np.abs(returns[1:] * returns[:-1])),
    }
    assert {name: getattr(market, name)[-1, 1] for name in expected} == pytest.approx(expected)
    paper = parse_features("paper")
    named = dict(zip(paper.names, compute_grids(paper, market, market.traded), strict=True))
    assert named["realised_variation"][-1, 1] == pytest.approx(expected["realised"])


SPELLINGS = {
    "UTC": lambda stamps: stamps.dt.tz_convert("UTC"),
    "no zone": lambda stamps: stamps.dt.tz_localize(None),
    "text with offsets": lambda stamps: stamps.astype(str),
    "text in UTC": lambda stamps: stamps.dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
    "RSS": lambda stamps: stamps.dt.strftime("%a, %d %b %Y %H:%M:%S %z"),
    "American text": lambda stamps: stamps.dt.strftime("%m/%d/%Y %I:%M %p"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_the_stamps_gives_the_same_market(bars, spelling):
    respelt = bars.assign(timestamp=SPELLINGS[spelling](bars["timestamp"]))
    assert load(respelt).fingerprint() == load(bars).fingerprint()


def test_date_and_time_may_be_columns_of_their_own(bars):
    stamps = bars["timestamp"].dt
    apart = bars.drop(columns="timestamp").assign(date=stamps.date, time=stamps.strftime("%H:%M"))
    assert load(apart).fingerprint() == load(bars).fingerprint()


def test_stamps_at_a_bars_end_are_recognised(bars):
    assert load(stamped_at_end(bars)).fingerprint() == load(bars).fingerprint()


def test_new_yorks_hours_bring_its_close_and_holidays(bars):
    market = load(bars[bars["timestamp"] < "2024-11-28"])
    slots = make_slots(market, market.sessions, 60)
    assert (slots.dates[-1], slots.exists[-1].sum()) == (pd.Timestamp("2024-11-29"), 4)
    assert slots.ends[0, -1] == np.datetime64("2024-10-28T16:00")


def test_slots_follow_the_bars_across_a_lunch_break():
    clocks = ("10:30", "11:30", "14:00", "15:00")
    stamps = [f"2024-11-{day} {clock}" for day in (12, 13) for clock in clocks]
    table = pd.DataFrame({"timestamp": stamps, "ticker": "A", "volume": range(1, 9)})
    market = load(table.assign(high=1, low=1, close=1), calendar="XSHG")
    slots = make_slots(market, market.sessions, 60)
    starts = pd.DatetimeIndex(slots.starts[1, slots.exists[1]]).strftime("%H:%M")
    assert list(starts) == ["09:30", "10:30", "13:00", "14:00"]
    assert slots.volume[1, slots.exists[1], 0].tolist() == [5, 6, 7, 8]


def test_another_exchanges_hours_need_a_calendar_or_a_setting(bars):
    tokyo = (bars["timestamp"].dt.tz_localize(None) - HOUR / 2).dt.tz_localize("Asia/Tokyo")
    with pytest.raises(InputError, match=r"07:00 to 13:00.*sessions\.stamps"):
        load(bars.assign(timestamp=tokyo - 2 * HOUR))
    in_utc = bars.assign(timestamp=(tokyo - HOUR).dt.tz_convert("UTC"))  # across UTC's midnight
    market = load(in_utc, stamps="start", timezone="Asia/Tokyo")
    np.testing.assert_allclose(market.volume, load(bars).volume)
    with pytest.raises(InputError, match="moves by an hour"):
        load(bars, stamps="start", timezone="UTC")
    with pytest.raises(InputError, match=r"sessions\.calendar=MARS"):
        load(bars, calendar="MARS")


def test_a_named_calendar_drops_bars_outside_its_sessions(bars):
    early = bars[bars["timestamp"].dt.hour == 9].assign(timestamp=lambda b: b["timestamp"] - HOUR)
    market = load(pd.concat([bars, early]), calendar="XNYS", stamps="start")
    assert market.fingerprint() == load(bars, calendar="XNYS").fingerprint()
    assert market.notes[0].startswith(f"{len(early)} bars lie outside")


@pytest.mark.parametrize("calendar", ["", "XNYS"])
def test_slots_keep_their_place_on_half_days_and_around_missing_bars(bars, calendar):
    market = load(bars.drop(index=0), calendar=calendar)
    slots = make_slots(market, market.sessions, 60)
    assert set(pd.DatetimeIndex(slots.starts[:, 0]).strftime("%H:%M")) == {"09:30"}
    assert dict(pd.Series(slots.exists.sum(1), slots.dates.day)[-4:]) == {29: 4, 2: 7, 3: 7, 4: 7}
    assert np.isnan(slots.volume[0, :, 0]).tolist() == [True] + [False] * 6
    assert not slots.finished[-1].any()
    two_hours = make_slots(market, market.sessions, 120)
    np.testing.assert_allclose(two_hours.volume[1, 0], slots.volume[1, :2].sum(0))
    with pytest.raises(InputError, match=r"longer than volume\.slot_minutes"):
        make_slots(market, market.sessions, 30)


def test_real_five_minute_bars_roll_up_to_the_hourly_closes(shared_data):
    def closes(name):
        market = load(shared_data / "us_hourly" / name)
        grid = make_slots(market, market.sessions, 60).close
        return pd.DataFrame(grid.reshape(-1, len(market.tickers)), columns=market.tickers)

    fine = closes("bars_2018_5min.parquet")
    pd.testing.assert_frame_equal(fine, closes("bars_2018.parquet")[fine.columns])
