"""How well forecasts of quantiles and of jumps came true."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from jaxstock.market.as_of.catalogue import DAYS_TO_EARNINGS
from jaxstock.market.market import Grid, Market, forward_returns, lagged
from jaxstock.models.risk.jump_diffusion import QUANTILES

Column = Float[np.ndarray, " row"]

_BINS = 10


def pinball_loss(quantiles: Column, returns: Column, level: float) -> float:
    from sklearn.metrics import mean_pinball_loss  # here, since `predict` would wait for it

    return float(mean_pinball_loss(returns, quantiles, alpha=level)) if len(returns) else np.nan


def area_under_curve(chances: Column, happened: Bool[np.ndarray, " row"]) -> float:
    """The chance that a row with the event was given more of it than one without."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(happened, chances)) if 0 < happened.sum() < len(chances) else np.nan


def largest_coming_move(market: Market, horizon: int) -> Grid:
    moves = pd.DataFrame(np.nan_to_num(np.abs(market.returns())))
    return lagged(moves.rolling(horizon).max().to_numpy(), -horizon)


def assess_risk(
    forecasts: Mapping[str, Grid],
    market: Market,
    phases: pd.Series,
    thresholds: Mapping[int, float],
    horizon: int,
) -> dict[str, Any]:
    """Means over the phases. `phases` has each test day's number, by the day's index."""
    returns = forward_returns(market.close, horizon)[phases.index]
    moves = largest_coming_move(market, horizon)[phases.index]
    day, stock = np.nonzero(~np.isnan(returns + forecasts["q05"][phases.index]))
    rows = pd.DataFrame({name: grid[phases.index][day, stock] for name, grid in forecasts.items()})
    rows = rows.assign(phase=phases.to_numpy()[day], actual=returns[day, stock])
    rows["jumped"] = moves[day, stock] > rows["phase"].map(thresholds)
    if rows.empty:
        return {}
    around_earnings = {}
    if (waits := market.features.get(DAYS_TO_EARNINGS)) is not None:
        wait = waits[phases.index][day, stock]
        exposed = rows[(wait > 0) & (wait <= horizon)]
        breached = {
            f"below_{name}": (exposed["actual"] < exposed[name]).mean() for name in QUANTILES
        }
        around_earnings = {"earnings": {"rows": len(exposed)} | breached}
    by_phase = [
        {"phase": phase, "threshold": thresholds[phase]} | _figures(own)
        for phase, own in rows.groupby("phase")
    ]
    tenth = rows["jump_probability"].rank(pct=True).mul(_BINS).clip(upper=_BINS - 0.5) // 1
    calibration = rows.groupby(tenth).agg(
        forecast=("jump_probability", "mean"), observed=("jumped", "mean"), rows=("jumped", "size")
    )
    return pd.DataFrame(by_phase).drop(columns="phase").mean().to_dict() | {
        "phases": by_phase,
        "calibration": calibration.to_dict("records"),
        **around_earnings,
    }


def daily_volatility(forecasts: Mapping[str, Grid], horizon: int) -> Grid | float:
    """That of a normal with the same central 90%, or NaN without such forecasts."""
    width = forecasts.get("q95", np.nan) - forecasts.get("q05", np.nan)
    return width / (2 * NormalDist().inv_cdf(0.95) * np.sqrt(horizon))


def _figures(rows: pd.DataFrame) -> dict[str, float]:
    actual = rows["actual"]
    breached = rows[actual < rows["q05"]].mean()
    losses = [pinball_loss(rows[name], actual, level) for name, level in QUANTILES.items()]
    return {
        "pinball": np.mean(losses),
        **{f"below_{name}": np.mean(actual < rows[name]) for name in QUANTILES},
        "jump_auc": area_under_curve(rows["jump_probability"], rows["jumped"]),
        "jump_rate": rows["jumped"].mean(),
        "jump_probability": float(rows["jump_probability"].mean()),
        "shortfall": breached["actual"],
        "expected_shortfall": breached.get("expected_shortfall", np.nan),
    }
