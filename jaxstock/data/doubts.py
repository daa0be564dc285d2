"""Moves that are kept although they may not have happened. These rules may read later days."""

import numpy as np
import pandas as pd

from jaxstock.data import repairs
from jaxstock.data.moves import LARGE, beyond, nearer

SPLIT = "may be a split"
ADJUSTMENT = "may be a false adjustment"
MISPRINT = "may be a misprint"
UNIT = "may be a change of unit"
SUSPENSION = "follows a long suspension"
OTHER_COMPANY = "may be another company"

LONG_ABSENCE_DAYS = 80
_SAME_COMPANY = 1.25  # times its last close


def doubts_of(moves: pd.DataFrame, daily: bool) -> pd.Series:
    """Why each move is doubtful, or "". `removed` is what the repairs have taken from it."""
    opened, closed = (
        moves[price] * moves["step"] / moves["removed"] for price in ("open", "close")
    )
    surge = moves["volume"] * closed.clip(upper=1)

    def gaps(factor: float) -> pd.Series:
        return beyond(closed, factor) & (beyond(opened, factor) & ((opened > 1) == (closed > 1)))

    # Over a week, or without volume, moves the size of a small split are common.
    like_split = gaps(1.3 if daily else 1.8) & ~(surge > 6)
    like_split |= daily & gaps(1.8) & nearer(moves["later_volume"], 1 / closed)
    like_split |= daily & gaps(LARGE) & (surge < 2) & (moves["range"] < 1.1)
    like_split |= beyond(closed, 3) & ~(moves["volume"] > 5)

    back = repairs.reversals(moves)
    back = back[(like_split & beyond(closed, 1.8))[back.index]]
    back = back[~(moves["volume"][back] > 5).to_numpy()]
    is_spike = moves.index.isin([*back.index, *back])

    # Where long suspensions are a custom, as in China, most end near the price before them.
    is_absence = (moves["days"] > LONG_ABSENCE_DAYS) & (moves["sessions"] > 2)
    is_far = beyond(closed, _SAME_COMPANY)
    customary = (is_absence & ~is_far).sum() > max((is_absence & is_far).sum(), 1)

    unborne = repairs.is_unborne(moves) & (moves["removed"] == 1) & (moves["sessions"] <= 5)
    guessed = ~moves["declared"]
    reasons = {
        OTHER_COMPANY: guessed & is_absence & is_far & (not customary),
        SUSPENSION: guessed & is_absence & (is_far | (not customary)),
        UNIT: guessed & repairs.is_unit(closed),
        MISPRINT: guessed & is_spike & daily,
        SPLIT: (guessed & like_split) | (~guessed & (repairs.missed_splits(moves) != 1) & daily),
        ADJUSTMENT: guessed
        & daily
        & unborne
        & (beyond(moves["step"], 1.05) | repairs.is_discredited(moves)),
    }
    return pd.Series(np.select(list(reasons.values()), list(reasons), ""), moves.index, "str")


def were_real(moves: pd.DataFrame, ratios: pd.Series) -> pd.Series:
    """Of the repaired splits: volume spiked that day and did not stay up, as after news."""
    spiked = moves["volume"] > 2 * moves["later_volume"].clip(lower=1)
    stayed = nearer(moves["later_volume"], 1 / ratios)
    return (ratios < 1) & ~repairs.is_unit(ratios) & spiked & ~stayed
