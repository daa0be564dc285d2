import numpy as np
import pandas as pd
import pytest

from jaxstock.data.loading import load_market

PRICES = ["open", "high", "low", "close"]
EVENT = 25


def moved(ratio, volume=1.0):
    """A stock that gains 1% a day, and whose prices change by `ratio` on the event's day."""
    close = 100 * 1.01 ** np.arange(40) * np.where(np.arange(40) < EVENT, 1, ratio)
    bars = pd.DataFrame({"date": pd.bdate_range("2024-01-01", periods=40), "ticker": "A"})
    bars[PRICES] = close[:, None] * [0.995, 1.01, 0.99, 1]
    return bars.assign(volume=np.where(np.arange(40) < EVENT, 1000, 1000 * volume))


@pytest.mark.parametrize("ratio", [2 / 3, 1 / 2, 1 / 10, 10])
def test_a_missed_split_is_repaired_and_listed_on_its_own_day(ratio):
    bars = moved(ratio, volume=1 / ratio)
    market = load_market(bars[: EVENT + 1])
    np.testing.assert_allclose(market.returns()[1:], 0.01)
    np.testing.assert_allclose(market.volume, 1000)
    [repair] = market.repairs.itertuples()
    assert (repair.date, repair.repair) == (bars["date"][EVENT], "missed split")
    assert repair.factor == pytest.approx(ratio)
    np.testing.assert_array_equal(load_market(bars).close[: EVENT + 1], market.close)


def wide_range():
    bars = moved(0.5)
    bars.loc[EVENT, ["open", "high"]] *= 1.4
    return bars


@pytest.mark.parametrize(
    "bars",
    [moved(2 / 3, volume=4), moved(2, volume=30), moved(0.42), wide_range()],
    ids=["crash on heavy volume", "takeover", "no round ratio", "wide range"],
)
def test_real_moves_are_kept(bars):
    market = load_market(bars)
    assert market.repairs.empty
    np.testing.assert_allclose(market.close[:, 0], bars["close"])


def test_an_adjustment_is_kept_only_if_the_close_bears_it_out():
    spin_off = load_market(moved(0.3).assign(adj_close=0.3 * moved(1)["close"]))
    assert spin_off.repairs.empty
    false_step = load_market(moved(1).assign(adj_close=moved(1.46)["close"]))
    assert list(false_step.repairs["repair"]) == ["false adjustment"]
    for market in (spin_off, false_step):
        np.testing.assert_allclose(market.returns()[1:], 0.01)


def test_real_data_keeps_its_crashes_and_loses_its_splits(shared_data):
    # The crashes of AIG, NVDA, PCG and others are real.
    assert "missed split" not in set(load_market(shared_data / "sp500").repairs["repair"])
    india = load_market(shared_data / "india")
    returns = pd.DataFrame(india.returns(), india.dates, india.tickers)
    assert returns.loc["2011-06-20", "GTL.NS"] < -0.6
    assert np.nanmax(returns) < 0.5


@pytest.mark.parametrize("busy_day", [EVENT, EVENT + 1])
def test_a_misprint_that_reverts_leaves_no_lasting_move(busy_day):
    bars = moved(1)
    bars.loc[EVENT, PRICES] /= 2
    bars.loc[busy_day, "volume"] *= 9
    np.testing.assert_allclose(load_market(bars).close[-1], bars["close"].iloc[-1])
