"""Random problems on the scale of a real day's, and cvxpy's answers to them."""

import dataclasses

import cvxpy as cp
import numpy as np

from jaxstock.portfolio.solver import Problem

TIGHT = {"tol_gap_abs": 1e-9, "tol_gap_rel": 1e-9, "tol_feas": 1e-10}


def random_problem(seed, stocks=None, neutral=None, conflicts=False):
    """Unless they may be in conflict, the limits are loose enough for one known portfolio."""
    rng = np.random.default_rng(seed)
    stocks = stocks or rng.choice([2, 3, 5, 12, 40, 150, 400])
    neutral = rng.random() < 0.3 if neutral is None else neutral
    count = min(10, 1 + stocks // 3)
    sectors = (rng.integers(count, size=stocks) == np.arange(count)[:, None]) * 1.0
    styles = rng.normal(size=(5, stocks))
    exposures = np.vstack([np.ones(stocks), styles, sectors])
    volatilities = np.r_[0.01, [0.002] * 5, [0.005] * count]
    mixing = np.eye(len(exposures)) + 0.1 * rng.normal(size=(len(exposures),) * 2)
    own = 0.015 * rng.lognormal(0, 0.4, stocks)
    benchmark = rng.dirichlet(np.full(stocks, rng.choice([0.7, 100]))) * (not neutral)
    highest = benchmark + max(0.02, (4 if neutral else 2) / stocks)
    lowest = -highest * neutral

    def portfolio():
        chosen = rng.random(stocks) < rng.choice([0.3, 1])
        chosen[rng.integers(stocks)] = True
        weights = rng.dirichlet(np.ones(stocks)) * chosen
        if neutral:
            weights = (weights - weights[chosen].mean()) * chosen
            return 1.9 * weights / max(np.abs(weights).sum(), 1e-3)
        return weights / weights.sum()

    held = portfolio() * (rng.random() < 0.85)
    frozen = rng.random(stocks) < rng.choice([0, 0.05, 0.3])
    frozen[rng.integers(stocks)] = False
    known = np.where(frozen, held, held + rng.choice([0.05, 0.5, 1]) * (portfolio() - held))
    budget = float(not neutral)
    known[~frozen] += (budget - known.sum()) / (~frozen).sum()
    lowest = np.where(frozen, held, lowest if conflicts else np.minimum(lowest, known))
    highest = np.where(frozen, held, highest if conflicts else np.maximum(highest, known))

    rows = np.vstack([sectors, styles[: rng.choice([0, 5])]])
    widths = np.r_[[rng.choice([0, 0.05])] * count, [0.1] * (len(rows) - count)]
    centres = rows @ benchmark
    if not conflicts:
        centres = (rows @ known) - (rows @ known - centres).clip(-widths / 2, widths / 2)
    budget = np.clip(budget, lowest.sum(), highest.sum())
    rate = rng.choice([0, 2e-4, 2e-4, 1e-3])
    problem = Problem(
        gains=rng.choice([0, 0.003, 0.02, 0.1]) * own * rng.normal(size=stocks),
        benchmark=benchmark,
        held=held,
        loadings=mixing * volatilities @ exposures,
        specific=own**2,
        aversion=rng.choice([1.0, 10, 50, 50, 500]),
        buy_rate=rate,
        sell_rate=rate * rng.choice([1, 3]),
        impact=rng.choice([0, 0, 1e-3, 3e-2]) * rng.lognormal(0, 1, stocks),
        borrow=rng.choice([0, 2e-5, 2e-4]),
        lowest=lowest,
        highest=highest,
        rows=np.vstack([np.ones(stocks), rows]),
        floors=np.r_[budget, centres - widths],
        ceilings=np.r_[budget, centres + widths],
        max_gross=max(1.98, 1.01 * np.abs(known).sum()) if neutral else np.inf,
    )
    traded, variance = 1.05 * np.abs(known - held).sum() + 1e-3, 1.1 * problem.variance(known)
    if conflicts:
        forced = held.clip(lowest, highest)
        traded = np.abs(forced - held).sum() + abs(forced.sum() - budget) + rng.choice([0.01, 0.2])
        variance = rng.choice([1e-12, 0.01**2 / 252, 0.04**2 / 252])
    return dataclasses.replace(
        problem,
        max_traded=traded if rng.random() < 0.5 else np.inf,
        max_variance=max(variance, 1e-12) if rng.random() < 0.5 else np.inf,
    )


def next_day(problem, seed=0):
    noise = np.random.default_rng(seed).permutation(problem.gains)
    return dataclasses.replace(problem, gains=0.95 * problem.gains + 0.3 * noise)


def by_cvxpy(problem):
    """The best weights, or None if the limits conflict."""
    weights = cp.Variable(len(problem.held))
    active, orders = weights - problem.benchmark, weights - problem.held
    risks = 100 * cp.hstack([problem.loadings @ active, cp.multiply(problem.specific**0.5, active)])
    costs = problem.buy_rate * cp.sum(cp.pos(orders)) + problem.sell_rate * cp.sum(cp.neg(orders))
    costs += problem.borrow * cp.sum(cp.neg(weights))
    if problem.impact.any():
        costs += problem.impact @ cp.abs(orders) ** 1.5
    levels = problem.rows @ weights
    limits = []
    for values, low, high in (
        (weights, problem.lowest, problem.highest),
        (levels, problem.floors, problem.ceilings),
    ):
        fixed = low == high
        limits += [values[fixed] == low[fixed]] if fixed.any() else []
        if not fixed.all():
            limits += [values[~fixed] >= low[~fixed], values[~fixed] <= high[~fixed]]
    caps = [
        (cp.norm1(orders), problem.max_traded),
        (cp.norm1(weights), problem.max_gross),
        (cp.norm2(risks), 100 * problem.max_variance**0.5),
    ]
    limits += [level <= cap for level, cap in caps if np.isfinite(cap)]
    in_bp = 1e4 * (problem.gains @ weights - costs) - problem.aversion / 2 * cp.sum_squares(risks)
    cp.Problem(cp.Maximize(in_bp), limits).solve(cp.CLARABEL, **TIGHT)
    return weights.value
