"""A ridge regression for the shape of a day: each slot's log volume less the day's mean.

A network that learns slot by slot spends itself on the day's level, whose errors are far larger,
and its shape is noisy. So its forecasts keep their level, and take most of their shape from here.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxstock.models.revision import Curves

_RIDGE = 30.0
_OWN_SHARE = 0.3  # of the shape, which stays the model's own
_LARGEST = 0.75  # a block trade says nothing of other days


class ShapeInputs(NamedTuple):
    """A feature `of_slot` has one weight for all slots, and any other has one for each."""

    of_slot: Float[np.ndarray, "day slot feature stock"]
    of_day: Float[np.ndarray, "day feature stock"]
    planned: Bool[np.ndarray, "day slot stock"]  # as far as the evening before can tell

    def of(self, slot: int) -> Float[np.ndarray, "day stock feature"]:
        return np.concatenate([self.of_slot[:, slot], self.of_day], 1, dtype=float).swapaxes(1, 2)


def fit_shape(inputs: ShapeInputs, surprise: Curves) -> Float[np.ndarray, "slot feature"]:
    _, slots, shared, _ = inputs.of_slot.shape
    own = inputs.of_day.shape[1]
    places = np.c_[
        np.tile(np.arange(shared), (slots, 1)), shared + np.arange(slots * own).reshape(slots, own)
    ]
    known = inputs.planned & ~np.isnan(surprise)
    shape = _centred(surprise, known).clip(-_LARGEST, _LARGEST)
    gram = _RIDGE * np.eye(shared + slots * own)
    moments = np.zeros(len(gram))
    for slot, at in enumerate(places):
        rows = inputs.of(slot)[known[:, slot]]
        gram[np.ix_(at, at)] += rows.T @ rows
        moments[at] += rows.T @ shape[:, slot][known[:, slot]]
    return np.linalg.solve(gram, moments)[places]


def reshaped(
    forecast: Curves, inputs: ShapeInputs, weights: Float[np.ndarray, "slot feature"]
) -> Curves:
    shape = np.stack([inputs.of(slot) @ own for slot, own in enumerate(weights)], 1)
    return forecast + (1 - _OWN_SHARE) * _centred(shape - forecast, inputs.planned)


def _centred(curves: Curves, where: Bool[np.ndarray, "day slot stock"]) -> Curves:
    total = np.where(where, curves, 0).sum(1, keepdims=True)
    return curves - total / where.sum(1, keepdims=True).clip(min=1)
