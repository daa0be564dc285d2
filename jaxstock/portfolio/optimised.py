"""The policy `optimised`: the most expected return for its active risk and costs, within limits."""

import collections
import logging
from collections.abc import Callable

import numpy as np

from jaxstock.errors import caution
from jaxstock.portfolio import holdable
from jaxstock.portfolio.limits import Limits
from jaxstock.portfolio.outlook import Outlook
from jaxstock.portfolio.policy import Access, ByStock, Flags, impact_costs, within_volume
from jaxstock.portfolio.risk_record import RiskRecord
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.portfolio.solver import Prices, Problem, solve

log = logging.getLogger(__name__)

# By day: each stock's expected return a day, and the days for which a position is held.
Gains = Callable[[int], tuple[ByStock, float]]

_ROUND_TRIP = 2  # what is traded has to be traded back
_LOTS_A_POSITION = 3
_ORDERS_A_POSITION = 2
_CHEAP = 0.25  # the share of the stocks, cheapest lots first, that a small account must afford
_ROOM = 1.5  # what caps on positions should add up to, since whole lots fall short of them
_NEUTRAL_GROSS = 1.98  # each side is the equity, less some room for costs and lots


class Optimised:
    sized_at_fill = False

    def __init__(
        self,
        outlook: Outlook,
        settings: PortfolioSettings,
        gains: Gains,
        record: RiskRecord,
        barred: Flags | None = None,
    ) -> None:
        self.outlook = outlook
        self.settings = settings
        self.gains = gains
        self.record = record
        self.allowed = True if barred is None else ~barred
        self.breaches: collections.Counter[str] = collections.Counter()  # days, by setting
        self._prices: Prices | None = None

    def orders(self, day: int, held: ByStock, access: Access) -> ByStock:
        orders = np.zeros_like(held)
        scored = ~np.isnan(self.outlook.scores[day])
        if not scored.any():
            return orders
        is_member = self.record.benchmark.weights[day] != 0
        wanted = (scored | is_member) & self.allowed
        stocks = np.flatnonzero(wanted | is_member | (held != 0))
        lots = self._lots(day)
        names = self._names(lots[wanted])
        limits = Limits.of(self.settings, names, self.outlook.market.periods_per_year)
        problem = self._problem(day, stocks, held, access, limits, wanted, lots)
        orders[stocks] = self._best_orders(day, stocks, problem, names, lots[stocks])

        # Of the equity that is left: the cash that is kept for the costs is no bet.
        after = (held + orders) / max(1 - self._costs(day, stocks, np.abs(orders[stocks])), 0.5)
        active = after - self.record.benchmark.weights[day]
        tilts = self.record.model.on(day).exposures @ active
        variance = self.record.variance(day, active)
        self.breaches.update(limits.breaches(problem, after[stocks], tilts, variance))
        return orders

    def _best_orders(
        self, day: int, stocks: np.ndarray, problem: Problem, names: int, lots: ByStock
    ) -> ByStock:
        settings = self.settings
        solution = solve(problem, self._prices)
        self._prices = solution.prices if solution.converged else None
        if solution.converged and (names < np.count_nonzero(problem.highest) or settings.stocks):
            problem, solution = holdable.among_few(problem, solution, names)
        if not solution.converged:
            date = f"{self.outlook.market.dates[day]:%Y-%m-%d}"
            log.warning(caution(f"The optimiser did not converge on {date}, so it made no orders."))
            return np.zeros(len(stocks))
        if not settings.capital:
            return solution.weights - problem.held
        least = settings.min_order / settings.capital
        if least:
            solution = holdable.without_small_orders(problem, solution, np.maximum(least, lots / 2))
        sizes = np.abs(solution.weights - problem.held)
        sizes += lots * (sizes > 0)  # the most that rounding makes of an order
        reserve = self._costs(day, stocks, sizes)
        return holdable.in_lots(problem, solution.weights, lots, least, reserve)

    def _costs(self, day: int, stocks: np.ndarray, sizes: ByStock) -> float:
        """The cash that orders of these sizes must leave. Without a capital, none is kept."""
        settings = self.settings
        if settings.neutral or not settings.capital:
            return 0.0
        known = self.outlook.volatility[day, stocks], self.outlook.liquidity[day, stocks]
        return (max(settings.rates) * sizes + impact_costs(sizes, *known, settings)).sum()

    def _lots(self, day: int) -> ByStock:
        """As shares of the capital; 0 without one."""
        prices = np.nan_to_num(self.outlook.market.quotes[day], nan=1.0)
        return prices * self.settings.lot / (self.settings.capital or np.inf)

    def _names(self, lots: ByStock) -> int:
        """How many of these stocks may be held. A small capital allows only so many.

        Positions of several lots round well. A stated count or cap may call for smaller ones.
        """
        settings = self.settings
        if not settings.capital:
            return min(settings.stocks or len(lots), len(lots))
        least = settings.min_order / settings.capital
        position = max(_LOTS_A_POSITION * np.quantile(lots, _CHEAP), _ORDERS_A_POSITION * least)
        cap = min(settings.max_weight or 1, settings.max_active_weight or 1)
        names = settings.stocks or max(int(1 / position), int(_ROOM / cap))
        possible = np.sort(np.maximum(lots, least)) * np.arange(1, len(lots) + 1) <= 1
        return max(min(names, int(possible.sum())), 1)

    def _problem(
        self,
        day: int,
        stocks: np.ndarray,
        held: ByStock,
        access: Access,
        limits: Limits,
        wanted: Flags,
        lots: ByStock,
    ) -> Problem:
        settings = self.settings
        outlook = self.outlook
        benchmark = self.record.benchmark.weights[day]
        budget = 0.0 if settings.neutral else 1.0
        lowest, highest = limits.positions(benchmark, wanted)
        largest_lot = np.minimum(highest, np.maximum(1 / limits.names, 2 * benchmark))
        barred = ~wanted | ((lots > largest_lot) & (held == 0))
        lowest, highest = np.where(barred, 0, lowest), np.where(barred, 0, highest)
        # Investing cash is no turnover.
        max_traded = 2 * limits.turnover + abs(held.sum() - budget)
        max_traded += _NEUTRAL_GROSS * (settings.neutral and not held.any())
        forced = held.clip(lowest, highest) - held
        if (needed := 2 * np.abs(forced).sum()) > max_traded:
            reachable = held + forced * max_traded / needed
            lowest, highest = np.minimum(lowest, reachable), np.maximum(highest, reachable)
        reach = within_volume(np.full(len(held), np.inf), outlook.liquidity[day], settings)
        least = held - np.where(access.can_sell, reach, 0)
        most = held + np.where(access.can_buy, reach, 0)
        lowest, highest = (bound.clip(least, most)[stocks] for bound in (lowest, highest))

        risk = self.record.model.on(day)
        rows, widths = limits.on_exposures(risk.exposures[:, stocks])
        centres = np.r_[np.clip(budget, lowest.sum(), highest.sum()), rows @ benchmark[stocks]]
        gains, holding_days = self.gains(day)
        a_day = _ROUND_TRIP / holding_days
        impact = np.zeros(len(stocks))
        if settings.capital:
            known = outlook.volatility[day, stocks], outlook.liquidity[day, stocks]
            impact = impact_costs(np.ones(len(stocks)), *known, settings)
        spare = max(limits.variance - self.record.benchmark.unexplained(day), 1e-12)
        return Problem(
            gains=gains[stocks],
            benchmark=benchmark[stocks],
            held=held[stocks],
            loadings=risk.loadings[:, stocks],
            specific=risk.specific[stocks],
            aversion=settings.risk_aversion,
            buy_rate=a_day * settings.rates[0],
            sell_rate=a_day * settings.rates[1],
            impact=a_day * impact,
            borrow=settings.borrow_bps / 1e4 / outlook.market.periods_per_year,
            lowest=lowest,
            highest=highest,
            rows=np.vstack([np.ones(len(stocks)), rows]),
            floors=centres - np.r_[0, widths],
            ceilings=centres + np.r_[0, widths],
            max_traded=max_traded,
            max_gross=_NEUTRAL_GROSS if settings.neutral else np.inf,
            max_variance=spare / self.record.scale(day),
        )
