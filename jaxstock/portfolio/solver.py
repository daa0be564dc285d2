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

TOLERANCE = 1e-7  # of a limit, as a share of equity

_MAX_STEPS = 300
# A limit gives by its price times this, so that limits which conflict still have a solution.
_GIVE = 1e-6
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
    converged: bool


class _Point(NamedTuple):
    prices: Prices
    weights: ByStock
    curvature: ByStock  # of each stock's own objective, at its weight
    value: float  # of the dual, which is least at the solution
    excess: Prices  # minus its gradient


def solve(problem: Problem, start: Prices | None = None) -> Solution:
    """Where limits conflict, the weights come as close to all of them as they can."""
    dual = _Dual(problem)
    usable = start is not None and len(start) == len(dual.floors)
    point = dual.at(dual.allowed(start) if usable else np.zeros(len(dual.floors)))  # type: ignore[arg-type]
    damping = 0.03
    for _ in range(_MAX_STEPS):
        if np.abs(point.excess).max() < TOLERANCE:
            return Solution(point.weights, point.prices, True)
        point, length = dual.search(point, dual.direction(point, damping))
        damping = min(damping / 10 if length >= 1 else damping / length**0.5, 1.0)
    return Solution(point.weights, point.prices, False)


def surpluses(problem: Problem, prices: Prices) -> ByStock:
    """What holding each stock adds at those prices, over holding none of it."""
    dual = _Dual(problem)
    none = np.zeros_like(problem.held)
    return dual.own_values(prices, dual.at(prices).weights) - dual.own_values(prices, none)


class _Dual:
    """The prices are those of the factors, the rows, turnover, gross exposure and variance."""

    def __init__(self, problem: Problem) -> None:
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
        self.give = np.full(len(self.floors), _GIVE)
        self.give[: self.factors] = 0
        self.give[[self.factors, _TURNOVER, _GROSS]] /= 1e3  # money gives last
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

        risk = problem.aversion * (specific + implied @ implied) / 2
        value = problem.gains @ weights - risk - problem.costs(weights).sum()
        value -= prices @ (excess + self.give * prices / 2)
        if self.has_impact:
            curvature = curvature + 0.75 * problem.impact / np.sqrt(sizes + 1e-6)
        return _Point(prices, weights, curvature, value, excess)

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

    def direction(self, point: _Point, damping: float) -> Prices:
        """Newton's. Stocks at a kink or a bound count in part, as a long step would move them."""
        problem = self.problem
        prices, weights, curvature, _, excess = point
        orders = weights - problem.held
        risks = problem.specific * (weights - problem.benchmark) / self.unit
        free = np.flatnonzero((prices != 0) | (excess != 0) | ~self.is_bound)
        slopes = np.vstack([self.linear, np.sign(orders), np.sign(weights), risks])[free]
        moves = (weights > problem.lowest) & (weights < problem.highest) & (orders * weights != 0)
        hessian = (slopes * (np.where(moves, 1, damping) / curvature)) @ slopes.T

        aversion = self.aversion(prices)
        coupling = np.eye(self.factors, len(free))
        if free[-1] == len(prices) - 1:
            coupling[:, -1] = -prices[: self.factors] / aversion / self.unit
        hessian += coupling.T @ coupling / aversion
        hessian.flat[:: len(free) + 1] += self.give[free] + 1e-12 * hessian.diagonal()
        step = np.zeros(len(prices))
        while True:  # a price at zero may leave it only on the side of its limit's breach
            step[free] = np.linalg.solve(hessian, excess[free])
            wrong = self.is_bound[free] & (prices[free] == 0) & (step[free] * excess[free] < 0)
            if not wrong.any():
                return step
            step[free] = 0
            free = free[~wrong]
            hessian = hessian[~wrong][:, ~wrong]

    def search(self, point: _Point, step: Prices) -> tuple[_Point, float]:
        """Backtracks until the dual falls. A limit's price stops at zero."""
        side = np.where(point.prices != 0, point.prices, point.excess) * self.is_bound
        slope = point.excess @ step
        length = 1.0
        for _ in range(40):
            prices = point.prices + length * step
            trial = self.at(np.where(prices * side < 0, 0, prices))
            rise = trial.value - point.value
            if rise < -1e-4 * length * slope + 1e-15 * abs(point.value):
                break
            length *= np.clip(length * slope / (2 * (rise + length * slope) + 1e-300), 0.1, 0.5)
        return trial, length
