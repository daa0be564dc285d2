"""The managed portfolio's books and figures, and `trade` as one step of its backtest."""

import json
from pathlib import Path

import empyrical
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import jaxstock
from jaxstock import InputError
from jaxstock.cli import main

FORMATS = Path(__file__).parents[1] / "runs"
PRICES = ["open", "high", "low", "close"]
COSTS = {"portfolio.capital": 1e7, "portfolio.extra_sell_bps": 7}


@pytest.fixture(scope="module")
def planted(plant):
    return plant(days=160)


@pytest.fixture(scope="module")
def index(planted):
    floated = planted.caps * np.linspace(0.4, 1, 40)
    return floated.sum(axis=1).rename("close").reset_index()


def backtest(planted, index=None, **overrides):
    tables = {"sectors": planted.sectors, "benchmark": index}
    return jaxstock.backtest(planted.scores, planted.bars, overrides=overrides, **tables)


@pytest.fixture(scope="module")
def folder(planted, index, tmp_path_factory):
    """Of a backtest from the command line."""
    root = tmp_path_factory.mktemp("managed")
    (root / "data").mkdir()
    for name, table in {"bars": planted.bars, "sectors": planted.sectors}.items():
        table.to_parquet(root / "data" / f"{name}.parquet")
    index.to_csv(root / "data" / "benchmark.csv", index=False)
    planted.scores.to_csv(root / "scores.csv")
    command = ["backtest", str(root / "scores.csv"), f"--data={root / 'data'}"]
    command += [f"--config.{name}={value}" for name, value in COSTS.items()]
    assert main([*command, f"--out={root / 'out'}"]) == 0
    return root / "out"


@pytest.fixture(scope="module")
def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.fixture(scope="module")
def returns(folder):
    return pd.read_csv(folder / "returns.csv", index_col="date", parse_dates=True)


def wide(rows, like, values="weight"):
    return rows.pivot(index="date", columns="ticker", values=values).reindex_like(like).fillna(0)


def signed(trades, column):
    return trades.assign(**{column: trades[column].where(trades["side"] == "buy", -trades[column])})


def a_year(dates):
    return (len(dates) - 1) * 365.25 / (dates[-1] - dates[0]).days


def test_the_books_balance(planted, folder, returns):
    opens = planted.opens
    weights = wide(pd.read_parquet(folder / "holdings.parquet"), opens)
    trades = pd.read_parquet(folder / "trades.parquet")
    moves = opens.shift(-1) / opens
    growth = 1 + (weights * (moves - 1)).sum(axis=1)
    net = (1 - wide(trades, opens, "cost").sum(axis=1)) * growth - 1
    np.testing.assert_allclose(returns["managed, net"], net.shift()[returns.index], atol=1e-7)

    drifted = (weights * moves).div(growth, axis=0).shift().fillna(0)
    traded = wide(signed(trades, "weight"), opens)
    np.testing.assert_allclose((drifted + traded)[:-1], weights[:-1], atol=1e-6)
    rates = trades["cost"] / trades["weight"]
    least = rates.groupby(trades["side"]).min()
    np.testing.assert_allclose(least[["buy", "sell"]], [0.0010, 0.0017], atol=1e-4)
    keys = list(zip(trades["date"], trades["ticker"], strict=True))
    np.testing.assert_allclose(trades["price"], opens.stack()[keys], rtol=1e-6)


def test_the_figures_match_independent_code(planted, metrics, returns):
    periods = a_year(planted.closes.index)
    net, benchmark = returns["managed, net"], returns["benchmark"]
    active = net - benchmark
    fit = sm.OLS(active, np.ones(len(active))).fit(cov_type="HAC", cov_kwds={"maxlags": 10})
    expected = {
        "excess_return": fit.params.iloc[0] * periods,
        "tracking_error": empyrical.annual_volatility(active, annualization=periods),
        "information_ratio": empyrical.excess_sharpe(net, benchmark) * np.sqrt(periods),
    }
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    low, high = metrics["managed"]["excess_interval"]
    assert (high - low) / 2 == pytest.approx(1.96 * fit.bse.iloc[0] * periods, rel=0.15)
    assert metrics["drawdowns"][0]["depth"] == pytest.approx(-empyrical.max_drawdown(net))
    assert metrics["managed"]["excess_interval"][0] > 0


def test_drawdowns_worked_by_hand():
    from jaxstock.evaluation.active import worst_drawdowns

    dates = pd.date_range("2024-01-01", periods=7)
    returns = pd.Series([100, 90, 95, 120, 90, 60, 70], dates).pct_change()[1:]
    found = pd.DataFrame(worst_drawdowns(returns, dates[0])).fillna("")
    assert found.pop("depth").tolist() == pytest.approx([0.5, 0.1])
    assert found.to_numpy().tolist() == [
        ["2024-01-04", "2024-01-06", "", 3],
        ["2024-01-01", "2024-01-02", "2024-01-04", 3],
    ]


def test_the_attribution_adds_up_and_finds_skill_in_stocks(planted, metrics, returns):
    parts = metrics["managed"]["attribution"]
    assert sum(parts.values()) == pytest.approx(metrics["excess_return"])
    costs = (returns["managed, net"] - returns["managed, 0 bp"]).mean()
    assert parts["costs"] == pytest.approx(costs * a_year(planted.closes.index), rel=1e-4)
    assert parts["selection"] > 0.7 * (metrics["excess_return"] - parts["costs"])


def test_a_bet_on_a_sector_is_attributed_to_it(plant):
    planted = plant(stocks=120, days=60, ic=0, drift=0.006)
    planted = planted._replace(scores=0 * planted.scores + (np.arange(120) % 4 == 0))
    rules = {"portfolio.policy": "top", "portfolio.stocks": 30, "portfolio.sizing": "equal"}
    managed = backtest(planted, **rules).metrics["managed"]
    assert managed["attribution"]["sector"] > 0.7 * managed["excess_return"] > 0.5
    exposures = pd.DataFrame(managed["exposures"]).set_index("factor")["mean"]
    share = (planted.caps.iloc[:, ::4].sum(axis=1) / planted.caps.sum(axis=1)).mean()
    assert exposures["sector 0"] == pytest.approx(1 - share, abs=0.01)


def test_realised_tracking_error_is_near_its_forecast(plant):
    planted = plant(days=400, ic=0)
    planted = planted._replace(
        scores=planted.scores[100:], bars=planted.bars.drop(columns="volume")
    )
    managed = backtest(planted, **{"portfolio.ic": 0.05}).metrics["managed"]
    assert managed["tracking_error"] > 0.01
    assert 0.8 < managed["tracking_error"] / managed["forecast_tracking_error"] < 1.25


def test_no_holding_depends_on_a_later_day(plant, planted, index, folder):
    cut, other = planted.closes.index[100], plant(days=160, seed=1)
    bars = planted.bars.copy()
    later = bars["date"] > cut
    moves = other.closes / other.closes.loc[cut]
    bars.loc[later, [*PRICES, "volume", "market_cap"]] *= moves.stack().to_numpy()[later, None]
    # The fill on that day follows the scores of the day before.
    scores = pd.concat([planted.scores[:100], other.scores[100:]])
    index = index.assign(
        close=index["close"] * moves["S000"].where(moves.index > cut, 1).to_numpy()
    )
    changed = backtest(planted._replace(bars=bars, scores=scores), index, **COSTS).holdings
    found, expected = (
        wide(own, planted.closes) for own in (changed, pd.read_parquet(folder / "holdings.parquet"))
    )
    np.testing.assert_allclose(found[:cut], expected[:cut], atol=1e-9)
    assert (found - expected).iloc[101].abs().sum() > 0.05


def test_noise_keeps_to_the_benchmark_and_says_so(plant, caplog):
    planted = plant(days=100, ic=0, persistence=0)
    result = backtest(planted)
    assert result.metrics["managed"]["active_share"] < 0.005
    assert "never showed skill" in result.page.verdict and "policy=top" in result.page.verdict
    free = {"portfolio.impact": 0}  # which would spread the first purchase toward liquid stocks
    orders = jaxstock.trade(planted.scores, planted.bars, cash=1e7, overrides=free)
    orders = orders.set_index("ticker")
    caps = planted.caps.iloc[-1]
    np.testing.assert_allclose(orders["weight_after"][caps.index], caps / caps.sum(), atol=1e-3)
    assert "only track the benchmark" in caplog.text


def test_a_short_history_needs_a_stated_ic_or_another_policy(planted):
    short = planted._replace(scores=planted.scores[-20:])
    verdict = backtest(short).page.verdict
    assert "on only 18 days" in verdict and "policy=top" in verdict
    with pytest.raises(InputError, match=r"on 18 days.*portfolio\.ic=.*policy=top"):
        jaxstock.trade(short.scores, short.bars, cash=1e6)

    stated = {"portfolio.ic": 0.05}
    assert "Warning" not in backtest(short, **stated).page.verdict
    orders = jaxstock.trade(short.scores[-1:], short.bars, cash=1e6, overrides=stated)
    caps = planted.caps.iloc[-1]
    active = orders.set_index("ticker")["weight_after"].sub(caps / caps.sum(), fill_value=0)
    assert active.corr(short.scores.iloc[-1]) > 0.8


def assert_same_step(holdings, trades, bars, day, trade):
    """`trade` takes the shares and the cash of an account of ten million at that close."""
    prices = bars.pivot(index="date", columns="ticker")
    opens, closes = prices["open"], prices["close"]
    fill = opens.index[opens.index.get_loc(day) + 1]
    weights = wide(holdings, opens).loc[day]
    shares, cash = (weights / opens.loc[day]).fillna(0), 1 - weights.sum()
    scale = 1e7 / (cash + (shares * closes.loc[day]).sum())
    equity = scale * (cash + (shares * opens.loc[fill]).sum())
    expected = wide(signed(trades, "weight"), opens).loc[fill] * equity / opens.loc[fill]
    orders = trade(bars[bars["date"] <= day], (scale * shares[shares != 0]).to_dict(), scale * cash)
    found = wide(signed(orders, "shares"), opens, "shares").loc[day]
    traded = (expected.abs() * closes.loc[day]).sum()
    assert traded > 1e5
    assert ((found - expected).abs() * closes.loc[day]).sum() < 0.05 * traded


def test_orders_from_a_table_are_the_backtests(planted, index, folder):
    day = planted.closes.index[130]

    def trade(bars, shares, cash):
        tables = {"sectors": planted.sectors, "benchmark": index}
        rules = {"portfolio.extra_sell_bps": 7}
        scores = planted.scores[:day]
        return jaxstock.trade(scores, bars, shares, cash=cash, overrides=rules, **tables)

    files = (pd.read_parquet(folder / f"{name}.parquet") for name in ("holdings", "trades"))
    assert_same_step(*files, planted.bars, day, trade)


def test_orders_from_a_run_are_the_backtests(run, simulation):
    bars, sectors = simulation.bars, simulation.sectors
    result = jaxstock.backtest(run, bars, sectors=sectors, overrides={"portfolio.capital": 1e7})

    def trade(bars, shares, cash):
        return jaxstock.trade(run, bars, shares, cash=cash, sectors=sectors)

    assert_same_step(result.holdings, result.trades, bars, pd.Timestamp("2024-12-10"), trade)


def test_after_its_tests_a_run_trades_on_the_skill_that_they_showed(run, simulation):
    tables = {"cash": 1e6, "sectors": simulation.sectors}
    columns = ["date", "ticker", "score"]
    history = pd.concat([run.validation.query("phase == 1")[columns], run.predictions[columns]])
    newest = run.predict(simulation.bars, sectors=simulation.sectors)
    orders = jaxstock.trade(run, simulation.bars, **tables)
    of_table = jaxstock.trade(history, simulation.bars, **tables)
    assert orders.attrs["risk"]["after"]["active_share"] == pytest.approx(
        of_table.attrs["risk"]["after"]["active_share"], rel=0.25
    )
    weights = orders.set_index("ticker")["weight_after"].reindex(newest["ticker"], fill_value=0)
    assert weights.corr(newest.set_index("ticker")["score"]) > 0.5


@pytest.mark.parametrize(
    ("policy", "name", "value", "owner"),
    [
        ("optimised", "buffer", 0.5, "top"),
        ("optimised", "shorts", 5, "top"),
        ("optimised", "dropped", 2, "topk_dropout"),
        ("top", "max_weight", 0.1, "optimised"),
        ("topk_dropout", "stagger", 2, "top"),
        ("topk_dropout", "sector_neutral", True, "top"),
    ],
)
def test_a_setting_of_another_policy_is_refused_by_name(planted, policy, name, value, owner):
    with pytest.raises(InputError, match=rf"portfolio\.{name} .*policy={owner}\b"):
        backtest(planted, **{"portfolio.policy": policy, f"portfolio.{name}": value})


@pytest.mark.parametrize("version", [1, 3])
def test_an_old_run_keeps_its_rules_until_another_policy_is_chosen(version):
    run = jaxstock.load_run(FORMATS / f"format_{version}" / "levyhyper")
    market = FORMATS / "format_1" / "market"
    rules = {"portfolio.stocks": 2, "portfolio.buffer": 0}
    orders = jaxstock.trade(run, market, cash=1e5, overrides=rules)
    assert set(orders["ticker"]) == set(run.predict(market)["ticker"][:2])
    assert jaxstock.backtest(run, market).metrics["managed"]["policy"] == "top"
    rules = {"portfolio.policy": "optimised", "portfolio.ic": 0.01}
    assert len(jaxstock.trade(run, market, cash=1e5, overrides=rules)) == 6


def test_a_comparison_has_each_ones_own_figures(planted, folder, metrics):
    data = folder.parent / "data"
    result = jaxstock.compare({"kept": folder, "table": planted.scores}, data=data)
    kept, table = (model["managed"] for model in result.metrics["models"])
    assert kept["information_ratio"] == pytest.approx(metrics["information_ratio"], rel=1e-4)
    by_default = jaxstock.backtest(planted.scores, data).metrics
    assert table["excess_return"] == pytest.approx(by_default["excess_return"])
    assert [row[0] for row in result.page.tables["attribution"].rows] == ["kept", "table"]


def test_a_comparison_has_a_runs_own_figures(run):
    [model] = jaxstock.compare([run]).metrics["models"]
    # Without the bars, the periods in a year are counted on the test days alone.
    assert model["managed"]["excess_return"] == pytest.approx(run.metrics["excess_return"], 0.02)
