"""The optimiser's limits: as bounds on one day's weights, and as the settings they come from."""

from typing import NamedTuple

import numpy as np

from jaxstock.errors import require
from jaxstock.portfolio.factor_model import OF_SECTORS, OF_STYLES, ByFactor, Exposures
from jaxstock.portfolio.policy import ByStock, Flags
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.portfolio.solver import Problem

DEFAULT_OVERWEIGHT = 0.02
DEFAULT_SECTOR = 0.05
LIMITS = (
    *("stocks", "sector_neutral", "max_weight", "max_active_weight", "max_sector", "max_style"),
    *("max_tracking_error", "max_turnover"),
)

_SLACK = 5e-4  # of equity. A lesser breach is rounding
_RELATIVE_SLACK = 0.01


class Limits(NamedTuple):
    """Infinite where there is none."""

    settings: PortfolioSettings
    names: int
    weight: float
    overweight: float
    underweight: float
    sector: float
    style: float
    variance: float  # of a day's active return
    turnover: float

    @classmethod
    def of(cls, settings: PortfolioSettings, names: int, periods_per_year: float) -> "Limits":
        """A default limit gives way to a portfolio of few `names`. A stated one never does."""
        stake = (4 if settings.neutral else 2) / names
        sector = settings.max_sector or max(DEFAULT_SECTOR, stake)
        return cls(
            settings,
            names,
            weight=settings.max_weight or np.inf,
            overweight=settings.max_active_weight or max(DEFAULT_OVERWEIGHT, stake),
            underweight=settings.max_active_weight or np.inf,
            sector=0 if settings.sector_neutral else sector,
            style=settings.max_style or np.inf,
            variance=(settings.max_tracking_error or np.inf) ** 2 / periods_per_year,
            turnover=settings.max_turnover or np.inf,
        )

    def positions(self, benchmark: ByStock, wanted: Flags) -> tuple[ByStock, ByStock]:
        """The lowest and the highest weight of each stock."""
        highest = np.minimum(self.weight, benchmark + self.overweight)
        if self.settings.neutral:
            return -highest, highest
        if self.settings.max_weight or self.settings.max_active_weight:
            room = np.sort(highest[wanted])[-self.names :].sum()
            require(
                room > 1 - 1e-9,
                f"{stated_limits(self.settings)} cannot all hold: {self.names:,} stocks could take "
                f"only {room:.0%} of the capital.",
            )
        return (benchmark - self.underweight).clip(0, highest), highest

    def on_exposures(self, exposures: Exposures) -> tuple[Exposures, ByFactor]:
        """Those that are limited, and how far each may be from the benchmark's."""
        widths = np.full(len(exposures), np.inf)
        widths[OF_STYLES] = self.style
        widths[OF_SECTORS] = self.sector
        limited = np.isfinite(widths)
        return exposures[limited], widths[limited]

    def breaches(
        self, problem: Problem, weights: ByStock, tilts: ByFactor, variance: float
    ) -> list[str]:
        """The settings whose limits these weights pass. `tilts` are their active exposures."""
        active = weights - problem.benchmark
        sector = "sector_neutral" if self.settings.sector_neutral else "max_sector"
        shares = [
            ("max_weight", np.abs(weights).max(), self.weight),
            ("max_active_weight", active.max(), self.overweight),
            ("max_active_weight", -active.min(), self.underweight),
            (sector, np.abs(tilts[OF_SECTORS]).max(initial=0), self.sector),
            ("max_turnover", (problem.held - weights).clip(0).sum(), max_sold(problem)),
        ]
        others = [
            ("max_style", np.abs(tilts[OF_STYLES]).max(), self.style),
            ("max_tracking_error", np.sqrt(variance), np.sqrt(self.variance)),
        ]
        passed = {name for name, level, limit in shares if level > limit + _SLACK}
        passed |= {name for name, level, limit in others if level > limit * (1 + _RELATIVE_SLACK)}
        if 0 < self.settings.stocks < np.count_nonzero(np.abs(weights) > 1e-12):
            passed.add("stocks")
        return sorted(passed)


def max_sold(problem: Problem) -> float:
    """What `max_traded` leaves for sales, however much of the cash the purchases then spend."""
    return (problem.max_traded - problem.ceilings[0] + problem.held.sum()) / 2


def stated_limits(settings: PortfolioSettings) -> str:
    """With the capital and the lot, which limit orders too."""
    values = {name: getattr(settings, name) for name in (*LIMITS, "min_order", "capital")}
    values["capital"] = round(settings.capital)
    values["lot"] = settings.lot * (settings.lot > 1)
    return ", ".join(f"portfolio.{name}={value:,.10g}" for name, value in values.items() if value)
