"""The one simulator: it keeps any policy's account in shares, and fills what the market allows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxstock.market import books
from jaxstock.market.market import Daily, Grid, Market
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.outlook import Outlook
from jaxstock.portfolio.policy import (
    Access,
    ByStock,
    Policy,
    affordable,
    order_charges,
    within_volume,
)


class Ledger(NamedTuple):
    """One entry for each holding period, from one fill to the next."""

    dates: pd.DatetimeIndex  # on which the period ends
    gross: Daily
    traded: Daily  # value bought plus value sold, as a share of equity
    charges: Daily | float  # market impact, extra rates and the fee for borrowing, likewise

    def at_cost(self, cost_bps: float) -> Daily:
        """Returns after that rate on the value traded, and nothing else."""
        return self._replace(charges=0.0).net(cost_bps)

    def net(self, cost_bps: float) -> Daily:
        """Returns after that rate and the charges."""
        return np.maximum(1 - cost_bps / 1e4 * self.traded - self.charges, 0) * (1 + self.gross) - 1


class Period(NamedTuple):
    """From one fill to the next, in shares of equity."""

    day: int  # of the scores
    before: ByStock  # the weights, on either side of the fill
    after: ByStock
    costs: ByStock
    returns: ByStock


class Simulator:
    """Trades at `market`'s prices, from the first scored day to the end of the last one's term."""

    def __init__(self, market: Market, outlook: Outlook, fills: Fills) -> None:
        self.market = market
        self.outlook = outlook
        self.fills = fills
        scored = outlook.scored_days
        term = int(np.median(np.diff(scored))) if len(scored) > 1 else 1
        # A period is booked only if the fill that ends it lies within the data.
        self.days = np.arange(
            scored[0], min(scored[-1] + term, len(market.dates) - 1 - fills.delay)
        )
        self._closes = np.nan_to_num(market.close, nan=1.0)
        self._prices = np.nan_to_num(fills.prices(market), nan=1.0)
        self._traded = market.traded
        self._can_buy, self._can_sell = fills.access(market)
        self._delisted = books.blocks_of(market) == books.DELISTED

    def run(
        self, policy: Policy, observers: Sequence[Callable[[Period], None]] = ()
    ) -> tuple[Ledger, Grid]:
        """The ledger, and the weights after each fill. Gains do not add to the capital."""
        settings = policy.settings
        borrow_rate = settings.borrow_bps / 1e4 / self.market.periods_per_year
        gross, traded, charges = np.zeros((3, len(self.days)))
        weights = np.zeros((len(self.days), len(self.market.tickers)))
        units = np.zeros(len(self.market.tickers))
        cash = 1.0
        for period, day in enumerate(self.days):
            fill = day + self.fills.delay
            eve = max(day, fill - 1)  # the last close before the fill
            prices = self._prices[fill]
            sizing_prices = prices if policy.sized_at_fill else self._closes[eve]
            equity = cash + units @ prices
            sizing_equity = cash + units @ sizing_prices
            if min(equity, sizing_equity) <= 0:  # shorts can lose more than all
                break
            held = units * prices / equity
            kept = np.where(self._delisted[fill], 0, held)  # closed, whatever was ordered
            access = Access(self._can_buy[fill], self._can_sell[fill])
            if policy.sized_at_fill:
                orders = policy.orders(day, kept, access)
            else:
                per_unit = sizing_prices / sizing_equity
                expected = Access(self._traded[eve], self._traded[eve])  # a halt may go on
                orders = policy.orders(day, units * per_unit, expected) / per_unit * prices / equity

            orders = orders * access.allows(orders)
            if settings.capital:
                orders = within_volume(orders, self.outlook.traded_value[fill], settings)
            after = kept + affordable(kept, orders)
            after[np.abs(after) < 1e-9] = 0
            units = after * equity / prices
            cash = equity * (1 - after.sum())

            weights[period] = after
            traded[period] = np.abs(after - held).sum()
            returns = self._prices[fill + 1] / prices - 1
            gross[period] = max(after @ returns, -1)
            known = None
            if settings.capital:
                known = self.outlook.volatility[day], self.outlook.traded_value[fill]
            charged = order_charges(after - held, known, settings)
            charges[period] = charged.sum()
            for observe in observers:
                costs = charged + settings.cost_bps / 1e4 * np.abs(after - held)
                observe(Period(day, held, after, costs, returns))
        charges = np.minimum(charges - borrow_rate * np.minimum(weights, 0).sum(1), 1)
        ends = self.market.dates[self.days + self.fills.delay + 1]
        return Ledger(ends, gross, traded, charges), weights

    def ledgers(self, policies: dict[str, Policy]) -> dict[str, Ledger]:
        return {name: self.run(policy)[0] for name, policy in policies.items()}
