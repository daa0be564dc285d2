"""The leak test and the planted-signal test of docs/protocol.md, through the public API."""

import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock.models import MODELS
from jaxstock.models.ranker import Ranker, RankingEstimator

CUT_OFF = "2024-08-15"
NETWORKS = ["dtml", "master", "rsr_e", "rsr_i", "rt_gcn", "sthan_sr", "estimate"]
NETWORKS += ["gru", "stockmixer"]
PRESETS = [
    "levyhyper",
    "levyhyper_paper",
    *NETWORKS,
    "ensemble",
    "ridge",
    "lightgbm",
    "momentum",
    "reversal",
    "random",
]
# Every study of a preset has the same shapes, so that it is compiled once.
STUDY = {
    "phases.count": 1,
    "phases.test_months": 18,
    "train.seeds": 1,
    "train.epochs": 2,
    "train.steps_per_epoch": 80,
    "portfolio.policy": "topk_dropout",  # the quickest, and no matter here
}
MONTHS, STOCKS = 34, 47


@pytest.fixture
def train(small, protocol, tmp_path, without_reports):
    def train(preset, name, bars, **tables):
        settings = small if preset.startswith("levyhyper") else protocol
        if preset == "ensemble":
            sizes = {f"members.levyhyper.{key}": small[key] for key in small if "model." in key}
            settings = settings | sizes | {"members.lightgbm.model.trees": 20}
        if preset in NETWORKS:
            settings = settings | {"model.window": 4, "model.width": 8, "train.learning_rate": 0.01}
        if preset == "momentum":  # of the last week, so that it has the planted signal's opposite
            settings = settings | {"model.days": 5, "model.skipped": 0}
        return jaxstock.train(
            preset,
            bars,
            tmp_path / name,
            overrides=settings | STUDY,
            **tables,
        )

    return train


def test_no_model_is_left_out():
    ranking = {name for name, cls in MODELS.items() if issubclass(cls, Ranker | RankingEstimator)}
    assert ranking | {"ensemble"} == set(PRESETS) & set(MODELS)


@pytest.mark.parametrize("preset", PRESETS)
def test_it_learns_a_planted_signal_and_no_noise_and_ignores_what_comes_after(
    preset, train, random
):
    simulation = jaxstock.simulate(STOCKS, MONTHS, signal=0.3)
    bars, later = simulation.bars, simulation.bars["date"] > CUT_OFF
    membership = simulation.sectors[3:].assign(start="2022-06-15", end=None)
    whole = train(preset, "whole", bars, membership=membership)
    noise = train(preset, "noise", jaxstock.simulate(STOCKS, MONTHS, signal=0).bars)
    # Three standard errors, for 375 days whose labels overlap five times.
    within_noise = 3 / np.sqrt(STOCKS * 375 / 5)
    assert abs(noise.metrics["rank_ic"]) < within_noise
    if preset == "random":
        assert abs(whole.metrics["rank_ic"]) < within_noise
    else:
        assert whole.metrics["rank_ic"] * (-1 if preset == "momentum" else 1) > 0.1

    changed, measures = bars.copy(), ["open", "high", "low", "close", "volume"]
    changed.loc[later, measures] *= random.lognormal(0, 0.5, (later.sum(), 1))
    changed.loc[later, "adj_close"] *= random.lognormal(0, 0.5, later.sum())
    # One stock vanishes and another lists. Ahead of the others on the stock axis it changes the
    # rounding of sums, which these baselines' short, fast training would blow up.
    changed.loc[later & (bars["ticker"] == "SIM0004"), "ticker"] = (
        "ZNEW" if preset in NETWORKS else "NEW"
    )
    others = {"changed": changed} | ({"cut": bars[~later]} if preset not in NETWORKS else {})
    expected = whole.predictions[whole.predictions["date"] <= CUT_OFF]
    assert expected["date"].max() == pd.Timestamp(CUT_OFF)
    for name, other in others.items():
        forecasts = train(
            preset, name, other, membership=membership.assign(end=["2024-09-16", None] * 22)
        ).predictions
        pd.testing.assert_frame_equal(
            forecasts[forecasts["date"] <= CUT_OFF], expected, rtol=0, atol=1e-4
        )

    again = jaxstock.load_run(whole.path).predict(bars[~later], membership=membership)
    last = expected[expected["date"] == CUT_OFF].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        again.sort_values("ticker", ignore_index=True), last, rtol=0, atol=1e-4
    )
