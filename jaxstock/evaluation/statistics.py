"""95% intervals for the mean of a metric. Each is None when there are too few values."""

import numpy as np
from jaxtyping import Float

Interval = tuple[float, float] | None
_Z_95 = 1.959964


def bootstrap_interval(values: Float[np.ndarray, " phase"], draws: int = 1000) -> Interval:
    """Resamples independent values, such as the means of the phases."""
    if len(values) < 2:
        return None
    means = np.random.default_rng(0).choice(values, (draws, len(values))).mean(1)
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def newey_west_interval(values: Float[np.ndarray, " day"], lags: int) -> Interval:
    """For daily values whose labels overlap: autocovariances count with Bartlett's weights."""
    if len(values) <= 2 * lags:
        return None
    mean, residuals = values.mean(), values - values.mean()
    variance = residuals @ residuals
    for lag in range(1, lags + 1):
        variance += 2 * (1 - lag / (lags + 1)) * (residuals[lag:] @ residuals[:-lag])
    margin = _Z_95 * np.sqrt(variance) / len(values)
    return float(mean - margin), float(mean + margin)
