"""The contract of a portfolio policy, and the limits and costs that the orders of any one meet.

Holdings and orders are shares of equity, negative for shorts and for sales.
"""

from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float

from jaxstock.portfolio.settings import PortfolioSettings

ByStock = Float[np.ndarray, " stock"]
Flags = Bool[np.ndarray, " stock"]


class Access(NamedTuple):
    """Which orders can be filled."""

    can_buy: Flags
    can_sell: Flags

    def allows(self, orders: ByStock) -> Flags:
        return np.where(orders > 0, self.can_buy, self.can_sell)


class Policy(Protocol):
    settings: PortfolioSettings  # its capital, and what it pays
    # Real orders are fixed in shares at the close. Papers size theirs at the fill's own price.
    sized_at_fill: bool

    def orders(self, day: int, held: ByStock, access: Access) -> ByStock:
        """What to trade on that day's scores. `held` and `access` are as known when it is sized."""


def within_volume(orders: ByStock, liquidity: ByStock, settings: PortfolioSettings) -> ByStock:
    """With a capital, no order passes its share of the value traded."""
    if not settings.capital:
        return orders
    limit = np.nan_to_num(liquidity, nan=np.inf) * (settings.max_participation / settings.capital)
    return orders.clip(-limit, limit)


def affordable(held: ByStock, orders: ByStock, equity: float = 1.0) -> ByStock:
    """Cuts what is added to a side, so that the side does not outgrow the equity."""
    for side in (1, -1):
        after = np.maximum(side * (held + orders), 0)
        if (excess := after.sum() - equity) > 0:
            added = np.maximum(after - np.maximum(side * held, 0), 0)
            orders = orders - side * added * min(excess / max(added.sum(), 1e-12), 1)
    return orders


def impact_costs(
    orders: ByStock, volatility: ByStock, liquidity: ByStock, settings: PortfolioSettings
) -> ByStock:
    """The price moves by `impact` × volatility × √(share of the value traded)."""
    participation = np.abs(orders) * settings.capital / np.where(liquidity > 0, liquidity, np.inf)
    return np.abs(orders) * settings.impact * volatility * np.sqrt(participation)


def order_charges(
    orders: ByStock, known: tuple[ByStock, ByStock] | None, settings: PortfolioSettings
) -> ByStock:
    """What orders pay besides `cost_bps`. Impact needs the volatility and the liquidity `known`."""
    extra_bps = np.where(orders > 0, settings.extra_buy_bps, settings.extra_sell_bps)
    charges = extra_bps / 1e4 * np.abs(orders)
    return charges if known is None else charges + impact_costs(orders, *known, settings)
