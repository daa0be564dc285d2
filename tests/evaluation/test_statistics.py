import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mean_pinball_loss, roc_auc_score
from statsmodels.api import OLS
from statsmodels.stats.multitest import multipletests

from jaxstock.evaluation import risk, statistics


@pytest.mark.parametrize("seed", range(3))
def test_tests_match_scipy_and_statsmodels(seed):
    random = np.random.default_rng(seed)
    first, second = random.normal(size=(2, 10))
    assert statistics.t_test(first - second) == pytest.approx(stats.ttest_rel(first, second).pvalue)

    p_values = random.random(7) ** 3
    corrected = statistics.holm(np.r_[np.nan, p_values])
    np.testing.assert_allclose(corrected, [np.nan, *multipletests(p_values, method="holm")[1]])

    daily = np.convolve(random.normal(0.03, 1, 3000), np.ones(5))
    fit = OLS(daily, np.ones(len(daily))).fit(cov_type="HAC", cov_kwds={"maxlags": 20})
    assert statistics.newey_west_test(daily, 20) == pytest.approx(fit.pvalues[0], abs=0.003)


def test_risk_metrics_match_scikit_learn(random):
    chances, happened = random.random(500).round(1), random.random(500) < 0.3
    assert risk.area_under_curve(chances, happened) == pytest.approx(
        roc_auc_score(happened, chances)
    )
    quantiles, returns = random.normal(size=(2, 500))
    assert risk.pinball_loss(quantiles, returns, 0.05) == pytest.approx(
        mean_pinball_loss(returns, quantiles, alpha=0.05)
    )
