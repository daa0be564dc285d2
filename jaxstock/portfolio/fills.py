"""When orders fill, at which price, and which of them can."""

import dataclasses
from typing import Literal

from jaxstock.market import books
from jaxstock.market.market import Grid, Market, Mask
from jaxstock.settings import Count


@dataclasses.dataclass(frozen=True)
class BacktestSettings:
    fill: Literal["next_open", "next_close", "same_close"] = "next_open"
    long_only: Count = 20
    long_short: Count = 10

    def on(self, market: Market, lag: int = 0) -> "Fills":
        """The fill that this market's data and the execution lag allow."""
        no_open = self.fill == "next_open" and not market.has_opens
        too_soon = self.fill == "same_close" and lag > 0
        fill = "next_close" if no_open or too_soon else self.fill
        return Fills(fill, self.long_only, self.long_short, lag)


@dataclasses.dataclass(frozen=True)
class Fills(BacktestSettings):
    lag: int = 0  # no order fills sooner than this many days after its score

    @property
    def delay(self) -> int:
        """Days from a score to its fill."""
        return max(self.lag, int(self.fill != "same_close"))

    def prices(self, market: Market) -> Grid:
        return market.open if self.fill == "next_open" else market.close

    def access(self, market: Market) -> tuple[Mask, Mask]:
        """Whether a purchase can be filled on each day, and whether a sale can."""
        blocks = books.blocks_of(market)
        open_to_orders = market.traded & (blocks < books.MISPRINTED)
        locked = books.ALL_DAY if self.fill == "next_open" else books.AT_CLOSE
        return open_to_orders & (blocks < locked), open_to_orders & (blocks > -locked)
