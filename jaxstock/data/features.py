"""Features of each stock and day, from that day and earlier ones only.

All are ratios, since adjusted price levels hold later dividends and splits. A feature is NaN
until its window has enough days.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxstock.data.market import Market, Mask

Features = Iterator[tuple[str, pd.DataFrame]]

MONTH, QUARTER, YEAR = 20, 63, 252
# Days of history after which more changes nothing of note; exponential averages never quite end.
PAPER_LOOKBACK, YEAR_LONG_LOOKBACK = 120, YEAR + 1


def paper_features(market: Market) -> Features:
    """The 16 of §4.1: price and volume ratios, moving averages, MACD, RSI, and (51)-(52)."""
    close = pd.DataFrame(market.close)
    returns = np.log(close / close.shift())
    for name in ("open", "high", "low"):
        yield name, getattr(market, name) / close - 1
    yield "return", returns

    log_volume = _log_volume(market)
    yield "volume_change", log_volume - log_volume.ffill().shift()
    yield "volume_against_month", log_volume - _window(log_volume, MONTH).mean()
    for days in (5, 10, 20, 60):
        yield f"against_average_{days}", close / _window(close, days).mean() - 1

    macd = _exponential(close, 2 / 13) - _exponential(close, 2 / 27)
    yield "macd", macd / close
    yield "macd_histogram", (macd - _exponential(macd, 2 / 10)) / close
    change = close.diff()
    yield "rsi", _exponential(change.clip(lower=0), 1 / 14) / _exponential(change.abs(), 1 / 14)

    if market.realised is None:
        realised = MONTH * _window(returns**2, MONTH).mean()
        products = (returns * returns.shift()).abs()
        bipower = np.pi / 2 * (MONTH - 1) * _window(products, MONTH - 1).mean()
    else:
        realised, bipower = pd.DataFrame(market.realised), pd.DataFrame(market.bipower)
    yield "realised_variation", realised
    yield "bipower_variation", bipower
    yield "jump_component", (realised - bipower).clip(lower=0)


def year_long_features(market: Market, universe: Mask) -> Features:
    """What a 20-day window cannot see. Beta is against the equal-weight universe."""
    close = pd.DataFrame(market.close)
    yield "momentum_6", close / close.shift(YEAR // 2) - 1
    yield "momentum_12_1", close.shift(MONTH + 1) / close.shift(YEAR) - 1
    yield "against_yearly_high", close / _window(close, YEAR).max() - 1

    returns = np.log1p(pd.DataFrame(market.returns()))
    yield "volatility", _window(returns, YEAR).std()
    yield "skew", _window(returns, YEAR).skew()
    # Adding zero times the returns leaves the index out wherever the stock has none.
    index = (0 * returns).add(returns.where(universe).mean(axis=1), axis=0)
    own = returns.where(index.notna())
    products, own_mean, index_mean = (_window(x, YEAR).mean() for x in (own * index, own, index))
    yield "beta", (products - own_mean * index_mean) / _window(index, YEAR).var(ddof=0)
    overnight = np.log(market.open / close.shift()).where(market.traded)
    yield "overnight_return", _window(overnight, YEAR).mean()

    # Results come quarterly, so last quarter's surge in volume marks the coming week's.
    log_volume = _log_volume(market)
    week = _window(log_volume, 5).mean().shift(QUARTER - 5)
    yield "volume_a_quarter_ago", week - _window(log_volume, YEAR).mean()


def market_series(market: Market, universe: Mask) -> Float[np.ndarray, "day series"]:
    """The equal-weight universe's return in percent, and the means and spreads of it and of trading.

    Trading is the mean log volume against each stock's last 60 days, which no listing moves.
    """
    index = 100 * pd.DataFrame(market.returns()).where(universe).mean(axis=1)
    log_volume = _log_volume(market)
    trading = (log_volume - _window(log_volume, 60).mean()).where(universe).mean(axis=1)
    windows = [_window(pd.concat([index, trading], axis=1), days) for days in (5, 10, 20, 30, 60)]
    series = [index, *(window.mean() for window in windows), *(window.std() for window in windows)]
    return pd.concat(series, axis=1).fillna(0).clip(-10, 10).to_numpy(np.float32)


def _log_volume(market: Market) -> pd.DataFrame:
    return np.log(pd.DataFrame(market.volume).where(market.traded))


def _window(frame: pd.DataFrame, days: int) -> "pd.api.typing.Rolling":
    return frame.rolling(days, min_periods=(days + 1) // 2)


def _exponential(frame: pd.DataFrame, rate: float) -> pd.DataFrame:
    return frame.ewm(alpha=rate, adjust=False).mean()
