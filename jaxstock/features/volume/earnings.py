"""What the dates of earnings releases say about a day's volume, as known on its eve."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxstock.market.as_of.catalogue import DAYS_SINCE_EARNINGS, DAYS_TO_EARNINGS
from jaxstock.market.market import Grid, Market, Mask

EARNINGS_FIELDS = (DAYS_TO_EARNINGS, DAYS_SINCE_EARNINGS)
EARNINGS_FEATURES = 14
EARNINGS_DAYS = 270  # four releases, however they drift


def has_earnings(market: Market) -> bool:
    return all(name in market.features for name in EARNINGS_FIELDS)


def earnings_features(market: Market, surprise: Grid, members: Mask) -> Iterator[pd.DataFrame]:
    """For each of the market's days and the next. A *reaction* is the first session on a release.

    `surprise` is one slot's log volume less its trailing mean, on those days.
    """
    blank = np.full(len(market.tickers), np.nan)
    to, since = (
        pd.DataFrame(np.vstack([blank, market.features[name]])) for name in EARNINGS_FIELDS
    )
    reacts = to == 1
    reacted = since == 0
    yield from (reacts, to == 2, to == 3, to > 3)
    yield from (reacted, since == 1, (since >= 2) & (since < 5))
    yield since.isna()  # the table may lack a stock
    yield np.exp(-since / 10)  # the trailing mean still holds the reaction

    # Some stocks' volume doubles on a release, and others' hardly moves.
    yesterday = pd.DataFrame(surprise).shift()
    usual = yesterday.where(reacted).rolling(EARNINGS_DAYS, min_periods=1).mean()
    yield from (usual.where(reacts), usual.where(to == 2), yesterday.where(reacted))
    for days in (reacts, reacted):
        share = days.where(members).mean(axis=1).to_numpy(float)
        yield pd.DataFrame(np.broadcast_to(share[:, None], members.shape))
