"""Spreading an order over the slots of a day, so that its price tracks the day's VWAP."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy.special import expit, logit

from jaxstock.portfolio.settings import PortfolioSettings

BySlot = Float[np.ndarray, "order slot"]
ByOrder = Float[np.ndarray, " order"]


def as_shares(volume: BySlot) -> BySlot:
    """Of each row's total. A row without any stays at zero."""
    total = volume.sum(1, keepdims=True)
    return volume / np.where(total > 0, total, 1)


def market_progress(expected: BySlot, traded: ByOrder) -> BySlot:
    """The share of the day's volume that will have traded by the end of each slot that is left."""
    return as_shares(np.c_[traded, expected]).cumsum(1)[:, 1:].clip(max=1)


def tracking_weights(progress: BySlot, filled: ByOrder, lag: float) -> BySlot:
    """The share of the whole order for each slot, given the share that is `filled` already.

    Slippage against the VWAP is the sum of each price move times the gap between the order's
    progress and the market's. So an order that is behind catches up, and one that is ahead waits.
    A large move brings volume after it, so on the days that count most the market turns out to
    have been less far along than was expected. The order allows for that by a `lag` in log-odds.
    """
    aim = np.c_[filled, expit(logit(progress) - lag)]
    return np.diff(np.maximum.accumulate(aim, 1), axis=1)


def within_limits(wanted: BySlot, limits: BySlot) -> BySlot:
    """What passes a slot's limit goes to the others, by their room, as far as they have any."""
    kept = np.minimum(wanted, limits)
    room = limits - kept
    moved = np.minimum((wanted - kept).sum(1), room.sum(1))
    return kept + moved[:, None] * as_shares(room)


def whole_slices(
    shares: Int[np.ndarray, " order"], weights: BySlot, limits: BySlot, lot: int
) -> Int[np.ndarray, "order slot"]:
    """Whole lots within each slot's limit in shares. They add up to the order, if it fits.

    An odd lot goes into the last slot that has room for it.
    """
    lots, odd = np.divmod(shares, lot)
    most = np.floor(limits / lot)
    exact = within_limits(lots[:, None] * as_shares(weights), most)
    # Rounding the running total keeps the order within half a lot of its path, and keeps the sum.
    # The nudge makes halves round alike, whatever the error in their last digit.
    running = np.floor(exact.cumsum(1) + 0.499).astype(np.int64)
    slices = lot * np.diff(running, axis=1, prepend=0)
    has_room = limits - slices >= odd[:, None]
    is_last = has_room & (has_room[:, ::-1].cumsum(1)[:, ::-1] == 1)
    return slices + is_last * odd[:, None]


def schedule_table(
    orders: pd.DataFrame,
    expected: pd.DataFrame,
    traded: pd.Series,
    lag: float,
    settings: PortfolioSettings,
) -> pd.DataFrame:
    """A row for each order and slot, with its `shares` and those `remaining` after it.

    Args:
        orders: Their `ticker`, `side`, `shares` and `filled`. One whose `filled` is NaN starts now.
        expected: The market's volume, by ticker and by each slot that is left.
        traded: Its volume so far, by ticker.
        lag: As for `tracking_weights`.
        settings: For the lot and the limit on participation.
    """
    volume = expected.reindex(orders["ticker"]).fillna(0).to_numpy(float)
    filled = orders["filled"].fillna(0)
    open_shares = (orders["shares"] - filled).round(9).to_numpy()
    behind = np.where(orders["filled"].isna(), 0, traded[orders["ticker"]])
    done = (filled / orders["shares"]).fillna(1).to_numpy()
    weights = tracking_weights(market_progress(volume, behind), done, lag)
    limits = settings.max_participation * volume
    slices = whole_slices(open_shares.astype(np.int64), weights, limits, settings.lot)
    remaining = (open_shares[:, None] - slices.cumsum(1)).round(9)
    grids = {
        "slot": np.broadcast_to(expected.columns, volume.shape),
        "shares": slices,
        "remaining": remaining if (remaining % 1).any() else remaining.astype(np.int64),
        "expected_volume": volume.round(),
        "participation": slices / np.where(volume > 0, volume, np.nan),
    }
    keys = orders.loc[orders.index.repeat(volume.shape[1]), ["ticker", "side"]]
    return keys.reset_index(drop=True).assign(**{name: own.ravel() for name, own in grids.items()})
