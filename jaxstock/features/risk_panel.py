"""What the risk model reads. Nothing is ranked, since risk is a matter of size."""

import itertools
from typing import NamedTuple, cast

import numpy as np
from jaxtyping import Bool, Float

from jaxstock.features.expressions import compute_grids, parse_features
from jaxstock.features.padding import pad_stocks, padded_floats
from jaxstock.features.panel import stacked
from jaxstock.features.scaling import Scaling, fit_scaling, jump_threshold
from jaxstock.features.sets import risk
from jaxstock.market.as_of.catalogue import DAYS_TO_EARNINGS
from jaxstock.market.market import Market, Mask

RISK_LOOKBACK = cast(int, parse_features("risk").lookback)  # the same at every horizon

_SCALING_DAYS = 200


class RiskPanel(NamedTuple):
    features: Float[np.ndarray, "day feature stock"]
    scale: Float[np.ndarray, "day stock"]
    returns: Float[np.ndarray, "day stock"]
    universe: Bool[np.ndarray, "day stock"]


class RiskFitted(NamedTuple):
    scaling: Scaling
    jump_threshold: Float[np.ndarray, ""]


def build_risk_panel(
    market: Market, universe: Mask, horizon: int, earnings: bool = False
) -> RiskPanel:
    """With `earnings`, it reads their dates if the market has them."""
    texts = [risk.formulas(horizon)]
    if earnings and DAYS_TO_EARNINGS in market.features:
        texts.append(risk.earnings_formulas(horizon))
    features = parse_features("\n".join([*texts, "scale = _scale"]))
    grids = compute_grids(features, market, universe)
    bounded = (np.where(np.abs(grid) < 1e4, grid, np.nan) for grid in grids)
    count = len(features) - 1
    # The features are logarithms and ratios, for which three digits are plenty.
    return RiskPanel(
        stacked(itertools.islice(bounded, count), count, market, np.float16),
        pad_stocks(next(grids), risk.NEW_LISTING_SCALE, np.float32),
        padded_floats(market.returns()),
        pad_stocks(universe, False),
    )


def fit_risk_window(panel: RiskPanel, days: range, recent_days: int) -> RiskFitted:
    """The threshold is that of the window's last days, or a crisis long past would set it."""
    sampled = slice(days.start, days.stop, max(len(days) // _SCALING_DAYS, 1))
    recent = days[-recent_days:]
    return RiskFitted(
        fit_scaling(
            panel.features[sampled].astype(np.float32), panel.universe[sampled], tail=0.002
        ),
        jump_threshold(panel.returns[recent], panel.universe[recent]),
    )
