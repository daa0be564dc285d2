"""The benchmark's weights, and its returns from fill to fill."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock.market.as_of.size import MARKET_CAP
from jaxstock.market.books import MISPRINTED
from jaxstock.market.loading import load_market
from jaxstock.portfolio.benchmark import market_benchmark, weighted_returns

TOP = {"portfolio.policy": "top", "portfolio.stocks": 3}  # the quickest, and no matter here


@pytest.fixture(scope="module")
def planted(plant):
    return plant(stocks=12, days=100)


def shares(sizes):
    return sizes.div(sizes.sum(axis=1), axis=0)


def as_index(levels):
    return levels.rename("close").reset_index()


def backtest(planted, fill="next_close", scores=None, bars=None, **tables):
    scores = planted.scores[-30:] if scores is None else scores
    bars = planted.bars if bars is None else bars
    return jaxstock.backtest(scores, bars, overrides=TOP | {"backtest.fill": fill}, **tables)


def returns_of(result):
    return result.table.set_index("date")["benchmark"]


@pytest.fixture
def levels(planted, random):
    """Of an index that no weights explain."""
    return planted.caps.sum(axis=1) * random.lognormal(0, 0.002, len(planted.caps)) / 1e8


@pytest.mark.parametrize("fill", ["next_close", "same_close"])
def test_at_closes_it_earns_the_indexs_returns(planted, levels, fill):
    found = returns_of(backtest(planted, fill, benchmark=as_index(levels)))
    np.testing.assert_allclose(found, levels.pct_change()[found.index], atol=1e-9)


def test_at_opens_it_is_the_last_close_of_the_index_moved_on_by_its_stocks(planted, levels):
    weights = shares(planted.caps)
    result = backtest(planted, "next_open", benchmark=as_index(levels), benchmark_weights=weights)
    at_open = levels.shift() * (weights.shift() * planted.opens / planted.closes.shift()).sum(
        axis=1
    )
    found = returns_of(result)
    np.testing.assert_allclose(found, at_open.pct_change()[found.index], atol=1e-6)


def test_where_the_index_has_no_level_its_weights_stand_in(planted):
    levels = planted.caps.sum(axis=1)
    result = backtest(planted, benchmark=as_index(levels.drop(levels.index[-9:-6])))
    found = returns_of(result)
    np.testing.assert_allclose(found, levels.pct_change()[found.index], atol=1e-6)
    assert "no level on 3 days" in result.page.verdict


@pytest.mark.parametrize("source", ["table", "capitalisation", "equal"])
def test_its_weights_come_from_the_best_source_whichever_stocks_have_scores(planted, source):
    listed = shares(planted.caps**2)
    weights = {
        "table": listed,
        "capitalisation": shares(planted.caps),
        "equal": 0 * listed + 1 / 12,
    }
    expected = (weights[source].shift() * planted.closes.pct_change()).sum(axis=1)
    bars = planted.bars.drop(columns="market_cap") if source == "equal" else planted.bars
    tables = {"benchmark_weights": listed} if source == "table" else {}
    result = backtest(planted, scores=planted.scores.iloc[-30:, :4], bars=bars, **tables)
    found = returns_of(result)
    np.testing.assert_allclose(found, expected[found.index], atol=1e-6)
    assert result.metrics["managed"]["benchmark"]["weights"] == source


def test_days_before_the_first_list_of_weights_are_told(planted):
    late = shares(planted.caps**2)[-10:]
    result = backtest(planted, benchmark_weights=late)
    expected = (shares(planted.caps).shift() * planted.closes.pct_change()).sum(axis=1)
    found = returns_of(result)[:15]
    np.testing.assert_allclose(found, expected[found.index], atol=1e-6)
    assert "no list yet on 20 days" in result.page.verdict


def test_a_price_index_is_named(planted):
    total = planted.caps.sum(axis=1)
    price = total * (1 - 0.03 / 261) ** np.arange(len(total))
    flattered, fair = (backtest(planted, benchmark=as_index(own)) for own in (price, total))
    assert "lags its own stocks by 3.0% a year, as a price index" in flattered.page.verdict
    assert "price index" not in fair.page.verdict


@pytest.mark.parametrize("has_caps", [True, False])
def test_an_indexs_returns_give_away_its_weights(plant, random, has_caps):
    planted = plant(days=260)
    floated = planted.caps * random.uniform(0.2, 1, 40)
    market = load_market(planted.bars, features=[MARKET_CAP] if has_caps else [])
    plain = market_benchmark(market, market.traded, 200)
    market = dataclasses.replace(market, index_levels=floated.sum(axis=1).to_numpy())
    fitted = market_benchmark(market, market.traded, 200)
    errors = [np.abs(own.weights - shares(floated))[200:].sum(axis=1) for own in (plain, fitted)]
    assert errors[0].min() > 0.2 and errors[1].max() < 0.03


def test_a_suspended_stock_stays_in_the_index(planted):
    halted = (planted.bars["ticker"] == "S000") & planted.bars["date"].isin(
        planted.caps.index[50:55]
    )
    market = load_market(planted.bars[~halted], features=[MARKET_CAP])
    caps = planted.caps.copy()
    caps.iloc[50:55, 0] = np.nan
    weights = pd.DataFrame(market_benchmark(market, market.traded, 0).weights)
    np.testing.assert_allclose(weights, shares(caps.ffill()), rtol=1e-5)


def test_equal_weights_gain_nothing_by_a_misprint(planted):
    market = load_market(planted.bars.drop(columns="market_cap"))
    close = market.close.copy()
    close[50, 0] /= 5
    blocks = np.zeros(close.shape, np.int8)
    blocks[50, 0] = MISPRINTED
    growths = []
    for own in (market, dataclasses.replace(market, close=close, blocks=blocks)):
        weights = market_benchmark(own, own.traded, 0).weights
        growths.append(np.prod(1 + weighted_returns(weights, own.close)))
    assert growths[1] == pytest.approx(growths[0], rel=1e-3)  # buying at it would gain 25%


def test_an_indexs_missing_dividends_make_no_portfolio_reliably_better(planted):
    levels = planted.caps.sum(axis=1) * 0.9998 ** np.arange(len(planted.caps))
    result = jaxstock.backtest(-planted.scores[-60:], planted.bars, benchmark=as_index(levels))
    assert result.metrics["managed"]["excess_interval"][0] > 0
    assert "): unproven. The index lags" in result.page.verdict
