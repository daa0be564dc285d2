"""A run that forecasts the day's curve, revises it, and schedules orders over it."""

import chex
import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock import schedule
from jaxstock.cli import main
from jaxstock.errors import InputError
from jaxstock.io.options import Reading
from jaxstock.io.orders import read_orders

DAY = pd.Timestamp("2024-12-10")
NOON = "2024-12-10 12:30"
TICKERS = pd.Index(["AAA", "=B", "007"])
ORDERS = pd.DataFrame(
    {"ticker": ["SIM0002", "SIM0001"], "side": ["sell", "buy"], "shares": [1234, 10**9]}
)


@pytest.fixture(scope="module")
def bars(hourly):
    return hourly.bars.assign(timestamp=hourly.bars["timestamp"].dt.tz_localize(None))


@pytest.fixture(scope="module")
def curve_run(bars, tmp_path_factory):
    overrides = {"train.seeds": 1, "model.trees": 10, "phases.end": "2024-12"}
    out = tmp_path_factory.mktemp("curve")
    return jaxstock.train("lightgbm_volume", bars, out, overrides=overrides, progress=False)


def before(bars, time):
    return bars[bars["timestamp"] < time]


def test_a_short_history_needs_no_setting_and_the_curve_is_measured(curve_run, bars):
    lengths = [curve_run.config["phases"][f"{name}_months"] for name in ("train", "test")]
    assert lengths == [7, 2]
    rows = curve_run.predictions.merge(bars.rename(columns={"timestamp": "start"}))
    assert len(rows) == len(curve_run.predictions)
    half_day = rows[rows["date"] == "2024-11-29"]
    assert half_day["end"].max() == pd.Timestamp("2024-11-29 13:00")

    curve = curve_run.metrics["curve"]
    inside = rows["volume"].between(rows["shares_q05"], rows["shares_q95"]).mean()
    assert curve["revisions"][0]["coverage"] == pytest.approx(inside, abs=1e-3)
    assert 0.8 < inside < 0.97
    # The simulator scales whole days, so the first slots tell much, but nothing of the noise.
    assert 0.15**2 < curve["revisions"][3]["mse"] < 0.3 * curve["revisions"][3]["evening_mse"]

    day = [rows["date"], rows["ticker"]]
    shares = rows[["volume", "expected_shares"]]
    actual, forecast = (shares / shares.groupby(day).transform("sum")).T.to_numpy()
    errors = pd.Series(np.abs(actual - forecast)).groupby(day).sum()
    assert curve["schedules"]["evening"]["curve_error"] == pytest.approx(errors.mean(), rel=1e-4)
    minutes = (rows["end"] - rows["start"]).dt.seconds
    price = rows[["high", "low", "close"]].mean(axis=1)
    twap = (price * minutes).groupby(day).sum() / minutes.groupby(day).sum()
    slippage = 1e4 * (twap / (price * actual).groupby(day).sum() - 1)
    tracking = curve["schedules"]["even"]["tracking_error_bps"]
    assert tracking == pytest.approx(np.sqrt((slippage**2).mean()), rel=1e-3)
    assert "Slippage against VWAP" in (curve_run.path / "report.html").read_text("utf-8")


def test_a_revision_follows_the_morning_and_nothing_later(curve_run, bars, random, tmp_path):
    morning = before(bars, NOON)
    revised = curve_run.predict(morning)
    assert set(revised["slot"]) == {4, 5, 6, 7}
    busy = (morning["timestamp"] > DAY) & (morning["ticker"] == "SIM0003")
    doubled = curve_run.predict(morning.assign(volume=morning["volume"] * (1 + busy)))
    own = revised["ticker"] == "SIM0003"
    assert (doubled["expected_shares"] / revised["expected_shares"])[own].between(1.6, 2.2).all()
    assert (doubled["p_high"] > revised["p_high"])[own].all()

    noise = random.lognormal(0, 1, len(bars)) ** (bars["timestamp"] >= NOON)
    changed = bars.assign(volume=bars["volume"] * noise, high=bars["high"] * (1 + noise / 1e3))
    changed = pd.concat([morning, changed[changed["timestamp"] >= NOON]])
    again = jaxstock.train(curve_run.config, changed, tmp_path, progress=False)
    pd.testing.assert_frame_equal(again.predict(morning), revised, rtol=1e-5)
    evenings = (run.predictions.query("date <= @DAY") for run in (again, curve_run))
    pd.testing.assert_frame_equal(*evenings, rtol=1e-5)


def test_a_bar_that_is_still_running_is_refused(curve_run, bars, monkeypatch):
    now = pd.Timestamp("2024-12-10 11:45", tz="America/New_York")
    monkeypatch.setattr(pd.Timestamp, "now", lambda zone=None: now)
    with pytest.raises(InputError, match="from 11:30 run until 12:30"):
        curve_run.predict(before(bars, NOON))


def test_the_command_writes_what_fits_and_names_the_rest(curve_run, bars, tmp_path, capsys):
    before(bars, DAY).to_parquet(tmp_path / "bars.parquet")
    ORDERS.assign(date="2024-12-02").to_csv(tmp_path / "orders.csv", index=False)
    files = {"data": "bars.parquet", "orders": "orders.csv", "out": "schedule.csv"}
    command = ["schedule", str(curve_run.path), "--config.portfolio.lot=100"]
    command += ["--config.portfolio.max_participation=0.1"]
    command += [f"--{option}={tmp_path / name}" for option, name in files.items()]
    assert main(command) == 0
    printed = capsys.readouterr()
    table = pd.read_csv(tmp_path / "schedule.csv", parse_dates=["date", "start", "end"])
    assert list(table)[:7] == ["date", "ticker", "slot", "start", "end", "shares", "side"]
    table = table.merge(curve_run.predictions)
    small, large = (table[table["ticker"] == ticker] for ticker in ORDERS["ticker"])
    assert (small["shares"] % 100).tolist() == [0] * 6 + [34]
    assert small["shares"].sum() == 1234
    assert large["shares"].tolist() == (large["expected_shares"] // 1000 * 100).tolist()
    left = 10**9 - large["shares"].sum()
    assert large["remaining"].iloc[-1] == left
    assert f"{left:,} of SIM0001" in printed.err
    assert "orders are dated 2024-12-02" in printed.err
    assert "from 09:30 to 16:00 (America/New_York)" in printed.out
    assert main([*command, f"--out={tmp_path / 'orders.csv'}"]) == 2
    assert "is read as --orders" in capsys.readouterr().err


def test_the_rest_of_the_day_is_scheduled_from_the_revised_curve(curve_run, bars):
    morning = before(bars, NOON)
    orders = ORDERS[:1].assign(shares=2000, filled=100)
    table = schedule(curve_run, morning, orders)
    expected = curve_run.predict(morning).query("ticker == 'SIM0002'")["expected_shares"]
    traded = morning.query("ticker == 'SIM0002' and timestamp > @DAY")["volume"].sum()
    progress = (traded + expected.cumsum()) / (traded + expected.sum())
    [lag] = curve_run.metrics["curve"]["lags"]
    aim = 2000 * progress / (progress + (1 - progress) * np.exp(lag))
    chex.assert_trees_all_close(
        100 + table["shares"].cumsum().to_numpy(), aim.to_numpy(), atol=0.51
    )
    assert (table["start"].min(), table.attrs["unscheduled"]) == (pd.Timestamp(NOON), {})
    assert schedule(curve_run, morning, ORDERS[:0]).empty


def test_other_runs_and_settings_are_refused(curve_run, bars, request):
    daily = request.path.parents[1] / "runs" / "format_3" / "cgm"
    with pytest.raises(InputError, match="volume of intraday bars"):
        schedule(daily, bars, ORDERS)
    with pytest.raises(InputError, match=r"portfolio\.stocks has no effect"):
        schedule(curve_run, bars, ORDERS, overrides={"portfolio.stocks": 3})


def test_orders_are_read_as_people_write_them(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("Symbol;Side;Qty;Filled\naaa;BUY;1 200;\n'=B;Sell short;-5;2\n007;s;3;0\n")
    orders, _ = read_orders(path, Reading(), TICKERS)
    assert orders.drop(columns="date").to_numpy().tolist() == [
        ["AAA", "buy", 1200, 0],
        ["=B", "sell", 5, 2],
        ["007", "sell", 3, 0],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shares\nAAA,buy,5\nAAA,sell,5", "line 3: ticker 'AAA' has an order already"),
        ("shares\nZZZ,buy,5", "'ZZZ' has no bars"),
        ("shares\nAAA,hold,5", "neither buy nor sell"),
        ("shares\nAAA,,5", "side is empty"),
        ("shares\nAAA,buy,", "shares is empty"),
        ("shares\nAAA,buy,-5", "negative, in a purchase"),
        ("shares\nAAA,buy,5%", "no number of shares"),
        ("shares\nAAA,buy,inf", "no number of shares"),
        ("Quantity (lots)\nAAA,buy,5", "something else than single shares"),
        ("shares,filled\nAAA,buy,5,6", "more than the order's shares"),
    ],
)
def test_a_doubtful_order_is_refused_with_its_line(text, message, tmp_path):
    (path := tmp_path / "orders.csv").write_text(f"ticker,side,{text}\n")
    with pytest.raises(InputError, match=message):
        read_orders(path, Reading(), TICKERS)


def test_only_the_rest_of_a_running_slot_is_scheduled(curve_run, bars):
    halves = (bars.assign(timestamp=bars["timestamp"] + pd.Timedelta(minutes=at)) for at in (0, 30))
    halves = pd.concat(halves).assign(volume=lambda own: own["volume"] / 2)
    halves = before(halves[halves["timestamp"].dt.hour < 16], "2024-12-10 12:00")
    first = schedule(curve_run, halves, ORDERS[:1]).iloc[0]
    whole = curve_run.predict(halves).query("ticker == 'SIM0002'").iloc[0]
    assert (f"{whole['start']:%H:%M}", f"{first['start']:%H:%M}") == ("11:30", "12:00")
    assert first["expected_volume"] == pytest.approx(whole["expected_shares"] / 2, abs=1)
