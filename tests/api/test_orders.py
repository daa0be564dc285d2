import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock import InputError
from jaxstock.cli import main

TOP = {"portfolio.policy": "top"}
FEW = TOP | {"portfolio.stocks": 5}


def test_orders_are_those_that_the_backtest_places(run, simulation):
    from jaxstock.market.scores import read_scores
    from jaxstock.portfolio.fills import Fills
    from jaxstock.portfolio.outlook import Outlook
    from jaxstock.portfolio.settings import PortfolioSettings
    from jaxstock.portfolio.simulator import Simulator
    from jaxstock.portfolio.top import Top

    market, scores = simulation.market(), run.predictions[["date", "ticker", "score"]]
    grid, rules = (
        read_scores(scores, market, jaxstock.Reading()).grids["score"],
        {"policy": "top", "stocks": 5, "shorts": 3, "stagger": 2, "cost_bps": 0, "impact": 0},
    )
    outlook = Outlook(market, grid)
    policy = Top(outlook, PortfolioSettings(**rules, capital=1e9))
    _, weights = Simulator(market, outlook, Fills("same_close")).run(policy)
    day = len(market.dates) - 2
    shares = 1e9 * weights[-2] / market.close[day - 1]
    cash = 1e9 * (1 - weights[-2].sum())
    scale = 1e9 / (shares @ market.close[day] + cash)

    seen = (table[table["date"] <= market.dates[day]] for table in (scores, simulation.bars))
    holdings, settings = (
        dict(zip(market.tickers, scale * shares, strict=True)),
        {f"portfolio.{k}": v for k, v in rules.items()},
    )
    orders = jaxstock.trade(*seen, holdings, cash=scale * cash, overrides=settings).set_index(
        "ticker"
    )
    filled = pd.Series(weights[-1], market.tickers)[orders.index]
    # Where less traded than was expected, the backtest got less than it asked for.
    value = pd.Series(market.traded_value()[day], market.tickers)[orders.index]
    before = pd.Series(scale * shares * market.close[day] / 1e9, market.tickers)[orders.index]
    asked = (orders["weight_after"] - before).clip(-0.05 * value / 1e9, 0.05 * value / 1e9)
    assert len(orders) > 3
    np.testing.assert_allclose(filled, before + asked, atol=1e-5)


def test_the_list_of_orders(run, simulation, tmp_path, capsys):
    bars = simulation.bars.replace({"SIM0001": "=cmd()"})
    bars.to_parquet(tmp_path / "bars.parquet")
    scores = run.predict(bars).set_index("ticker")
    worst = scores.index[-1]
    (tmp_path / "held.csv").write_text(
        f"My account\n\nSymbol;Quantity\n{worst.lower()};100,5\n{worst};50\nCash;250.000,00\n"
    )
    arguments = [
        "trade",
        str(run.path),
        f"--data={tmp_path / 'bars.parquet'}",
        f"--holdings={tmp_path / 'held.csv'}",
    ]
    settings = [
        "--config.portfolio.policy=top",
        "--config.portfolio.lot=10",
        "--config.portfolio.stagger=1",
        "--config.portfolio.stocks=5",
    ]
    assert main([*arguments, *settings, f"--out={tmp_path / 'orders.parquet'}"]) == 0
    assert "Nothing has been sent" in capsys.readouterr().out
    orders = pd.read_parquet(tmp_path / "orders.parquet").set_index("ticker")

    assert orders.loc[worst, ["side", "shares", "shares_after", "tail_loss"]].tolist() == [
        "sell",
        150.5,
        0,
        0,
    ]
    buys = orders[1:]
    assert set(buys.index) == set(scores.index[:5])
    assert (buys["shares"] % 10 == 0).all()
    assert 0.9 < buys["value"].sum() / (250_000 + orders["value"][worst]) <= 1
    np.testing.assert_allclose(
        buys["tail_loss"], -buys["value"] * scores["expected_shortfall"][buys.index], rtol=1e-4
    )
    volatility = (scores["q95"] - scores["q05"])[buys.index] / 3.2897 / np.sqrt(5)
    np.testing.assert_allclose(
        buys["expected_cost"],
        buys["value"] * (0.001 + volatility * np.sqrt(buys["share_of_volume"])),
        rtol=1e-3,
    )
    assert main([*arguments, f"--out={tmp_path / 'held.csv'}"]) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing to invest"),
        ({"holdings": {"ELSEWHERE": 5}}, "no bars for ELSEWHERE"),
        ({"cash": 1, "overrides": {"portfolio.capital": 5}}, "only one of"),
        ({"holdings": {"JPY": 1e6}}, "Money goes in --cash"),
        ({"cash": 1, "overrides": {"train.seeds": 5}}, "no effect here"),
        ({"cash": 1, "overrides": {"backtest.long_only": 5}}, "no effect on orders"),
        ({"cash": 1, "overrides": {"portfolio.sector_neutral": True}}, "needs sectors"),
    ],
)
def test_orders_that_cannot_be_written(run, simulation, arguments, message):
    with pytest.raises(InputError, match=message):
        jaxstock.trade(run.predictions, simulation.bars, **arguments)


def test_old_scores_give_no_orders(run, simulation):
    with pytest.raises(InputError, match="from the same close"):
        jaxstock.trade(run.predictions[:500], simulation.bars, cash=1e6)


@pytest.fixture
def today(run):
    return run.predictions[run.predictions["date"] == "2024-12-31"].sort_values("score")


@pytest.mark.parametrize(
    "text",
    [
        "symbol,qty,side\n{},1000,Short\n",
        'Symbol,Quantity\n{},"(1,000.0)"\nCash & Cash Investments,--\nAccount Total,--\n',
    ],
)
def test_shorts_as_brokers_write_them(today, simulation, tmp_path, text):
    (tmp_path / "held.csv").write_text(text.format(worst := today["ticker"].iloc[0]))
    orders = jaxstock.trade(today, simulation.bars, tmp_path / "held.csv", cash=1e7, overrides=TOP)
    orders = orders.set_index("ticker")
    assert orders.loc[worst, ["side", "shares", "shares_after"]].tolist() == ["buy", 1000, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ticker,side,shares\nSIM0000,buy,5", "may be orders"),
        ("date,ticker,shares\n2024-12-30,SIM0000,5\n2024-12-31,SIM0000,5", "several dates"),
        ("Symbol;Stück\nSIM0000;1.000", "--decimal"),
        ("ticker,shares\ncash,25000", "money or the stock"),
    ],
)
def test_unclear_holdings_are_refused(today, simulation, tmp_path, text, message):
    (tmp_path / "held.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        jaxstock.trade(today, simulation.bars.replace({"SIM0001": "CASH"}), tmp_path / "held.csv")


def test_orders_spend_only_what_there_is(today, simulation):
    bars, (halted, sold) = simulation.bars, today["ticker"][:2]
    bars = bars[(bars["ticker"] != halted) | (bars["date"] < "2024-12-31")]
    orders = jaxstock.trade(
        today, bars, {halted: 5000, sold: 5050}, cash=0, overrides=FEW | {"portfolio.lot": 100}
    )
    assert halted not in set(orders["ticker"])
    value = orders.groupby("side")["value"].sum()
    assert 0.5 * value["sell"] < value["buy"] + orders["expected_cost"].sum() <= value["sell"]


def test_a_ranking_that_was_cut_short_sells_nothing(today, simulation):
    for scores, message in ((today[:2], "Only 2 stocks"), (today.assign(score=1), "all equal")):
        with pytest.raises(InputError, match=message):
            jaxstock.trade(scores, simulation.bars, cash=1e6)
    best = today["ticker"].iloc[-1]
    with pytest.raises(InputError, match=f"such as {best} have none"):
        jaxstock.trade(today[:10], simulation.bars, {best: 100}, overrides=FEW)
    assert len(jaxstock.trade(today[:10], simulation.bars, cash=1e6, overrides=FEW)) == 5


def test_the_capital_of_a_study_is_not_the_accounts(simulation, protocol, tmp_path):
    run = jaxstock.train(
        "reversal", simulation.bars, tmp_path, overrides=protocol | {"portfolio.capital": 1e9}
    )
    assert jaxstock.trade(run, simulation.bars, cash=1e5)["value"].sum() < 1e5
