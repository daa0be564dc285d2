"""The managed portfolio after the newest close: its policy's step, and what a user must be told."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxstock.errors import caution, require
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.limits import stated_limits
from jaxstock.portfolio.manager import Manager
from jaxstock.portfolio.optimised import Optimised
from jaxstock.portfolio.policy import Access, ByStock, Flags
from jaxstock.portfolio.risk_record import USUAL_SCALE
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.portfolio.skill import LEAST_DAYS, PROOF, Skill

log = logging.getLogger(__name__)

OTHER_WAYS = (
    "State the IC that you expect, as in --config.portfolio.ic=0.03, or hold the best scores with "
    "--config.portfolio.policy=top."
)


@dataclasses.dataclass
class LiveManager:
    """`skill` and `risk_scale` are what a study ended with, where its scores are not at hand."""

    manager: Manager
    fills: Fills
    skill: Skill | None = None
    risk_scale: float = USUAL_SCALE

    def __post_init__(self) -> None:
        self.today = len(self.manager.universe) - 1
        self.record = self.manager.risk_record(self.fills, self.risk_scale)

    def orders(
        self, settings: PortfolioSettings, held: ByStock, access: Access, ending: Flags
    ) -> ByStock:
        """No position is opened or kept in the stocks that are `ending`."""
        policy = self.manager.policy(settings, self.record, self.skill, ending)
        if not isinstance(policy, Optimised):
            orders = policy.orders(self.today, held, access)
            return np.where(ending & access.allows(-held), -held, orders)
        self._tell_of_skill(self.skill or self.manager.skill_on(self.today, self.fills))
        orders = policy.orders(self.today, held, access)
        if policy.breaches:
            passed = " and ".join(f"portfolio.{name}" for name in policy.breaches)
            note = (
                f"After these orders the portfolio is still beyond {passed}. It comes as close as "
                f"it can with today's volume, any halts, whole lots and {stated_limits(settings)}."
            )
            log.warning(caution(note))
        return orders

    def outlook_of(self, portfolios: Mapping[str, ByStock]) -> dict[str, Any]:
        """Each one's forecast `risk` over a year, and its active `exposures`."""
        manager = self.manager
        market = manager.outlook.market
        model = manager.model.on(self.today)
        risk = {}
        exposures = manager.model.describe(market)
        for name, weights in portfolios.items():
            active = weights - manager.benchmark.weights[self.today]
            variances = model.variance(weights), self.record.variance(self.today, active)
            volatility, tracking_error = np.sqrt(np.array(variances) * market.periods_per_year)
            risk[name] = {
                "volatility": float(volatility),
                "tracking_error": float(tracking_error),
                "active_share": float(np.abs(active).sum() / 2),
                "largest_weight": float(np.abs(weights).max()),
                "stocks": int(np.count_nonzero(weights)),
            }
            exposures[name] = model.exposures @ active
        benchmark = manager.benchmark.about()
        return {"risk": risk, "exposures": exposures.to_dict("records"), "benchmark": benchmark}

    def _tell_of_skill(self, skill: Skill) -> None:
        require(
            not skill.days < LEAST_DAYS,
            f"The scores have outcomes on {skill.days:.0f} days, and the optimiser needs "
            f"{LEAST_DAYS} to tell whether they have skill. Give more of their history and its "
            f"bars, or choose. {OTHER_WAYS}",
        )
        if not skill.is_shown:
            aim = "close the positions" if self.manager.settings.neutral else "track the benchmark"
            note = (
                f"The scores have shown no skill out of sample (t = {skill.t_statistic:.1f}, where "
                f"{PROOF:g} is needed), so these orders ignore them and only {aim}. {OTHER_WAYS}"
            )
            log.warning(caution(note))
