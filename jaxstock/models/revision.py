"""Revising a day's volume forecasts by the errors of its first slots, and their intervals.

An error is log volume less its forecast from the evening before. `seen` counts the slots that
are over. Any volume model can be revised so, since only its errors are read.
"""

import warnings
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Float

Curves = Float[np.ndarray, "day slot stock"]  # NaN where there is nothing

LEVELS = np.array([1, *range(5, 100, 5), 99]) / 100
_SIGNALS = ("last", "mean", "first", "market_last", "market_mean")
_QUANTILES = [f"q{100 * level:02.0f}" for level in LEVELS]
_RIDGE = 1.0  # a few dozen rows' worth, so that a tiny market is hardly revised
_LARGEST_ERROR = 3.0  # twenty times the forecast. A misprint must not set the rest of the day.


class Revision(NamedTuple):
    weights: Float[np.ndarray, "seen slot signal"]
    # Of the error that is left, in units of `spread`:
    quantiles: Float[np.ndarray, "seen slot level"]
    smearing: Float[np.ndarray, " seen"]
    lag: float = 0.0  # of an order behind the curve, which is fitted and kept with the rest

    def as_table(self) -> pd.DataFrame:
        seen, position = np.indices(self.weights.shape[:2]).reshape(2, -1)
        values = np.concatenate([self.weights, self.quantiles], 2)[seen, position]
        table = pd.DataFrame(values, columns=[*_SIGNALS, *_QUANTILES])
        return table.assign(
            seen=seen, position=position, smearing=self.smearing[seen], lag=self.lag
        )

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        slots = table["seen"].nunique()
        grids = (table[list(names)].to_numpy() for names in (_SIGNALS, _QUANTILES))
        weights, quantiles = (grid.reshape(slots, slots, -1) for grid in grids)
        return cls(weights, quantiles, table["smearing"].to_numpy()[::slots], table["lag"].iloc[0])


def spread(std: Curves) -> Curves:
    """Errors grow with a slot's trailing std, though more slowly, since that is itself noisy."""
    return np.sqrt(std)


def signals(errors: Curves, seen: int) -> Float[np.ndarray, "day stock signal"]:
    """What the first `seen` slots say of the rest, for the stock and for the median stock."""
    if not seen:
        return np.zeros((len(errors), errors.shape[2], len(_SIGNALS)))
    known = errors[:, :seen].clip(-_LARGEST_ERROR, _LARGEST_ERROR)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of empty slices
        mean = np.nanmean(known, 1)
        last, first = (np.where(np.isnan(known[:, at]), mean, known[:, at]) for at in (-1, 0))
        market = [np.nanmedian(own, 1, keepdims=True) for own in (last, mean)]
    return np.nan_to_num(np.stack(np.broadcast_arrays(last, mean, first, *market), 2))


def fit_weights(errors: Curves) -> Float[np.ndarray, "seen slot signal"]:
    """A ridge regression of each later slot's error on the signals, for each number of slots."""
    slots = errors.shape[1]
    weights = np.zeros((slots, slots, len(_SIGNALS)))
    for seen in range(1, slots):
        found = signals(errors, seen)
        for slot in range(seen, slots):
            known = ~np.isnan(errors[:, slot])
            rows = found[known]
            later = errors[:, slot][known].clip(-_LARGEST_ERROR, _LARGEST_ERROR)
            gram = rows.T @ rows + _RIDGE * np.eye(len(_SIGNALS))
            weights[seen, slot] = np.linalg.solve(gram, rows.T @ later)
    return weights


def correction(weights: Float[np.ndarray, "seen slot signal"], errors: Curves, seen: int) -> Curves:
    """What to add to each forecast of log volume. It is zero for the slots that are over."""
    return np.einsum("sk,dnk->dsn", weights[seen], signals(errors, seen))


def error_quantiles(errors: Curves, std: Curves) -> Float[np.ndarray, "slot level"]:
    """About their mean, which says more of the window's weeks than of those to come."""
    scaled = (errors / spread(std)).swapaxes(0, 1).reshape(errors.shape[1], -1)
    frame = pd.DataFrame(scaled.T)
    return (frame - frame.mean()).quantile(LEVELS).to_numpy().T


def share_below(values: Curves, quantiles: Float[np.ndarray, "slot level"], std: Curves) -> Curves:
    """The chance that the error is below each value, within the outermost `LEVELS`."""
    scaled = (values / spread(std)).swapaxes(0, 1)
    pairs = zip(scaled, quantiles, strict=True)
    return np.stack([np.interp(own, known, LEVELS) for own, known in pairs], 1)
