import dataclasses
import itertools

import numpy as np
import pytest

from jaxstock.portfolio.holdable import among_few, in_lots, without_small_orders
from jaxstock.portfolio.solver import solve
from tests.portfolio.problems import random_problem


def plain_problem(seed, stocks, highest):
    """Long-only, with no limit but the budget and a cap."""
    problem = random_problem(seed, stocks, neutral=False)
    return dataclasses.replace(
        problem,
        lowest=np.zeros(stocks),
        highest=np.full(stocks, highest),
        rows=problem.rows[:1],
        floors=np.ones(1),
        ceilings=np.ones(1),
        max_traded=np.inf,
        max_variance=np.inf,
    )


def shortfall(seed, stocks=8, count=3):
    """Of the heuristic, as a share of the range from the best choice to the median one."""
    problem = plain_problem(seed, stocks, 0.6)
    values = []
    for chosen in itertools.combinations(range(stocks), count):
        highest = problem.highest * np.isin(range(stocks), chosen)
        values.append(problem.value(solve(dataclasses.replace(problem, highest=highest)).weights))
    weights = among_few(problem, solve(problem), count)[1].weights
    assert np.count_nonzero(weights) <= count
    assert weights.sum() == pytest.approx(1, abs=1e-6)
    return (max(values) - problem.value(weights)) / (max(values) - np.median(values))


def test_few_stocks_are_nearly_the_best_few():
    shortfalls = [shortfall(seed) for seed in range(20)]
    assert np.median(shortfalls) < 1e-3
    assert np.mean(shortfalls) < 0.05


def test_a_frozen_holding_counts_among_the_few():
    problem = plain_problem(1, 30, 0.5)
    problem.lowest[0] = problem.highest[0] = problem.held[0] = 1e-3
    weights = among_few(problem, solve(problem), 5)[1].weights
    assert weights[0] == 1e-3
    assert np.count_nonzero(weights) <= 5


def test_other_orders_make_up_for_the_small_ones():
    before = after = 0
    for seed in range(20):
        problem = plain_problem(seed, 40, 1.0)
        best = solve(problem)
        weights = without_small_orders(problem, best, np.full(40, 0.01)).weights
        assert weights.sum() == pytest.approx(1, abs=1e-6)
        sizes = np.abs([best.weights, weights] - problem.held)
        small = ((sizes > 0) & (sizes < 0.01) & (np.array([best.weights, weights]) > 0)).sum(1)
        before += small[0]
        after += small[1]
    assert after < before / 10


def in_lots_as_traded(seed):
    rng = np.random.default_rng(seed)
    stocks = rng.choice([5, 20, 60])
    problem = plain_problem(seed, stocks, 1.0)
    lots = rng.choice([0.01, 0.1, 0.3]) / stocks * rng.lognormal(0, 0.5, stocks)
    held = np.floor(problem.held / lots) * lots
    problem = dataclasses.replace(problem, held=held)
    least = rng.choice([0, 0.1, 0.4]) / stocks
    solution = solve(problem)
    if least:
        solution = without_small_orders(problem, solution, np.maximum(least, lots / 2))
    return held, lots, least, in_lots(problem, solution.weights, lots, least, 0.002)


def test_orders_are_whole_lots_that_the_cash_pays_for():
    for seed in range(300):
        held, lots, least, orders = in_lots_as_traded(seed)
        after = held + orders
        np.testing.assert_allclose(orders / lots, np.round(orders / lots), atol=1e-6)
        assert after.min() > -1e-12, seed
        assert (np.abs(orders)[(orders != 0) & (after > 1e-12)] >= least).all(), seed
        cash = 1 - after.sum()
        assert cash > 0.002 - 1e-9 or orders.max() <= 0, seed
        assert cash < 0.002 + least + lots.max(), seed


@pytest.mark.parametrize(("max_traded", "bought"), [(np.inf, 0.1), (0.09, 0)])
def test_spare_cash_makes_a_small_purchase_whole_within_turnover(max_traded, bought):
    problem = plain_problem(0, 2, 1.0)
    problem = dataclasses.replace(problem, held=np.array([0.4, 0.48]), max_traded=max_traded)
    orders = in_lots(problem, np.array([0.45, 0.51]), np.full(2, 0.025), 0.1, 0)
    np.testing.assert_allclose(orders, [bought, 0])
