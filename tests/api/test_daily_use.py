import logging

import flax.linen as nn
import numpy as np
import pandas as pd
import pytest

import jaxstock
from jaxstock import InputError
from jaxstock.cli import main


@pytest.fixture(scope="module")
def unpinned(protocol):
    return protocol | {"phases.end": "", "phases.count": 1, "train.seeds": 1}


@pytest.fixture(scope="module")
def june(simulation, unpinned, tmp_path_factory):
    bars = simulation.bars[simulation.bars["date"] < "2024-07"]
    return jaxstock.train("ridge", bars, tmp_path_factory.mktemp("june"), overrides=unpinned), bars


def test_the_final_fit_trains_on_every_labelled_day_and_scores_from_the_last(june, simulation):
    run, bars = june
    assert run.manifest["final"]["train"] == ["2023-01-03", "2024-06-21"]
    assert set(run.predictions["phase"]) == {1}
    assert (
        set(run.predict(bars)["phase"])
        == set(run.predict(simulation.bars, "2024-07-01")["phase"])
        == {2}
    )
    # It has learned from the returns of these days.
    for date in ("2024-06-27", "2024-06-28"):
        assert set(run.predict(simulation.bars, date)["phase"]) == {1}
    assert set(run.predict(bars[bars["date"] < "2024-06-20"])["phase"]) == {1}
    with pytest.raises(InputError, match="would be no forecast"):
        run.predict(bars[bars["date"] < "2024-03-20"])


def test_a_pinned_study_has_no_final_fit(run):
    assert run.manifest["final"] is None


@pytest.mark.parametrize(("date", "stale"), [("2024-09-27", False), ("2024-09-30", True)])
def test_a_stale_model_says_so(june, simulation, caplog, date, stale):
    with caplog.at_level(logging.WARNING):
        june[0].predict(simulation.bars, date)
    assert ("stale" in caplog.text) == stale


def test_a_changed_universe_with_a_listing_of_three_days(run, simulation):
    bars = simulation.bars.query("ticker > 'SIM0007'")
    listing = simulation.bars.query("ticker == 'SIM0000'")[-3:].assign(ticker="IPO")
    scores = run.predict(pd.concat([bars, listing]))
    assert set(scores["ticker"]) == {"IPO", *bars["ticker"][bars["date"] == "2024-12-31"]}
    assert scores.notna().all(axis=None)


def test_bars_of_another_kind_are_refused(run, simulation):
    with pytest.raises(InputError, match="trained with the volume"):
        run.predict(simulation.bars.drop(columns="volume"))
    with pytest.raises(InputError, match="bars a year"):
        run.predict(simulation.bars[simulation.bars["date"].dt.day_of_week == 4])


def test_closes_alone_are_enough_to_rank(simulation, small, tmp_path):
    closes = simulation.bars.pivot(index="date", columns="ticker", values="close")
    run = jaxstock.train("levyhyper", closes, tmp_path, sectors=simulation.sectors, overrides=small)
    assert (run.metrics["fill"], run.metrics["capacity"]) == ("next_close", [])
    assert run.predict(closes).notna().all(axis=None)
    with pytest.raises(InputError, match="has no volume"):
        jaxstock.train("cgm", closes, tmp_path / "volume")


def test_own_features_are_read_only_when_named(simulation, unpinned, tmp_path):
    close = simulation.bars.groupby("ticker")["close"]
    bars = simulation.bars.assign(**{"My Tip": close.shift(-5) / close.shift(0) - 1})
    plain = jaxstock.train("ridge", bars, tmp_path / "plain", overrides=unpinned)
    tipped = jaxstock.train(
        "ridge", bars, tmp_path / "tipped", overrides=unpinned | {"data.own_features": "My Tip"}
    )
    assert plain.metrics["rank_ic"] < 0.5 < 0.95 < tipped.metrics["rank_ic"]
    with pytest.raises(InputError, match="no 'My Tip' column"):
        tipped.predict(simulation.bars)


def test_own_features_serve_the_next_days_volume(simulation, small_volume, tmp_path):
    volume = np.log(simulation.bars["volume"]).groupby(simulation.bars["ticker"])
    bars = simulation.bars.assign(
        next=volume.diff().groupby(simulation.bars["ticker"]).shift(-1), same=volume.diff()
    )
    errors = {
        name: jaxstock.train(
            "lightgbm_volume",
            bars,
            tmp_path / name,
            overrides=small_volume | {"volume.own_features": name, "train.seeds": 1},
        ).metrics["mse_all"]
        for name in ("next", "same")
    }
    assert errors["next"] < errors["same"] / 4


class Mine(jaxstock.Ranker):
    hidden: int = 8

    @nn.compact
    def __call__(self, block, epoch):
        return nn.Dense(1)(nn.tanh(nn.Dense(self.hidden)(block.features.swapaxes(1, 2))))[..., 0]


def test_an_own_model_trains_and_is_passed_to_load_run(simulation, unpinned, tmp_path):
    bars, changes = (
        simulation.bars,
        unpinned | {"train.steps_per_epoch": 100, "train.learning_rate": 0.01},
    )
    run = jaxstock.train("ridge", bars, tmp_path / "run", model=Mine(hidden=4), overrides=changes)
    assert run.config["model"] == {"name": "own:Mine", "hidden": 4}
    assert run.metrics["rank_ic"] > 0.1
    expected = run.predict(bars)
    pd.testing.assert_frame_equal(jaxstock.load_run(run.path, Mine).predict(bars), expected)

    assert len(jaxstock.load_run(run.path).predictions)
    with pytest.raises(InputError, match="never loaded from a run folder"):
        jaxstock.load_run(run.path).predict(bars)


def test_alphalens_reads_the_scores_and_agrees(run):
    alphalens = pytest.importorskip("alphalens")
    clean = alphalens.utils.get_clean_factor_and_forward_returns(
        *run.for_alphalens(), periods=[5], filter_zscore=None
    )
    daily = alphalens.performance.factor_information_coefficient(clean).dropna()["5D"]
    by_phase = daily.groupby(daily.index >= "2024-10-01").mean()
    assert by_phase.mean() == pytest.approx(run.metrics["fill_rank_ic"], abs=1e-4)


class Peeking(jaxstock.Ranker):
    @nn.compact
    def __call__(self, block, epoch):
        return nn.Dense(1)((block.features - block.features.mean(0)[None]).swapaxes(1, 2))[..., 0]


def test_an_own_model_that_reads_later_days_is_refused(simulation, unpinned, tmp_path):
    with pytest.raises(InputError, match="reads the future"):
        jaxstock.train(
            "ridge",
            simulation.bars,
            tmp_path,
            model=Peeking,
            overrides=unpinned | {"train.block_days": 20},
        )


def test_an_edited_model_does_not_pass_for_the_old_one(simulation, unpinned, tmp_path, capsys):
    simulation.bars.to_parquet(tmp_path / "bars.parquet")
    shared = [f"--data={tmp_path / 'bars.parquet'}", f"--model={tmp_path / 'mine.py'}:Rule"]
    train = [
        "train",
        "--config=ridge",
        f"--out={tmp_path / 'run'}",
        *shared,
        *(f"--config.{k}={v}" for k, v in unpinned.items()),
    ]
    for scale, status in (("1", 0), ("-1.0", 2)):
        (tmp_path / "mine.py").write_text(
            "import jaxstock\nclass Rule(jaxstock.RankingEstimator):\n    def predict(self, "
            f"fitted, history):\n        return {scale} * history.features[:, 3]\n"
        )
        assert main(train) == status
    assert main(["predict", str(tmp_path / "run"), *shared]) == 0
    assert "code has changed" in capsys.readouterr().err
