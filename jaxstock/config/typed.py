"""A checked config, as typed settings that can make its tasks."""

import abc
import contextlib
import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, TypeAlias

from jaxstock.features.bars import BAR_SHAPE
from jaxstock.features.expressions import Features
from jaxstock.features.risk_panel import RISK_LOOKBACK
from jaxstock.features.settings import DataSettings, days_read
from jaxstock.features.volume.earnings import EARNINGS_FIELDS
from jaxstock.features.volume.features import CONTEXT_LOOKBACK
from jaxstock.features.volume.slots import VolumeSettings
from jaxstock.market.as_of.catalogue import DAYS_TO_EARNINGS
from jaxstock.market.as_of.settings import TableSettings
from jaxstock.market.market import Market
from jaxstock.market.news import NewsSettings
from jaxstock.market.sessions import SessionSettings
from jaxstock.market.simulator import SimulationSettings
from jaxstock.models import Model
from jaxstock.models.ensemble import Ensemble
from jaxstock.models.forecaster import Estimator, Forecaster
from jaxstock.models.ranker import Ranker, RankingEstimator
from jaxstock.models.risk.jump_diffusion import RiskSettings
from jaxstock.portfolio.fills import BacktestSettings
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.tasks.phases import PhaseSettings
from jaxstock.tasks.ranking.prepared import Dataset
from jaxstock.tasks.ranking.task import RankingTask
from jaxstock.tasks.risk.task import RiskTask
from jaxstock.tasks.volume.task import VolumeTask
from jaxstock.training.trainer import TrainSettings

OwnModel: TypeAlias = Model | type[Model]

Datasets: TypeAlias = Callable[[Market, DataSettings], Dataset]

# What the checkpoints of a run's tasks are called.
MAIN = "seed"
RISK = "risk"
OWN = "own:"  # before the class in `model.name`


@dataclasses.dataclass(frozen=True)
class Settings(abc.ABC):
    """A checked config. A setting that it leaves out, as an older run's may, takes its default."""

    config: dict[str, Any]
    name: str
    model: Model
    phases: PhaseSettings
    train: TrainSettings
    sessions: SessionSettings
    simulation: SimulationSettings
    tables: TableSettings
    task: ClassVar[Literal["ranking", "volume"]]

    @property
    def members(self) -> "Mapping[str, Settings]":
        """The models that are fitted, by the name of their checkpoints."""
        return {MAIN: self}

    @property
    def own_model(self) -> Model | None:
        """The one among them that is the user's."""
        models = self.members.values()
        return next((one.model for one in models if one.is_own), None)

    @property
    def is_own(self) -> bool:
        return bool(self.config["model"]["name"].startswith(OWN))

    @property
    def model_code(self) -> str | None:
        """A digest of a user's own model class, if Python can show its source."""
        if self.own_model is not None:
            with contextlib.suppress(OSError, TypeError):
                return hashlib.sha256(inspect.getsource(type(self.own_model)).encode()).hexdigest()
        return None

    @property
    @abc.abstractmethod
    def inputs(self) -> DataSettings | VolumeSettings:
        """The section that says what is read of a market."""

    @property
    @abc.abstractmethod
    def lookback(self) -> int:
        """The days of bars that a forecast reads."""

    @property
    def purge(self) -> int:
        """The days that a label reaches past its own."""
        return 0

    @property
    def members_only(self) -> bool:
        return self.inputs.members_only

    @property
    def formulas(self) -> list[Features]:
        """All that a study computes."""
        return [self.inputs.formulas]

    @property
    def required_fields(self) -> list[str]:
        """The fields that the user's data must have."""
        return list(dict.fromkeys(name for one in self.formulas for name in one.required))

    def fields_in(self, market: Market) -> list[str]:
        """Those of the market's own fields that a formula reads."""
        wanted = dict.fromkeys([*self.required_fields, *self.optional_fields])
        return [name for name in wanted if name in market.features]

    @property
    def feature_texts(self) -> dict[str, str]:
        members = (one.inputs.formulas.texts for one in self.members.values())
        return {name: text for texts in members for name, text in texts.items()}

    @property
    def field_days(self) -> int:
        """The days of the user's own fields that one day's features read."""
        return max(days_read(one.of_own_fields) for one in self.formulas)

    @property
    def market_key(self) -> tuple:
        """Settings with the same key open the same market."""
        fields = (*self.required_fields, None, *self.optional_fields)
        return self.sessions, self.simulation, self.tables, self.inputs.universe, fields

    @property
    def optional_fields(self) -> list[str]:
        return list(dict.fromkeys(name for one in self.formulas for name in one.optional))


@dataclasses.dataclass(frozen=True)
class RankingSettings(Settings):
    task = "ranking"
    model: Ranker | RankingEstimator | Ensemble
    data: DataSettings
    backtest: BacktestSettings
    portfolio: PortfolioSettings
    risk: RiskSettings
    blended: "dict[str, RankingSettings]" = dataclasses.field(default_factory=dict)

    @property
    def inputs(self) -> DataSettings:
        return self.data

    @property
    def members(self) -> "Mapping[str, RankingSettings]":
        return self.blended or {MAIN: self}

    @property
    def ranker(self) -> Ranker | RankingEstimator:
        assert not isinstance(self.model, Ensemble), "only an ensemble's members are rankers"
        return self.model

    @property
    def lookback(self) -> int:
        members = self.members.values()
        days = [one.data.lookback + one.ranker.feature_context for one in members]
        rankers = [one.ranker for one in members]
        days += [one.context + (days_read(BAR_SHAPE) if one.reads_bars else 1) for one in rankers]
        return max(*days, RISK_LOOKBACK * self.risk.enabled)

    @property
    def purge(self) -> int:
        return max(one.data.purge for one in (self, *self.members.values()))

    @property
    def formulas(self) -> list[Features]:
        members = [one.data for one in self.members.values()]
        found = [part for data in members for part in (data.formulas, data.neutral_factors)]
        return [*found, *filter(None, [self.data.condition])]

    @property
    def optional_fields(self) -> list[str]:
        of_risk = [DAYS_TO_EARNINGS] * (self.risk.enabled and self.risk.earnings)
        return list(dict.fromkeys([*super().optional_fields, *of_risk]))

    def for_given_scores(self) -> "RankingSettings":
        """Scores that are made already need the universe, and no field of a feature or a label."""
        blank = dict.fromkeys(("features", "extra_features", "own_features", "neutral_to"), "")
        data = dataclasses.replace(self.data, **blank)  # type: ignore[arg-type]
        return dataclasses.replace(self, data=data, risk=RiskSettings())

    def ranking_tasks(self, market: Market, datasets: Datasets = Dataset) -> dict[str, RankingTask]:
        shared = functools.cache(datasets)

        def dataset(data: DataSettings) -> Dataset:
            usual = self.data
            common = dataclasses.replace(data, labels=usual.labels, extra_labels=usual.extra_labels)
            return shared(market, common).relabelled(data)

        return {
            name: RankingTask(dataset(one.data), one.ranker, one.train)
            for name, one in self.members.items()
        }

    def risk_task(self, market: Market) -> RiskTask:
        seed = self.train.first_seed
        return RiskTask(market, self.risk, self.data, seed, self.phases.train_months)


@dataclasses.dataclass(frozen=True)
class VolumeStudySettings(Settings):
    task = "volume"
    model: Forecaster | Estimator
    volume: VolumeSettings
    news: NewsSettings

    @property
    def inputs(self) -> VolumeSettings:
        return self.volume

    @property
    def lookback(self) -> int:
        context = max(CONTEXT_LOOKBACK, days_read(self.volume.formulas) + 1)
        return max(2 * self.volume.window + 1, context * self.model.reads_context)

    @property
    def reads_earnings(self) -> bool:
        """If the data has them."""
        return self.volume.earnings and self.model.reads_context

    @property
    def optional_fields(self) -> list[str]:
        earnings = EARNINGS_FIELDS if self.reads_earnings else ()
        return list(dict.fromkeys([*super().optional_fields, *earnings]))

    def volume_task(self, market: Market, embeddings: int = 0) -> VolumeTask:
        volume = dataclasses.replace(self.volume, earnings=self.reads_earnings)
        return VolumeTask(market, self.model, volume, self.news, self.train, embeddings)
