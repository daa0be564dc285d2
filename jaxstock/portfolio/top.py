"""The policy `top`: hold the best scores, and trade no more than is worth its cost."""

import dataclasses

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxstock.portfolio.outlook import Outlook
from jaxstock.portfolio.policy import Access, ByStock, Flags, affordable, within_volume
from jaxstock.portfolio.settings import PortfolioSettings


@dataclasses.dataclass
class Top:
    outlook: Outlook
    settings: PortfolioSettings
    sized_at_fill = False

    def orders(self, day: int, held: ByStock, access: Access) -> ByStock:
        if np.isnan(self.outlook.scores[day]).all():
            return np.zeros_like(held)
        halted = ~(access.can_buy | access.can_sell)
        targets = self.targets(day, held, halted)
        orders = np.where(halted, 0, targets - held)
        orders[np.abs(orders) < self.settings.band * np.abs(targets)] = 0  # mere drift
        return affordable(held, within_volume(orders, self.outlook.liquidity[day], self.settings))

    def targets(self, day: int, held: ByStock, halted: Flags) -> ByStock:
        """The mean of what the last `stagger` days' scores pick, among today's scored stocks."""
        scored_days = self.outlook.scored_days
        recent = self.outlook.scores[scored_days[scored_days <= day][-self.settings.stagger :]]
        recent = np.where(np.isnan(recent[-1:]) | halted, np.nan, recent)
        picks = [self._pick(day, own, held, halted) for own in recent if not np.isnan(own).all()]
        return np.mean(picks, axis=0) if picks else np.zeros_like(held)

    def _pick(self, day: int, scores: ByStock, held: ByStock, halted: Flags) -> ByStock:
        """Sector-neutral, each sector gets its share of each side's places, and of the capital."""
        settings = self.settings
        scored = np.flatnonzero(~np.isnan(scores))
        groups = [scored]
        if settings.sector_neutral:
            sectors = self.outlook.sectors[day]
            groups = [scored[sectors[scored] == sector] for sector in pd.unique(sectors)]
        sizes = np.array([len(group) for group in groups])
        room = sizes // 2 if settings.shorts else sizes
        # A halted holding cannot be left, so it keeps its place.
        stuck_longs = (held[halted] > 0).sum()
        stuck_shorts = (held[halted] < 0).sum()
        long_places = np.minimum(_apportion(max(settings.longs - stuck_longs, 0), sizes), room)
        short_places = np.minimum(_apportion(max(settings.shorts - stuck_shorts, 0), sizes), room)
        # The larger side is the equity's size.
        places = max(long_places.sum() + stuck_longs, short_places.sum() + stuck_shorts, 1)

        weights = np.zeros(len(scores))
        for at in np.flatnonzero(long_places + short_places):
            ranked = groups[at][np.argsort(-scores[groups[at]], kind="stable")]
            if long_places[at]:
                longs = _choose(ranked, held > 0, long_places[at], settings.buffer)
                weights[longs] = self._stakes(day, longs) / places
            if short_places[at]:
                others = ranked[weights[ranked] == 0][::-1]
                shorts = _choose(others, held < 0, short_places[at], settings.buffer)
                weights[shorts] = -self._stakes(day, shorts) / places
        return weights

    def _stakes(self, day: int, chosen: Int[np.ndarray, " place"]) -> np.ndarray:
        """Their mean is 1."""
        if self.settings.sizing == "equal":
            return np.ones(len(chosen))
        stakes = 1 / self.outlook.volatility[day, chosen]
        stakes = np.minimum(stakes, 2 * np.median(stakes))  # a price that is stuck is not safe
        return stakes / stakes.mean()


def _choose(
    ranked: Int[np.ndarray, " choice"], held: Flags, places: int, buffer: float
) -> Int[np.ndarray, " place"]:
    """A holding keeps its place while it is in the best `buffer` of the ranking."""
    stays = held[ranked] & (np.arange(len(ranked)) < buffer * len(ranked))
    return np.concatenate([ranked[stays], ranked[~stays]])[:places]


def _apportion(places: int, sizes: Int[np.ndarray, " group"]) -> Int[np.ndarray, " group"]:
    """By largest remainder."""
    whole, remainders = np.divmod(places * sizes, sizes.sum())
    whole[np.argsort(-remainders, kind="stable")[: places - whole.sum()]] += 1
    return whole
