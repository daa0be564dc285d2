"""The settings of the managed portfolio."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from jaxstock.errors import require
from jaxstock.market.market import Market
from jaxstock.settings import Amount, Count, Positive, Share, ShareBelowOne, Whole

MANAGED = "managed"
USUAL_STOCKS = 20
INVESTED = 0.9  # of the capital, for a portfolio to count as fully invested

# The settings that only one policy reads.
OF_POLICY = {
    "optimised": (
        *("ic", "risk_aversion", "neutral", "max_weight", "max_active_weight", "max_sector"),
        *("max_style", "max_tracking_error", "max_turnover", "min_order"),
    ),
    "top": ("shorts", "buffer", "stagger", "band", "sizing"),
    "topk_dropout": ("dropped", "max_move"),
}


@dataclasses.dataclass(frozen=True)
class PortfolioSettings:
    """docs/settings.md explains each field. A limit of 0 is the policy's own, or none."""

    policy: Literal["optimised", "top", "topk_dropout"] = "optimised"
    stocks: Whole = 0
    sector_neutral: bool = False
    capital: Amount = 0.0
    max_participation: Annotated[float, Field(gt=0, le=1)] = 0.05
    cost_bps: Amount = 10.0
    extra_buy_bps: Amount = 0.0
    extra_sell_bps: Amount = 0.0
    impact: Amount = 1.0
    borrow_bps: Amount = 50.0
    lot: Count = 1

    ic: ShareBelowOne = 0.0
    risk_aversion: Positive = 80.0
    neutral: bool = False
    max_weight: Share = 0.0
    max_active_weight: Share = 0.0
    max_sector: Share = 0.0
    max_style: Amount = 0.0
    max_tracking_error: Share = 0.0
    max_turnover: Share = 0.0
    min_order: Amount = 0.0

    shorts: Whole = 0
    buffer: Share = 0.5
    stagger: Count = 1
    band: Amount = 0.3
    sizing: Literal["equal", "risk"] = "risk"

    dropped: Count = 5
    max_move: Amount = 0.095

    @property
    def longs(self) -> int:
        """How many stocks it holds at most; 0 is any number."""
        return self.stocks or {"top": USUAL_STOCKS, "topk_dropout": 50}.get(self.policy, 0)

    @property
    def is_neutral(self) -> bool:
        """With as much short as long, so that its benchmark is cash."""
        return self.neutral or 0 < self.longs <= self.shorts

    @property
    def rates(self) -> tuple[float, float]:
        """What a purchase pays, and what a sale does, as shares of their value."""
        return (self.cost_bps + self.extra_buy_bps) / 1e4, (
            self.cost_bps + self.extra_sell_bps
        ) / 1e4

    def require_own(self, given: Collection[str]) -> None:
        """Refuses a setting of another policy that was `given`, or is not at its default."""
        for policy, names in OF_POLICY.items():
            for name in names if policy != self.policy else ():
                require(
                    name not in given and getattr(self, name) == getattr(PortfolioSettings, name),
                    f"portfolio.{name} is a setting of another policy than {self.policy}. Add "
                    f"--config.portfolio.policy={policy}, or leave it out.",
                )
        require(
            not self.sector_neutral or self.policy != "topk_dropout",
            "topk_dropout ignores sectors, so portfolio.sector_neutral needs "
            "--config.portfolio.policy=top or optimised.",
        )


def carried_to(policy: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the `settings` that still apply under that policy: all, if it is their own."""
    own = {"stocks", *(name for names in OF_POLICY.values() for name in names)}
    is_same = policy == settings["policy"]
    return {name: value for name, value in settings.items() if is_same or name not in own}


def require_tradable(market: Market, settings: PortfolioSettings) -> None:
    lacking = "portfolio.{} needs {}, and {} has none."
    for name in ("sector_neutral", "max_sector"):
        if getattr(settings, name):
            require(market.sectors, lacking.format(name, "sectors", market.source))
    if settings.capital:
        require(market.has_volumes, lacking.format("capital", "volumes", market.source))
