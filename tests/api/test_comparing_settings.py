"""Comparing what differs in its settings, its portfolio or its universe."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import jaxstock
from jaxstock import InputError
from jaxstock.evaluation.comparison import Measured, paired_tests

OLD = Path(__file__).parents[1] / "runs" / "format_2" / "levyhyper"
TOP = {"portfolio.policy": "top"}
NARROW = {"data.universe": "CSTop(Mean($amount, 20), 12)"}


@pytest.fixture(scope="module")
def train(simulation, protocol, tmp_path_factory):
    def train(config, changes):
        overrides = protocol | {"risk.enabled": False, "train.seeds": 1} | changes
        out = tmp_path_factory.mktemp("run")
        return jaxstock.train(config, simulation.bars, out, overrides=overrides)

    return train


@pytest.fixture(scope="module")
def narrow(train):
    return train("reversal", NARROW)


@pytest.fixture(scope="module")
def blended(train):
    return train("reversal+momentum", {"members.reversal.model.days": 3, "train.epochs": 7})


def scores_of(run):
    return run.predictions[["date", "ticker", "score"]]


def benchmark_of(metrics):
    return metrics["backtest"][-1]["sharpe"]


def test_an_ensemble_shows_its_members_and_only_what_was_chosen(blended, narrow, tmp_path):
    result = jaxstock.compare([blended, narrow], tmp_path)
    assert result.metrics["models"][0]["settings"] == {
        "model.name": "ensemble",
        "members": "momentum, reversal",
        "data.universe": "members",
        "members.reversal.model.days": 3,
    }
    assert result.page.tables["cost"].rows[0][-1] == "not recorded"
    assert "not recorded" in jaxstock.compare([blended], tmp_path).page.tables["cost"].rows[0]
    assert "<td>momentum</td>" in blended._repr_html_()


def test_a_setting_that_an_older_config_lacks_is_no_difference(narrow, tmp_path):
    config = narrow.config | {"model": {"name": "own:Mine"}}
    lacking = {key: own for key, own in config["data"].items() if key not in ("labels", "features")}
    configs = {
        "old": config | {"data": lacking},
        "new": config | {"data": config["data"] | {"own_features": "size"}},
    }
    for name, own in configs.items():
        shutil.copytree(narrow.path, tmp_path / name)
        (tmp_path / name / "config.json").write_text(json.dumps(own))
    texts = jaxstock.compare([tmp_path / "old", tmp_path / "new"]).table["settings"]
    assert list(texts) == ['data.own_features=""', "data.own_features=size"]


def test_backtests_are_compared_by_their_own_portfolios(blended, simulation, tmp_path):
    scores = scores_of(blended)
    later = scores[scores["date"] >= "2024-09"]
    few = jaxstock.backtest(
        scores, simulation.bars, tmp_path, overrides=TOP | {"portfolio.stocks": 3}
    )
    many = jaxstock.backtest(later, simulation.bars, overrides=TOP | {"portfolio.stocks": 20})
    returns = few.table.set_index("date").loc[many.table["date"], "managed, net"]
    expected = [np.prod(1 + returns), np.prod(1 + many.table["managed, net"])]
    for first in (tmp_path, few):
        result = jaxstock.compare([first, many])
        managed = [model["managed"] for model in result.metrics["models"]]
        assert [own["days"] for own in managed] == [len(returns)] * 2
        grown = [(1 + own["annual_return"]) ** (len(returns) / 261) for own in managed]
        np.testing.assert_allclose(grown, expected, rtol=0.02)
        assert managed[1]["sharpe"] == pytest.approx(many.metrics["net"]["managed"]["sharpe"], 0.02)
        assert list(result.table["settings"]) == ["portfolio.stocks=3", "portfolio.stocks=20"]
    assert list(result.table["name"]) == [tmp_path.name, "backtest 2"]
    # The years that the file was cut into give way to the run's two phases.
    assert jaxstock.compare([few, blended]).metrics["phases"] == 2


def test_the_benchmark_is_the_common_universe_in_any_form(blended, narrow, simulation):
    bars = simulation.bars
    forms = [
        jaxstock.compare([blended, narrow]),
        jaxstock.compare([scores_of(blended), narrow]),
        jaxstock.compare([jaxstock.backtest(scores_of(blended), bars), narrow], data=bars),
        jaxstock.compare([blended, scores_of(narrow)], data=bars, overrides=NARROW),
    ]
    for result in forms:
        found = benchmark_of(result.metrics["models"][0])
        assert found == pytest.approx(benchmark_of(narrow.metrics), rel=0.02)
        assert result.page.tables["portfolios"].rows[-1][0].endswith("12 stocks a day")

    # A file alone does not tell a narrow universe from a list of picks, so both are shown.
    metrics = jaxstock.compare([blended, scores_of(narrow)]).metrics
    found = [benchmark_of(metrics["models"][0]), benchmark_of(metrics["benchmark"])]
    assert found == pytest.approx([benchmark_of(run.metrics) for run in (blended, narrow)], 0.02)


def test_a_table_of_scores_takes_a_universe(blended, narrow, simulation):
    bars = simulation.bars
    metrics = jaxstock.backtest(scores_of(blended), bars, overrides=NARROW).metrics
    assert benchmark_of(metrics) == pytest.approx(benchmark_of(narrow.metrics))
    outside = len(blended.predictions) - len(narrow.predictions)
    assert f"{outside:,} scores lie outside data.universe" in metrics["notes"][-1]

    today = narrow.predict(bars)
    newest = bars.loc[bars["date"] == bars["date"].max(), "ticker"]
    holdings = dict.fromkeys(newest, 100)
    with pytest.raises(InputError, match=r"--config\.data\.universe"):
        jaxstock.trade(today, bars, holdings)
    orders = jaxstock.trade(today, bars, holdings, overrides=NARROW | TOP)
    pd.testing.assert_frame_equal(orders, jaxstock.trade(narrow, bars, holdings, overrides=TOP))

    with pytest.raises(InputError, match="for a table of scores data"):
        jaxstock.backtest(blended, bars, overrides=NARROW)
    with pytest.raises(InputError, match="has its own"):
        jaxstock.compare([blended], data=bars, overrides=NARROW)
    with pytest.raises(InputError, match="needs the bars"):
        jaxstock.compare([blended, today], overrides=NARROW)


def test_the_interval_is_that_of_the_studys_verdict(narrow):
    row = jaxstock.compare([narrow]).page.tables["accuracy"].rows[0]
    assert f"(95% interval {row[6]})" in repr(narrow)
    result = jaxstock.compare([narrow, scores_of(narrow).query("date >= '2024-10'")])
    low, high = result.metrics["models"][0]["spread"]["ic"]["daily_interval"]
    assert result.page.tables["accuracy"].rows[0][1:3] == [
        f"{(low + high) / 2:.3f}",
        f"{low:.3f} to {high:.3f}",
    ]


def test_a_test_over_days_gives_the_error_of_the_difference_shown(random):
    phases = pd.Index([1] * 40 + [2] * 160, name="phase")
    daily = pd.DataFrame({"ic": random.normal(0, 0.1, 200) + 0.2 * (phases == 1)}, phases)
    tables = {"a": daily, "b": 0 * daily, "rounded": daily + 1e-8}
    measured = {name: Measured({}, table) for name, table in tables.items()}
    test, same = paired_tests(measured, "a", ["b", "rounded"], lags=5)
    weights = np.where(phases == 1, 1 / 40, 1 / 160)
    hac = {"cov_type": "HAC", "cov_kwds": {"maxlags": 5, "use_correction": False}}
    fit = sm.WLS(daily["ic"].to_numpy(), np.ones(200), weights).fit(**hac)
    assert [test["difference"], test["error"]] == pytest.approx([fit.params[0], fit.bse[0]])
    assert same["p"] == 1


def test_folders_of_earlier_releases_say_what_they_lack(tmp_path):
    with pytest.raises(KeyError, match=r"earlier releases.*jaxstock\.backtest"):
        jaxstock.load_run(OLD).charts["equity"]
    (tmp_path / "metrics.json").write_text('{"kind": "backtest"}')
    with pytest.raises(InputError, match="from a release that kept no scores"):
        jaxstock.compare([tmp_path])
