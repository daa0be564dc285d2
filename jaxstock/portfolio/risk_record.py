"""A portfolio's forecasts of its own active risk, corrected by how the earlier ones came out.

An optimiser seeks out the risk that its model misses, and a score's luck is a risk that no factor
holds. So the plain model falls short, by an amount that only the portfolio's own record shows.
"""

import collections

from jaxstock.portfolio.benchmark import Benchmark
from jaxstock.portfolio.factor_model import FactorModel
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.policy import ByStock
from jaxstock.portfolio.simulator import Period

USUAL_SCALE = 1.4  # of the variance, as on the development data

_PRIOR_DAYS = 40
_RETENTION = 0.5 ** (1 / 126)
_OUTLIER = 100  # a squared return, in its forecast variances


class RiskRecord:
    def __init__(
        self, model: FactorModel, benchmark: Benchmark, fills: Fills, scale: float = USUAL_SCALE
    ) -> None:
        self.model = model
        self.benchmark = benchmark
        self.fills = fills
        self.variances: list[float] = []  # as forecast for each period
        self._total = scale * _PRIOR_DAYS
        self._days = float(_PRIOR_DAYS)
        self._pending: collections.deque[tuple[int, float]] = collections.deque()

    def scale(self, day: int) -> float:
        """For the model's variance, from the periods that had ended by that close."""
        while self._pending and self._pending[0][0] <= day:
            self._total = _RETENTION * self._total + self._pending.popleft()[1]
            self._days = _RETENTION * self._days + 1
        return max(self._total / self._days, 0.5)

    def variance(self, day: int, active: ByStock) -> float:
        """Of a day's return against the benchmark."""
        own = self.scale(day) * self.model.on(day).variance(active)
        return own + self.benchmark.unexplained(day)

    def book(self, period: Period) -> None:
        active = period.after - self.benchmark.at_fill(period.day, self.fills)
        self.variances.append(self.variance(period.day, active))
        if (modelled := self.model.on(period.day).variance(active)) > 1e-12:
            surprise = min((active @ period.returns) ** 2 / modelled, _OUTLIER)
            self._pending.append((period.day + self.fills.delay + 1, surprise))
