"""95% intervals and tests for the mean of a metric. With too few values there is none.

The libraries are imported where they are used, since `predict` and `trade` would wait for them.
"""

import numpy as np
from jaxtyping import Float
from scipy import special

Interval = tuple[float, float] | None
Z_95 = 1.959964


def bootstrap_interval(values: Float[np.ndarray, " phase"], draws: int = 1000) -> Interval:
    """Resamples independent values, such as the means of the phases."""
    from scipy.stats import bootstrap

    if len(values) < 2:
        return None
    drawn = bootstrap((values,), np.mean, n_resamples=draws, method="percentile", rng=0)
    return drawn.confidence_interval


def overlap_lags(horizon: int) -> int:
    """Bartlett's weights fade out, so they must reach well past the labels' overlap."""
    return 4 * horizon


def newey_west_interval(values: Float[np.ndarray, " day"], lags: int) -> Interval:
    """For daily values whose labels overlap: autocovariances count with Bartlett's weights."""
    if len(values) <= 2 * lags:
        return None
    margin = Z_95 * newey_west_error(values, lags)
    return float(values.mean() - margin), float(values.mean() + margin)


def newey_west_error(values: Float[np.ndarray, " day"], lags: int) -> float:
    from statsmodels.stats.sandwich_covariance import S_hac_simple

    return np.sqrt(S_hac_simple(values - values.mean(), lags).item()) / len(values)


def t_test(values: Float[np.ndarray, " phase"]) -> float:
    """The two-sided p-value of a mean of zero. On differences it is the paired test."""
    return _p_value(values.mean(), values.std(ddof=1) / np.sqrt(len(values)), len(values) - 1)


def newey_west_test(values: Float[np.ndarray, " day"], lags: int) -> float:
    if len(values) <= 2 * lags:
        return np.nan
    return _p_value(values.mean(), newey_west_error(values, lags), len(values) // lags)


def holm(p_values: Float[np.ndarray, " test"]) -> Float[np.ndarray, " test"]:
    """Holm's correction for making several tests. NaN is no test."""
    from statsmodels.stats.multitest import multipletests

    corrected = p_values.copy()
    if (made := np.isfinite(p_values)).any():
        corrected[made] = multipletests(p_values[made], method="holm")[1]
    return corrected


def _p_value(mean: float, error: float, degrees: int) -> float:
    return float(2 * special.stdtr(degrees, -abs(mean) / max(error, 1e-12)))
