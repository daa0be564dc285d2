"""Run folders of every released format must keep opening, and keep their forecasts.

Never rewrite these folders: add one for a new format. Their reports are left out for size. Format
3's `levyhyper` is an ensemble with ridge, on Alpha158 and a formula. So is format 4's, which
also has an index as its benchmark, and an optimised portfolio. Its `refitted` has a refit and a
log, and its `fund` is an account of that run.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import jaxstock

HERE = Path(__file__).parent
MARKET = HERE / "format_1" / "market"
both_tasks = pytest.mark.parametrize("preset", ["levyhyper", "cgm"])


@pytest.fixture
def copy_of(tmp_path):
    """For what writes to a run's log."""
    return lambda name: shutil.copytree(HERE / name, tmp_path / name)


def assert_same(forecasts, saved):
    forecasts, saved = (
        table.sort_values("ticker", ignore_index=True) for table in (forecasts, saved)
    )
    assert len(saved) == 6
    pd.testing.assert_frame_equal(forecasts, saved, rtol=1e-4, atol=1e-5)


@both_tasks
@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_folder_gives_the_forecasts_that_it_was_saved_with(preset, version):
    run = jaxstock.load_run(HERE / f"format_{version}" / preset)
    assert_same(
        run.predict(MARKET, "2024-12-31"), run.predictions[run.predictions["date"] == "2024-12-31"]
    )


@both_tasks
@pytest.mark.parametrize("version", [2, 3, 4])
def test_the_final_fit(preset, version, copy_of):
    folder = copy_of(f"format_{version}")
    run = jaxstock.load_run(folder / preset)
    assert_same(run.predict(MARKET), pd.read_parquet(folder / f"{preset}_newest.parquet"))


def test_format_4_keeps_its_portfolios_returns_skill_and_benchmark(caplog, copy_of):
    folder = copy_of("format_4")
    run = jaxstock.load_run(folder / "levyhyper")
    [model] = jaxstock.compare([run]).metrics["models"]
    assert model["managed"]["excess_return"] == pytest.approx(run.metrics["excess_return"], 0.02)
    with pytest.raises(
        jaxstock.InputError, match=f"on {run.metrics['managed']['skill']['days']:.0f} days"
    ):
        jaxstock.trade(run, MARKET, cash=1e5, benchmark=folder / "benchmark.csv")
    assert "not the one that the run was tested against" not in caplog.text
    orders = jaxstock.trade(run, MARKET, cash=1e5, overrides={"portfolio.ic": 0.5})
    assert orders["weight_after"].max() == pytest.approx(0.4, abs=0.01)  # its own max_weight
    assert "not the one that the run was tested against" in caplog.text


def test_format_4_keeps_its_refits_log_and_accounts(copy_of, monkeypatch):
    monkeypatch.chdir(copy_of("format_4"))
    run = jaxstock.load_run("refitted")
    assert run.live["phase"].unique().tolist() == [2, 3]
    for date, logged in run.live.groupby("date"):
        assert_same(run.predict(MARKET, date), logged)
    assert jaxstock.update(run, MARKET).restated.empty
    books = jaxstock.Account("fund").books(MARKET)
    assert books.holdings["shares"].tolist() == [150]


@pytest.mark.parametrize("version", [1, 3])
def test_an_earlier_format_is_refitted(version, copy_of):
    run = jaxstock.load_run(copy_of(f"format_{version}") / "levyhyper")
    bars = jaxstock.read_bars(MARKET)
    last = bars[bars["date"] == bars["date"].max()]
    bars = pd.concat(
        [bars, last.assign(date=pd.Timestamp("2025-01-02"), volume=last["volume"] + 1)]
    )
    refit = jaxstock.update(run, bars)
    assert set(run.predict(bars)["phase"]) == {refit.phase}
    tested = run.predictions[run.predictions["date"] == "2024-12-31"]
    assert_same(run.predict(MARKET, "2024-12-31"), tested)


def test_format_2_with_its_calibration_and_coverage():
    folder = HERE / "format_2_calibrated"
    run = jaxstock.load_run(folder / "levyhyper")
    assert run.manifest["tables"] == ["predictions", "outcomes", "coverage", "calibration"]
    assert not run.manifest["data"]["adjusted"]
    assert_same(run.predict(MARKET), pd.read_parquet(folder / "levyhyper_newest.parquet"))


@pytest.mark.parametrize(("preset", "metric"), [("levyhyper", "rank_ic"), ("cgm", "mse_all")])
def test_format_1_is_compared_with_its_data_or_beside_a_later_format(preset, metric):
    old, new = (jaxstock.load_run(HERE / f"format_{version}" / preset) for version in (1, 2))
    with pytest.raises(jaxstock.InputError, match="--data"):
        jaxstock.compare([old])
    for result in (jaxstock.compare([old], data=MARKET), jaxstock.compare([old, new])):
        assert result.table[metric][0] == pytest.approx(old.metrics[metric], rel=1e-4)


@both_tasks
@pytest.mark.parametrize("version", [1, 2])
def test_a_folder_without_a_record_of_its_data_still_finds_what_is_missing(preset, version):
    run = jaxstock.load_run(HERE / f"format_{version}" / preset)
    bars = pd.read_csv(MARKET / "bars.csv")
    faulty = {
        "has a gap": bars[~bars["date"].between("2024-12-16", "2024-12-20")],
        "stocks are missing": bars[bars["ticker"] < "SIM0003"],
        "trained with the open": bars.drop(columns="open"),
    }
    for message, table in faulty.items():
        with pytest.raises(jaxstock.InputError, match=message):
            run.predict(table, "2024-12-31", news=MARKET / "news.csv")
