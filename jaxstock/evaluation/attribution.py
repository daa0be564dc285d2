"""A portfolio's holdings, trades and active exposures, and where its excess return came from."""

import numpy as np
import pandas as pd

from jaxstock.market.books import DELISTED, blocks_of
from jaxstock.market.market import Market
from jaxstock.portfolio.factor_model import OF_SECTORS, OF_STYLES
from jaxstock.portfolio.risk_record import RiskRecord
from jaxstock.portfolio.simulator import Period

_OF_MARKET = slice(0, 2)  # the net exposure, and beta
_OF_OTHER_STYLES = slice(2, OF_STYLES.stop)


class Journal:
    """Takes each period from the simulator."""

    def __init__(self, market: Market, record: RiskRecord) -> None:
        self.market = market
        self.record = record
        self._tilts: list[np.ndarray] = []
        self._earned: list[np.ndarray] = []
        self._shares: list[float] = []
        self._holdings: list[np.ndarray] = []
        self._trades: list[np.ndarray] = []

    def book(self, period: Period) -> None:
        record = self.record
        active = period.after - record.benchmark.at_fill(period.day, record.fills)
        tilts = record.model.on(period.day).exposures @ active
        self._tilts.append(tilts)
        self._earned.append(tilts * record.model.factor_returns(period.day, period.returns))
        self._shares.append(np.abs(active).sum() / 2)
        fill = period.day + record.fills.delay
        self._holdings.append(_rows(fill, period.after))
        self._trades.append(_rows(fill, period.after - period.before, period.costs))

    @property
    def active_share(self) -> float:
        return float(np.mean(self._shares))

    def factor_returns(self) -> dict[str, float]:
        """What the active exposures earned, in all."""
        earned = np.sum(self._earned, axis=0)
        parts = {"market": _OF_MARKET, "sector": OF_SECTORS, "style": _OF_OTHER_STYLES}
        return {name: earned[part].sum() for name, part in parts.items()}

    def exposures(self) -> list[dict[str, str | float]]:
        """Active ones: a style's in standard deviations, and the others as shares of equity."""
        tilts = pd.DataFrame(self._tilts).agg(["mean", "min", "max"]).T
        return self.record.model.describe(self.market).join(tilts).to_dict("records")

    def holdings(self) -> pd.DataFrame:
        """After each fill."""
        day, stock, weight = np.hstack(self._holdings)
        return self._keyed(day, stock).assign(weight=weight)

    def trades(self, capital: float) -> pd.DataFrame:
        day, stock, weight, cost = np.hstack(self._trades)
        market = self.market
        cells = day.astype(int), stock.astype(int)
        price = self.record.fills.prices(market)[cells] * market.quotes[cells] / market.close[cells]
        trades = self._keyed(day, stock).assign(side=np.where(weight > 0, "buy", "sell"))
        trades = trades.assign(weight=np.abs(weight), price=price, cost=cost)
        trades["delisted"] = blocks_of(market)[cells] == DELISTED  # and so closed, without a trade
        return trades.assign(value=capital * trades["weight"]) if capital else trades

    def _keyed(self, day: np.ndarray, stock: np.ndarray) -> pd.DataFrame:
        dates = self.market.dates[day.astype(int)].as_unit("us")
        return pd.DataFrame({"date": dates, "ticker": self.market.tickers[stock.astype(int)]})


def _rows(day: int, weights: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """A column of the day, the stock and its figures, for each weight that is not zero."""
    stocks = np.flatnonzero(np.abs(weights) > 1e-12)
    return np.stack([np.full(len(stocks), day), stocks, *(x[stocks] for x in (weights, *others))])
