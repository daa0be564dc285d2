"""How a day's volume has lately been spread over its slots."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from jaxtyping import Bool

from jaxstock.features.volume.slots import Bars, Slots
from jaxstock.market.market import Mask

SLOT_FEATURES = 7  # the first so many differ between the slots of a day
PROFILE_FEATURES = 12


def trailing_profile(slots: Slots, window: int) -> Bars:
    """Each slot's mean share of its day, over the previous days that were whole."""
    total = np.nansum(slots.volume, 1, keepdims=True)
    shares = np.nan_to_num(slots.volume) / np.where(total > 0, total, np.nan)
    return _trailing(np.where(_whole_days(slots), shares, np.nan), window)


def profile_features(slots: Slots, window: int, members: Mask) -> Iterator[Bars]:
    """From earlier days only. A day's *level* is its mean log volume, and its *shape* the rest.

    The level moves all of a day's slots alike, and hides their shape from one slot's own history.
    """
    log_volume = np.where(_whole_days(slots), np.log(slots.volume), np.nan)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of empty slices
        level = np.nanmean(log_volume, 1, keepdims=True)
    shape = log_volume - level
    usual = _trailing(shape, window)

    def everywhere(values: Bars) -> Bars:
        rows = pd.DataFrame(
            np.where(members[:, None], values, np.nan).reshape(-1, members.shape[1])
        )
        return rows.median(axis=1).to_numpy().reshape(len(values), -1, 1)

    shapes = [_trailing(shape, days) - usual for days in (120, 5, 1)]
    levels = [_trailing(level, days) - _trailing(level, window) for days in (120, 5, 1)]
    found = [*shapes, *map(everywhere, shapes[:2])]
    found += [_trailing(shape, 40, "median") - usual, everywhere(usual) - usual]
    found += [*levels, everywhere(levels[2]), shapes[2][:, -1:]]
    return (np.broadcast_to(values, shape.shape) for values in found)


def _whole_days(slots: Slots) -> Bool[np.ndarray, "day 1 1"]:
    """Those that are over, and no shorter than most of the days before them."""
    count = pd.Series(slots.finished.sum(1))
    is_whole = count >= count.rolling(20, min_periods=1).median()
    return (is_whole.to_numpy() & (slots.finished == slots.exists).all(1))[:, None, None]


def _trailing(values: Bars, days: int, statistic: str = "mean") -> Bars:
    earlier = pd.DataFrame(values.reshape(len(values), -1)).shift()
    return earlier.rolling(days, min_periods=1).agg(statistic).to_numpy().reshape(values.shape)
