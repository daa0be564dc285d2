"""What the managed portfolio's policies share, and the making of one from its settings."""

import dataclasses
from functools import cached_property

import numpy as np

from jaxstock.market.market import QUARTER, Grid, Market, Mask, lagged
from jaxstock.portfolio import skill
from jaxstock.portfolio.benchmark import Benchmark, cash_benchmark, market_benchmark
from jaxstock.portfolio.factor_model import FactorModel
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.optimised import Optimised
from jaxstock.portfolio.outlook import Outlook, first_known
from jaxstock.portfolio.policy import ByStock, Flags, Policy
from jaxstock.portfolio.risk_record import USUAL_SCALE, RiskRecord
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.portfolio.skill import Skill
from jaxstock.portfolio.top import Top
from jaxstock.portfolio.topk_dropout import TopkDropout


class Manager:
    """For trading from `first_day` on. Each part is estimated once, whatever the fill or capital.

    `earlier` holds out-of-sample scores from before the outlook's, such as a validation window's.
    """

    def __init__(
        self,
        outlook: Outlook,
        universe: Mask,
        settings: PortfolioSettings,
        horizon: int,
        first_day: int,
        earlier: Grid | float = np.nan,
    ) -> None:
        self.outlook = outlook
        self.universe = universe
        self.settings = settings
        self.horizon = horizon
        self.first_day = first_day
        self._earlier = earlier
        self._skills: dict[Fills, list[Skill]] = {}

    @cached_property
    def benchmark(self) -> Benchmark:
        if self.settings.is_neutral:
            return cash_benchmark(self.outlook.market)
        return market_benchmark(self.outlook.market, self.universe, self.first_day)

    @cached_property
    def model(self) -> FactorModel:
        return FactorModel(self.outlook, self.universe, self.first_day)

    def risk_record(self, fills: Fills, scale: float = USUAL_SCALE) -> RiskRecord:
        return RiskRecord(self.model, self.benchmark, fills, scale)

    def skill_on(self, day: int, fills: Fills) -> Skill:
        """As stated, or else as the scores' outcomes had shown it by that close."""
        if self.settings.ic:
            return skill.stated_skill(self.settings.ic, self.horizon)
        if fills not in self._skills:
            known = self._signals, self._volatility, self._recent
            self._skills[fills] = skill.measured_skill(*known, fills)
        return self._skills[fills][day - self._start]

    def coverage(self, days: np.ndarray) -> float:
        """The share of the universe that has a score on those days."""
        universe = self.universe[days]
        return (universe & ~np.isnan(self.outlook.scores[days])).sum() / max(universe.sum(), 1)

    def policy(
        self,
        settings: PortfolioSettings,
        record: RiskRecord,
        known: Skill | None = None,
        barred: Flags | None = None,
    ) -> Policy:
        """`known` stands for the measured skill. The `barred` stocks are not to be held."""
        outlook = self.outlook
        if barred is not None and barred.any():
            outlook = dataclasses.replace(outlook, scores=np.where(barred, np.nan, outlook.scores))
        market = outlook.market
        fills = record.fills
        if settings.policy == "top":
            return Top(outlook, settings)
        if settings.policy == "topk_dropout":
            moves = fills.prices(market) / lagged(market.close, 1) - 1
            return TopkDropout(outlook, settings, lagged(moves, -fills.delay))

        def gains(day: int) -> tuple[ByStock, float]:
            shown = known or self.skill_on(day, fills)
            at = day - self._start
            return shown.daily_gains(self._signals[at], self._volatility[at]), shown.holding_days

        return Optimised(outlook, settings, gains, record, barred)

    @cached_property
    def _scores(self) -> Grid:
        """The earlier ones go first: live, a run scores days anew that its weights have seen."""
        return first_known(self._earlier, self.outlook.scores)

    @cached_property
    def _start(self) -> int:
        """The first day that the skill's estimate reads."""
        return max(int(np.argmax(~np.isnan(self._scores).all(1))) - QUARTER, 0)

    @cached_property
    def _recent(self) -> Market:
        return self.outlook.market.days(self._start, len(self.universe))

    @cached_property
    def _signals(self) -> skill.Signals:
        return skill.signals_of(self._scores[self._start :])

    @cached_property
    def _volatility(self) -> Grid:
        return skill.relative_volatility(self._recent, self.universe[self._start :])
