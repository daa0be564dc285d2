"""Formulas, tables, labels, universes and ensembles together, through the public API."""

import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock import InputError

CUT_OFF = pd.Timestamp("2024-10-15")
FORMULAS = {
    "margin": "$income_ttm / $market_cap",
    "growth": "SectorRank($income / $income_lag1)",
    "soon": "Fill($days_to_earnings, 9)",
    "flow": "Mean($flow, 30)",
    "paid": "$vwap / $close",
}
SETTINGS = {
    "data.features": "alpha158",
    "data.own_features": FORMULAS,
    "data.universe": "CSTop(Where($price > 5, Mean($amount, 20)), 20)",
    "data.label_lag": 2,
    "data.labels": "standardised 1, ranked 10",
    "data.neutral_to": "sector, size, $rating",
    "phases.validation_start": "2024-07-01",
    "phases.test_start": "2024-10-15",
    "phases.end": "2024-12-20",
    "members.lightgbm.model.trees": 10,
    "train.seeds": 1,
}


@pytest.fixture(scope="module")
def data(simulation):
    random = np.random.default_rng(0)
    bars = simulation.bars
    bars = bars.assign(flow=random.normal(size=len(bars)), vwap=(bars["high"] + bars["low"]) / 2)
    quarters = pd.date_range("2021-12-31", "2024-09-30", freq="QE", name="period_end")
    rows = simulation.sectors[["ticker"]].merge(quarters.to_frame(), how="cross")
    rows["published"] = rows["period_end"] + pd.to_timedelta(random.integers(5, 30, len(rows)), "D")
    accounts = rows.assign(income=random.lognormal(size=len(rows)), float_shares=1e6)
    tables = {
        "accounts": accounts,
        "ratings": rows.assign(rating=random.normal(size=len(rows))),
        "earnings": rows[["ticker", "published"]].rename(columns={"published": "date"}),
    }
    return {"data": bars, "tables": tables, "sectors": simulation.sectors}


@pytest.fixture(scope="module")
def blended(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("research")
    return jaxstock.train("ridge+lightgbm+reversal", out=out, overrides=SETTINGS, **data)


def until_cut_off(run):
    return run.predictions[run.predictions["date"] <= CUT_OFF]


@pytest.mark.parametrize("cut", [False, True], ids=["changed", "cut"])
def test_nothing_after_the_first_test_day_reaches_its_scores(blended, data, cut, random, tmp_path):
    bars = data["data"].copy()
    later = bars["date"] > CUT_OFF
    measures = ["open", "high", "low", "close", "adj_close", "volume", "flow", "vwap"]
    bars.loc[later, measures] *= random.lognormal(0, 0.05, (later.sum(), 1))
    accounts = data["tables"]["accounts"].copy()
    unpublished = accounts["published"] >= CUT_OFF  # a bare date counts from the next session
    accounts.loc[unpublished, ["income", "float_shares"]] *= 3
    restated = accounts[~unpublished].assign(published=CUT_OFF, income=7.0)
    accounts = accounts[~unpublished] if cut else pd.concat([accounts, restated])
    changed = data | {"data": bars[~later] if cut else bars}
    changed["tables"] = data["tables"] | {"accounts": accounts}

    other = jaxstock.train(blended.config, out=tmp_path / "other", **changed)
    assert len(until_cut_off(blended)) == 20
    pd.testing.assert_frame_equal(until_cut_off(other), until_cut_off(blended), rtol=0, atol=1e-6)
    pd.testing.assert_frame_equal(other.validation, blended.validation, rtol=0, atol=1e-6)
    assert not other.predictions.equals(blended.predictions)


def test_the_purge_follows_the_lag_and_the_longest_horizon(blended, simulation):
    [phase] = blended.manifest["phases"]
    dates = simulation.market().dates
    for last, first in ((phase["train"][1], "2024-07-01"), (phase["validation"][1], "2024-10-15")):
        assert dates.get_loc(first) - dates.get_loc(last) - 1 == 2 + 10
    assert phase["test"] == ["2024-10-15", "2024-12-20"]
    assert str(blended.validation["date"].max().date()) == phase["validation"][1]


def test_the_scored_return_starts_after_the_lag(blended, simulation):
    close = simulation.bars.pivot(index="date", columns="ticker", values="adj_close").ffill()
    returns = close.shift(-7) / close.shift(-2) - 1
    scores = blended.predictions.pivot(index="date", columns="ticker", values="score")
    expected = scores.corrwith(returns.reindex_like(scores), axis=1).mean()
    assert blended.metrics["ic"] == pytest.approx(expected, abs=1e-5)


def test_predict_needs_no_preparation_and_nothing_that_only_labels_read(blended, data):
    tables = {name: table for name, table in data["tables"].items() if name != "ratings"}
    scores = jaxstock.load_run(blended.path).predict(date=CUT_OFF, **data | {"tables": tables})
    scores = scores.sort_values("ticker", ignore_index=True)
    pd.testing.assert_frame_equal(scores, until_cut_off(blended), rtol=0, atol=1e-5)
    assert blended.manifest["features"]["flow"] == "Mean($flow, 30)"


def test_predict_refuses_data_without_what_the_formulas_read(blended, data):
    bars = data["data"]
    recent = bars["date"] > CUT_OFF - pd.Timedelta(days=3)
    faults = {
        r"trained with \$vwap": {"data": bars.drop(columns="vwap")},
        "lack flow": {"data": bars.assign(flow=bars["flow"].where(recent))},
        "income_ttm": {"tables": {"earnings": data["tables"]["earnings"]}},
        "uses sectors": {"sectors": None},
    }
    for message, fault in faults.items():
        with pytest.raises(InputError, match=message):
            blended.predict(date=CUT_OFF, **data | fault)


def test_a_formula_of_the_whole_history_needs_the_same_first_day(simulation, protocol, tmp_path):
    overrides = protocol | {"data.features": "$close / Max($close, 0)", "train.seeds": 1}
    run = jaxstock.train("ridge", simulation.bars, tmp_path, overrides=overrides)
    again = run.predict(simulation.bars, CUT_OFF).sort_values("ticker", ignore_index=True)
    tested = run.predictions[run.predictions["date"] == CUT_OFF].reset_index(drop=True)
    pd.testing.assert_frame_equal(again, tested)
    with pytest.raises(InputError, match="reads the whole history"):
        run.predict(simulation.bars[simulation.bars["date"] > "2023-01-10"])


def test_a_backtest_needs_no_field_and_orders_need_every_members(data, protocol, tmp_path):
    overrides = protocol | {"members.ridge.data.own_features": "income", "train.seeds": 1}
    run = jaxstock.train("reversal+ridge", out=tmp_path, overrides=overrides, **data)
    assert "The ensemble&#39;s members" in (tmp_path / "report.html").read_text("utf-8")
    again = jaxstock.backtest(run, data["data"])
    assert again.metrics["rank_ic"] == pytest.approx(run.metrics["rank_ic"])
    orders = jaxstock.trade(
        run, **data, cash=1e6, overrides={"portfolio.policy": "top", "portfolio.stocks": 5}
    )
    assert set(orders["ticker"]) == set(run.predict(**data)["ticker"][:5])


def test_a_stock_whose_filter_is_not_updated_is_named_and_not_sold(
    simulation, protocol, tmp_path, caplog
):
    bars = simulation.bars.assign(st=0.0)
    overrides = protocol | {"data.universe": "$st == 0", "train.seeds": 1}
    run = jaxstock.train("reversal", bars, tmp_path, overrides=overrides)
    best = run.predict(bars)["ticker"][0]
    newest = bars["date"] == bars["date"].max()

    def sold(flag):
        today = bars.assign(st=bars["st"].mask(newest & (bars["ticker"] == best), flag))
        orders = jaxstock.trade(run, today, {best: 100}, cash=1e5)
        return best in set(orders["ticker"])

    assert sold(1.0)
    assert not sold(np.nan)
    assert f"{best} lacks st on 2024-12-31" in caplog.text
    half = bars.assign(st=bars["st"].mask(newest & (bars["ticker"] < "SIM0016")))
    with pytest.raises(InputError, match="stocks lack st"):
        run.predict(half)


def test_a_field_that_training_never_saw_is_named(simulation, protocol, tmp_path):
    bars = simulation.bars.assign(late=simulation.bars["volume"])
    bars["late"] = bars["late"].where(bars["date"] > "2024-06-01")
    run = jaxstock.train(
        "ridge", bars, tmp_path, overrides=protocol | {"data.own_features": "late"}
    )
    assert any(
        "$late is blank on every training day in 1 of the 2" in note
        for note in run.manifest["data"]["notes"]
    )
