import numpy as np
import pandas as pd
import pytest
from scipy import signal
from sklearn import calibration, metrics
from statsmodels.regression.linear_model import OLS

from jaxstock.evaluation import volume


@pytest.fixture
def rows(random):
    z, chance = random.normal(size=2000), random.random(2000)
    columns = {"p_high": 0.9 * chance, "p_low": 0.5 * (1 - chance), "z": z, "surprise": z / 3}
    flags = {name: random.random(2000) < 0.5 for name in ("has_news", "neighbour_news")}
    return pd.DataFrame(columns | flags).assign(forecast=chance, yesterday=-z, phase=1)


def test_figures_match_scikit_learn_on_both_selections(rows):
    actual = volume.figures(pd.concat([rows, rows[:9].assign(z=np.nan)], ignore_index=True), 0.5)
    for suffix, chosen in (("", rows.query("has_news and abs(z) > 0.5")), ("_all", rows)):
        accuracy = metrics.accuracy_score(chosen["z"] > 0, chosen["p_high"] > chosen["p_low"])
        mse = metrics.mean_squared_error(chosen["surprise"], chosen["forecast"])
        found = [
            actual[name + suffix] for name in ("accuracy", "mse", "rows", "yesterday_accuracy")
        ]
        assert found == pytest.approx([accuracy, mse, len(chosen), 0])
    assert volume.figures(rows.assign(has_news=False), 0.5)["rows"] == (rows["z"].abs() > 0.5).sum()


def test_calibration_matches_scikit_learn(rows):
    high = pd.DataFrame(volume.calibration(rows, 0.5)).query("side == 'high'")
    expected = calibration.calibration_curve(rows["z"] > 0.5, rows["p_high"], n_bins=10)
    np.testing.assert_allclose(high[["observed", "forecast"]].T, expected)


def test_the_analyses_split_the_rows(rows):
    found = volume.analyses(rows, 0.5)
    assert sum(group["rows"] for group in found["neighbours"]) == (rows["z"].abs() > 0.5).sum()
    assert found["neighbours"][1]["rows"] == len(
        rows.query("neighbour_news & ~has_news & abs(z) > 0.5")
    )
    assert found["thresholds"][4]["rows"] == len(rows.query("has_news and abs(z) > 1"))


def test_smearing_gives_the_mean_of_a_lognormal(rows):
    assert volume.mean_over_median(rows["surprise"]) == pytest.approx(np.exp(1 / 18), rel=0.01)


def correlated_rows(random, days=250, stocks=10):
    """The squared errors have a mean of 9, and a part that all stocks share and that persists."""
    shared = signal.lfilter([0.8], [1, -0.6], random.normal(size=days + 50))[50:]
    squares = 9 + np.repeat(shared, stocks) + random.normal(0, 0.5, days * stocks)
    z, chance = random.normal(size=days * stocks), random.random(days * stocks)
    columns = {"z": z, "surprise": z, "forecast": z + np.sqrt(squares), "yesterday": z + chance}
    columns |= {"p_high": chance, "p_low": 0.5, "date": np.repeat(np.arange(days), stocks)}
    return pd.DataFrame(columns).assign(phase=1, has_news=False)


def test_the_interval_covers_the_truth_when_stocks_and_days_are_correlated(random):
    bounds = [volume.intervals(correlated_rows(random))["mse_all"] for _ in range(150)]
    # Taking the days as independent would cover 67%, and the rows 27%.
    assert 0.86 < np.mean([low < 9 < high for low, high in bounds]) < 0.99


def test_the_intervals_match_statsmodels_driscoll_kraay(random):
    rows = correlated_rows(random, days=100).sample(frac=0.7, random_state=0).sort_index()
    differences = (rows["forecast"] - rows["surprise"]) ** 2 - rows["surprise"] ** 2
    options = {"time": rows["date"].to_numpy(), "maxlags": 10, "use_correction": False}
    fit = OLS(differences.to_numpy(), np.ones(len(rows))).fit(
        cov_type="hac-groupsum", cov_kwds=options
    )
    np.testing.assert_allclose(volume.intervals(rows)["mse_difference"], fit.conf_int()[0], 1e-6)


def test_the_intervals_centre_on_the_figures_of_unequal_phases(random):
    rows = correlated_rows(random).assign(phase=lambda own: 1 + (own["date"] > 30))
    rows.loc[::7, "p_high"] = rows.loc[::11, "z"] = np.nan
    found = volume.summary(rows, 0.5)
    assert {name: np.mean(bounds) for name, bounds in found["intervals"].items()} == pytest.approx(
        {
            "accuracy_all": found["accuracy_all"],
            "mse_all": found["mse_all"],
            "accuracy_difference": found["accuracy_all"] - found["yesterday_accuracy_all"],
            "mse_difference": found["mse_all"] - found["moving_average_mse_all"],
        }
    )


def test_there_is_no_interval_without_forecasts_or_on_a_few_days(random):
    assert not any(volume.intervals(correlated_rows(random, days=8)).values())
    found = volume.intervals(correlated_rows(random).assign(p_high=np.nan))
    assert [name for name, bounds in found.items() if bounds] == ["mse_all", "mse_difference"]
