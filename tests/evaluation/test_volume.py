import numpy as np
import pandas as pd
import pytest
from sklearn import calibration, metrics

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
    assert volume.mean_over_median(rows.assign(forecast=0)) == pytest.approx(
        np.exp(1 / 18), rel=0.01
    )
