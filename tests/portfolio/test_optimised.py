"""The optimiser's limits, in backtests and in a day's orders."""

import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock import InputError

DAYS = 25
SLACK = 5e-4  # of equity, which the product calls rounding
CAPITAL = 1e7


@pytest.fixture(scope="module")
def planted(plant):
    return plant(days=120)


def settings(**portfolio):
    """An IC so high that every limit binds."""
    return {f"portfolio.{name}": value for name, value in ({"ic": 0.2} | portfolio).items()}


def backtest(planted, fill="same_close", **portfolio):
    overrides = settings(**portfolio) | {"backtest.fill": fill}
    scores = planted.scores[-DAYS - 1 :]
    return jaxstock.backtest(scores, planted.bars, sectors=planted.sectors, overrides=overrides)


def trade(planted, holdings=None, cash=CAPITAL, **portfolio):
    given = {"cash": cash, "sectors": planted.sectors, "overrides": settings(**portfolio)}
    return jaxstock.trade(planted.scores, planted.bars, holdings, **given)


def wide(planted, rows, values="weight"):
    table = rows.pivot(index="date", columns="ticker", values=values)
    return table.reindex(columns=planted.closes.columns).fillna(0)


def levels(planted, weights):
    """The most that each limit's measure reaches, from the weights at some closes."""
    caps = planted.caps.loc[weights.index]
    active = weights - caps.div(caps.sum(axis=1), axis=0)
    sectors = active.T.groupby(planted.sectors["sector"].to_numpy()).sum().abs().max(axis=None)
    size = np.log(caps).apply(lambda day: (day - day.mean()) / day.std(), axis=1)
    return {
        "max_weight": weights.max(axis=None),
        "max_active_weight": active.abs().max(axis=None),
        "max_sector": sectors,
        "sector_neutral": sectors,
        "max_style": (active * size).sum(axis=1).abs().max(),
        "stocks": (weights != 0).sum(axis=1).max(),
    }


@pytest.fixture(scope="module")
def free(planted):
    return backtest(planted)


LIMITS = [
    ("max_weight", 0.04, 0.04),
    ("max_active_weight", 0.01, 0.01),
    ("max_sector", 0.01, 0.01),
    ("sector_neutral", True, 0),
    ("max_style", 0.02, 0.02),
    ("stocks", 12, 12),
]


@pytest.mark.parametrize(("name", "value", "limit"), LIMITS)
def test_a_limit_holds_on_every_day_and_after_the_orders(planted, free, name, value, limit, caplog):
    assert levels(planted, wide(planted, free.holdings))[name] > 1.2 * limit + SLACK
    held = wide(planted, backtest(planted, **{name: value}).holdings)
    orders = trade(planted, **{name: value})
    ordered = wide(planted, orders, "weight_after") / (1 - orders["expected_cost"].sum() / CAPITAL)
    assert "still beyond" not in caplog.text
    assert len(held) == DAYS
    for weights in (held, ordered):
        assert levels(planted, weights)[name] <= limit + SLACK
        assert weights.min(axis=None) >= 0
        assert weights.sum(axis=1).between(0.995, 1 + 1e-9).all()


def test_turnover_is_limited_except_in_investing_cash(planted, free):
    results = free, backtest(planted, max_turnover=0.02)
    unlimited, limited = (own.trades.groupby("date")["weight"].sum() / 2 for own in results)
    assert limited.iloc[0] == pytest.approx(0.5)
    assert limited[1:].max() <= 0.02 + SLACK < unlimited[1:].median()

    prices = planted.closes.iloc[-1]
    shares = (CAPITAL * planted.caps.iloc[-1] / planted.caps.iloc[-1].sum() / prices).round()
    orders = trade(planted, shares.to_dict(), cash=0, max_turnover=0.02)
    assert 0.018 < orders["value"].sum() / CAPITAL / 2 <= 0.02 + SLACK


def test_forecast_tracking_error_is_limited(planted, free):
    limited = backtest(planted, max_tracking_error=0.015)
    forecasts = [own.metrics["managed"]["forecast_tracking_error"] for own in (limited, free)]
    assert forecasts[0] == pytest.approx(0.015, rel=0.01) and forecasts[1] > 0.03
    after = trade(planted, max_tracking_error=0.015).attrs["risk"]["after"]
    assert after["tracking_error"] == pytest.approx(0.015, rel=0.02)


def test_no_order_passes_its_share_of_the_volume(planted):
    trades = backtest(planted, capital=2e9, max_participation=0.1).trades
    value = planted.bars.eval("close * volume").set_axis(
        pd.MultiIndex.from_frame(planted.bars[["date", "ticker"]])
    )
    shares = (trades.set_index(["date", "ticker"])["value"] / value).dropna()
    assert shares.max() == pytest.approx(0.1, rel=0.01)
    assert 0.049 < trade(planted, cash=2e9)["share_of_volume"].max() <= 0.05


def test_a_neutral_portfolio_is_as_short_as_it_is_long_and_is_judged_against_cash(planted):
    settings = {"neutral": True, "max_weight": 0.06, "risk_aversion": 50}
    result = backtest(planted, **settings)
    orders = trade(planted, **settings)
    for weights in (wide(planted, result.holdings), wide(planted, orders, "weight_after")):
        assert weights.sum(axis=1).abs().max() < SLACK
        assert weights.abs().sum(axis=1).between(0.5, 2).all()
        assert weights.abs().max(axis=None) <= 0.06 + SLACK
    assert not result.table["benchmark"].any()
    assert "excess return over cash" in result.page.verdict


@pytest.mark.parametrize("command", [backtest, trade])
def test_too_few_stocks_for_their_largest_weight(planted, command):
    with pytest.raises(InputError, match=r"stocks=5, portfolio\.max_weight=0\.1.*only 50%"):
        command(planted, stocks=5, max_weight=0.1)


@pytest.mark.parametrize(
    "limits",
    [{"stocks": 6, "max_tracking_error": 0.005}, {"stocks": 20, "max_active_weight": 0.02}],
)
def test_limits_that_conflict_are_named(planted, limits, caplog):
    names = ".*".join(rf"portfolio\.{name}={value}" for name, value in limits.items())
    with pytest.raises(InputError, match=f"{names}.*cannot all hold"):
        backtest(planted, **limits)
    try:
        trade(planted, **limits)
    except InputError as error:
        told = str(error)
    else:
        told = next(text for text in caplog.messages if "still beyond" in text)
    assert all(f"portfolio.{name}={value}" in told for name, value in limits.items())


@pytest.mark.parametrize(
    ("cash", "lot", "least"), [(5e3, 1, 200), (2e4, 10, 500), (6e4, 100, 0), (1e5, 100, 4000)]
)
def test_a_small_account_can_hold_its_orders_and_is_then_left_alone(planted, cash, lot, least):
    rules = {"lot": lot, "min_order": least}
    orders = trade(planted, cash=cash, **rules)
    left = cash - orders["value"].sum() - orders["expected_cost"].sum()
    assert 0 <= left < 0.1 * cash
    assert (orders["shares"] % lot == 0).all() and orders["value"].min() >= least

    holdings = dict(zip(orders["ticker"], orders["shares_after"], strict=True))
    again = trade(planted, holdings, left, **rules)
    spent = again["value"].where(again["side"] == "buy", -again["value"]) + again["expected_cost"]
    assert spent.sum() <= left
    assert again["value"].sum() < 0.1 * cash


def test_no_account_is_overdrawn_and_no_halted_stock_is_ordered(planted, random):
    bars = planted.bars
    for _ in range(6):
        halted, *others = random.choice(planted.closes.columns, 6, replace=False)
        held = dict(zip([halted, *others], random.integers(1, 400, 6), strict=True))
        cash, lot = random.choice([0, 2e4]), int(random.choice([1, 100]))
        trading = bars[(bars["ticker"] != halted) | (bars["date"] < bars["date"].max())]
        orders = trade(planted._replace(bars=trading), held, cash, lot=lot, min_order=1000)
        spent = orders["value"].where(orders["side"] == "buy", -orders["value"])
        assert spent.sum() + orders["expected_cost"].sum() <= cash
        assert (orders["shares_after"] >= 0).all() and halted not in set(orders["ticker"])
        partial = orders[orders["shares_after"] != 0]
        assert (partial["shares"] % lot == 0).all() and partial["value"].min() >= 1000


def test_a_small_account_gets_the_count_and_the_cap_that_it_states(planted):
    small = {"cash": 60_000, "lot": 100}
    assert len(trade(planted, **small)) < 8
    assert len(trade(planted, **small, stocks=10)) >= 9
    orders = trade(planted, **small, max_weight=0.12)
    assert orders["weight_after"].max() <= 0.12 + SLACK and orders["weight_after"].sum() > 0.85


def test_idle_cash_does_not_widen_the_limit_on_turnover(planted):
    holdings = dict.fromkeys(planted.closes.columns[:25], 800)
    orders = trade(planted, holdings, cash=30_000, lot=100, max_turnover=0.05)
    sold = orders["value"][orders["side"] == "sell"].sum() / orders.attrs["capital"]
    assert 0.03 < sold <= 0.05 + SLACK


def test_a_list_of_the_best_stocks_is_not_traded_against_itself(planted):
    best = planted.scores.where(planted.scores.rank(axis=1, ascending=False) <= 10)
    with pytest.raises(InputError, match=r"Only 25% of the universe has a score.*policy=top"):
        jaxstock.trade(best, planted.bars, cash=CAPITAL, overrides=settings())
    result = jaxstock.backtest(best[-DAYS:], planted.bars, overrides=settings())
    assert "Only 25% of the universe has a score" in result.page.verdict


def test_a_neutral_portfolios_volatility_is_its_tracking_error(planted):
    risk = trade(planted, neutral=True).attrs["risk"]["after"]
    assert risk["volatility"] == pytest.approx(risk["tracking_error"])


def test_a_stock_that_stops_just_before_the_data_ends_is_not_sold(planted):
    last = planted.closes.index[-8]
    stock = planted.caps.loc[last].idxmax()
    bars = planted.bars[(planted.bars["ticker"] != stock) | (planted.bars["date"] <= last)]
    result = jaxstock.backtest(planted.scores[-DAYS:], bars)
    assert result.trades.query("ticker == @stock")["date"].max() <= last
    assert result.holdings.query("ticker == @stock")["date"].max() > last
