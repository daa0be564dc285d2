import dataclasses
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from jaxstock.market.loading import load_market
from jaxstock.portfolio.equal_weights import paper_policies
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.outlook import Outlook
from jaxstock.portfolio.policy import Access
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.portfolio.simulator import Simulator
from jaxstock.portfolio.top import Top

PLAIN = PortfolioSettings(
    "top", stocks=2, buffer=0, stagger=1, band=0, sizing="equal", borrow_bps=0
)
NONE = np.zeros(6)


def rules(**changes):
    return dataclasses.replace(PLAIN, **changes)


def outlook(*scores, volatility=0.02, liquidity=np.nan, sectors=0):
    """Of as many days as there are scores."""
    zeros = np.zeros(np.shape(scores))
    return SimpleNamespace(
        scores=zeros + scores,
        scored_days=np.arange(len(scores)),
        volatility=zeros + volatility,
        liquidity=zeros + liquidity,
        sectors=zeros + sectors,
    )


def target_weights(held, view, settings):
    return Top(view, settings).targets(view.scored_days[-1], held, np.zeros(len(held), bool))


def plan_orders(held, view, settings, halted=False):
    trades = np.ones(len(held), bool) & ~np.array(halted)
    return Top(view, settings).orders(view.scored_days[-1], held, Access(trades, trades))


def trade(view, fills, settings):
    return Simulator(view.market, view, fills).run(Top(view, settings))


BEST_FIRST = [6, 5, 4, 3, 2, 1]


def test_a_holding_stays_while_it_is_within_the_buffer():
    held = np.array([0, 0, 0.5, 0, 0.5, 0])
    np.testing.assert_allclose(
        target_weights(held, outlook(BEST_FIRST), rules(buffer=0.5)), [0.5, 0, 0.5, 0, 0, 0]
    )
    np.testing.assert_allclose(
        target_weights(held, outlook(BEST_FIRST), PLAIN), [0.5, 0.5, 0, 0, 0, 0]
    )


def test_staggering_averages_the_days_picks_among_stocks_that_can_still_be_held():
    weights = target_weights(NONE, outlook(BEST_FIRST, [np.nan, 9, 1, 1, 1, 8]), rules(stagger=2))
    np.testing.assert_allclose(weights, [0, 0.5, 0.25, 0, 0, 0.25])


def test_sizing_by_risk_gives_each_position_the_same_risk():
    weights = target_weights(
        NONE, outlook(BEST_FIRST, volatility=[0.01, 0.03, 1, 1, 1, 1]), rules(sizing="risk")
    )
    np.testing.assert_allclose(weights[:2], [0.75, 0.25])


def test_drift_within_the_band_is_not_traded():
    held = np.array([0.45, 0.2, 0, 0, 0, 0.01])
    np.testing.assert_allclose(
        plan_orders(held, outlook(BEST_FIRST), rules(band=0.2)), [0, 0.3, 0, 0, 0, -0.01]
    )


def test_what_cannot_be_sold_is_not_spent():
    held, thin = np.array([0, 0, 0, 0, 0, 1.0]), outlook(BEST_FIRST, liquidity=[1e9] * 5 + [4000])
    np.testing.assert_allclose(
        plan_orders(held, thin, rules(capital=1000, max_participation=0.1)),
        [0.2, 0.2, 0, 0, 0, -0.4],
    )


@pytest.mark.parametrize("seed", range(5))
def test_sector_neutrality(seed):
    random, sectors = np.random.default_rng(seed), np.repeat([0, 1, 2], [30, 20, 10])
    scores = random.normal(size=60) + 3 * sectors
    view = outlook(scores, volatility=random.uniform(0.01, 0.04, 60), sectors=sectors)
    held = random.choice([-0.1, 0, 0.1], 60)
    neutral = rules(stocks=12, sector_neutral=True, sizing="risk", buffer=0.4)
    np.testing.assert_allclose(
        np.bincount(sectors, target_weights(held, view, neutral)), [3 / 6, 2 / 6, 1 / 6]
    )
    both = target_weights(held, view, dataclasses.replace(neutral, shorts=12))
    np.testing.assert_allclose(
        [*np.bincount(sectors, both), np.abs(both).sum()], [0, 0, 0, 2], atol=1e-12
    )


def test_without_its_devices_it_is_the_papers_portfolio(simulation, random):
    market = load_market(simulation.bars.query("ticker < 'SIM0013'"))
    scores, fills = random.normal(size=market.close.shape), Fills("same_close", 4, 3)
    view = Outlook(market, scores)
    simulator = Simulator(market, view, fills)
    expected = simulator.ledgers(paper_policies(simulator, market.traded))
    for name, settings in {
        "top 4": rules(stocks=4),
        "long-short 3": rules(stocks=3, shorts=3),
    }.items():
        ledger, _ = trade(view, fills, settings)
        np.testing.assert_allclose(ledger.net(10), expected[name].net(10), atol=1e-12)


def still_market(volumes):
    """Two stocks that stay at 10."""
    dates = pd.bdate_range("2024-01-01", periods=len(volumes))
    return load_market(
        pd.concat(
            pd.DataFrame(
                {"date": dates, "ticker": name, "open": 10, "close": 10, "volume": volumes}
            )
            for name in "AB"
        )
    )


def test_fills_are_limited_by_real_volume_and_pay_the_square_root_law():
    market, grid = still_market([1000, 100, 1000, 1000]), np.ones((4, 2))
    view = Outlook(market, grid * [2, 1], 0.02 * grid, 400 * grid)
    ledger, weights = trade(
        view, Fills(), rules(stocks=1, capital=1000, max_participation=0.1, impact=0.5)
    )
    # The first order, of 40 shares, meets a day of 100. The second is filled whole.
    np.testing.assert_allclose(weights[:, 0], [0.1, 0.5])
    np.testing.assert_allclose(
        ledger.charges, [0.1 * 0.01 * np.sqrt(10 / 100), 0.4 * 0.01 * np.sqrt(40 / 1000)]
    )


def test_shorts_pay_for_their_borrowing():
    market = still_market([1000] * 262)
    ledger, _ = trade(
        Outlook(market, np.ones((262, 2)) * [2, 1]),
        Fills(),
        rules(stocks=1, shorts=1, borrow_bps=300),
    )
    assert ledger.net(0).sum() == pytest.approx(-0.03, rel=0.01)


def test_no_fill_depends_on_a_later_day(simulation, random):
    market, settings = (
        simulation.market(),
        PortfolioSettings("top", stocks=5, shorts=5, stagger=3, capital=1e8, sector_neutral=True),
    )
    scores = np.where(market.traded, random.normal(size=market.close.shape), np.nan)
    whole = trade(Outlook(market, scores), Fills(), settings)[1]
    early = trade(Outlook(market.days(0, 100), scores[:100]), Fills(), settings)[1]
    np.testing.assert_array_equal(early, whole[:98])


def test_a_halted_holding_keeps_its_place_and_its_money():
    held, halted = np.array([0.5, 0.4, 0, 0]), np.array([True, False, False, False])
    assert not plan_orders(
        held, outlook([np.nan, 3, 2, 1]), PortfolioSettings("top", stocks=2), halted
    ).any()
