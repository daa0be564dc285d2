"""One day's mean-variance problem with costs, solved by Newton's method on its dual.

Given a price for each factor and each limit, every stock's best weight has a closed form. So only
those few prices are searched for, at a cost that is linear in the number of stocks, and a stock
that is not worth trading is left exactly as it is. See Boyd et al. (2017), section 4, for the
problem.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxstock.portfolio.policy import ByStock

ByLimit = Float[np.ndarray, " limit"]
Prices = Float[np.ndarray, " factor+limit+3"]
ByFree = Float[np.ndarray, " free"]  # the prices that a step may change

TOLERANCE = 1e-7  # of a limit, as a share of equity

_USUAL_STEPS = 40
_MAX_STEPS = 300
_MAX_TRIALS = 20
_CONFLICT_PRICE = 3.0  # no limit that can be met is likely to be worth so much
# A limit gives by its price times this, so that dependent rows still have one set of prices.
_GIVE = 1e-7
_FIRM_GIVE = 1e-9  # for money and the variance
_SOFT_GIVES = (1.0, 1e-2)  # the first leads Newton's method to the second
_VARIANCE_ROOM = 1.002  # at the least variance itself, its price would be infinite
_TURNOVER, _GROSS, _VARIANCE = -3, -2, -1


@dataclasses.dataclass(frozen=True)
class Problem:
    """Maximise gains·w − aversion/2 × variance(w − benchmark) − costs(w − held) − borrow × shorts.

    The variance of x is |loadings x|² + specific·x², and the cost of an order u is its rate times
    |u|, plus impact × |u|^1.5.
    """

    gains: ByStock
    benchmark: ByStock
    held: ByStock
    loadings: Float[np.ndarray, "factor stock"]
    specific: ByStock
    aversion: float
    buy_rate: float
    sell_rate: float
    impact: ByStock
    borrow: float
    lowest: ByStock
    highest: ByStock
    rows: Float[np.ndarray, "limit stock"]  # floors ≤ rows w ≤ ceilings. The first is the budget
    floors: ByLimit
    ceilings: ByLimit
    max_traded: float = np.inf  # Σ|w − held|
    max_gross: float = np.inf  # Σ|w|
    max_variance: float = np.inf

    def variance(self, weights: ByStock) -> float:
        active = weights - self.benchmark
        return float(np.square(self.loadings @ active).sum() + self.specific @ active**2)

    def costs(self, weights: ByStock) -> ByStock:
        orders = weights - self.held
        sizes = np.abs(orders)
        rates = np.where(orders > 0, self.buy_rate, self.sell_rate) + self.impact * np.sqrt(sizes)
        return rates * sizes - self.borrow * np.minimum(weights, 0)

    def value(self, weights: ByStock) -> float:
        risk = self.aversion * self.variance(weights) / 2
        return float(self.gains @ weights - risk - self.costs(weights).sum())

    def breach(self, weights: ByStock) -> float:
        """By how much the limits are passed, in all."""
        levels = self.rows @ weights
        excesses = [
            np.abs(levels - levels.clip(self.floors, self.ceilings)).sum(),
            np.abs(weights - self.held).sum() - self.max_traded,
            np.sqrt(self.variance(weights)) - np.sqrt(self.max_variance),
        ]
        return sum(excess for excess in excesses if excess > 10 * TOLERANCE)


class Solution(NamedTuple):
    weights: ByStock
    prices: Prices  # a good start for a like problem
    converged: bool  # if not, the weights may be far from the budget, and must not be traded


class _Point(NamedTuple):
    prices: Prices
    weights: ByStock
    curvature: ByStock  # of each stock's own objective, at its weight
    margins: ByStock  # what a little more than is held would gain, before costs
    excess: Prices  # minus the dual's gradient


def solve(problem: Problem, start: Prices | None = None) -> Solution:
    """Limits that conflict give way, each as little as those after it allow.

    The order is the variance, the rows, turnover, gross exposure, the budget. No bound ever does.
    """
    problem = _with_money_in_reach(problem)
    solution = _descend(_Dual(problem), start, _USUAL_STEPS, _CONFLICT_PRICE)
    if solution.converged:
        return solution
    # Prices run away where limits conflict, so find what can be met and ask for only that.
    nearest = _nearest(problem)
    if not nearest.converged:
        return solution
    return _descend(_Dual(_widened(problem, nearest.weights)), start)


def _descend(
    dual: "_Dual", start: Prices | None, steps: int = _MAX_STEPS, max_price: float = np.inf
) -> Solution:
    if start is None or len(start) != len(dual.floors):
        start = np.zeros(len(dual.floors))
    point = dual.at(dual.allowed(start))
    damping = 3e-5 / len(point.weights)
    for _ in range(steps):
        if np.abs(point.excess).max() < TOLERANCE:
            return Solution(point.weights, point.prices, True)
        point, length = dual.search(point, dual.direction(point, damping))
        damping = min(damping / (4 if length == 1 else length**0.5), 1e-4)
        if not np.abs(point.prices[dual.factors :]).max() < max_price:
            break
    return Solution(point.weights, point.prices, False)


def _with_money_in_reach(problem: Problem) -> Problem:
    """The budget, gross exposure and turnover, each loosened to what the earlier ones need."""
    lowest, highest = problem.lowest, problem.highest
    floors, ceilings = problem.floors.copy(), problem.ceilings.copy()
    floors[0], ceilings[0] = np.clip((floors[0], ceilings[0]), lowest.sum(), highest.sum())

    def off_budget(weights: ByStock) -> float:
        return max(floors[0] - weights.sum(), weights.sum() - ceilings[0], 0)

    gross, traded = problem.max_gross, problem.max_traded
    if np.isfinite(gross):
        least = np.clip(0, lowest, highest)
        gross = max(gross, np.abs(least).sum() + off_budget(least))
    if np.isfinite(traded):
        forced = problem.held.clip(lowest, highest)
        further = max(off_budget(forced), np.abs(forced).sum() - gross)
        traded = max(traded, np.abs(forced - problem.held).sum() + further)
    return dataclasses.replace(
        problem, floors=floors, ceilings=ceilings, max_gross=gross, max_traded=traded
    )


def _nearest(problem: Problem) -> Solution:
    """The weights that pass the rows' limits least, in squares, and have the least variance."""
    none = np.zeros_like(problem.held)
    plain = dataclasses.replace(
        problem,
        gains=none,
        impact=none,
        buy_rate=0.0,
        sell_rate=0.0,
        borrow=0.0,
        aversion=1e-3 / problem.specific.mean(),
        max_variance=np.inf,
    )
    prices = None
    for give in _SOFT_GIVES:
        solution = _descend(_Dual(plain, give), prices)
        prices = solution.prices
    return solution


def _widened(problem: Problem, weights: ByStock) -> Problem:
    """So that these weights are within the rows' and the variance's limits."""
    levels = problem.rows @ weights
    levels[0] = problem.floors[0]
    return dataclasses.replace(
        problem,
        floors=np.minimum(problem.floors, levels),
        ceilings=np.maximum(problem.ceilings, levels),
        max_variance=max(problem.max_variance, _VARIANCE_ROOM * problem.variance(weights)),
    )


def surpluses(problem: Problem, prices: Prices) -> ByStock:
    """What holding each stock adds at those prices, over holding none of it."""
    dual = _Dual(problem)
    none = np.zeros_like(problem.held)
    return dual.own_values(prices, dual.at(prices).weights) - dual.own_values(prices, none)


class _Dual:
    """The prices are those of the factors, the rows, turnover, gross exposure and variance."""

    def __init__(self, problem: Problem, give: float = _GIVE) -> None:
        self.problem = problem
        self.factors = len(problem.loadings)
        self.linear = np.vstack([problem.loadings, problem.rows])
        # In this unit, the variance's excess is about that of the volatility.
        self.unit = np.sqrt(problem.max_variance) if np.isfinite(problem.max_variance) else 1.0
        caps = [problem.max_traded, problem.max_gross, problem.max_variance / 2 / self.unit]
        neutral = problem.loadings @ problem.benchmark
        self.floors = np.concatenate([neutral, problem.floors, [-np.inf] * 3])
        self.ceilings = np.concatenate([neutral, problem.ceilings, caps])
        self.is_bound = self.floors < self.ceilings
        self.give = np.full(len(self.floors), give)
        self.give[: self.factors] = 0
        self.give[[self.factors, _TURNOVER, _GROSS, _VARIANCE]] = _FIRM_GIVE
        self.has_impact = bool(problem.impact.any())
        self.has_shorts = bool(problem.lowest.min(initial=0) < 0)

    def allowed(self, prices: Prices) -> Prices:
        return np.where(np.isfinite(np.where(prices > 0, self.ceilings, self.floors)), prices, 0)

    def aversion(self, prices: Prices) -> float:
        return self.problem.aversion + prices[_VARIANCE] / self.unit

    def own_values(self, prices: Prices, weights: ByStock) -> ByStock:
        """Each stock's part of the Lagrangian."""
        problem = self.problem
        gains = problem.gains - prices[:_TURNOVER] @ self.linear
        risks = self.aversion(prices) / 2 * problem.specific * (weights - problem.benchmark) ** 2
        tolls = prices[_TURNOVER] * np.abs(weights - problem.held)
        tolls += prices[_GROSS] * np.abs(weights)
        return gains * weights - risks - tolls - problem.costs(weights)

    def at(self, prices: Prices) -> _Point:
        problem = self.problem
        aversion = self.aversion(prices)
        curvature = aversion * problem.specific
        margins = problem.gains - prices[:_TURNOVER] @ self.linear
        margins -= curvature * (problem.held - problem.benchmark)
        weights = self._best(margins - prices[_GROSS], curvature, prices[_TURNOVER])
        if self.has_shorts:
            short = margins + prices[_GROSS] + problem.borrow
            shorts = self._best(short, curvature, prices[_TURNOVER])
            weights = np.maximum(weights, 0) + np.minimum(shorts, 0)
        weights = np.minimum(np.maximum(weights, problem.lowest), problem.highest)

        sizes = np.abs(weights - problem.held)
        implied = prices[: self.factors] / aversion  # the factor exposures that the prices suit
        specific = problem.specific @ (weights - problem.benchmark) ** 2
        variance = (specific + implied @ implied) / 2 / self.unit
        levels = np.append(self.linear @ weights, (sizes.sum(), np.abs(weights).sum(), variance))
        levels[: self.factors] -= implied
        bounds = np.minimum(np.maximum(levels, self.floors), self.ceilings)
        bounds = np.where(prices > 0, self.ceilings, np.where(prices < 0, self.floors, bounds))
        excess = levels - bounds - self.give * prices
        if self.has_impact:
            curvature = curvature + 0.75 * problem.impact / np.sqrt(sizes + 1e-6)
        return _Point(prices, weights, curvature, margins, excess)

    def value(self, point: _Point) -> float:
        """It is least at the solution."""
        problem = self.problem
        prices, weights, _, _, excess = point
        implied = prices[: self.factors] / self.aversion(prices)
        variance = problem.specific @ (weights - problem.benchmark) ** 2 + implied @ implied
        net = problem.gains @ weights - problem.costs(weights).sum()
        return net - problem.aversion * variance / 2 - prices @ (excess + self.give * prices / 2)

    def _best(self, margins: ByStock, curvature: ByStock, toll: float) -> ByStock:
        """The weights at which trading further gains no more than it costs."""
        problem = self.problem
        net = margins - margins.clip(-problem.sell_rate - toll, problem.buy_rate + toll)
        if not self.has_impact:
            return problem.held + net / curvature
        # The first-order condition is a quadratic in the order's square root.
        slope = 0.75 * problem.impact + 1e-30
        roots = net / (slope + np.sqrt(slope**2 + curvature * np.abs(net)))
        return problem.held + roots * np.abs(roots)

    def _responses(self, point: _Point, damping: float) -> tuple[ByStock, ByStock, ByStock]:
        """How far each weight follows its gain, and the signs of the order and the weight if so.

        A stock at a kink or a bound counts the less, the further its gain is from moving it, as
        under a logarithmic barrier of weight `damping`. With none, steps zigzag across the kinks.
        """
        problem = self.problem
        prices, weights, curvature, margins, _ = point
        orders = weights - problem.held
        margins = margins - self.aversion(prices) * problem.specific * orders
        if self.has_impact:
            margins -= 1.5 * problem.impact * np.sign(orders) * np.sqrt(np.abs(orders))
        buying = problem.buy_rate + prices[_TURNOVER]
        selling = -problem.sell_rate - prices[_TURNOVER]
        long = prices[_GROSS]
        short = -prices[_GROSS] - problem.borrow
        to_rise = np.where(orders < 0, selling, buying) + np.where(weights < 0, short, long)
        to_fall = np.where(orders > 0, buying, selling) + np.where(weights > 0, long, short)
        to_rise = np.where(weights < problem.highest, to_rise - margins, np.inf)
        to_fall = np.where(weights > problem.lowest, margins - to_fall, np.inf)
        nudge = np.where(to_rise < to_fall, 1e-300, -1e-300)
        distances = np.minimum(to_rise, to_fall)
        responses = 1 / (curvature + distances**2 / damping)
        return responses, np.sign(orders + nudge), np.sign(weights + nudge)

    def direction(self, point: _Point, damping: float) -> Prices:
        """Newton's, with no limit's price passing through zero."""
        problem = self.problem
        prices, weights, _, _, excess = point
        responses, *signs = self._responses(point, damping)
        risks = problem.specific * (weights - problem.benchmark) / self.unit
        free = np.flatnonzero((prices != 0) | (excess != 0) | ~self.is_bound)
        slopes = np.vstack([self.linear, *signs, risks])[free]
        hessian = (slopes * responses) @ slopes.T

        aversion = self.aversion(prices)
        coupling = np.eye(self.factors, len(free))
        if free[-1] == len(prices) - 1:
            coupling[:, -1] = -prices[: self.factors] / aversion / self.unit
        hessian += coupling.T @ coupling / aversion
        hessian.flat[:: len(free) + 1] += self.give[free] + 1e-12 * hessian.diagonal()
        sides = np.sign(np.where(prices != 0, prices, excess)) * self.is_bound
        step = np.zeros(len(prices))
        step[free] = _signed_step(hessian, excess[free], prices[free], sides[free])
        return step

    def search(self, point: _Point, step: Prices) -> tuple[_Point, float]:
        """Backtracks until the dual falls."""
        slope = point.excess @ step
        length = 1.0
        for _ in range(_MAX_TRIALS):
            trial = self.at(point.prices + length * step)
            # It is convex, so its slope can show a fall, even one that is lost in rounding.
            if trial.excess @ step >= 0:
                break
            if (rise := self.value(trial) - self.value(point)) < -1e-4 * length * slope:
                break
            length *= np.clip(length * slope / (2 * (rise + length * slope) + 1e-300), 0.1, 0.5)
        return trial, length


def _signed_step(
    hessian: Float[np.ndarray, "free free"], excess: ByFree, prices: ByFree, sides: ByFree
) -> ByFree:
    """Goes toward the model's least point. A price that would leave its side stops at zero."""
    step = np.zeros(len(prices))
    goal = np.linalg.solve(hessian, excess)
    moving = np.ones(len(prices), bool)
    while (crossing := np.flatnonzero((prices + goal) * sides < 0)).size:
        shares = (prices + step)[crossing] / (step - goal)[crossing]
        step += shares.min() * (goal - step)
        stopped = crossing[shares == shares.min()]
        step[stopped] = -prices[stopped]
        moving[stopped] = False
        goal = step.copy()
        rest = hessian[moving]
        goal[moving] += np.linalg.solve(rest[:, moving], excess[moving] - rest @ step)
    return goal
