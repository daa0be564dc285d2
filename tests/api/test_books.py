"""Backtests that hold AAA, whose day n is row n of `quiet_bars`."""

import numpy as np
import pytest

import jaxstock

PRICES = ["open", "high", "low", "close"]
DAY = 30
ONE = {
    "portfolio.policy": "top",
    "backtest.long_only": 1,
    "backtest.long_short": 1,
    "portfolio.stocks": 1,
    "portfolio.buffer": 0,
}
BOTH = ["top 1, 0 bp", "managed, 0 bp"]


def backtest(bars, first=0, last=999, overrides=ONE, **tables):
    """AAA is best on the scores of days `first` to `last`, and worst on the others."""
    wanted = (bars["ticker"] == "AAA") & (bars.index >= first) & (bars.index <= last)
    order = bars["ticker"].map({"AAA": -9, "BBB": 1}).fillna(0)
    scores = bars[["date", "ticker"]].assign(score=order.mask(wanted, 9))
    return jaxstock.backtest(scores, bars, overrides=overrides, **tables)


def earned(result, start=0, stop=None):
    """By the two simulators."""
    return pytest.approx((1 + result.table[BOTH][start:stop]).prod().to_numpy(), abs=0.004)


@pytest.mark.parametrize("fill", ["next_open", "next_close"])
def test_nothing_is_bought_at_a_locked_upper_limit_or_sold_at_a_lower_one(quiet_bars, fill):
    def locked(move):
        bars = quiet_bars()
        path = bars["close"][DAY - 1] * move ** np.arange(1, 5)
        bars.loc[DAY + 4 : 59, PRICES] *= path[-1] / bars["open"][DAY + 4]
        bars.loc[DAY : DAY + 3, PRICES] = np.tile(path[:, None], 4)
        return bars

    overrides = ONE | {"backtest.fill": fill}
    buyer = backtest(locked(1.1), first=DAY - 1, overrides=overrides)
    assert earned(buyer, DAY - 1, DAY + 3) == [1, 1]
    seller = backtest(locked(0.9), last=DAY - 2, overrides=overrides)
    assert earned(seller, DAY - 1, DAY + 2) == [0.9**3] * 2


def test_nothing_is_bought_at_a_close_that_reverts(quiet_bars):
    bars = quiet_bars()[["date", "ticker", "close"]]
    bars.loc[DAY, "close"] /= 10
    assert earned(backtest(bars, first=DAY - 1, last=DAY - 1), DAY - 1, DAY) == [1, 1]


def test_a_hundredfold_close_is_refused(quiet_bars):
    bars = quiet_bars()[["date", "ticker", "close"]]
    bars.loc[DAY:59, "close"] *= 100
    with pytest.raises(jaxstock.InputError, match=r"AAA .* 2024-02-12.* change of unit"):
        backtest(bars)


@pytest.mark.parametrize(
    ("form", "left"),
    [
        ("column", 0.2),
        ("own row", 0.2),
        ("return", 0.2),
        ("actions", 0.2),
        ("quote", 0.2),
        ("zero", 0),
        ("none", 1),
    ],
)
def test_a_delisting_books_its_known_return(quiet_bars, form, left):
    bars, tables = quiet_bars().drop(range(DAY + 2, 60)), {}
    last = bars["close"][DAY]
    bars.loc[DAY + 1, [*PRICES, "volume"]] = [{"quote": 0.2 * last, "zero": 0}.get(form)] * 4 + [0]
    bars = bars.astype(dict.fromkeys(PRICES, float))
    if form in ("column", "own row"):
        bars.loc[DAY + (form == "own row"), "DLRET"] = -0.8
    if form == "return":
        bars["DlyRet"] = (
            bars.groupby("ticker")["close"].pct_change().mask(bars.index == DAY + 1, -0.8)
        )
    if form == "actions":
        tables["actions"] = bars.loc[[DAY], ["date", "ticker"]].assign(delisting_return=-0.8)
    assert earned(backtest(bars, **tables), 0, DAY) == [left * last / bars["open"][1]] * 2


def test_no_holding_is_carried_into_another_company(quiet_bars):
    bars = quiet_bars(days=160).drop(range(DAY + 1, 130))
    bars.loc[130:159, PRICES] *= 2.5
    with pytest.raises(jaxstock.InputError, match=r"AAA .* another company"):
        backtest(bars)

    def ruled(day, action):
        actions = bars.loc[[day], ["date", "ticker"]].assign(action=action)
        return backtest(bars, actions=actions)

    sold, kept = ruled(DAY, "delisting"), ruled(130, "real")
    other = bars.query("ticker == 'BBB'")["open"].to_numpy()
    assert earned(sold, DAY + 1, 129) == [other[130] / other[DAY + 2]] * 2
    assert earned(kept, 0, 129) == [bars["open"][130] / bars["open"][1]] * 2


def test_the_benchmark_is_the_universe_whichever_stocks_have_scores(quiet_bars):
    bars = quiet_bars()
    scores = bars.query("ticker == 'AAA'")[["date", "ticker"]].assign(score=1)
    opens = bars.pivot(index="date", columns="ticker", values="open")
    table = jaxstock.backtest(scores, bars).table
    np.testing.assert_allclose(
        table["equal-weight universe, 0 bp"], opens.pct_change()[2:].mean(axis=1)
    )


def test_each_label_names_the_costs_that_were_charged(quiet_bars):
    settings = ONE | {"portfolio.cost_bps": 40, "portfolio.capital": 1e6}
    result, free = backtest(quiet_bars(), 10, 40, settings), backtest(quiet_bars(), 10, 40)
    table = result.table
    np.testing.assert_allclose(table["managed, 0 bp"], free.table["managed, 0 bp"])
    assert table["managed, 0 bp"][0] - table["managed, 40 bp"][0] == pytest.approx(0.004, abs=2e-4)
    assert table["managed, net"].sum() < table["managed, 40 bp"].sum()
    net = table["managed, net"]
    sharpe = net.mean() / net.std() * np.sqrt(59 * 365.25 / 81)
    excess = (net - table["benchmark"]).mean() * 59 * 365.25 / 81
    assert result.page.verdict.startswith("At 40 bp a side, with market impact, the managed")
    assert f" is {excess:+.1%} a year" in result.page.verdict
    row = result.page.tables["backtest"].rows[0]
    assert row[:2] == ["managed", "40 bp + market impact"] and f"{sharpe:.2f}" in row


def test_the_verdict_says_when_it_rests_on_a_doubtful_move(quiet_bars):
    bars = quiet_bars()[["date", "ticker", "close"]]
    assert "doubtful" not in backtest(bars).page.verdict
    bars.loc[DAY:59, "close"] *= 2
    result = backtest(bars)
    assert "doubtful price moves, such as AAA +" in result.page.verdict
    top = next(row for row in result.metrics["doubts"]["portfolios"] if row["portfolio"] == "top 1")
    growth = (1 + top["annual_return"]) / (1 + top["without"])
    assert growth ** (58 / 266) == pytest.approx(bars["close"][DAY] / bars["close"][DAY - 1], 0.01)


def test_capacity_stops_where_the_portfolio_cannot_follow_its_scores(quiet_bars, random):
    bars = quiet_bars(stocks=20, days=120)
    scores = bars[["date", "ticker"]].assign(score=random.normal(size=len(bars)))
    capacity = jaxstock.backtest(
        scores, bars, overrides={"portfolio.policy": "top", "portfolio.stocks": 8}
    ).metrics["capacity"]
    # An order may be 5% of a day's 50 million, which is a whole position of 20 million in all.
    assert capacity[-1]["capital"] == 1e7


def test_a_leak_is_too_good_to_be_true_and_is_named(quiet_bars, protocol, random, tmp_path):
    bars = quiet_bars(stocks=24, days=480)
    bars["tomorrow"] = bars.groupby("ticker")["close"].pct_change().shift(-1)
    bars["noise"] = random.normal(size=len(bars))
    settings = protocol | {"phases.end": "2025-09", "data.own_features": "noise,tomorrow"}
    run = jaxstock.train("ridge", bars, tmp_path, overrides=settings | {"train.seeds": 1})
    assert [row["feature"] for row in run.metrics["suspect_features"]] == ["tomorrow"]
    assert "The feature tomorrow alone" in (tmp_path / "report.html").read_text("utf-8")
    leaked = jaxstock.backtest(bars.rename(columns={"tomorrow": "score"}), bars).page.verdict
    assert "too good to be true" in leaked and "above noise" not in leaked
    assert not jaxstock.backtest(bars.rename(columns={"noise": "score"}), bars).metrics["too_good"]


def test_a_new_listing_can_be_locked_and_bars_without_ranges_are_not(quiet_bars):
    bars = quiet_bars().drop(range(47))
    path = bars["close"][47] * 1.1 ** np.arange(1, 8)
    bars.loc[55:59, PRICES] *= path[-1] / bars["open"][55]
    bars.loc[48:54, PRICES] = np.tile(path[:, None], 4)
    assert earned(backtest(bars), 47, 54) == [1, 1]

    bars = quiet_bars()
    bars.loc[10:59, PRICES] *= 1.03
    bars.loc[:20, ["open", "high", "low"]] = np.nan
    assert earned(backtest(bars, first=9), 9, 15) == [bars["close"][16] / bars["close"][10]] * 2
