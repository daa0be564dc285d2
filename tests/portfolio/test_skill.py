"""Expected returns from what scores have earned."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore

from jaxstock.market.loading import load_market
from jaxstock.portfolio import skill
from jaxstock.portfolio.fills import Fills

AT_ONCE = Fills("same_close")


def measured(planted, scores=None, fills=AT_ONCE):
    market = load_market(planted.bars.drop(columns="market_cap"))
    signals = skill.signals_of((planted.scores if scores is None else scores).to_numpy())
    volatility = skill.relative_volatility(market, market.traded)
    skills = skill.measured_skill(signals, volatility, market, fills)
    return skills, skills[-1].daily_gains(signals[-1], volatility[-1])


def test_signals_are_standard_scores_and_their_recent_mean(random):
    scores = random.uniform(5, 9, (30, 20))
    signals = skill.signals_of(scores)
    standard = pd.DataFrame(zscore(scores, axis=1))
    np.testing.assert_allclose(signals[:, 0], standard, rtol=0.03, atol=1e-5)
    recent = pd.DataFrame(signals[:, 0]).rolling(10, min_periods=1).mean()
    np.testing.assert_allclose(signals[:, 1], recent, atol=1e-5)


@pytest.mark.parametrize("persistence", [0, 0.9])
def test_a_planted_ic_is_recovered_for_as_long_as_it_lasts(plant, persistence):
    planted = plant(stocks=150, days=400, ic=0.15, persistence=persistence)
    _, gains = measured(planted)
    # A score earns IC × volatility on the first day, fades by its persistence, and is sold off at
    # a tenth a day. That sum is spread over the ten days for which it is held.
    expected = 0.15 * 0.015 / (1 - 0.9 * persistence) / 10
    assert np.polyfit(planted.scores.iloc[-1], gains, 1)[0] == pytest.approx(expected, rel=0.15)


def test_what_is_earned_before_the_fill_is_no_skill(plant):
    planted = plant(stocks=100, persistence=0)
    assert measured(planted)[0][-1].t_statistic > 6
    assert not measured(planted, fills=Fills("next_close"))[1].any()


def test_noise_seldom_makes_a_bet_and_a_wrong_sign_never_does(plant, random):
    planted = plant(stocks=20, days=120)
    assert not any(day.is_shown for day in measured(planted, -planted.scores)[0])
    noises = [pd.DataFrame(random.normal(size=planted.scores.shape)) for _ in range(40)]
    skills = [measured(planted, noise)[0] for noise in noises]
    assert np.mean([[day.is_shown for day in own] for own in skills]) < 0.06
    assert 0.7 < np.std([own[-1].t_statistic for own in skills]) < 1.3


@pytest.mark.parametrize(("fill", "delay"), [("same_close", 0), ("next_close", 1)])
def test_even_great_skill_waits_for_forty_outcomes(plant, fill, delay):
    skills, _ = measured(plant(days=60, ic=0.6), fills=Fills(fill))
    assert [day.is_shown for day in skills].index(True) == 40 + delay


def test_a_stated_ic_follows_grinolds_rule():
    signals = np.array([[1.5, -1], [9, 9]])
    gains = skill.stated_skill(0.05, 20).daily_gains(signals, np.array([0.02, 0.01]))
    np.testing.assert_allclose(20 * gains, 0.05 * np.sqrt(20) * np.array([0.02 * 1.5, -0.01]))
