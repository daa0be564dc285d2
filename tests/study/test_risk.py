"""The risk model on the simulator, where the truth is known."""

import numpy as np
import pandas as pd
import pytest

import jaxstock


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    simulation = jaxstock.simulate(stocks=128, months=84)
    settings = {
        "risk.enabled": True,
        "risk.steps": 500,
        "phases.count": 1,
        "phases.test_months": 30,
        "phases.final": False,
    }
    return simulation, jaxstock.train(
        "reversal", simulation.bars, tmp_path_factory.mktemp("risk"), overrides=settings
    )


def test_quantiles_and_jump_probabilities_are_calibrated(studied):
    risk, rows = studied[1].metrics["risk"], studied[1].predictions
    assert (np.diff(rows[["expected_shortfall", "q05", "q95", "expected_upside"]]) > 0).all()
    assert (np.diff(rows[["q01", "q05", "q95", "q99"]]) > 0).all()
    assert 0.005 < risk["below_q01"] < 0.016 and 0.035 < risk["below_q05"] < 0.065
    assert risk["expected_shortfall"] == pytest.approx(risk["shortfall"], rel=0.1)
    assert risk["jump_auc"] > 0.7
    assert max(abs(row["forecast"] - row["observed"]) for row in risk["calibration"]) < 0.08


def test_the_true_intensity_is_recovered(studied):
    (simulation, run), market = studied, studied[0].market()
    truth = pd.DataFrame(simulation.intensity, market.dates, market.tickers).shift(-1).stack()
    rows = run.predictions.join(truth.rename("truth"), on=["date", "ticker"]).dropna()
    assert rows["intensity"].corr(rows["truth"]) > 0.6
    assert 0.5 < rows["intensity"].mean() / rows["truth"].mean() < 2


def test_the_metrics_follow_from_the_written_forecasts(studied):
    simulation, run = studied
    close = simulation.bars.pivot(index="date", columns="ticker", values="close").ffill()
    moves = pd.concat([close.pct_change().shift(-day).abs().stack() for day in range(1, 6)], axis=1)
    outcomes = pd.DataFrame(
        {"actual": (close.shift(-5) / close - 1).stack(), "move": moves.max(axis=1)}
    )
    rows, risk = run.predictions.join(outcomes, on=["date", "ticker"]).dropna(), run.metrics["risk"]
    assert risk["below_q05"] == pytest.approx((rows["actual"] < rows["q05"]).mean())
    assert risk["jump_rate"] == pytest.approx((rows["move"] > risk["threshold"]).mean())
