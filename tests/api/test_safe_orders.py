"""Orders from holdings and bars that are out of date, incomplete or in other units."""

import datetime

import chex
import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock import InputError
from jaxstock.cli import main
from jaxstock.market.loading import load_market
from jaxstock.portfolio.quotes import warn_if_old

DATES = pd.bdate_range(end="2024-06-28", periods=300)
TICKERS = [f"T{number:02}" for number in range(20)]
PRICES = ["open", "high", "low", "close"]
SCORES = pd.DataFrame({"date": DATES[-1], "ticker": TICKERS, "score": -np.arange(20.0)})
TWO = {
    "portfolio.policy": "top",
    "portfolio.stocks": 2,
    "portfolio.sizing": "equal",
    "portfolio.cost_bps": 0,
    "portfolio.impact": 0,
}
BALANCED = {"T00": 1000, "T01": 1000}


@pytest.fixture
def bars(random):
    """Every stock ends at 50."""
    rows = pd.MultiIndex.from_product([TICKERS, DATES], names=["ticker", "date"]).to_frame(
        index=False
    )
    walks = random.normal(0, 0.003, (len(TICKERS), len(DATES))).cumsum(1)
    close = 50 * np.exp(walks - walks[:, -1:]).ravel()
    volume = random.integers(9e5, 11e5, len(rows)).astype(float)
    return rows.assign(
        open=close, high=close * 1.004, low=close * 0.996, close=close, volume=volume
    )


def last(bars, sessions, ticker="T00"):
    return (bars["ticker"] == ticker) & (bars["date"] >= DATES[-sessions])


def with_split(bars, sessions_ago, ratio, declared=True):
    bars = bars.assign(adj_close=bars["close"]) if declared else bars.copy()
    before = (bars["ticker"] == "T00") & ~last(bars, sessions_ago)
    bars.loc[before, PRICES] *= ratio
    bars.loc[before, "volume"] /= ratio
    return bars


def changes(bars, holdings=None, scores=SCORES, **arguments):
    orders = jaxstock.trade(scores, bars, holdings, overrides=TWO, **arguments)
    signed = orders["shares"].where(orders["side"] == "buy", -orders["shares"])
    return dict(zip(orders["ticker"], signed, strict=True))


def warnings(caplog):
    return " ".join(text for text in caplog.messages if text.startswith("Warning: "))


@pytest.mark.parametrize("sessions", [1, 2, 100])
@pytest.mark.parametrize(
    "columns", [[*PRICES, "volume"], ["close"], [*PRICES, "volume", "adj_close"]]
)
def test_a_price_in_another_unit_is_neither_held_nor_bought(bars, sessions, columns):
    bars["adj_close"] = bars["close"]
    bars.loc[last(bars, sessions), PRICES] /= 100
    bars = bars[["date", "ticker", *columns]]
    for account in ({"holdings": BALANCED}, {"cash": 1e5}):
        with pytest.raises(InputError, match=r"T00.*change of unit.*actions\.\*"):
            changes(bars, **account)


def test_a_faulty_price_of_no_consequence_stops_nothing(bars):
    bars.loc[last(bars, 2, "T19"), PRICES] /= 100
    bars.loc[last(bars, 50) & ~last(bars, 40), PRICES] /= 100
    assert changes(bars, cash=1e5) == BALANCED


def test_a_move_in_doubt_must_be_settled_or_last(bars, tmp_path):
    assert changes(with_split(bars, 30, 2, declared=False), BALANCED) == {}
    bars = with_split(bars, 2, 2, declared=False)
    for table in (bars, bars[["date", "ticker", "close"]]):
        with pytest.raises(InputError, match=r"T00 moves by -50% on 2024-06-27.*actions\.\*"):
            changes(table, BALANCED)
    bars.to_parquet(tmp_path / "bars.parquet")
    (tmp_path / "actions.csv").write_text("date,ticker,action,value\n2024-06-27,T00,split,2\n")
    assert changes(tmp_path, BALANCED) == {}


def test_qlibs_prices_are_sized_as_traded(bars):
    scaled = (bars[PRICES] / 25).assign(volume=bars["volume"] * 25, factor=1 / 25).add_prefix("$")
    assert changes(bars[["date", "ticker"]].join(scaled), cash=1e5) == BALANCED


@pytest.mark.parametrize("ratio", [4, 1.1, 0.1])
def test_holdings_from_before_a_split(bars, ratio, caplog):
    bars = with_split(bars, 3, ratio)
    old = pd.DataFrame({"ticker": ["T00", "T01"], "shares": [1000 / ratio, 1000]})
    for stated in ({"As of": DATES[-4]}, {"Last Price": [50 * ratio, 50]}, {"Market Value": 5e4}):
        with pytest.raises(InputError, match=r"row 1.*T00.*2024-06-26"):
            changes(bars, old.assign(**stated))
    current = old.assign(shares=1000, date=DATES[-3], price=50, cost=7)
    assert changes(bars, current) == {}
    assert "no date" not in warnings(caplog)
    changes(bars, old)
    assert "no date, and T00" in warnings(caplog)


@pytest.mark.parametrize("stated", [{"price": 0.5}, {"price": 100}, {"price": 50, "value": 5e6}])
def test_a_price_that_the_bars_do_not_bear_out(bars, stated):
    with pytest.raises(InputError, match=r"T00.*last close is 50"):
        changes(bars, pd.DataFrame({"ticker": ["T00"], "shares": 1000, **stated}))


def test_a_statements_cash_counts_unless_the_user_gives_it(bars):
    held = pd.DataFrame({"ticker": ["T00", "Cash"], "shares": [1000, None], "value": 5e4})
    assert changes(bars, held) == changes(bars, held, cash=5e4) == {"T01": 1000}


@pytest.mark.parametrize("updated", [11, 6])
def test_a_half_updated_session(bars, updated):
    bars = bars[(bars["date"] < DATES[-1]) | bars["ticker"].isin(TICKERS[:updated])]
    with pytest.raises(InputError, match=r"half-updated.*2024-06-28"):
        changes(bars, scores=pd.concat([SCORES.assign(date=DATES[-2]), SCORES]), cash=1e5)


def test_a_bar_that_was_filled_forward_is_not_ordered(bars):
    [row] = bars.index[last(bars, 1)]
    bars.loc[row, [*PRICES, "volume"]] = bars.loc[row - 1, [*PRICES, "volume"]]
    assert changes(bars, cash=1e5) == {"T01": 1000, "T02": 1000}


def test_scores_that_are_newer_than_the_bars(bars):
    scores = pd.concat([SCORES.assign(date=DATES[-2]), SCORES])
    with pytest.raises(InputError, match=r"2024-06-28.*same close"):
        changes(bars[bars["date"] < DATES[-1]], scores=scores, cash=1e5)


def test_partial_bars_and_half_days(bars, caplog):
    share = np.where(bars["date"] == DATES[-1], 0.4, 1)
    assert changes(bars.assign(volume=bars["volume"] * share), cash=1e5) == BALANCED
    assert "may be partial" in warnings(caplog)
    with pytest.raises(InputError, match="partial"):
        changes(bars.assign(volume=bars["volume"] * share**3), cash=1e5)


@pytest.mark.parametrize("sessions", [1, 120])
def test_a_suspended_holding_keeps_its_place(bars, sessions, caplog):
    bars = bars[~last(bars, sessions, "T19")]
    assert changes(bars, {"T00": 1000, "T19": 1000}, cash=5e3) == {}
    assert f"T19 (last traded {DATES[-sessions - 1]:%Y-%m-%d})" in warnings(caplog)


def test_a_holding_that_is_long_gone_is_worth_nothing(bars, caplog):
    assert changes(bars[~last(bars, 280, "T19")], {"T19": 9000}, cash=1e5) == BALANCED
    assert "delisted, and count as worth nothing" in warnings(caplog)


def test_a_holding_without_a_score(bars, caplog):
    assert changes(bars, BALANCED, SCORES[1:].assign(phase=1), cash=1e4) == {}
    assert "T00 could not be scored" in warnings(caplog)
    assert changes(bars, BALANCED, SCORES[1:]) == {"T00": -1000, "T02": 1000}
    assert "T00 have no score" in warnings(caplog)


def test_a_holding_that_a_run_leaves_out_is_not_sold(run, simulation, caplog):
    bars = simulation.bars
    bars = bars[(bars["ticker"] != "SIM0000") | (bars["date"] > "2024-12-10")]
    orders = jaxstock.trade(run, bars, {"SIM0000": 100}, cash=1e6, overrides=TWO)
    assert len(orders) == 1 and orders["ticker"][0] != "SIM0000"
    assert "SIM0000 could not be scored" in warnings(caplog)


def test_no_account_is_overdrawn(bars, random):
    for _ in range(8):
        halted, *others = random.choice(TICKERS, 5, replace=False)
        held = dict(zip([halted, *others], random.integers(1, 3000, 5), strict=True))
        cash = random.uniform(0, 1e5)
        rules = {
            "portfolio.policy": "top",
            "portfolio.stocks": int(random.integers(1, 9)),
            "portfolio.lot": int(random.choice([1, 100])),
        }
        scores = SCORES.assign(score=random.normal(size=len(TICKERS)))
        orders = jaxstock.trade(
            scores, bars[~last(bars, 1, halted)], held, cash=cash, overrides=rules
        )
        spent = orders["value"].where(orders["side"] == "buy", -orders["value"])
        assert spent.sum() + orders["expected_cost"].sum() <= cash
        assert (orders["shares_after"] >= 0).all() and halted not in set(orders["ticker"])
        chex.assert_trees_all_close(orders["value"].to_numpy(), 50 * orders["shares"].to_numpy())


@pytest.mark.parametrize(("today", "old"), [("06-28", False), ("07-01", False), ("07-02", True)])
def test_bars_are_old_once_a_session_is_missing(bars, caplog, today, old):
    warn_if_old(load_market(bars), datetime.date.fromisoformat(f"2024-{today}"))
    assert ("newest bars are of 2024-06-28" in warnings(caplog)) == old


@pytest.fixture
def command(bars, tmp_path):
    (tmp_path / "data").mkdir()
    bars.to_parquet(tmp_path / "data" / "bars.parquet")
    SCORES.to_csv(tmp_path / "scores.csv", index=False)
    settings = [f"--config.{name}={value}" for name, value in TWO.items()]
    return ["trade", str(tmp_path / "scores.csv"), f"--data={tmp_path / 'data'}", *settings]


def test_the_date_comes_first_and_the_warning_last(command, tmp_path, capsys):
    (tmp_path / "held.csv").write_text("ticker,shares\nT00,1000\nT01,1000\n")
    assert main([*command, f"--holdings={tmp_path / 'held.csv'}"]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("After the close of 2024-06-28: 0 orders")
    assert err.splitlines()[-1].startswith("Warning: The newest bars are of 2024-06-28")


def test_only_an_unedited_output_is_replaced(command, tmp_path, capsys):
    def status(out, *options):
        return main([*command, "--cash=1e5", f"--out={out}", *options])

    out = tmp_path / "orders.csv"
    assert (status(out), status(out)) == (0, 0)
    assert status(out, f"--holdings={tmp_path / 'data' / '..' / out.name}") == 2
    assert "is read as --holdings" in capsys.readouterr().err
    out.write_text(edited := out.read_text().replace("1000", "900"))
    assert (status(out), out.read_text()) == (2, edited)
    assert status(tmp_path / "scores.csv") == status(tmp_path / "data" / "sectors.csv") == 2
    for name in ("orders.csv", "today.csv", "today.csv"):  # the last run finds them among the bars
        assert status(tmp_path / "data" / name) == 0


@pytest.fixture
def statement(tmp_path):
    def statement(text):
        (tmp_path / "held.csv").write_text(text)
        return tmp_path / "held.csv"

    return statement


@pytest.mark.parametrize(
    "layout",
    [
        '"Positions as of {:%B %-d, %Y}"\nticker,shares\nT00,1000\nT01,1000',
        "As at 4:00 PM {:%d-%b-%y}\nticker,shares\nT00,1000\nT01,1000",
        "As of {:%m/%d/%y}\nticker,shares\nT00,1000\nT01,1000",
        "Statement date: {:%d.%m.%Y}\nticker,shares\nT00,1000\nT01,1000",
        "ticker,shares\nT00,1000\nT01,1000\nThese are the positions as of {:%d %b %Y}",
        "Snapshot Date,ticker,shares\n{0:%F},T00,1000\n{0:%F},T01,1000",
    ],
)
def test_a_statements_date_is_read_however_it_is_written(bars, statement, layout, caplog):
    bars = with_split(bars, 20, 4)
    assert changes(bars, statement(layout.format(DATES[-1]))) == {}
    assert "holdings" not in warnings(caplog)
    with pytest.raises(InputError, match=f"are of {DATES[-21]:%F}, and T00 had a split"):
        changes(bars, statement(layout.format(DATES[-21])))


def test_an_ambiguous_date_must_pass_on_either_reading(bars, statement):
    held = statement("As of 06/05/2024\nticker,shares\nT00,1000\nT01,1000")
    assert changes(with_split(bars, 60, 4), held) == {}
    with pytest.raises(InputError, match="may be of 2024-05-06"):
        changes(with_split(bars, 20, 4), held)


@pytest.mark.parametrize(
    "text",
    [
        "Cash balance: 50000\nticker,shares\nT00,1000",
        "ticker,shares\nT00,1000\nCash available to trade: 50000 USD",
        "ticker,shares,cash\nT00,1000,50000",
    ],
)
def test_cash_outside_the_rows_is_not_lost(bars, statement, text):
    with pytest.raises(InputError, match="states cash outside the rows"):
        changes(bars, statement(text))
    assert changes(bars, statement(text), cash=50_000) == {"T01": 1000}


@pytest.mark.parametrize(("days_later", "sale"), [(0, {}), (1, {}), (10, {"T00": -1000})])
def test_a_delisting_on_or_after_the_newest_bar(bars, days_later, sale):
    date = DATES[-1] + pd.Timedelta(days=days_later)  # from a Friday
    actions = pd.DataFrame({"date": [date], "ticker": "T00", "action": "delisting", "value": -0.8})
    assert changes(bars, cash=1e5, actions=actions) == {"T01": 1000, "T02": 1000}
    each = 1500 if sale else 1000
    orders = changes(bars, {"T00": 1000}, cash=1e5, actions=actions)
    assert orders == sale | {"T01": each, "T02": each}


@pytest.mark.parametrize(
    ("cash", "message"), [(np.nan, "finite"), (np.inf, "finite"), (-5, "is worth -5")]
)
def test_unusable_cash_is_named(bars, cash, message):
    with pytest.raises(InputError, match=message):
        changes(bars, cash=cash)


@pytest.mark.parametrize(
    ("setting", "cause"), [({"portfolio.cost_bps": 1e5}, "costs"), ({"portfolio.lot": 700}, "Lots")]
)
def test_untraded_capital_is_blamed_on_its_cause(bars, setting, cause, caplog):
    jaxstock.trade(SCORES, bars, cash=1e5, overrides=TWO | setting)
    assert cause in warnings(caplog)
