"""The leak test and the planted-signal test of docs/protocol.md, through the public API."""

import numpy as np
import pandas as pd
import pytest

import jaxstock

CUT_OFF = "2024-08-15"
PRESETS = ["levyhyper", "levyhyper_paper"]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_forecast_ignores_everything_after_its_day(preset, simulation, small, tmp_path, random):
    bars, later = simulation.bars, simulation.bars["date"] > CUT_OFF
    changed = bars.copy()
    measures = ["open", "high", "low", "close", "volume"]
    changed.loc[later, measures] *= random.lognormal(0, 0.5, (later.sum(), 1))
    changed.loc[later, "adj_close"] *= random.lognormal(0, 0.5, later.sum())
    membership = simulation.sectors[4:].assign(start="2023-06-15", end=None)
    # One stock vanishes and another lists, ahead of all others on the stock axis.
    changed.loc[later & (bars["ticker"] == "SIM0002"), "ticker"] = "NEW"

    def forecasts(bars, name):
        spells = membership.assign(end=[None if name == "whole" else "2024-09-16", None] * 14)
        out = tmp_path / name
        predictions = jaxstock.train(
            preset, bars, out, membership=spells, overrides=small
        ).predictions
        return predictions[predictions["date"] <= CUT_OFF]

    expected = forecasts(bars, "whole")
    assert expected["date"].max() == pd.Timestamp(CUT_OFF)
    for name, other in {"changed": changed, "cut": bars[~later]}.items():
        pd.testing.assert_frame_equal(forecasts(other, name), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_planted_signal_is_learned_and_noise_is_not(preset, small, tmp_path):
    longer = {"phases.test_months": 12, "train.epochs": 4, "train.steps_per_epoch": 50}

    def study(signal):
        bars = jaxstock.simulate(stocks=64, months=40, signal=signal).bars
        return jaxstock.train(
            preset, bars, tmp_path / str(signal), overrides=small | longer
        ).metrics

    planted, noise = study(0.2), study(0.0)
    assert planted["rank_ic"] > 0.08
    # Three standard errors, for 500 days of 64 stocks with labels that overlap five times.
    assert abs(noise["rank_ic"]) < 3 / np.sqrt(64 * 500 / 5)
