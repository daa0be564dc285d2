"""The policy `topk_dropout`: Qlib's TopkDropoutStrategy, by which its benchmarks are traded."""

import dataclasses

import numpy as np

from jaxstock.market.market import Grid
from jaxstock.portfolio.outlook import Outlook
from jaxstock.portfolio.policy import Access, ByStock, within_volume
from jaxstock.portfolio.settings import PortfolioSettings

_SPENT = 0.95  # of the cash


@dataclasses.dataclass
class TopkDropout:
    outlook: Outlook
    settings: PortfolioSettings
    moves: Grid  # by the score's day: each stock's return from the close before its fill to it
    sized_at_fill = True

    def orders(self, day: int, held: ByStock, access: Access) -> ByStock:
        """Sells the holdings among the worst of them and the best others, and buys as many."""
        settings = self.settings
        scores = self.outlook.scores[day]
        orders = np.zeros_like(held)
        if np.isnan(scores).all():
            return orders
        is_held = held > 0
        ranked = np.argsort(-scores, kind="stable")  # those without a score come last
        vacancies = settings.longs - is_held.sum()
        others = ranked[~is_held[ranked] & ~np.isnan(scores[ranked])]
        others = others[: max(settings.dropped + vacancies, 0)]
        worst = ranked[is_held[ranked] | np.isin(ranked, others)][-settings.dropped :]
        sales = worst[is_held[worst]]
        purchases = others[: max(len(sales) + vacancies, 0)]

        calm = ~(np.abs(self.moves[day]) >= (settings.max_move or np.inf))
        liquidity = self.outlook.liquidity[day]
        orders[sales] = -held[sales] * (calm & access.can_sell)[sales]
        orders = within_volume(np.where(held < 0, -held, orders), liquidity, settings)
        cash = max(1 - held.sum() - orders.sum(), 0)
        orders[purchases] += _SPENT * cash / max(len(purchases), 1) * calm[purchases]
        return within_volume(orders * access.allows(orders), liquidity, settings)
