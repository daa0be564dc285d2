"""The styles of the factor risk model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxstock.features.z_scores import daily_z_scores
from jaxstock.market.as_of.size import MARKET_CAP
from jaxstock.market.market import MONTH, QUARTER, YEAR, Grid, Market, Mask, carried_forward

STYLES = ("beta", "size", "momentum", "volatility", "reversal")

_LIMIT = 3  # standard deviations


def style_exposures(
    market: Market, universe: Mask, start: int
) -> Float[np.ndarray, "day style stock"]:
    """From `start` on, in standard deviations of the universe. What is unknown is 0."""
    earlier = min(start, YEAR)
    recent = market.days(start - earlier, len(market.dates))
    members = universe[start - earlier :]
    returns = pd.DataFrame(np.log1p(recent.returns().clip(-0.5, 1)))
    index = returns.where(members).mean(axis=1)
    level = returns.fillna(0).cumsum()

    def usual(values: pd.DataFrame) -> pd.DataFrame:
        return values.rolling(YEAR, min_periods=MONTH).mean()

    def styles() -> Iterator[pd.DataFrame]:
        yield usual(returns.mul(index, axis=0)) / usual(returns.mul(0).add(index**2, axis=0))
        yield _log_size(recent)
        yield level.shift(MONTH).fillna(0) - level.shift(YEAR).fillna(0)
        yield returns.sub(index, axis=0).rolling(QUARTER, min_periods=MONTH).std() ** 0.5
        yield level.shift(MONTH).fillna(0) - level

    exposures = np.empty((len(members) - earlier, len(STYLES), members.shape[1]), np.float32)
    for at, style in enumerate(styles()):
        scores = daily_z_scores(style.to_numpy()[earlier:], members[earlier:])
        exposures[:, at] = np.nan_to_num(scores).clip(-_LIMIT, _LIMIT)
    return exposures


def capitalisation(market: Market) -> Grid:
    """The last that is known moves on with the price. NaN before a stock's first."""
    caps = market.features.get(MARKET_CAP, np.full(market.close.shape, np.nan))
    return carried_forward(np.where(caps > 0, caps, np.nan) / market.close) * market.close


def _log_size(market: Market) -> pd.DataFrame:
    """Of the capitalisation or, on a day without any, of a quarter's traded value."""
    caps = capitalisation(market)
    traded = pd.DataFrame(market.traded_value()).where(market.traded)
    liquidity = traded.rolling(QUARTER, min_periods=1).mean()
    size = pd.DataFrame(np.where((caps > 0).any(1, keepdims=True), caps, liquidity))
    return np.log(size.where(size > 0))
