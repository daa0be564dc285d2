import dataclasses

import numpy as np
import pytest

import jaxstock
from jaxstock.portfolio import optimised, solver
from jaxstock.portfolio.solver import Problem, solve
from tests.portfolio.problems import by_cvxpy, next_day, random_problem

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@pytest.fixture
def evaluations(monkeypatch):
    calls = []
    at = solver._Dual.at
    monkeypatch.setattr(solver._Dual, "at", lambda *given: calls.append(1) or at(*given))
    return calls


def four_stocks(**changes):
    """All is held in the first sector, which should have half."""
    problem = Problem(
        gains=np.array([0, 0, 1e-3, 0]),
        benchmark=np.full(4, 0.25),
        held=np.array([0.5, 0.5, 0, 0]),
        loadings=np.full((1, 4), 0.01),
        specific=np.full(4, 4e-4),
        aversion=50,
        buy_rate=0,
        sell_rate=0,
        impact=np.zeros(4),
        borrow=0,
        lowest=np.zeros(4),
        highest=np.ones(4),
        rows=np.array([[1.0, 1, 1, 1], [1, 1, 0, 0], [0, 0, 1, 1]]),
        floors=np.array([1, 0.5, 0.5]),
        ceilings=np.array([1, 0.5, 0.5]),
    )
    return dataclasses.replace(problem, **changes)


@pytest.mark.parametrize(("seed", "stocks"), [*((seed, None) for seed in range(60)), (60, 1000)])
def test_cold_and_warm_answers_are_cvxpys(seed, stocks):
    problem = random_problem(seed, stocks)
    expected = by_cvxpy(problem)
    for start in (None, solve(next_day(problem)).prices):
        solution = solve(problem, start)
        assert solution.converged
        assert not problem.breach(solution.weights)
        np.testing.assert_allclose(solution.weights, expected, atol=2e-5)


def test_conflicts_end_quickly_and_spare_the_money(evaluations):
    breached = 0
    for seed in range(200):
        problem = random_problem(seed, neutral=False, conflicts=True)
        evaluations.clear()
        weights, _, converged = solve(problem)
        assert converged and len(evaluations) < 300, seed
        assert weights.sum() == pytest.approx(problem.floors[0], abs=1e-6), seed
        assert np.abs(weights - problem.held).sum() < problem.max_traded + 1e-6, seed
        assert ((problem.lowest <= weights) & (weights <= problem.highest)).all(), seed
        breached += problem.breach(weights) > 1e-3
    assert breached > 50


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"max_traded": 0.1}, [0.475, 0.475, 0.05, 0]),
        ({"max_variance": 1e-12, "max_traded": 0.1}, [0.475, 0.475, 0.025, 0.025]),
        ({"max_traded": 0.1, "highest": np.array([0.3, 1, 0.2, 0])}, [0.3, 0.5, 0.2, 0]),
        ({"highest": np.full(4, 0.2)}, [0.2] * 4),
    ],
    ids=["sectors", "variance", "turnover", "budget"],
)
def test_a_limit_gives_no_more_than_it_must(changes, expected):
    weights = solve(four_stocks(**changes)).weights
    np.testing.assert_allclose(weights, expected, atol=0.015 if "max_variance" in changes else 1e-4)


def test_turnover_gives_to_the_gross_limit():
    short = {"held": np.array([1.2, -1.2, 0, 0]), "lowest": np.full(4, -2.0)}
    neutral = {"benchmark": np.zeros(4), "floors": np.zeros(3), "ceilings": np.zeros(3)}
    problem = four_stocks(**short, **neutral, highest=np.full(4, 2.0), max_gross=2, max_traded=0.1)
    np.testing.assert_allclose(solve(problem).weights, [1, -1, 0, 0], atol=1e-6)


def test_a_usual_day_takes_few_evaluations(evaluations):
    problems = [random_problem(seed, 400) for seed in range(20)]
    starts = [solve(next_day(problem)).prices for problem in problems]
    evaluations.clear()
    for problem, start in zip(problems, starts, strict=True):
        solve(problem, start)
    assert len(evaluations) <= 8 * len(problems)


def test_a_stock_not_worth_trading_is_left_exactly():
    problem = four_stocks(held=np.array([0.26, 0.24, 0.27, 0.23]), buy_rate=1e-3, sell_rate=1e-3)
    assert (solve(problem).weights == problem.held).all()


def test_running_out_of_steps_is_reported(monkeypatch):
    monkeypatch.setattr(solver, "TOLERANCE", 0)
    assert not solve(four_stocks()).converged


def test_an_unconverged_answer_is_not_traded(monkeypatch, caplog):
    monkeypatch.setattr(optimised, "solve", lambda *given: solve(*given)._replace(converged=False))
    bars = jaxstock.simulate(stocks=8, months=4).bars
    scores = bars[["date", "ticker"]].assign(score=bars["volume"])[bars["date"] > "2024-12-15"]
    assert jaxstock.backtest(scores, bars).trades.empty
    assert "did not converge" in caplog.text
