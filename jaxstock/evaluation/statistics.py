"""95% intervals and tests for the mean of a metric. With too few values there is none."""

import numpy as np
from jaxtyping import Float
from scipy import special

Interval = tuple[float, float] | None
_Z_95 = 1.959964


def bootstrap_interval(values: Float[np.ndarray, " phase"], draws: int = 1000) -> Interval:
    """Resamples independent values, such as the means of the phases."""
    if len(values) < 2:
        return None
    means = np.random.default_rng(0).choice(values, (draws, len(values))).mean(1)
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def overlap_lags(horizon: int) -> int:
    """Bartlett's weights fade out, so they must reach well past the labels' overlap."""
    return 4 * horizon


def newey_west_interval(values: Float[np.ndarray, " day"], lags: int) -> Interval:
    """For daily values whose labels overlap: autocovariances count with Bartlett's weights."""
    if len(values) <= 2 * lags:
        return None
    margin = _Z_95 * _newey_west_error(values, lags)
    return float(values.mean() - margin), float(values.mean() + margin)


def t_test(values: Float[np.ndarray, " phase"]) -> float:
    """The two-sided p-value of a mean of zero. On differences it is the paired test."""
    return _p_value(values.mean(), values.std(ddof=1) / np.sqrt(len(values)), len(values) - 1)


def newey_west_test(values: Float[np.ndarray, " day"], lags: int) -> float:
    if len(values) <= 2 * lags:
        return np.nan
    return _p_value(values.mean(), _newey_west_error(values, lags), len(values) // lags)


def holm(p_values: Float[np.ndarray, " test"]) -> Float[np.ndarray, " test"]:
    """Holm's correction for making several tests. NaN is no test."""
    order, corrected = (
        np.argsort(p_values)[: np.isfinite(p_values).sum()],
        np.full(len(p_values), np.nan),
    )
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(
        max=1
    )
    return corrected


def _p_value(mean: float, error: float, degrees: int) -> float:
    return float(2 * special.stdtr(degrees, -abs(mean) / max(error, 1e-12)))


def _newey_west_error(values: Float[np.ndarray, " day"], lags: int) -> float:
    residuals = values - values.mean()
    variance = residuals @ residuals
    for lag in range(1, lags + 1):
        variance += 2 * (1 - lag / (lags + 1)) * (residuals[lag:] @ residuals[:-lag])
    return float(np.sqrt(variance) / len(values))
