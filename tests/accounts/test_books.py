"""An account's fills, splits and dividends, against sums done by hand."""

import numpy as np
import pandas as pd
import pytest

from jaxstock import InputError, NoNewData, Reading
from jaxstock.accounts import entries as booking
from jaxstock.accounts.books import keep_books
from jaxstock.io.executions import read_executions
from jaxstock.market.loading import load_market
from jaxstock.portfolio.account import Valuation

DATES = pd.bdate_range("2024-01-01", periods=60)
OPENED, EX_DATE = DATES[[40, 50]]
PRICES = ["open", "high", "low", "close"]


@pytest.fixture(scope="module")
def bars():
    """AAA always trades around 100, and BBB around 40."""
    rows = [
        (date, ticker, price, price * 1.01, price * 0.99, price, price, 1e6 + day)
        for day, date in enumerate(DATES)
        for ticker, price in (("AAA", 100.0), ("BBB", 40.0), ("CCC", 10.0))
    ]
    return pd.DataFrame(rows, columns=["date", "ticker", *PRICES, "adj_close", "volume"])


@pytest.fixture(scope="module")
def market(bars):
    return load_market(bars)


@pytest.fixture(scope="module")
def opening(market):
    """101 shares of AAA, and 5,000 in cash."""
    return booking.statement_entries(Valuation(np.array([101.0, 0, 0]), 15_100), OPENED, market)


def booked(entries, market, text, folder, replace=False):
    (folder / "fills.csv").write_text(text, "utf-8")
    table, rows = read_executions(folder / "fills.csv", Reading())
    fills = booking.fill_entries(table, rows, market, booking.last_statement_date(entries))
    return booking.with_fills(entries, fills, replace)


def held(entries, market):
    books = keep_books(entries, market)
    return books.holdings.set_index("ticker")["shares"].to_dict(), round(books.cash, 2)


def stepped(bars, ratio, adjusts_history=False):
    """AAA's price is divided by the ratio from the ex-date on, or as Yahoo does it, throughout."""
    bars = bars.copy()
    own = bars["ticker"] == "AAA"
    later = own & (adjusts_history | (bars["date"] >= EX_DATE))
    bars.loc[later, PRICES] /= ratio
    bars.loc[later, "volume"] *= ratio
    bars.loc[own, "adj_close"] /= ratio
    return bars


def split(value):
    return pd.DataFrame({"date": [EX_DATE], "ticker": "AAA", "action": "split", "value": value})


HEADER = "date,ticker,side,shares,price,fee\n"
FILLS = HEADER + "2024-03-01,AAA,sell,1,100.5,1\n2024-03-01,BBB,buy,50,39.9,2.5\n"
AFTER = ({"AAA": 100, "BBB": 50}, 5000 + 100.5 - 1995 - 3.5)


@pytest.mark.parametrize(
    "text",
    [
        FILLS,
        "Trade Date;Symbol;Buy/Sell;Quantity;Price (USD);Commission;SEC Fee\n"
        "01-Mar-2024;aaa;SLD;-1;100,5;-0,75;0,25\n\n01-Mar-2024;BBB;BOT;50;39,9;-2,5;\n",
        "Executions\nDate/Time,Symbol,Quantity,T. Price,C. Price,Comm/Fee\n"
        "2024-03-01 09:31:02,AAA,-1,100.5,100,-1\n2024-03-01 10:00:00,BBB,50,39.9,40,-2.5\n",
        "date,symbol,action,qty,filled qty,price,avg fill price,status,fees\n"
        "2024-03-01,AAA,Sell,5,1,101,100.5,Partially Filled,1\n"
        "2024-03-01,CCC,Buy,9,0,10,,Cancelled,0\n2024-03-01,BBB,Buy,50,50,40,39.9,Filled,2.5\n",
    ],
)
def test_brokers_files_book_alike(opening, market, text, tmp_path):
    entries = booked(opening, market, text, tmp_path)
    assert held(entries, market) == AFTER
    day = keep_books(entries, market).ledger.set_index("date").loc["2024-03-01"]
    assert day["return"] == pytest.approx((0.5 + 5 - 3.5) / 15_100)
    assert day["traded"] == pytest.approx(2095.5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("date,ticker,shares,price\n2024-03-01,AAA,1,100", "no side column"),
        (HEADER + "2024-03-01,AAA,dividend,1,100,0", "line 2: side 'dividend' is neither"),
        (HEADER + "2024-03-01,AAA,buy,-1,100,0", "is negative"),
        (HEADER + "2024-03-01,AAA,buy,1,10000,0", "far outside that day's range"),
        (HEADER + "2024-03-01,ZZZ,buy,1,100,0", "has no bars"),
        (HEADER + "2024-03-02,AAA,buy,1,100,0", "is no session"),
        (HEADER + "2024-03-01,AAA,buy,1,,0", "price is empty"),
        (
            "date,ticker,side,shares,price,status\n2024-03-01,AAA,buy,1,100,Open",
            "may not be a fill",
        ),
        ("date,ticker,side,shares,price,shares_after\n2024-03-01,AAA,buy,1,100,1", "lists orders"),
        (HEADER[:-1] + ",total fees\n2024-03-01,AAA,buy,1,100,1,1", "a total of the fees"),
    ],
)
def test_what_could_be_booked_wrongly_is_refused(opening, market, text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        booked(opening, market, text, tmp_path)


def test_fills_wait_for_their_bars_and_those_in_a_statement_are_passed_over(
    opening, market, tmp_path
):
    with pytest.raises(NoNewData, match="Update the bars first"):
        booked(opening, market, HEADER + "2024-03-25,AAA,buy,1,100,0", tmp_path)
    early = FILLS + f"{OPENED:%F},AAA,buy,101,100,0"
    assert held(booked(opening, market, early, tmp_path), market) == AFTER


def test_a_fill_counts_once_however_often_it_is_given(opening, market, tmp_path):
    entries = booked(booked(opening, market, FILLS, tmp_path), market, FILLS, tmp_path)
    assert held(entries, market) == AFTER
    twice = FILLS + "2024-03-01,BBB,buy,50,39.9,2.5\n"
    assert held(booked(entries, market, twice, tmp_path), market)[0]["BBB"] == 100

    corrected = HEADER + "2024-03-01,BBB,buy,50,40.1,0\n"
    with pytest.raises(InputError, match=r"50 BBB at 39\.9 on 2024-03-01 is booked.*--replace"):
        booked(entries, market, corrected, tmp_path)
    replaced = booked(entries, market, corrected, tmp_path, replace=True)
    assert held(replaced, market) == ({"AAA": 101, "BBB": 50}, 2995)


@pytest.mark.parametrize(
    ("ratio", "actions", "adjusts_history", "expected"),
    [
        (2, None, False, ({"AAA": 202}, 5000)),
        (1.25, split(1.25), False, ({"AAA": 126}, 5020)),  # a quarter of a share is paid in cash
        (0.1, split(0.1), False, ({"AAA": 10}, 5100)),
        (4, split(4), True, ({"AAA": 404}, 5000)),
        (1.02, None, False, ({"AAA": 101}, 5198.04)),  # a dividend
        (100 / 94, split(6).assign(action="dividend"), False, ({"AAA": 101}, 5606)),
    ],
)
def test_splits_and_dividends_leave_the_equity_as_it_is(
    bars, opening, ratio, actions, adjusts_history, expected
):
    market = load_market(stepped(bars, ratio, adjusts_history), actions=actions)
    assert held(opening, market) == expected
    np.testing.assert_allclose(keep_books(opening, market).ledger["equity"], 15_100)


@pytest.mark.parametrize(
    ("ratio", "adjusts_history", "cause"),
    [(1.25, False, r"\(1.25 for 1\), and the account holds it"), (4, True, "was 100.*is now 25")],
)
def test_a_change_in_doubt_stops_the_books_until_the_broker_has_spoken(
    bars, opening, ratio, adjusts_history, cause
):
    market = load_market(stepped(bars, ratio, adjusts_history))
    with pytest.raises(InputError, match=cause):
        keep_books(opening, market)
    stated = Valuation(np.array([101.0 * ratio, 0, 0]), 16_100)  # with a deposit
    entries = booking.with_statement(opening, booking.statement_entries(stated, DATES[-1], market))
    ledger = keep_books(entries, market).ledger
    assert ledger["flow"][1:].sum() == pytest.approx(1000)
    np.testing.assert_allclose(ledger["return"][1:], 0, atol=1e-9)


def test_bars_that_lack_a_holding_are_refused(bars, opening):
    with pytest.raises(InputError, match="needs the bars of AAA"):
        keep_books(opening, load_market(bars.query("ticker != 'AAA'")))


def test_only_fees_are_fees_and_an_execution_counts_once(opening, market, tmp_path):
    header = "date,ticker,side,shares,price,Exec ID,Brokerage,GST,Levy,Amount incl. fees\n"
    text = header + "2024-03-01,BBB,buy,50,40,e1,3,0.5,0.25,2003.75\n" * 2
    entries = booked(opening, market, text, tmp_path)
    assert held(entries, market) == ({"AAA": 101, "BBB": 50}, 2996.25)
    without_fees = "date,ticker,side,shares,price\n2024-03-01,BBB,buy,50,40"
    assert held(booked(entries, market, without_fees, tmp_path), market)[1] == 2996.25
    with pytest.raises(InputError, match="Remove any column that is no fee"):
        booked(opening, market, text.replace("Amount incl. fees", "With fees"), tmp_path)


def test_a_dividend_does_not_depend_on_the_ex_dates_move(bars, opening):
    paid = stepped(bars, 100 / 98)
    paid.loc[paid["date"] >= EX_DATE, [*PRICES, "adj_close"]] *= 1.05
    for actions in (None, split(2).assign(action="dividend")):
        assert held(opening, load_market(paid, actions=actions))[1] == 5202
