"""Tables of scores and backtests beside runs, the execution lag, and results in a notebook."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

import jaxstock
from jaxstock import InputError
from jaxstock.api.run import Run

FORMATS = Path(__file__).parents[1] / "runs"
FIGURES = ["ic", "icir", "rank_icir", "fill_rank_ic", "residual_ic", "residual_rank_ic"]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def scores(run):
    return run.predictions[["date", "ticker", "score"]]


@pytest.fixture(scope="module")
def backtested(run, simulation, tmp_path_factory):
    out = tmp_path_factory.mktemp("results") / "traded"
    return out, jaxstock.backtest(run, simulation.bars, out, sectors=simulation.sectors)


@pytest.mark.parametrize("with_data", [False, True])
def test_the_same_scores_measure_alike_in_every_form(
    run, scores, backtested, simulation, tmp_path, with_data
):
    scores.to_csv(tmp_path / "theirs.csv", sep=";", date_format="%d.%m.%Y", index=False)
    forms = [tmp_path / "theirs.csv", scores, run.path, *backtested]
    tables = {"data": simulation.bars, "sectors": simulation.sectors} if with_data else {}
    result = jaxstock.compare(forms, **tables)
    assert list(result.table["name"][:4]) == ["theirs", "scores 2", "levyhyper", "traded"]
    assert result.metrics["factors"] == ["reversal", "momentum", "traded_value", "sector"]
    expected = [[run.metrics[name] for name in FIGURES]] * 5
    np.testing.assert_allclose(result.table[FIGURES], expected, atol=1e-4)
    assert not result.table["rows_left_out"].any()


def test_a_backtests_folder_is_compared_alone_and_keeps_its_benchmark(scores, simulation, tmp_path):
    best = scores.sort_values("score").groupby("date").tail(8)
    own = jaxstock.backtest(best[best["date"] < "2024-11"], simulation.bars, tmp_path).metrics
    [model] = jaxstock.compare([tmp_path]).metrics["models"]
    assert [model[name] for name in FIGURES] == pytest.approx([own[n] for n in FIGURES], abs=1e-4)
    turnovers = [one["backtest"][-1]["turnover"] for one in (model, own)]
    assert turnovers[0] == pytest.approx(turnovers[1], rel=1e-4)
    [model] = jaxstock.compare([best], data=simulation.bars).metrics["models"]
    assert model["backtest"][-1]["turnover"] < 0.05  # of all stocks, not of those with scores


def test_size_is_the_market_cap_where_the_data_has_one(scores, simulation):
    bars = simulation.bars.assign(market_cap=1e6 * simulation.bars["close"])
    assert (
        "size (market cap)" in jaxstock.compare([scores], data=bars).page.tables["residual"].title
    )


def test_what_cannot_be_compared(run, scores, backtested, simulation, tmp_path):
    lagged = jaxstock.backtest(scores, simulation.bars, overrides={"data.label_lag": 1})
    elsewhere = jaxstock.backtest(scores, jaxstock.simulate(32, 24, seed=1).bars)
    older = shutil.copytree(backtested[0], tmp_path / "older")
    (older / "scored_outcomes.parquet").unlink()
    sundays = pd.DataFrame(1.0, pd.date_range("2024-08", periods=9, freq="W"), ["SIM0000"])
    cases = {
        "holds no prices": ([scores], {}),
        "does not exist": ([run, tmp_path / "none.csv"], {}),
        "Give a list": (scores, {}),
        "Repeat the backtest": ([older], {}),
        "differ in data.label_lag": ([run, lagged], {}),
        "given differ in data.horizon": ([run], {"overrides": {"data": {"horizon": 2}}}),
        "no effect": ([run], {"overrides": {"portfolio.stocks": 2}}),
        "backtest.fill must be": ([run], {"fill": "soon"}),
        "need bars": ([run], {"sectors": simulation.sectors}),
        "different markets": ([run, elsewhere], {}),
        "different things": ([scores, FORMATS / "format_2" / "cgm"], {}),
        "in common": ([run, scores[:300], scores[-300:]], {}),
        "dated after the close": ([run, sundays], {"fill": "same_close"}),
    }
    for message, (models, options) in cases.items():
        with pytest.raises(InputError, match=message):
            jaxstock.compare(models, **options)


def test_scores_that_read_the_future_are_called_out(simulation):
    closes = simulation.bars.pivot(index="date", columns="ticker", values="close")
    models = {"honest": -closes.pct_change(60), "leaky": closes.shift(-5) / closes}
    result = jaxstock.compare(models, data=simulation.bars)
    assert "Warning: leaky may read the future" in result.page.verdict


def test_scores_stamped_as_the_bars_were_stay_on_their_day_without_the_data(simulation, tmp_path):
    bars = simulation.bars.query("date >= '2024-09'")
    bars = bars.assign(score=np.log(bars["close"] / bars["open"]))
    bars["date"] = bars["date"].dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC")
    scores = bars[["date", "ticker", "score"]]
    jaxstock.backtest(scores, bars, tmp_path, overrides={"data.horizon": 1})
    found = jaxstock.compare([tmp_path, scores]).table["rank_ic"]
    assert found[0] == found[1] < 0.1


@pytest.mark.parametrize(
    ("lag", "fill", "price", "delay"),
    [
        (1, "next_open", "open", 1),
        (1, "same_close", "close", 1),
        (3, "next_open", "open", 3),
        (3, "next_close", "close", 3),
    ],
)
def test_the_execution_lag_moves_the_return_and_the_fill(simulation, lag, fill, price, delay):
    wide = simulation.bars.pivot(index="date", columns="ticker").dropna(axis=1)[-60:]
    foresight = wide["adj_close"].shift(-lag - 2) / wide["adj_close"].shift(-lag)
    changes = {"data.horizon": 2, "data.label_lag": lag, "backtest.fill": fill}
    changes |= {"backtest.long_only": 1, "portfolio.policy": "top"}
    changes |= {"portfolio.stocks": 1, "portfolio.buffer": 0}
    result = jaxstock.backtest(foresight, simulation.bars, overrides=changes)
    assert result.metrics["ic"] == pytest.approx(1, abs=1e-5)
    assert f"execution lag of {lag}" in result.page.tables["ranking"].title
    prices = wide[price] * wide["adj_close"] / wide["close"]
    prices = prices[foresight.iloc[0].idxmax()]
    first = result.table.iloc[0]
    assert first["date"] == prices.index[delay + 1]
    expected = prices.iloc[delay + 1] / prices.iloc[delay] - 1
    assert first["top 1, 0 bp"] == pytest.approx(expected, abs=1e-6)
    assert first["managed, 0 bp"] == pytest.approx(expected, rel=0.05)
    assert jaxstock.compare([result]).table["ic"][0] == pytest.approx(1, abs=1e-5)


def test_alphalens_gets_the_prices_after_the_lag(run, tmp_path):
    folder = shutil.copytree(run.path, tmp_path / "lagged")
    config = run.config | {"data": run.config["data"] | {"label_lag": 3}}
    (folder / "config.json").write_text(json.dumps(config))
    expected = run.for_alphalens()[1].shift(-2).dropna(how="all")
    pd.testing.assert_frame_equal(Run(folder).for_alphalens()[1], expected)


def test_results_show_as_short_tables_in_which_names_stay_text(run, scores, backtested):
    compared = jaxstock.compare({MARKUP: run, "\x1b[2J": scores})
    for result in (Run(run.path), backtested[1], compared):
        assert f"<td>{run.metrics['icir']:.3f}</td>" in result._repr_html_()
        assert f"{run.metrics['residual_ic']:.3f}" in repr(result)
        assert len(result._repr_html_()) < 3000 and len(repr(result).splitlines()) <= 10
    assert MARKUP not in compared._repr_html_() and "\x1b" not in repr(compared)
    assert MARKUP not in compared.charts["models"].data[0].y


def test_a_reopened_run_gives_the_charts_of_its_report(run, backtested):
    charts = Run(run.path).charts
    report = (run.path / "report.html").read_text("utf-8")
    assert report.count('class="plotly-graph-div"') == len(charts)
    assert all(f'id="{name}-chart"' in report for name in charts)
    for name, figure in backtested[1].charts.items():
        assert isinstance(figure, go.Figure)
        drawn = (np.array(one.data[0].y, float) for one in (charts[name], figure))
        np.testing.assert_allclose(*drawn, atol=1e-4)


@pytest.mark.parametrize("manifest", sorted(FORMATS.glob("format_*/*/manifest.json")))
def test_older_folders_show_and_draw_what_they_have(manifest):
    run = Run(manifest.parent)
    ranks = run.folder.manifest.task == "ranking"
    assert f"{run.metrics['rank_ic' if ranks else 'accuracy_all']:.3f}" in run._repr_html_()
    losses = set() if run.config["name"] == "ridge" else {"loss"}
    assert set(run.charts) >= ({"phase", *losses} if ranks else {"calibration"})


def test_folders_without_factors_show_a_dash():
    table = jaxstock.compare([FORMATS / "format_2" / "levyhyper"]).page.tables["residual"]
    assert table.rows[0][3:] == ["-"] * 3 and table.rows[0][1] != "-"
    assert "needs --data" in table.title
