"""The managed portfolio after the newest close: its policy's step, and what a user must be told."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxstock.errors import caution, require
from jaxstock.market.market import MONTH
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.limits import stated_limits
from jaxstock.portfolio.manager import Manager
from jaxstock.portfolio.optimised import Optimised
from jaxstock.portfolio.policy import Access, ByStock, Flags
from jaxstock.portfolio.risk_record import USUAL_SCALE
from jaxstock.portfolio.settings import INVESTED, PortfolioSettings
from jaxstock.portfolio.skill import LEAST_DAYS, PROOF, Skill

log = logging.getLogger(__name__)

OTHER_WAYS = (
    "State the IC that you expect, as in --config.portfolio.ic=0.03, or hold the best scores with "
    "--config.portfolio.policy=top."
)
PARTIAL = 0.5  # of the universe, with a score
PARTIAL_ADVICE = (
    "The optimiser holds the others as average stocks, and so bets against the lower half of the "
    "list. For a list of the best stocks, add --config.portfolio.policy=top or score them all; for "
    "a narrower universe, state it in --config.data.universe."
)
_SAME_LIST = 0.9


def advice_on(t_statistic: float) -> str:
    """For scores that have shown no skill."""
    if t_statistic < -PROOF:
        return "They rank the stocks backwards, so check that a higher score is the better one."
    return OTHER_WAYS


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
        if not settings.neutral:
            self._tell_of_coverage()
        self._tell_of_skill(self.skill or self.manager.skill_on(self.today, self.fills))
        orders = policy.orders(self.today, held, access)
        if policy.breaches:
            passed = " and ".join(f"portfolio.{name}" for name in policy.breaches)
            note = (
                f"After these orders the portfolio is still beyond {passed}. It comes as close as "
                f"it can with today's volume, any halts, whole lots and {stated_limits(settings)}."
            )
            log.warning(caution(note))
        if not settings.neutral and (invested := (held + orders).sum()) < INVESTED:
            note = f"Whole lots, today's volume or the limits leave {1 - invested:.0%} in cash."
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
            tracking = self.record.variance(self.today, active)
            # Against cash, all of the risk is active, and has the record's correction.
            variances = (
                tracking if manager.settings.is_neutral else model.variance(weights),
                tracking,
            )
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

    def _tell_of_coverage(self) -> None:
        """A list that stays the same is a universe. Any other may be one of the best stocks."""
        outlook = self.manager.outlook
        if (coverage := self.manager.coverage(np.array([self.today]))) < PARTIAL:
            note = f"Only {coverage:.0%} of the universe has a score. {PARTIAL_ADVICE}"
            lists = ~np.isnan(outlook.scores[outlook.scored_days[-MONTH:]])
            require(len(lists) > 1 and lists.all(0).sum() >= _SAME_LIST * lists[-1].sum(), note)
            log.warning(caution(note))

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
                f"{PROOF:g} is needed), so these orders ignore them and only {aim}. "
                f"{advice_on(skill.t_statistic)}"
            )
            log.warning(caution(note))
