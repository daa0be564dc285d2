import logging

import numpy as np
import pandas as pd
import pytest

import jaxstock

ATTACK = "x <img src=x onerror=alert(1) takeover"


@pytest.fixture(scope="module")
def market():
    return jaxstock.simulate(stocks=24, months=12)


@pytest.fixture(scope="module")
def cgm(market, small_cgm, tmp_path_factory):
    # Each headline gets a rival for the stock's attention.
    news = pd.concat([market.news, market.news.assign(headline=ATTACK)])
    out = tmp_path_factory.mktemp("cgm")
    return jaxstock.train("cgm", market.bars, out, news=news, overrides=small_cgm), news


@pytest.fixture(scope="module")
def all_slots(hourly, small_cgm, tmp_path_factory):
    overrides = small_cgm | {"volume.slots": "all", "train.seeds": 1}
    return jaxstock.train("cgm", hourly.bars, tmp_path_factory.mktemp("slots"), overrides=overrides)


def test_every_test_stock_day_has_probabilities_and_shares(cgm, market):
    forecasts = cgm[0].predictions
    assert list(forecasts)[:6] == ["date", "ticker", "phase", "p_high", "p_low", "log_volume"]
    rows = market.bars.query("date >= '2024-10-01'").merge(forecasts, "left")
    assert (rows["p_high"] + rows["p_low"]).between(0, 1, "neither").all()
    assert cgm[0].metrics["mse_all"] == pytest.approx(
        np.mean((rows["log_volume"] - np.log(rows["volume"])) ** 2), rel=1e-4
    )
    assert (rows["expected_shares"] / np.exp(rows["log_volume"])).between(1.01, 1.3).all()


def test_the_next_days_forecast_is_the_one_that_the_study_made(cgm, market):
    run, news = cgm
    expected = run.predictions.query("date == @pd.Timestamp('2024-12-02')").reset_index(drop=True)
    by_date = jaxstock.load_run(run.path).predict(market.bars, "2024-12-02", news=news)
    so_far = news[news["timestamp"] < "2024-12-02 09:30-05:00"]
    tomorrow = run.predict(market.bars.query("date < '2024-12-02'"), news=so_far)
    for actual in (by_date, tomorrow):
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-4)


def test_prediction_says_when_the_news_window_is_open_and_serves_new_stocks(cgm, market, caplog):
    run, news = cgm
    renamed = market.bars.replace({"ticker": {"SIM0020": "NEW"}})
    with caplog.at_level(logging.WARNING, "jaxstock"):
        forecasts = run.predict(renamed, news=news)
    assert "has not closed yet" in caplog.text
    assert set(forecasts["date"]) == {pd.Timestamp("2025-01-02")}
    assert forecasts.set_index("ticker")["expected_shares"]["NEW"] > 0


def test_expected_shares_are_in_the_shares_of_the_day(cgm, market):
    run, news = cgm
    bars, after = (
        market.bars.copy(),
        market.bars.eval("ticker == 'SIM0001' and date > '2024-12-16'"),
    )
    bars.loc[after, ["open", "high", "low", "close", "adj_close"]] /= 10
    bars.loc[after, "volume"] *= 10
    split, plain = (
        run.predict(table, news=news)["expected_shares"] for table in (bars, market.bars)
    )
    np.testing.assert_allclose((split / plain)[:3], [1, 10, 1], rtol=1e-4)


def test_the_report_has_its_charts_and_headlines_stay_text(cgm):
    page = (cgm[0].path / "report.html").read_text("utf-8")
    assert all(
        f'id="{name}-chart"' in page for name in ("daily", "scatter", "calibration", "graph")
    )
    assert "x &lt;img src=x" in page
    assert ATTACK not in page


def test_intraday_forecasts_are_per_slot_and_are_revised_only_once_the_day_has_bars(
    all_slots, hourly
):
    slots = all_slots.predictions.groupby("date")["slot"].max()
    assert (slots["2024-11-27"], slots["2024-11-29"]) == (7, 4)
    tested = all_slots.predictions.query("date == @pd.Timestamp('2024-12-10')")
    evening, noon = (
        all_slots.predict(hourly.bars[hourly.bars["timestamp"] < now])
        for now in ("2024-12-09 20:00-05:00", "2024-12-10 11:30-05:00")
    )
    pd.testing.assert_frame_equal(evening, tested.reset_index(drop=True), rtol=1e-4)
    rest = tested[tested["slot"] >= 3].reset_index(drop=True)
    pd.testing.assert_frame_equal(*(one[["ticker", "start", "end"]] for one in (noon, rest)))
    widths = [np.log(one["shares_q95"] / one["shares_q05"]).mean() for one in (noon, rest)]
    assert widths[0] < 0.7 * widths[1]
    with pytest.raises(jaxstock.InputError, match="trained on intraday bars"):
        all_slots.predict(jaxstock.simulate(12, 10).bars)


def test_levyhyper_trains_on_intraday_bars(hourly, small, tmp_path):
    overrides = small | {"phases.train_months": 5, "phases.count": 1, "train.seeds": 1}
    run = jaxstock.train("levyhyper", hourly.bars, tmp_path, overrides=overrides)
    assert run.predictions.groupby("date").size().to_numpy().tolist() == [12] * 64
