import chex
import numpy as np

from jaxstock.ops.haar import filter_windows, haar_filters


def test_approximations_and_details_of_every_window(random):
    series = random.normal(size=(2, 23, 3)).astype(np.float32)
    actual = filter_windows(series, haar_filters([1, 5, 20], 20, details=True))
    chex.assert_shape(actual, (2, 5, 4, 3))
    for day in range(4):
        window = series[:, day : day + 20]
        expected = [
            window[:, -1],
            window[:, -5:].mean(1),
            window.mean(1),
            window[:, -2:].mean(1) - window[:, -5:-3].mean(1),
            window[:, 10:].mean(1) - window[:, :10].mean(1),
        ]
        chex.assert_trees_all_close(actual[:, :, day], np.stack(expected, 1), atol=1e-5)
