import empyrical
import numpy as np
import pandas as pd
import pytest

from jaxstock.evaluation.summary import performance
from jaxstock.market.loading import load_market
from jaxstock.portfolio.equal_weights import paper_policies
from jaxstock.portfolio.fills import BacktestSettings
from jaxstock.portfolio.outlook import Outlook
from jaxstock.portfolio.simulator import Simulator

NAN = np.nan


def market_of(opens):
    """Each close is 1% above its open; NaN is a day without a bar."""
    wide = pd.DataFrame(opens, pd.bdate_range("2024-01-01", periods=len(opens)), list("ABC"))
    bars = wide.rename_axis(index="date", columns="ticker").stack().dropna().to_frame("open")
    close = bars["open"] * 1.01
    return load_market(bars.assign(close=close, high=close, low=bars["open"], volume=1))


def papers(market, scores, settings):
    """Each of the paper's portfolios' ledger and weights."""
    simulator = Simulator(market, Outlook(market, np.array(scores, float)), settings.on(market))
    policies = paper_policies(simulator, market.traded)
    return {name: simulator.run(policy) for name, policy in policies.items()}


def top_one(opens, scores, fill="next_open"):
    return papers(market_of(opens), scores, BacktestSettings(fill, long_only=1))["top 1"][0]


@pytest.mark.parametrize(
    ("fill", "expected"),
    [("next_open", [0.2, -0.1]), ("next_close", [0.2, -0.1]), ("same_close", [0.1, 0, 0])],
)
def test_each_period_is_booked_once_from_the_fill(fill, expected):
    opens = [[100, 50, 9], [110, 50, 9], [132, 50, 9], [132, 45, 9]]
    ledger = top_one(opens, [[3, 2, 1], [2, 3, 1], [3, 2, 1], [3, 2, 1]], fill)
    np.testing.assert_allclose(ledger.gross, expected, atol=1e-12)
    np.testing.assert_allclose(ledger.traded[:2], [1, 2])


def test_a_halted_stock_is_neither_sold_nor_bought():
    opens = [[100, 50, 9], [100, 50, 9], [NAN, 50, 9], [80.8, 55, 9], [80.8, 55, 9]]
    stuck = top_one(opens, [[3, 2, 1]] + [[2, 3, 1]] * 4)
    np.testing.assert_allclose(stuck.gross, [0.01, -0.2, 0], atol=1e-12)
    np.testing.assert_allclose(stuck.traded, [1, 0, 2])
    unfilled = top_one(opens, [[1, 2, 3], [3, 2, 1], [NAN, 2, 1], [3, 2, 1], [3, 2, 1]])
    np.testing.assert_allclose(unfilled.gross[1], 0)


def test_a_delisted_stock_is_sold_at_its_last_price():
    opens = [[100, 50, 9], [100, 50, 9], [NAN, 50, 9], [NAN, 55, 9]]
    ledger = top_one(opens, [[3, 2, 1], [2, 3, 1], [NAN, 3, 1], [NAN, 3, 1]])
    np.testing.assert_allclose(ledger.gross, [0.01, 0.1])


@pytest.mark.parametrize("seed", range(3))
def test_weights_agree_with_an_account_kept_in_shares(seed):
    random = np.random.default_rng(seed)
    prices = np.exp(random.normal(0, 0.03, (31, 8)).cumsum(0))
    market = load_market(
        pd.DataFrame(prices, pd.bdate_range("2024-01-01", periods=31), [*"ABCDEFGH"])
    )
    settings = BacktestSettings("same_close", long_only=3, long_short=2)
    for ledger, targets in papers(market, random.normal(size=(31, 8)), settings).values():
        assert len(set(np.abs(targets[targets != 0]).round(9))) == 1
        shares, cash = np.zeros(8), 1.0
        for target, price in zip(targets, prices, strict=False):
            equity = cash + shares @ price
            equity -= 0.002 * np.abs(target * equity - shares * price).sum()
            shares, cash = target * equity / price, equity * (1 - target.sum())
        assert np.prod(1 + ledger.net(20)) == pytest.approx(cash + shares @ prices[-1])


def test_portfolios_hold_the_best_and_short_the_worst():
    market = load_market(pd.DataFrame(9.0, pd.bdate_range("2024-01-01", periods=2), [*"ABCDE"]))
    found = papers(market, [[1.0, 4, NAN, 3, 2]] * 2, BacktestSettings("same_close", 3, 9))
    np.testing.assert_allclose(found["top 3"][1], [[0, 1 / 3, 0, 1 / 3, 1 / 3]])
    np.testing.assert_allclose(found["long-short 9"][1], [[-0.5, 0.5, 0, 0.5, -0.5]])


def test_performance_matches_empyrical(random):
    returns = pd.Series(np.r_[-0.3, random.normal(0.001, 0.01, 500)])
    expected = {
        "annual_return": empyrical.annual_return(returns),
        "sharpe": empyrical.sharpe_ratio(returns),
        "max_drawdown": -empyrical.max_drawdown(returns),
    }
    assert performance(returns.to_numpy(), 252) == pytest.approx(expected)


@pytest.mark.parametrize(("frequency", "periods"), [("B", 261), ("D", 365), ("W", 52)])
def test_periods_per_year_come_from_the_dates(frequency, periods):
    dates = pd.date_range("2015-01-01", "2020-01-01", freq=frequency)
    assert load_market(pd.DataFrame({"A": 1.0}, dates)).periods_per_year == pytest.approx(
        periods, abs=0.5
    )


def test_without_opens_orders_fill_at_the_next_close(simulation):
    markets = load_market(simulation.bars), load_market(simulation.bars.drop(columns="open"))
    assert [BacktestSettings().on(market).fill for market in markets] == [
        "next_open",
        "next_close",
    ]
