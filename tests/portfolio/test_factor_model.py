"""The factor risk model, on a market whose covariance is known."""

import numpy as np
import pytest
import statsmodels.api as sm

from jaxstock.market.loading import load_market
from jaxstock.portfolio.factor_model import FactorModel
from jaxstock.portfolio.outlook import Outlook

STOCKS, LAST = 120, 299
SECTOR = np.arange(STOCKS) % 4


@pytest.fixture(scope="module")
def planted(plant):
    return plant(stocks=STOCKS, days=LAST + 1, ic=0)


@pytest.fixture(scope="module")
def market(planted):
    return load_market(planted.bars, planted.sectors, features=["market_cap"])


def model_of(market, forecast=np.nan):
    return FactorModel(Outlook(market, 0 * market.close, forecast), market.traded, 100)


@pytest.fixture(scope="module")
def model(market):
    return model_of(market)


@pytest.mark.parametrize(
    "weights",
    [
        np.full(STOCKS, 1 / STOCKS),
        np.select([SECTOR == 0, SECTOR == 1], [1 / 30, -1 / 30]),
        np.where(np.arange(STOCKS) < 60, 1 / 60, -1 / 60),
    ],
    ids=["market", "sectors", "stocks"],
)
def test_forecast_risk_is_near_the_true_one(model, weights):
    true = 0.01**2 + 0.006**2 * (SECTOR[:, None] == SECTOR) + 0.015**2 * np.eye(STOCKS)
    ratio = model.on(LAST).variance(weights) / (weights @ true @ weights)
    assert np.sqrt(ratio) == pytest.approx(1, abs=0.12)


def test_styles_rank_stocks_as_their_definitions_do(model, market, planted):
    returns = planted.closes.pct_change()
    index = returns.mean(axis=1)
    expected = {
        "beta": returns[-252:].apply(index[-252:].cov),
        "size": np.log(planted.caps.iloc[-1]),
        "momentum": np.log(planted.closes.iloc[-21] / planted.closes.iloc[-253]),
        "volatility": returns.sub(index, axis=0)[-63:].std(),
        "reversal": -np.log(planted.closes.iloc[-1] / planted.closes.iloc[-21]),
    }
    exposures = dict(zip(model.describe(market)["factor"], model.exposures(LAST), strict=True))
    for name, values in expected.items():
        assert np.corrcoef(values, exposures[name])[0, 1] > 0.97, name
        assert exposures[name].std() == pytest.approx(1, abs=0.05)
    np.testing.assert_array_equal(exposures["sector 2"], SECTOR == 2)


def test_factor_returns_are_a_ridge_regressions(model, random):
    exposures = model.exposures(LAST)
    returns = random.normal(0, 0.01, STOCKS)
    penalties = np.r_[0, np.full(len(exposures) - 1, 2 / STOCKS)]
    fit = sm.OLS(returns, exposures.T).fit_regularized(alpha=penalties, L1_wt=0)
    np.testing.assert_allclose(model.factor_returns(LAST, returns), fit.params, atol=1e-9)


def test_no_forecast_reads_a_later_day(model, market):
    early = model_of(market.days(0, 151)).on(150)
    for found, expected in zip(early, model.on(150), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-12)


def test_a_risk_forecast_moves_specific_risk_between_stocks(model, market):
    forecast = np.full(market.close.shape, 0.05)
    plain = model_of(market, forecast).on(LAST).specific
    forecast[LAST, 0] *= 1.2
    raised = model_of(market, forecast).on(LAST).specific
    assert raised[0] / plain[0] == pytest.approx(1.2**2, rel=0.02)
    assert plain.mean() == pytest.approx(model.on(LAST).specific.mean(), rel=0.05)
