"""What an account keeps, and what it refuses."""

import json

import pandas as pd
import pytest

import jaxstock
from jaxstock import InputError, NoNewData
from jaxstock.cli import main

TOP = {"portfolio.policy": "top", "portfolio.stocks": 8, "portfolio.buffer": 0.6}


@pytest.fixture(scope="module")
def planted(plant):
    return plant(stocks=30, days=90, persistence=0.995)


@pytest.fixture
def evening(planted, tmp_path, monkeypatch):
    """Writes the files as they are after one of the last closes."""
    monkeypatch.chdir(tmp_path)

    def deliver(back, sign=1):
        day = planted.closes.index[-back]
        bars = planted.bars[planted.bars["date"] <= day].drop(columns="market_cap")
        bars.to_parquet("bars.parquet")
        (sign * planted.scores[:day]).to_csv("scores.csv")
        planted.caps[:day].sum(axis=1).rename("close").to_csv("index.csv")
        return day

    return deliver


@pytest.fixture
def account(evening):
    evening(3)
    return jaxstock.open_account("fund", "scores.csv", "bars.parquet", cash=1e6, overrides=TOP)


def fill(account, orders, day, planted):
    prices = planted.opens.loc[day].rename("price")
    fills = orders[["ticker", "side", "shares"]].join(prices, "ticker").assign(date=day)
    return account.book_fills(fills, "bars.parquet")


def test_its_orders_are_those_of_its_holdings_and_settings(account, evening, planted):
    first = jaxstock.trade("fund", "bars.parquet")
    assert len(first) == 8
    books = fill(account, first, evening(2), planted)
    account.change("bars.parquet", overrides={"portfolio.stocks": 7})
    holdings = books.holdings[["ticker", "shares"]]
    settings = TOP | {"portfolio.stocks": 7}
    plain = jaxstock.trade(
        "scores.csv", "bars.parquet", holdings, cash=books.cash, overrides=settings
    )
    assert len(plain)
    pd.testing.assert_frame_equal(jaxstock.trade(account, "bars.parquet"), plain)
    with pytest.raises(InputError, match="keeps its own holdings, settings"):
        jaxstock.trade(account, "bars.parquet", overrides={"portfolio.stocks": 5})
    with pytest.raises(InputError, match="is an account already"):
        jaxstock.open_account("fund", "scores.csv", "bars.parquet", cash=1)


def test_another_policy_drops_the_settings_of_the_earlier_one(account):
    account.change("bars.parquet", overrides={"portfolio.policy": "topk_dropout"})
    settings = account.mandate.settings
    assert (settings["portfolio.stocks"], "portfolio.buffer" in settings) == (0, False)


def test_unusual_orders_need_confirming(account, evening, planted):
    first = jaxstock.trade(account, "bars.parquet")
    with pytest.raises(NoNewData, match="There is no new data"):
        jaxstock.trade(account, "bars.parquet")
    day = evening(2)
    with pytest.raises(InputError, match="No fill has been booked since the 8 orders"):
        jaxstock.trade(account, "bars.parquet")
    fill(account, first, day, planted)
    evening(2, sign=-1)
    with pytest.raises(
        InputError, match=r"replace \d\d+% of it, where the backtest replaces 0\.\d%"
    ):
        jaxstock.trade(account, "bars.parquet", out="orders.csv")
    assert len(account.folder.order_dates()) == 1
    assert jaxstock.trade(account, "bars.parquet", confirm=True).attrs["turnover"] > 0.9


def test_a_sale_beyond_the_holdings_books_nothing(account, evening, planted):
    sale = pd.DataFrame({"ticker": ["S001"], "side": "sell", "shares": 5})
    with pytest.raises(InputError, match="sell more of S001 than the account holds"):
        fill(account, sale, evening(2), planted)
    assert account.books("bars.parquet").cash == 1e6


def test_the_benchmark_is_kept(account, evening, tmp_path):
    account.change("bars.parquet", benchmark="index.csv")
    assert jaxstock.trade(account, "bars.parquet").attrs["benchmark"]["index"]
    evening(2)
    (tmp_path / "index.csv").unlink()
    with pytest.raises(InputError, match=r"index\.csv: no such file"):
        jaxstock.trade(account, "bars.parquet")


def test_another_kind_of_benchmark_is_refused(account, planted):
    bars = planted.bars[planted.bars["date"] <= planted.closes.index[-3]]
    with pytest.raises(InputError, match=r"weights by `equal`.*weights by `capitalisation`"):
        jaxstock.trade(account, bars)


def test_a_scheduler_can_tell_each_ending(account, evening, planted, capsys):
    def command(*words):
        status = main([*words, "--data", "bars.parquet", "--json"])
        said = json.loads(capsys.readouterr().out)
        return status, said["status"], said

    *ending, said = command("trade", "fund", "--out", "orders.csv")
    assert (*ending, len(said["orders"])) == (0, "ok", 8)
    assert command("trade", "fund", "--out", "orders.csv")[:2] == (3, "no_new_data")
    fill(account, pd.read_csv("orders.csv"), evening(2), planted)
    assert command("trade", "fund", "--out", "orders.csv")[:2] == (4, "nothing_to_trade")
    assert pd.read_csv("orders.csv").empty
    assert command("account", "fills", "fund", "none.csv")[:2] == (2, "error")
    said = command("account", "restate", "fund", "--cash", "50000")[2]
    assert (said["cash"], len(said["holdings"])) == (pytest.approx(50_000), 8)
    assert main(["account", "show", "fund", "--data", "bars.parquet"]) == 0
    assert "8 holdings and 50,000.00 in cash" in capsys.readouterr().out


def test_a_deposit_leaves_room_for_that_days_fills_and_a_replacement_makes_no_short(
    account, evening, planted
):
    day = evening(2)
    account.restate("bars.parquet", cash=2e6)
    purchase = pd.DataFrame({"ticker": ["S001"], "side": "buy", "shares": 5})
    books = fill(account, purchase, day, planted)
    assert books.cash == pytest.approx(2e6 - 5 * planted.opens.loc[day, "S001"])
    assert books.ledger["flow"].iloc[-1] == pytest.approx(1e6)

    fill(account, purchase.assign(side="sell"), evening(1), planted)
    other = purchase.assign(ticker="S002", date=day, price=planted.opens.loc[day, "S002"])
    with pytest.raises(InputError, match="sell more of S001"):
        account.book_fills(other, "bars.parquet", replace=True)
