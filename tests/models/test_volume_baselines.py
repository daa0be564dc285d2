import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, SVR

from jaxstock.errors import InputError
from jaxstock.models.forecaster import Rows
from jaxstock.models.volume_baselines import bert, classic, rules


@pytest.fixture
def rows(random):
    bars = random.normal(size=(600, 5)).astype(np.float32)
    surprise = bars[:, 0] + random.normal(size=600)
    side = np.where(np.abs(surprise) < 0.3, 2, surprise > 0)
    text = np.where(random.random(600) < 0.2, "", np.where(surprise > 0, "big deal", "quiet day"))
    return Rows(bars, bars[:, :1], bars[:, 0], text.astype(object), surprise, side)


def fitted_forecast(estimator, rows):
    return estimator.predict(estimator.fit(rows, 0), rows)


def test_a_saved_forest_predicts_as_scikit_learn_does(rows):
    forest = classic.RandomForest(trees=5, leaf_rows=3)
    expected = forest.grow(rows.bars, rows.surprise, 0).predict(rows.bars)
    np.testing.assert_allclose(fitted_forecast(forest, rows).surprise, expected)


def test_saved_svms_predict_as_scikit_learn_does(rows):
    actual, moved = fitted_forecast(classic.Svm(penalty=4), rows), rows.moved()
    volume = SVR(C=0.25).fit(rows.bars, rows.surprise).predict(rows.bars)
    np.testing.assert_allclose(actual.surprise, volume, atol=0.01)
    side = SVC(C=0.25).fit(moved.bars, moved.side).predict(rows.bars)
    assert np.mean((actual.p_high > 0.5) == side) > 0.99


def test_saved_regressions_predict_as_scikit_learn_does(rows):
    actual, moved = fitted_forecast(classic.Regression(penalty=20), rows), rows.moved()
    expected = LogisticRegression(C=0.05).fit(moved.bars, moved.side).predict_proba(rows.bars)
    np.testing.assert_allclose(np.c_[actual.p_low, actual.p_high], expected, atol=1e-3)
    design = np.c_[rows.bars, np.ones(600)]
    np.testing.assert_allclose(actual.surprise, design @ np.linalg.lstsq(design, rows.surprise)[0])


def test_the_rules(rows):
    yesterday = fitted_forecast(rules.Yesterday(), rows)
    np.testing.assert_array_equal(yesterday.p_high > yesterday.p_low, rows.yesterday > 0)
    assert not fitted_forecast(rules.MovingAverage(), rows).surprise.any()
    guesses = fitted_forecast(rules.Random(), rows).p_high > 0.5
    assert np.mean(guesses == (rows.surprise > 0)) == pytest.approx(0.5, abs=0.07)


def test_bert_learns_from_headlines_and_saves_only_its_top(rows, tiny_bert, tmp_path):
    base = tiny_bert(["big", "deal", "quiet", "day"], tmp_path)
    estimator = bert.Bert(str(tmp_path), tuned_layers=1, learning_rate=0.02)
    fitted = estimator.fit(rows, 0)
    assert len(fitted["weights"]) < base.num_parameters() / 4
    p_high, has_text = estimator.predict(fitted, rows).p_high, rows.text != ""
    np.testing.assert_array_equal(p_high[has_text] > 0.5, rows.surprise[has_text] > 0)
    np.testing.assert_allclose(p_high[~has_text], rows.moved().side.mean())
    with pytest.raises(InputError, match="cannot be loaded"):
        bert.Bert(str(tmp_path / "no" / "such")).fit(rows, 0)
