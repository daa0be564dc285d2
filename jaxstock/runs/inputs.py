"""Opening the market that a config asks for, and planning its study."""

import dataclasses
from typing import NamedTuple

from jaxstock.config.typed import (
    MAIN,
    RISK,
    Datasets,
    RankingSettings,
    Settings,
    VolumeStudySettings,
)
from jaxstock.errors import require
from jaxstock.features.expressions import explaining_missing
from jaxstock.features.universes import restricted
from jaxstock.io.folders import Source
from jaxstock.io.options import Reading
from jaxstock.market.as_of.catalogue import Tables
from jaxstock.market.as_of.size import MARKET_CAP
from jaxstock.market.loading import load_market, with_benchmark, with_sessions_and_news
from jaxstock.market.market import Market
from jaxstock.market.simulator import simulate
from jaxstock.runs.ensemble_study import EnsembleStudy
from jaxstock.runs.ranking_study import RankingStudy
from jaxstock.runs.study import Study
from jaxstock.runs.volume_study import VolumeStudy
from jaxstock.tasks.ranking.prepared import Dataset
from jaxstock.tasks.task import Task


class Inputs(NamedTuple):
    data: Source | None = None
    sectors: Source | None = None
    membership: Source | None = None
    news: Source | None = None
    reading: Reading | None = None
    actions: Source | None = None
    tables: Tables | None = None
    benchmark: Source | None = None
    benchmark_weights: Source | None = None

    def market(self, settings: Settings, measured: bool = True) -> Market:
        """The user's market or, without data, the simulated one.

        A ranking that is to be `measured` or traded also gets the market cap and the benchmark.
        """
        size = [MARKET_CAP] if measured and settings.task == "ranking" else []
        data = self.data
        news = self.news
        if data is None:
            tables: tuple = self.sectors, self.membership, self.news, self.actions, self.tables
            tables += self.benchmark, self.benchmark_weights
            require(not settings.required_fields, "Your own features need bars as `data`.")
            require(
                all(table is None for table in tables),
                "Sectors, membership, news, actions, tables and a benchmark need bars as `data`.",
            )
            simulation = simulate(**dataclasses.asdict(settings.simulation))
            market = simulation.market()
            data = simulation.bars
            news = simulation.news
        else:
            with explaining_missing(settings.required_fields):
                market = load_market(
                    data,
                    self.sectors,
                    self.membership,
                    settings.sessions,
                    self.reading,
                    settings.required_fields,
                    self.actions,
                    optional=list(dict.fromkeys([*settings.optional_fields, *size])),
                    tables=self.tables,
                    table_settings=settings.tables,
                )
            if size:
                given = self.benchmark, self.benchmark_weights
                market = with_benchmark(market, data, *given, self.reading or Reading())
        if isinstance(settings, VolumeStudySettings):
            return with_sessions_and_news(market, data, news, settings.sessions, self.reading)
        assert isinstance(settings, RankingSettings)
        return restricted(market, settings.data.condition) if settings.data.condition else market


def tasks_of(settings: Settings, market: Market) -> dict[str, Task]:
    """All that a study of these settings fits, by the names of the checkpoints."""
    if isinstance(settings, VolumeStudySettings):
        return {MAIN: settings.volume_task(market)}
    assert isinstance(settings, RankingSettings)
    risk = {RISK: settings.risk_task(market)} if settings.risk.enabled else {}
    return {**settings.ranking_tasks(market), **risk}


def plan_study(settings: Settings, market: Market, datasets: Datasets = Dataset) -> Study:
    if isinstance(settings, VolumeStudySettings):
        return VolumeStudy(settings, market)
    assert isinstance(settings, RankingSettings)
    study = EnsembleStudy if settings.blended else RankingStudy
    return study(settings, market, datasets)
