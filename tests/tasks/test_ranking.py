import dataclasses

import chex
import jax
import numpy as np
import pandas as pd
import pytest

from jaxstock.config.loading import load_settings
from jaxstock.tasks.phases import make_phases
from jaxstock.tasks.ranking.objective import RankingObjective
from jaxstock.tasks.ranking.prepared import Dataset
from jaxstock.tasks.ranking.task import RankingTask
from jaxstock.tasks.task import Fit, Request
from jaxstock.training.placement import Placement
from jaxstock.training.trainer import Job, Trainer, TrainSettings


@pytest.fixture(scope="module")
def setup(simulation, small):
    settings = load_settings("levyhyper", small)
    [task] = settings.ranking_tasks(simulation.market()).values()
    phase = make_phases(task.market.dates, settings.phases, 5)[0]
    objective, windows = task.plan([phase])
    return task, objective, phase, windows[phase]


def train(setup, placement, panel=None):
    task, objective, _, own = setup
    jobs = [Job("", np.array([seed, 0]), own) for seed in range(3)]
    return list(Trainer(objective, task.train, placement).train(panel or task.panel, jobs))


@pytest.fixture(scope="module")
def trained(setup):
    return train(setup, Placement(3))


def scores_of(setup, trained, block_days=41):
    task, _, phase, own = setup
    task = RankingTask(task.dataset, task.model, TrainSettings(block_days=block_days))
    requests = [Request(Fit(*result, own.prepared), phase.test) for result in trained]
    return np.array([columns["score"] for columns in task.predict(requests)])


@pytest.mark.parametrize("per_device", [1, 3], ids=["one device", "vmapped"])
def test_scores_do_not_depend_on_placement(setup, trained, per_device):
    elsewhere = train(setup, Placement(3, jax.devices()[:1], per_device))
    expected = scores_of(setup, trained)
    np.testing.assert_allclose(scores_of(setup, elsewhere), expected, atol=1e-5)
    assert np.nanmax(np.abs(expected[0] - expected[1])) > 1e-3  # while seeds do differ


def test_scores_do_not_depend_on_the_block_length(setup, trained):
    np.testing.assert_allclose(scores_of(setup, trained, 7), scores_of(setup, trained), atol=1e-5)


def test_a_new_listing_starts_at_the_mean_score_and_gains_its_own_by_degrees(setup, random):
    task, _, phase, _ = setup
    close = task.market.close.copy()
    close[: phase.test.start, 0] = np.nan
    settings = dataclasses.replace(task.dataset.settings, seasoning_days=4)
    dataset = Dataset(dataclasses.replace(task.market, close=close), settings)
    scores = random.normal(size=(6, task.panel.universe.shape[1]))
    seasoned = dataset.seasoned(scores, phase.test[:6])
    own_share = np.array([0, 0.25, 0.5, 0.75, 1, 1])
    expected = own_share * scores[:, 0] + (1 - own_share) * scores.mean(1)
    chex.assert_trees_all_close(seasoned[:, 0], expected)
    chex.assert_trees_all_equal(seasoned[:, 1:], scores[:, 1:])


def test_the_training_curve_is_the_correlation_on_evenly_spaced_days(setup, trained):
    task, objective, phase, own = setup
    stride = objective.validation_stride
    assert stride > 1
    [found] = task.forecast([Request(Fit(*trained[0], own.prepared), phase.validation)])
    scores = pd.DataFrame(found["score"]).where(task.panel.universe[phase.validation])
    daily = scores.corrwith(pd.DataFrame(task.panel.labels[phase.validation]), axis=1)
    assert trained[0].history["validation"][-1] == pytest.approx(daily[::stride].mean(), abs=1e-4)


def test_leaving_absent_stocks_out_of_a_block_changes_no_score(setup, trained, random):
    task, _, phase, own = setup
    universe = task.panel.universe & (random.random(task.panel.universe.shape).argsort(1) < 14)
    dataset = Dataset(task.market, task.dataset.settings)
    dataset.panel = task.panel._replace(universe=universe)
    request = Request(Fit(*trained[0], own.prepared), phase.test)
    narrow, whole = (RankingTask(dataset, task.model, TrainSettings(block_days=n)) for n in (1, 7))
    assert [one.objective([own.prepared]).forecast_stocks for one in (narrow, whole)] == [16, 0]
    [found], [expected] = narrow.predict([request]), whole.predict([request])
    np.testing.assert_allclose(found["score"], expected["score"], atol=1e-5)


def test_members_that_differ_in_their_labels_share_their_features(simulation):
    same = {"data.extra_features": "price_volume"}
    tasks = load_settings("ensemble", same).ranking_tasks(simulation.market())
    network, trees = tasks["levyhyper"], tasks["lightgbm"]
    assert trees.panel.features is network.panel.features
    [alone] = load_settings("lightgbm", same).ranking_tasks(simulation.market()).values()
    np.testing.assert_array_equal(trees.panel.labels, alone.panel.labels)
    assert np.nanmax(np.abs(trees.panel.labels - network.panel.labels)) > 0.1


def test_training_reads_no_row_past_its_window(setup, trained):
    task, _, phase, _ = setup
    panel = task.panel
    spoilt = panel._replace(**{name: getattr(panel, name).copy() for name in panel._fields})
    for array in (spoilt.features, spoilt.bars, spoilt.market, spoilt.labels):
        array[phase.train.stop :] *= -3
    spoilt.returns[phase.train.stop + 1 :] *= -3  # the first purged day's jump is a label
    for first, second in zip(trained, train(setup, Placement(3), spoilt), strict=True):
        chex.assert_trees_all_equal(first.weights, second.weights)
        assert first.history["validation"][0] != second.history["validation"][0]


def test_an_epochs_blocks_cover_the_window_and_stay_inside_it(setup):
    task, _, phase, own = setup
    firsts = RankingObjective(task.model, 41, 1).sample(own, jax.random.key(0), 30)
    assert {day for first in firsts for day in range(first, first + 41)} == set(phase.train)
