import json

import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock import InputError
from jaxstock.cli import main

FEW = {"portfolio.policy": "top", "portfolio.stocks": 5}


@pytest.fixture(scope="module")
def swept(simulation, protocol, tmp_path_factory):
    sweep = {
        "trials": 2,
        "settings": protocol | {"phases.count": 5, "phases.test_months": 2, "train.seeds": 1},
        "models": [
            {"name": "reversal", "grid": {"model.days": [200, 5]}},
            {"name": "random"},
            {
                "name": "close",
                "preset": "reversal",
                "settings": {"model.days": 5, "data.horizon": 5},
            },
            {"name": "ridge", "grid": {"model.penalty": [0.1, 1, 10]}},
            {"name": "peers", "like": "ridge", "settings": {"model.peers": True}},
        ],
    }
    out = tmp_path_factory.mktemp("sweep")
    return sweep, out, jaxstock.sweep(sweep, simulation.bars, out)


def test_a_sweep_chooses_on_validation_within_its_budget(swept):
    _, out, runs = swept
    trials = {
        name: list(json.loads((out / "trials" / f"{name}.json").read_text()).values())
        for name in ("reversal", "ridge")
    }
    assert [len(own) for own in trials.values()] == [2, 2]
    assert runs[0].config["model"]["days"] == 5
    best = max(trials["ridge"], key=lambda trial: trial["validation"])["settings"]["model.penalty"]
    assert runs[3].config["model"]["penalty"] == runs[4].config["model"]["penalty"] == best


def test_trials_see_no_test_day_and_nothing_finished_is_repeated(
    swept, simulation, tmp_path, random
):
    sweep, out, runs = swept
    written = {path: path.stat().st_mtime_ns for path in out.rglob("*.json")}
    jaxstock.sweep(sweep, simulation.bars, out)
    assert written == {path: path.stat().st_mtime_ns for path in out.rglob("*.json")}

    bars = simulation.bars.copy()
    later = bars["date"] >= runs[0].manifest["phases"][0]["test"][0]
    bars.loc[later, ["open", "high", "low", "close", "adj_close"]] *= random.lognormal(
        0, 0.05, (later.sum(), 1)
    )
    jaxstock.sweep(sweep, bars, tmp_path, only=["ridge"])
    before, after = (
        list(json.loads((folder / "trials" / "ridge.json").read_text()).values())
        for folder in (out, tmp_path)
    )
    assert before == after


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (
            [{"name": "ridge"}, {"name": "dtml", "grid": {"model.widht": [8]}}],
            "Did you mean model.width",
        ),
        ([{"name": "ridge", "grid": {"data.horizon": [1, 5]}}], "changes what is measured"),
        ([{"name": "../up", "preset": "ridge"}], "cannot name"),
        ([{"name": "ridge"}, {"name": "cgm"}], "cannot mix"),
        ([{"name": "ridge", "tries": {}}], "may have"),
    ],
)
def test_a_bad_sweep_is_refused_before_it_starts(models, message, tmp_path):
    with pytest.raises(InputError, match=message):
        jaxstock.sweep({"models": models}, out=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["levyhyper", "levyhyper_paper", "cgm"])
def test_the_papers_sweeps_are_valid_and_spend_equal_budgets(name):
    from jaxstock.runs.sweep import Sweep

    sweep = Sweep.load(name, None)
    assert {len(entry.trials(sweep.trials)) for entry in sweep.models if entry.grid} == {3}


def test_a_comparison_tells_differences_from_noise(swept, tmp_path, capsys):
    _, _, runs = swept
    assert main(["compare", *(str(run.path) for run in runs[:3]), "--out", str(tmp_path)]) == 0
    assert (
        "better than random by more than noise. Its difference from close is within noise"
        in capsys.readouterr().out
    )
    table = pd.read_csv(tmp_path / "models.csv")
    np.testing.assert_allclose(
        table["fill_rank_ic"], [run.metrics["fill_rank_ic"] for run in runs[:3]], atol=1e-5
    )
    assert set(jaxstock.compare(runs[3:]).page.tables) >= {"ablations", "ablation_tests", "cost"}
    with pytest.raises(InputError, match="of something else"):
        jaxstock.compare(runs, runs[0].path)


def test_a_comparison_shows_what_was_chosen(swept):
    runs = swept[2]
    models = jaxstock.compare([runs[3], runs[4], runs[0]]).metrics["models"]
    penalty = runs[3].config["model"]["penalty"]
    assert models[0]["settings"] == {
        "model.name": "ridge",
        "model.penalty": penalty,
        "model.peers": False,
    }
    assert models[1]["settings"]["model.peers"] is True
    assert models[2]["settings"] == {"model.name": "reversal", "model.days": 5}
    text = jaxstock.compare(runs[:1]).table["settings"][0]
    assert text == "model.days=5 (tuned on validation among 200, 5)"


def test_a_sweeps_folder_stands_for_its_runs(swept):
    folder = swept[1]
    names = jaxstock.compare([folder / "ridge", folder]).table["name"]
    assert list(names) == ["ridge", "close", "peers", "random", "reversal"]
    assert jaxstock.compare({"old": folder}).table["name"][0] == "old/close"


def test_a_comparison_keeps_to_common_days_and_stocks(swept, simulation, protocol, tmp_path):
    fewer = jaxstock.train(
        "reversal",
        simulation.bars.query("ticker > 'SIM0009'"),
        tmp_path / "fewer",
        overrides=protocol,
    )
    metrics = jaxstock.compare([swept[2][0], fewer]).metrics
    assert (metrics["dates"][0], metrics["stocks"]) == (
        "2024-07-01",
        fewer.predictions["ticker"].nunique(),
    )
    assert metrics["models"][0]["ic"] == pytest.approx(metrics["models"][1]["ic"])

    other = jaxstock.train(
        "reversal", jaxstock.simulate(32, 24, seed=1).bars, tmp_path / "other", overrides=protocol
    )
    with pytest.raises(InputError, match="different markets"):
        jaxstock.compare([fewer, other])


@pytest.fixture(scope="module")
def volume_runs(simulation, small_volume, tmp_path_factory):
    out, settings = (
        tmp_path_factory.mktemp("volume"),
        small_volume | {"train.seeds": 1, "phases.end": ""},
    )
    return [
        jaxstock.train(name, simulation.bars, out / name, overrides=settings)
        for name in ("linear", "moving_average")
    ]


def test_volume_runs_are_compared_too(volume_runs, tmp_path):
    result = jaxstock.compare(volume_runs, tmp_path)
    np.testing.assert_allclose(
        result.table["mse_all"], [run.metrics["mse_all"] for run in volume_runs], rtol=1e-4
    )
    assert "better than moving_average" in result.page.verdict


def test_a_run_and_a_file_of_its_scores_backtest_as_the_study_did(run, simulation, tmp_path):
    run.predictions.sample(frac=1, random_state=0).to_csv(
        tmp_path / "scores.csv", sep=";", date_format="%d.%m.%Y"
    )

    def portfolios(scores, overrides=None):
        given = {"sectors": simulation.sectors, "overrides": overrides}
        metrics = jaxstock.backtest(scores, simulation.bars, tmp_path / "out", **given).metrics
        assert metrics["rank_ic"] == pytest.approx(run.metrics["rank_ic"])
        return pd.DataFrame(metrics["backtest"])

    studied = pd.DataFrame(run.metrics["backtest"])
    pd.testing.assert_frame_equal(portfolios(run.path), studied, rtol=1e-4)
    # The file lacks the validation scores, from which the optimiser first learns of skill.
    of_run, of_file = (portfolios(scores, FEW) for scores in (run.path, tmp_path / "scores.csv"))
    pd.testing.assert_frame_equal(of_file, of_run, rtol=1e-4)
    others = studied["portfolio"] != "managed"
    pd.testing.assert_frame_equal(of_file[others], studied[others], rtol=1e-4)


def test_decay_and_quantiles_of_a_known_signal(simulation):
    opens = simulation.bars.pivot(index="date", columns="ticker", values="open").iloc[:, :10]
    metrics = jaxstock.backtest(
        opens.shift(-4) / opens.shift(-3), simulation.bars
    ).metrics  # the third day's return
    decay = pd.DataFrame(metrics["decay"]).set_index("days")
    assert decay["that_day"][3] == pytest.approx(1)
    assert decay["that_day"].drop(3).abs().max() < 0.2
    fifths = [row["excess_return"] for row in metrics["quantiles"]]
    assert (fifths, sum(fifths)) == (sorted(fifths), pytest.approx(0, abs=1e-12))


def test_a_lone_score_between_two_rankings_is_no_ranking(run, simulation):
    scores = run.predictions[["date", "ticker", "score"]]
    monthly = scores[scores["date"].isin(scores["date"].unique()[20::21])]
    stray = scores[~scores.index.isin(monthly.index)].groupby("date").head(1)[::30]
    clean, found = (
        jaxstock.backtest(table, simulation.bars, overrides=FEW)
        for table in (monthly, pd.concat([monthly, stray]))
    )
    pd.testing.assert_frame_equal(found.table, clean.table)
    assert f"{len(stray)} scores are on dates with too few" in found.metrics["notes"][-1]


def test_monthly_scores_are_held_until_the_next(simulation):
    months = pd.date_range("2024-01-31", "2024-10-31", freq="ME")  # some are Sundays
    scores = pd.DataFrame({"SIM0000": 2.0, "SIM0001": 1.0}, months)
    table = jaxstock.backtest(
        scores, simulation.bars, overrides=FEW | {"backtest.long_only": 1, "portfolio.stocks": 1}
    ).table
    opens = simulation.bars.query("ticker == 'SIM0000'").set_index("date")["open"]
    assert len(table) > 200
    for name in ("top 1, 0 bp", "managed, 0 bp"):
        np.testing.assert_allclose(table[name], opens.pct_change()[table["date"]], rtol=0.05)
    with pytest.raises(InputError, match="dated after the close"):
        jaxstock.backtest(scores, simulation.bars, overrides={"backtest.fill": "same_close"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda table: table.assign(ticker=table["ticker"] + ".US"),
            "no score, such as that of SIM0000.US",
        ),
        (lambda table: pd.concat([table, table[:1].assign(score=9)]), "two different scores"),
        (lambda table: table.rename(columns={"score": "mine"}), "--columns score=HEADER"),
        (lambda table: table[table["date"] == table["date"].max()], "ends before"),
    ],
)
def test_bad_scores(run, simulation, change, message):
    with pytest.raises(InputError, match=message):
        jaxstock.backtest(change(run.predictions), simulation.bars)


def test_volume_forecasts_set_the_cap(run, simulation, volume_runs):
    settings = FEW | {"portfolio.capital": 1e10}
    trailing, forecast = (
        jaxstock.backtest(run, simulation.bars, volume=source, overrides=settings)
        for source in (None, volume_runs[0])
    )
    assert 0.4 < forecast.metrics["volume_forecasts"] < 0.6
    same = np.isclose(trailing.table["managed, 0 bp"], forecast.table["managed, 0 bp"], rtol=1e-9)
    assert same[:60].all() and not same[-30:].any()

    orders = jaxstock.trade(
        run, simulation.bars, volume=volume_runs[0], overrides=settings
    ).set_index("ticker")
    expected = volume_runs[0].predict(simulation.bars).set_index("ticker")["expected_shares"]
    np.testing.assert_array_equal(orders["shares"], (0.05 * expected[orders.index]) // 1)


@pytest.mark.parametrize("kind", ["weekly bars", "eastern stamps"])
def test_a_score_is_never_put_on_a_bar_before_what_it_has_seen(simulation, kind):
    bars = simulation.bars.assign(score=np.log(simulation.bars["close"] / simulation.bars["open"]))
    if kind == "eastern stamps":
        bars["date"] = bars["date"].dt.tz_localize("Asia/Tokyo").dt.tz_convert("UTC")
    scores = bars[["date", "ticker", "score"]]
    if kind == "weekly bars":
        bars = bars[bars["date"].dt.day_of_week == 4]
    assert jaxstock.backtest(scores, bars, overrides={"data.horizon": 1}).metrics["rank_ic"] < 0.05


def test_a_run_is_not_backtested_on_another_market(run):
    with pytest.raises(InputError, match="different markets"):
        jaxstock.backtest(run, jaxstock.simulate(32, 24, seed=1).bars)
