"""The paper's portfolios and the whole universe: equal weights, restored at every fill."""

import numpy as np
from jaxtyping import Int

from jaxstock.features.ranks import top
from jaxstock.market.market import Grid, Mask
from jaxstock.portfolio.policy import Access, ByStock, Policy
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.portfolio.simulator import Simulator

UNIVERSE = "equal-weight universe"


class FixedTargets:
    settings = PortfolioSettings(borrow_bps=0)
    sized_at_fill = True

    def __init__(self, days: Int[np.ndarray, " day"], targets: Grid) -> None:
        self.targets = dict(zip(days, targets, strict=True))

    def orders(self, day: int, held: ByStock, access: Access) -> ByStock:
        """A position that cannot be left ties up its share of the capital."""
        if day not in self.targets:
            return np.zeros_like(held)
        frozen = ~access.allows(self.targets[day] - held)
        weights = np.where(frozen, held, 0)
        for side in (1, -1):
            wanted = np.where(frozen, 0, np.maximum(side * self.targets[day], 0))
            free = max(1 - np.maximum(side * weights, 0).sum(), 0)
            weights += side * wanted * min(1, free / max(wanted.sum(), 1e-12))
        return weights - held


def paper_policies(simulator: Simulator, universe: Mask) -> dict[str, Policy]:
    """Each side of the long-short portfolio is as large as the equity."""
    sizes = simulator.fills
    days = simulator.outlook.scored_days
    scores = simulator.outlook.scores[days]
    scored = ~np.isnan(scores)
    per_side = np.minimum(sizes.long_short, scored.sum(1, keepdims=True) // 2)
    longs = top(scores, scored, per_side)
    shorts = top(-scores, scored & ~longs, per_side)
    return {
        f"top {sizes.long_only}": FixedTargets(days, _equal(top(scores, scored, sizes.long_only))),
        f"long-short {sizes.long_short}": FixedTargets(days, _equal(longs) - _equal(shorts)),
        UNIVERSE: FixedTargets(simulator.days, _equal(universe[simulator.days])),
    }


def _equal(chosen: Mask) -> Grid:
    return chosen / np.maximum(chosen.sum(1, keepdims=True), 1)
