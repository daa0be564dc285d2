"""From the best weights to ones that an account can hold: few stocks, whole lots, no tiny orders.

These problems are not convex, so the methods are heuristics around the convex solver.
"""

import dataclasses

import numpy as np

from jaxstock.portfolio.limits import max_sold
from jaxstock.portfolio.policy import ByStock, Flags
from jaxstock.portfolio.solver import Problem, Solution, solve, surpluses

_KEPT = 0.7  # of the stocks, in each round of narrowing
_TRIALS = 4
_BREACH_PRICE = 100  # far above any gain, so that keeping the limits comes first


def among_few(problem: Problem, best: Solution, count: int) -> tuple[Problem, Solution]:
    """The problem narrowed to `count` stocks, and its solution. `best` solves the whole one."""
    if np.count_nonzero(best.weights) <= count:
        return _narrowed(problem, best.weights != 0), best
    needed = (problem.lowest > 0) | (problem.highest < 0)
    held = (problem.held != 0) & (problem.lowest < problem.highest)
    if _KEPT * count <= (held | needed).sum() <= count:
        chosen = _largest(np.abs(best.weights), held | needed, count)
        solution = solve(_narrowed(problem, chosen), best.prices)
    else:
        chosen, solution = best.weights != 0, best
        while chosen.sum() > max(count, needed.sum()):
            fewer = max(int(_KEPT * chosen.sum()), count)
            chosen = _largest(np.where(chosen, np.abs(solution.weights), -1), needed, fewer)
            solution = solve(_narrowed(problem, chosen), solution.prices)

    def merit(weights: ByStock) -> float:
        return problem.value(weights) - _BREACH_PRICE * problem.breach(weights)

    most = count
    for _ in range(_TRIALS):
        worth = surpluses(problem, solution.prices)
        leaving = _by(worth, chosen & ~needed)
        joining = _by(-worth, ~chosen)
        pairs = min(len(leaving), len(joining))
        swaps = min(int((worth[joining[:pairs]] > worth[leaving[:pairs]]).sum()), most)
        if not swaps:
            break
        other = chosen.copy()
        other[leaving[:swaps]] = False
        other[joining[:swaps]] = True
        trial = solve(_narrowed(problem, other), solution.prices)
        if trial.converged and merit(trial.weights) > merit(solution.weights) + 1e-10:
            chosen, solution = other, trial
        else:  # together they moved the prices that had favoured each alone
            most = max(swaps // 4, int(swaps > 1))
    return _narrowed(problem, chosen), solution


def without_small_orders(problem: Problem, solution: Solution, least: ByStock) -> Solution:
    """Leaves alone the stocks whose orders are under `least`, and lets the others make up."""
    for _ in range(2):
        orders = solution.weights - problem.held
        sizes = np.abs(orders)
        may_stay = (problem.lowest <= problem.held) & (problem.held <= problem.highest)
        stays = (sizes < least) & may_stay & ((solution.weights != 0) | (sizes == 0))
        # Cash that small purchases would have spent needs a few of them to go to, if no others.
        unspent = orders[stays].sum() - np.where(stays, 0, orders.clip(0)).sum()
        largest = _by(-orders, stays & (orders > 0))
        stays[largest[least[largest].cumsum() <= unspent]] = False
        if not sizes[stays].any():
            break
        problem = _pinned(problem, stays, problem.held)
        trial = solve(problem, solution.prices)
        if not trial.converged:
            break
        solution = trial
    return solution


def in_lots(
    problem: Problem, weights: ByStock, lots: ByStock, least: float, reserve: float
) -> ByStock:
    """Orders in whole `lots` that leave `reserve` for their costs. A position is closed whole."""
    held = problem.held
    wanted = (weights - held) / lots
    fewest = np.ceil((problem.lowest - held) / lots - 1e-9)
    most = np.floor((problem.highest - held) / lots + 1e-9)
    counts = np.where(fewest <= most, np.round(wanted).clip(fewest, most), np.trunc(wanted))
    counts[np.abs(counts) * lots < least] = 0
    closing = weights == 0
    counts[closing] = wanted[closing]
    oversold = -counts.clip(max=0) @ lots - max_sold(problem)
    if oversold > 1e-12:  # some of the sales that rounding has enlarged go back by a lot
        fewer = (counts + 1) * (-(counts + 1) * lots >= least)
        enlarged = _by(counts - wanted, (counts < wanted.clip(max=0)) & (fewer <= most))
        savings = ((fewer - counts) * lots)[enlarged].cumsum()
        trimmed = enlarged[: savings.searchsorted(oversold) + 1]
        counts[trimmed] = fewer[trimmed]

    spare = problem.ceilings[0] - reserve - held.sum() - counts @ lots
    while spare < -1e-12 and (bought := _by(wanted - counts, (counts > 0) & ~closing)).size:
        cuts = np.where((counts[bought] - 1) * lots[bought] < least, counts[bought], 1)
        share = min(-spare / (counts[bought] @ lots[bought]), 1)
        cuts = np.maximum(cuts, np.floor(share * counts[bought]))
        savings = (cuts * lots[bought]).cumsum()
        enough = savings.searchsorted(-spare) + 1
        counts[bought[:enough]] -= cuts[:enough]
        spare += savings[:enough][-1]
    # What is left goes to the purchases that rounding has cut most, or has dropped as too small.
    spare = min(spare, problem.max_traded - np.abs(counts) @ lots)
    added = np.maximum(np.ceil(least / lots) - counts, 1)
    short = ~closing & (wanted > counts) & (counts >= 0) & (counts + added <= most)
    for stock in _by((counts - wanted) / added, short):
        if (price := added[stock] * lots[stock]) <= spare:
            counts[stock] += added[stock]
            spare -= price
    return counts * lots


def _by(keys: ByStock, among: Flags) -> np.ndarray:
    """The chosen stocks, least key first."""
    stocks = np.flatnonzero(among)
    return stocks[np.argsort(keys[stocks], kind="stable")]


def _largest(sizes: ByStock, needed: Flags, count: int) -> Flags:
    chosen = needed.copy()
    chosen[_by(-sizes, ~needed)[: max(count - needed.sum(), 0)]] = True
    return chosen


def _narrowed(problem: Problem, chosen: Flags) -> Problem:
    return _pinned(problem, ~chosen, 0.0)


def _pinned(problem: Problem, stocks: Flags, weights: ByStock | float) -> Problem:
    lowest = np.where(stocks, weights, problem.lowest)
    highest = np.where(stocks, weights, problem.highest)
    return dataclasses.replace(problem, lowest=lowest, highest=highest)
