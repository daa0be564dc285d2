"""The task of forecasting the law of the coming returns, beside any ranking."""

import functools
from collections.abc import Sequence

import numpy as np

from jaxstock.evaluation.risk import pinball_loss
from jaxstock.features.padding import padded_floats
from jaxstock.features.risk_panel import RiskFitted, RiskPanel, build_risk_panel, fit_risk_window
from jaxstock.features.settings import DataSettings
from jaxstock.market.market import Market, forward_returns
from jaxstock.models.risk.jump_diffusion import QUANTILES, JumpDiffusion, RiskSettings
from jaxstock.tasks.phases import Phase
from jaxstock.tasks.risk.objective import RiskObjective
from jaxstock.tasks.task import Columns, Task
from jaxstock.training.trainer import TrainSettings

_EPOCHS = 10


class RiskTask(Task):
    """It has one seed. The jump threshold is that of a training window's last `recent_months`."""

    prepared_type = RiskFitted

    def __init__(
        self, market: Market, risk: RiskSettings, data: DataSettings, seed: int, recent_months: int
    ) -> None:
        train = TrainSettings(
            seeds=1,
            first_seed=seed,
            epochs=_EPOCHS,
            steps_per_epoch=-(-risk.steps // _EPOCHS),
            learning_rate=risk.learning_rate,
            weight_decay=risk.weight_decay,
            selection="averaging",
        )
        super().__init__(market, train)
        self.model = JumpDiffusion(risk.width, data.horizon)
        self.earnings = risk.earnings
        self.data = data
        self.recent_months = recent_months

    @functools.cached_property
    def panel(self) -> RiskPanel:
        universe = self.market.universe(self.data.members_only)
        return build_risk_panel(self.market, universe, self.data.horizon, self.earnings)

    def prepare(self, phases: Sequence[Phase]) -> list[RiskFitted]:
        yearly = self.market.days(0, phases[0].train.stop).periods_per_year
        recent = round(self.recent_months / 12 * yearly)
        return [fit_risk_window(self.panel, phase.train, recent) for phase in phases]

    def objective(self, prepared: Sequence[RiskFitted], validation_rows: int = 0) -> RiskObjective:
        return RiskObjective(self.model, validation_rows)

    def score(self, forecasts: Columns, rows: range) -> float:
        """The quantiles' mean pinball loss, negated."""
        returns = padded_floats(forward_returns(self.market.close, self.data.horizon)[rows])
        known = self.panel.universe[rows] & ~np.isnan(returns)
        losses = [
            pinball_loss(forecasts[name][known], returns[known], level)
            for name, level in QUANTILES.items()
        ]
        return -float(np.mean(losses))
