import chex
import numpy as np
import pandas as pd
import pytest

from jaxstock.evaluation import execution
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.portfolio.slicing import (
    market_progress,
    schedule_table,
    tracking_weights,
    whole_slices,
)


def test_an_order_catches_up_waits_or_lags():
    progress = market_progress(np.array([[10.0, 20, 30]] * 3), np.full(3, 40.0))
    chex.assert_trees_all_close(progress[0], np.array([0.5, 0.7, 1]))
    weights = tracking_weights(progress, np.array([0.4, 0.1, 0.6]), lag=0)
    expected = [[0.1, 0.2, 0.3], [0.4, 0.2, 0.3], [0, 0.1, 0.3]]
    chex.assert_trees_all_close(weights, np.array(expected), atol=1e-12)
    # Odds of 1 and 7/3 are halved to 1/2 and 7/6.
    lagged = tracking_weights(progress[:1], np.zeros(1), lag=np.log(2))
    chex.assert_trees_all_close(lagged.cumsum(), np.array([1 / 3, 7 / 13, 1]))


@pytest.mark.parametrize("lot", [1, 100])
def test_slices_are_whole_keep_their_limits_and_add_up_to_all_that_fits(lot, random):
    limits = random.lognormal(7, 1, (2000, 7)) * (random.random((2000, 7)) > 0.1)
    weights = random.dirichlet(np.ones(7), 2000)
    shares = lot * random.integers(0, 20_000 // lot, 2000)
    slices = whole_slices(shares, weights, limits, lot)
    room = (limits // lot).sum(1) * lot
    assert 0.2 < (shares > room).mean() < 0.8
    assert ((slices >= 0) & (slices <= limits) & (slices % lot == 0)).all()
    np.testing.assert_array_equal(slices.sum(1), np.minimum(shares, room))
    free = whole_slices(shares, weights, limits + 1e6, lot)
    assert np.abs((free - shares[:, None] * weights).cumsum(1)).max() <= 0.502 * lot


def test_an_odd_lot_takes_the_last_slot_with_room():
    limits = np.array([[500.0, 500, 500], [500, 500, 120], [110, 110, 110]])
    slices = whole_slices(np.full(3, 350), np.ones((3, 3)), limits, 100)
    assert slices.tolist() == [[100, 100, 150], [100, 150, 100], [100, 100, 100]]


def test_only_an_order_with_fills_tracks_the_slots_that_are_over():
    orders = pd.DataFrame(
        {"ticker": list("ABCD"), "side": "buy", "shares": [100, 100, 10.5, 7], "filled": np.nan}
    )
    orders.loc[1, "filled"] = 20
    expected = pd.DataFrame([[1e4, 4e4]] * 3, list("ABC"), [6, 7])
    table = schedule_table(orders, expected, pd.Series(5e4, list("ABCD")), 0, PortfolioSettings())
    assert table["shares"].tolist() == [20, 80, 40, 40, 2, 8, 0, 0]
    assert table["remaining"].tolist() == [80, 0, 40, 0, 8.5, 0.5, 7, 7]


def test_slippage_and_curve_error_by_hand():
    volume, price, weights = np.array([[[300.0, 100]], [[10, 12]], [[0.5, 0.5]]])
    assert execution.slippage(weights, volume, price) == pytest.approx(1e4 * (11 / 10.5 - 1))
    assert execution.curve_error(weights, volume) == pytest.approx(0.5)


def test_perfect_foresight_has_no_slippage_and_wants_no_lag(random):
    volume, price = random.lognormal(0, [[[0.5]], [[0.01]]], (2, 400, 5))
    progress = execution.revised_progress([volume] * 5, volume)
    dates = pd.bdate_range("2024-01-01", periods=40).repeat(10)
    flat = np.ones(volume.shape)
    orders = execution.Orders(dates, volume, price, flat, flat, volume, progress)
    assert orders.best_lag() == 0
    found = execution.summary(orders.outcomes(0))["schedules"]
    twap = 1e4 * (price.mean(1) / np.average(price, 1, volume) - 1)
    assert found["even"]["tracking_error_bps"] == pytest.approx(np.sqrt(np.mean(twap**2)))
    assert found["revised"]["tracking_gain"] == pytest.approx(1)
    assert found["evening"]["curve_gain_interval"] == pytest.approx([1, 1])
    odds = progress[:, :-1] / (1 - progress[:, :-1]) * np.exp(0.2)
    hasty = orders._replace(progress=np.c_[odds / (1 + odds), np.ones(400)])
    assert hasty.best_lag() == pytest.approx(0.2)
