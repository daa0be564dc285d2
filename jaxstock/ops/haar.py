"""The latest Haar coefficients of each day's window: equations (34)-(36)."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def haar_filters(
    spans: Sequence[int], window: int, *, details: bool = False
) -> Float[np.ndarray, "scale window"]:
    """Weights on a window's days, oldest first.

    A span's approximation is the mean of its newest days. Its detail is the mean of their newer
    half less that of their older half; the middle day of an odd span is in neither.
    """
    age = np.arange(window)[::-1]
    filters = [(age < span) / span for span in spans]
    if details:
        for span in (span for span in spans if span > 1):
            half = span // 2
            filters.append(((age < half) * 1.0 - ((age >= span - half) & (age < span))) / half)
    return np.stack(filters).astype(np.float32)


def filter_windows(
    series: Float[Array, "channel day+window-1 stock"], filters: Float[np.ndarray, "scale window"]
) -> Float[Array, "channel scale day stock"]:
    """Applies each filter to every complete window, as one banded matrix product."""
    channels, length, stocks = series.shape
    scales, window = filters.shape
    days = length - window + 1
    band = np.stack([np.pad(filters, ((0, 0), (day, days - 1 - day))) for day in range(days)], 1)
    # Repeating the band for each channel spares two transposes of the much larger series.
    bands = jnp.broadcast_to(band.reshape(-1, length), (channels, scales * days, length))
    return (bands @ series).reshape(channels, scales, days, stocks)
