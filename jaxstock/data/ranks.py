"""Ranks within each day."""

import numpy as np

from jaxstock.data.market import Grid, Mask


def daily_ranks(values: Grid, among: Mask) -> Grid:
    """The share of a day's chosen stocks below each value, ties counting half, less 0.5.

    A stock that is not chosen is placed among those that are and moves no other rank, so it has
    a comparable history on the day that it joins them. NaN stays NaN.
    """
    known = ~np.isnan(values)
    # NumPy's vectorised sort gives way to a much slower one when it meets a NaN.
    keys = np.where(known, values, np.inf)
    order = np.argsort(keys, axis=1)
    ordered = np.take_along_axis(keys, order, 1)
    counted = np.take_along_axis(among & known, order, 1)
    running = counted.cumsum(1, dtype=np.int32)
    total = running[:, -1:]

    changes = np.pad(ordered[:, 1:] != ordered[:, :-1], ((0, 0), (1, 1)), constant_values=True)
    below = np.maximum.accumulate(np.where(changes[:, :-1], running - counted, 0), 1)
    through = np.minimum.accumulate(np.where(changes[:, 1:], running, total)[:, ::-1], 1)[:, ::-1]
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, (below + through - total) / (2 * np.maximum(total, 1)), 1)
    return np.where(known, ranks, np.nan)
