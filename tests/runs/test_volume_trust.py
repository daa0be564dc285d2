"""The leak, planted-signal and noise tests of docs/protocol.md for every volume model."""

import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock.models import MODELS
from jaxstock.models.forecaster import Estimator, Forecaster

DAY = "2024-11-12"
NARROW = {"model.width": 8, "model.hidden": 16, "model.dcca_width": 2}
PRESETS = {
    "cgm": NARROW,
    "cgm_paper": NARROW | {"model.head": "both"},
    "lstm": {"model.width": 8},
    "lstm_svm": {"model.width": 8},
    "lstm_rgcn": {"model.width": 8},
    "random_volume": {},
    "moving_average": {},
    "yesterday": {},
    "linear": {},
    "random_forest": {"model.trees": 10},
    "svm": {},
    "lightgbm_volume": {"model.trees": 30},
    "finbert": {"model.learning_rate": 0.01},
}


@pytest.fixture
def study(small_volume, tmp_path, without_reports):
    def train(preset, bars, news, changes=None):
        overrides = small_volume | {"train.seeds": 1} | PRESETS[preset] | (changes or {})
        out = tmp_path / str(len(list(tmp_path.iterdir())))
        return jaxstock.train(preset, bars, out, news=news, overrides=overrides, progress=False)

    return train


LONGER = {"train.steps_per_epoch": 400, "train.learning_rate": 0.01}


def test_no_model_is_left_out():
    volume = {name for name, cls in MODELS.items() if issubclass(cls, Forecaster | Estimator)}
    assert volume == set(PRESETS) & set(MODELS)


@pytest.mark.parametrize("preset", PRESETS)
def test_the_signal_is_learned_and_nothing_after_the_cut_off_matters(
    preset, study, random, request, tmp_path
):
    market = jaxstock.simulate(stocks=15, months=14, news_effect=1.5)
    bars, news = market.bars.copy(), market.news
    # Slow waves give the models that read no news something as plain to find.
    day, stock = (pd.factorize(bars[key])[0] for key in ("date", "ticker"))
    bars["volume"] *= np.exp(0.7 * np.sin(day / 4 + stock))
    changes = dict(LONGER)
    if preset == "finbert":
        words = news["headline"].str.lower().str.split().explode().unique()
        request.getfixturevalue("tiny_bert")(words, tmp_path / "bert")
        changes["model.checkpoint"] = str(tmp_path / "bert")
    run = study(preset, bars, news, changes)
    if preset == "finbert":
        assert run.predictions["p_high"].nunique() > 10  # it reads the headlines
    elif preset not in ("random_volume", "moving_average", "yesterday"):
        assert run.metrics["mse_all"] < 0.95 * run.metrics["moving_average_mse_all"]

    later = bars["date"] >= DAY
    bars.loc[later, "volume"] *= random.lognormal(0, 1, later.sum())
    bars.loc[later, "high"] *= random.uniform(1, 1.3, later.sum())
    bars.loc[later & (bars["ticker"] == "SIM0002"), "ticker"] = "ZNEW"
    just_late = pd.Timestamp(f"{DAY} 09:30:01", tz="America/New_York")
    # As many again as there were, so that the vocabulary would notice them.
    extra = news.assign(timestamp=just_late, headline=news["headline"] + " agrees to a shock")
    changed = study(preset, bars, pd.concat([news[news["timestamp"] < just_late], extra]), changes)
    expected, actual = (one.predictions.query("date <= @DAY") for one in (run, changed))
    assert expected["date"].max() == pd.Timestamp(DAY)
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("preset", ["cgm", "lightgbm_volume"])
def test_noise_is_not_learned(preset, study, random):
    market = jaxstock.simulate(stocks=16, months=14)
    noise = random.normal(0, 0.5, len(market.bars))
    run = study(preset, market.bars.assign(volume=1e6 * np.exp(noise)), market.news, LONGER)
    assert run.metrics["mse_all"] > 0.9 * 0.5**2


def test_news_helps_a_neighbour_that_has_none_and_only_through_the_integration_graph(study):
    market = jaxstock.simulate(stocks=32, months=30, news_effect=1.2)
    uncovered = market.bars[~market.bars["ticker"].isin(market.news["ticker"])]

    def error(**switches):
        changes = LONGER | {"train.epochs": 5} | {f"model.{name}": True for name in switches}
        rows = study("cgm", market.bars, market.news, changes).predictions.merge(uncovered)
        return np.mean((rows["log_volume"] - np.log(rows["volume"])) ** 2)

    without_news = error(no_news=True)
    assert error() < 0.85 * without_news
    assert error(no_integration=True) > 0.95 * without_news
