"""Refits, the log of forecasts, and the monitor."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxstock
from jaxstock import InputError, NoNewData
from jaxstock.evaluation.monitoring import against_study, stability_index
from jaxstock.runs.inputs import Inputs


@pytest.fixture(scope="module")
def until(simulation):
    return lambda date: simulation.bars[simulation.bars["date"] <= date]


@pytest.fixture(scope="module")
def settings(protocol):
    return protocol | {"phases.end": "", "phases.count": 1, "train.seeds": 1}


@pytest.fixture(scope="module")
def studied(until, settings, tmp_path_factory):
    out = tmp_path_factory.mktemp("june")
    return jaxstock.train("ridge", until("2024-06-28"), out, overrides=settings).path


@pytest.fixture
def june(studied, tmp_path):
    return jaxstock.load_run(shutil.copytree(studied, tmp_path / "run"))


def test_a_refit_is_the_final_fit_of_a_new_study_and_changes_no_earlier_day(
    june, until, settings, tmp_path
):
    bars = until("2024-09-30")
    files = {path: path.read_bytes() for path in june.path.rglob("*") if path.is_file()}
    before = {date: june.predict(bars, date) for date in ("2024-05-15", "2024-08-01", "2024-09-30")}
    refit = jaxstock.update(june.path, bars)
    assert (refit.phase, str(refit.train)) == (3, "2023-01-03 to 2024-09-23")
    assert all(path.read_bytes() == content for path, content in files.items())
    for date, scores in before.items():
        pd.testing.assert_frame_equal(june.predict(until("2024-12-31"), date), scores)

    anew = jaxstock.train("ridge", bars, tmp_path / "anew", overrides=settings).predict(bars)
    today = june.predict(bars)
    pd.testing.assert_frame_equal(today, anew.assign(phase=3), atol=1e-6)
    pd.testing.assert_frame_equal(june.predict(until("2024-12-31"), "2024-09-30"), today)
    with pytest.raises(NoNewData):
        jaxstock.update(june, bars)


def test_a_refit_needs_whole_data(june, until):
    bars = until("2024-09-30")
    with pytest.raises(InputError, match="too late for this run's training window"):
        jaxstock.update(june, bars[bars["date"] > "2023-06"])
    with pytest.raises(InputError, match="half-updated"):
        jaxstock.update(june, bars.query("date < '2024-09-30' or ticker < 'SIM0020'"))
    assert not june.folder.refits()


def test_restated_history_is_named_and_a_later_split_is_none(june, until, caplog):
    bars = until("2024-07-31").copy()
    prices = bars.columns.intersection(["open", "high", "low", "close", "adj_close"])
    bars.loc[bars["ticker"] == "SIM0001", prices] /= 4
    bars.loc[bars["ticker"] == "SIM0001", "volume"] *= 4
    bars.loc[(bars["ticker"] == "SIM0002") & (bars["date"] >= "2023-03-01"), prices] *= 1.05
    bars.loc[(bars["ticker"] == "SIM0003") & (bars["date"] == "2023-04-03"), "volume"] *= 2
    restated = jaxstock.update(june, bars).restated
    assert restated[["ticker", "field"]].to_numpy().tolist() == [
        ["SIM0002", "return"],
        ["SIM0003", "volume"],
    ]
    assert (1 + restated["now"][0]) / (1 + restated["was"][0]) == pytest.approx(1.05, abs=1e-3)
    assert "The return of SIM0002 on 2023-03-01 was" in caplog.text


def test_a_logged_day_stays_once_a_later_one_is_logged(june, until):
    june.predict(until("2024-05-15"))  # a test day
    june.predict(until("2024-07-31"), "2024-07-10")
    assert june.live.empty
    first = june.predict(until("2024-07-01"))
    june.predict(until("2024-07-02"))
    june.predict(until("2024-07-01").query("ticker != 'SIM0001'"))
    pd.testing.assert_frame_equal(june.live[: len(first)], first)


def test_forgotten_settings_are_named_before_the_book_is_turned_over(june, until, caplog):
    few = {"portfolio.policy": "top", "portfolio.stocks": 3}
    orders = jaxstock.trade(june, until("2024-07-01"), cash=1e6, overrides=few)
    holdings = orders[["ticker", "shares"]]
    many = few | {"portfolio.stocks": 25}
    with pytest.raises(InputError, match=r"after 2024-07-01 with --config\.portfolio\.stocks=3\."):
        jaxstock.trade(june, until("2024-07-02"), holdings, cash=0, overrides=many)
    jaxstock.trade(june, until("2024-07-02"), holdings, cash=0, overrides=many, confirm=True)
    other = next(
        name for name in june.manifest["data"]["tickers"] if name not in set(orders["ticker"])
    )
    jaxstock.trade(june, until("2024-07-02"), {other: 1000}, cash=0, overrides=many)
    assert "Check the holdings and the portfolio settings" in caplog.text


@pytest.mark.parametrize("sign", [1, -1])
def test_the_monitor_measures_the_log_and_sees_scores_go_wrong(june, until, sign, tmp_path):
    bars = until("2024-08-30")
    market = Inputs(bars).market(june.saved.settings)
    forecasts = june.forecast(market, days=40)
    for _, day in forecasts.assign(score=sign * forecasts["score"]).groupby("date"):
        june.log.record(day)
    result = jaxstock.monitor(june, bars, tmp_path / "watched")

    closes = bars.pivot(index="date", columns="ticker")[
        "adj_close" if "adj_close" in bars else "close"
    ]
    day = forecasts[forecasts["date"] == "2024-08-01"].set_index("ticker")["score"]
    returns = (closes.shift(-5) / closes).loc["2024-08-01", day.index]
    found = result.table.set_index("date").loc["2024-08-01", "rank_ic"]
    assert found == pytest.approx(sign * stats.spearmanr(day, returns).statistic)
    [figure] = [one for one in result.metrics["figures"] if one["figure"] == "rank_ic"]
    assert (figure["days"], figure["study"]) == (35, pytest.approx(june.metrics["rank_ic"]))
    assert result.metrics["refit_due"] == (figure["status"] == "worse") == (sign < 0)
    assert result.page.verdict[:20] in (tmp_path / "watched" / "report.html").read_text("utf-8")


def test_a_stale_model_is_due_until_it_is_refitted(june, until):
    bars = until("2024-10-31")
    assert "stale" in jaxstock.monitor(june, bars).metrics["reasons"][0]
    jaxstock.update(june, bars)
    assert not jaxstock.monitor(june, bars).metrics["refit_due"]


def test_a_sound_model_seldom_leaves_the_studys_range(random):
    def days(count):
        noise = pd.Series(random.normal(0.03, 0.3, count + 4)).rolling(5).mean()
        return noise.dropna().to_frame("ic")

    statuses = [against_study(days(40), days(500), 20)[0]["status"] for _ in range(300)]
    assert 0.01 < np.mean(np.array(statuses) != "as in the study") < 0.08


def test_the_stability_index_of_a_shifted_normal(random):
    feature = random.normal(size=(300, 1000))
    feature[-20:] += 0.5
    shares = np.diff(stats.norm.cdf(stats.norm.ppf(np.linspace(0, 1, 11)) - 0.5))
    index, largest = stability_index(feature, np.isfinite(feature), range(260))
    assert index == pytest.approx((shares - 0.1) @ np.log(shares / 0.1), abs=0.02)
    assert largest < 0.01


def test_a_volume_run_is_refitted_and_monitored(until, small_volume, tmp_path):
    settings = small_volume | {"phases.end": "", "train.seeds": 1}
    run = jaxstock.train("moving_average", until("2024-06-28"), tmp_path, overrides=settings)
    first = run.predict(until("2024-07-01"))
    jaxstock.update(run, until("2024-07-02"))
    second = run.predict(until("2024-07-02"))
    assert second["phase"][0] == first["phase"][0] + 1
    pd.testing.assert_frame_equal(run.predict(until("2024-07-31"), "2024-07-02"), first)

    actual = np.log(until("2024-07-02").query("date > '2024-07-01'").set_index("ticker")["volume"])
    errors = first.set_index("ticker")["log_volume"] - actual
    table = jaxstock.monitor(run, until("2024-07-02")).table
    assert table["mse"].tolist() == pytest.approx([(errors**2).mean()], rel=1e-4)
