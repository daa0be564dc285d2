"""Evaluating volume forecasts on a study's tests."""

import dataclasses
from typing import Any, NamedTuple

import pandas as pd

from jaxstock.config.typed import MAIN, VolumeStudySettings
from jaxstock.errors import caution, require
from jaxstock.evaluation import volume as evaluation
from jaxstock.market.market import QUARTER, Market, Mask
from jaxstock.ops.graph import Graph
from jaxstock.runs.study import Fits, Results, Study, marked
from jaxstock.runs.volume_curve import REVISIONS, CurveStudy
from jaxstock.tasks.phases import PhaseSettings
from jaxstock.tasks.task import Columns, Request, mean_of
from jaxstock.tasks.volume.tables import outcome_table, published
from jaxstock.tasks.volume.task import VolumeTask

WITHIN_DAY = (
    "Each slot's forecast reads that day's earlier bars, so these figures hold only for "
    "forecasts that are made again as each slot begins."
)
_MEAN = -1  # the seed by which the seeds' mean goes


class Tested(NamedTuple):
    """The forecasts of all phases beside their outcomes, as `evaluation.volume` reads them."""

    rows: pd.DataFrame  # the seeds' mean, in the test windows
    by_seed: dict[int, pd.DataFrame]
    validation: pd.DataFrame  # the seeds' mean
    attended: pd.DataFrame
    curves: CurveStudy


class VolumeExhibits(NamedTuple):
    rows: pd.DataFrame  # as in `Tested`
    graph: Graph  # of the last phase
    tickers: pd.Index


class VolumeStudy(Study):
    settings: VolumeStudySettings
    task: VolumeTask

    def __init__(self, settings: VolumeStudySettings, market: Market) -> None:
        require(market.has_volumes, f"{market.source} has no volume, so none can be forecast.")
        stated = settings
        settings = _with_phases_that_fit(stated, market)
        super().__init__(settings, market, {MAIN: settings.volume_task(market)})
        if settings is not stated:
            phases = settings.phases
            self.notes.append(
                f"The history is short, so phases.train_months is {phases.train_months}, "
                f"phases.validation_months {phases.validation_months} and phases.test_months "
                f"{phases.test_months}."
            )
        if settings.volume.draws_curve(market):
            self.tables.append(REVISIONS)
            if (days := len(self.phases[0].train)) < QUARTER:
                note = f"A curve that is learned from {days} days may be worse than the trailing"
                self.notes.append(caution(f"{note} profile. Give some months of bars."))
        if market.news is None and settings.model.reads_news:
            self.notes.append("There is no news, so the model trains and forecasts without it.")
        if market.members is not None and settings.members_only:
            self._require_members(market.members)
        elif market.members is not None:
            self.notes.append("volume.universe is `all`, so the membership is not used.")
        if self._reads_own_day:
            note = (
                "With volume.within_day, predictions.parquet reads each day's earlier bars. Its "
                "accuracy is the `within_day` figure, and not that of a forecast made on the "
                "evening before."
            )
            self.notes.append(caution(note))

    def outcomes(self) -> pd.DataFrame:
        return outcome_table(self.task.targets, self.market, self.task.rows(self.test_days))

    def evaluate(self, fits: Fits) -> Results:
        """The headline figures read no bar of the target's day, whatever the model learned from."""
        settings = self.settings
        threshold = settings.volume.threshold
        curve = settings.volume.curve
        as_trained = day_ahead = self._tested(self.task, fits)
        within_day = None
        if self._reads_own_day:
            volume = dataclasses.replace(settings.volume, within_day=False, curve=False)
            task = dataclasses.replace(settings, volume=volume).volume_task(self.market)
            day_ahead = self._tested(task, fits)
            within_day = {"note": WITHIN_DAY} | evaluation.summary(as_trained.rows, threshold)

        checked = as_trained.validation
        errors = (checked["surprise"] - checked["forecast"]).groupby(checked["phase"])
        smearing = errors.apply(evaluation.mean_over_median)

        def for_users(rows: pd.DataFrame) -> pd.DataFrame:
            parts = [
                published(part, self.task.targets, self.market, curve, smearing.get(phase))
                for phase, part in rows.groupby("phase")
            ]
            return marked(pd.concat(parts, ignore_index=True), self.market)

        validation = evaluation.by_phase(day_ahead.validation, threshold).assign(smearing=smearing)
        reads_news = self.market.news is not None and settings.model.reads_news
        cutoff = settings.news.cutoff if reads_news else None
        metrics = {
            "information": {"bars": "previous close", "news": cutoff},
            **evaluation.summary(day_ahead.rows, threshold),
            "within_day": within_day,
            **evaluation.analyses(day_ahead.rows, threshold),
            "validation": validation.reset_index().to_dict("records"),
            "seeds": [
                {"seed": seed} | evaluation.over_phases(evaluation.by_phase(rows, threshold))
                for seed, rows in day_ahead.by_seed.items()
            ],
            "headlines": evaluation.most_attended(day_ahead.attended, day_ahead.rows),
        }
        tables = {
            "predictions": for_users(as_trained.rows),
            "validation": for_users(as_trained.validation),
        }
        if REVISIONS in self.tables:
            tables[REVISIONS] = as_trained.curves.table()
            metrics["curve"] = as_trained.curves.metrics()
        graph = fits[MAIN][self.phases[-1]][0].prepared.graph
        return Results(tables, metrics, VolumeExhibits(day_ahead.rows, graph, self.market.tickers))

    @property
    def _reads_own_day(self) -> bool:
        volume = self.settings.volume
        later_slots = self.market.intraday is not None and volume.slots != "1"
        return later_slots and volume.within_day and self.settings.news.cutoff == "open"

    def _require_members(self, members: Mask) -> None:
        for phase in self.phases:
            for days in (phase.train, phase.validation, phase.test):
                first, last = self.market.dates[[days[0], days[-1]]]
                require(
                    members[days].any(),
                    f"{self.market.source}: no stock is a member from {first:%Y-%m-%d} to "
                    f"{last:%Y-%m-%d}. Check the membership file, or set volume.universe=all.",
                )

    def _tested(self, task: VolumeTask, fits: Fits) -> Tested:
        tests = []
        validations = []
        attended = []
        curves = CurveStudy(task)
        for phase, seeds in fits[MAIN].items():
            within = task.rows(range(phase.validation.start, phase.test.stop))
            forecasts = task.predict([Request(fit, within) for fit in seeds])
            by_seed = {_MEAN: mean_of(forecasts)} | dict(zip(task.seeds, forecasts, strict=True))
            if REVISIONS in self.tables and "surprise" in by_seed[_MEAN]:
                by_seed[_MEAN] = curves.add(phase, seeds, by_seed[_MEAN])
            graph = seeds[0].prepared.graph
            rows = pd.concat(
                outcome_table(task.targets, self.market, within, columns, graph).assign(seed=seed)
                for seed, columns in by_seed.items()
            ).assign(phase=phase.number)
            tested = rows["date"] >= self.market.dates[phase.test.start]
            tests.append(rows[tested])
            validations.append(rows[~tested & (rows["seed"] == _MEAN)])
            attended.append(_attended(task, by_seed[_MEAN], task.rows(phase.test)))

        tables = dict(iter(pd.concat(tests, ignore_index=True).groupby("seed")))
        mean = tables.pop(_MEAN)
        validation = pd.concat(validations, ignore_index=True)
        return Tested(mean, tables, validation, pd.concat(attended), curves)


def _with_phases_that_fit(settings: VolumeStudySettings, market: Market) -> VolumeStudySettings:
    """Few people have three years of intraday bars, so the default windows shrink to fit."""
    phases = settings.phases
    names = ("train_months", "validation_months", "test_months")
    usual = [getattr(PhaseSettings, name) for name in names]
    first = max(market.dates[0], pd.Timestamp(phases.train_start or market.dates[0]))
    months = (pd.Period(phases.end or market.dates[-1], "M") - first.to_period("M")).n + 1
    is_default = [getattr(phases, name) for name in names] == usual and not phases.is_one_split
    if market.intraday is None or not is_default or not len(usual) <= months < sum(usual):
        return settings
    later = [max(round(months * length / sum(usual)), 1) for length in usual[1:]]
    lengths: dict[str, Any] = dict(zip(names, (months - sum(later), *later), strict=True))
    config = settings.config | {"phases": settings.config["phases"] | lengths}
    return dataclasses.replace(
        settings, config=config, phases=dataclasses.replace(phases, **lengths)
    )


def _attended(task: VolumeTask, forecasts: Columns, test: range) -> pd.DataFrame:
    """The attention that each stock paid to its headlines, from forecasts that end on the test."""
    targets = task.targets
    if "attention" not in forecasts or targets.headlines is None:
        return pd.DataFrame()
    shares = targets.headlines.shares(forecasts["attention"][-len(test) :], test)
    labels = targets.labels(test).iloc[shares.pop("target")].reset_index(drop=True)
    return labels.assign(ticker=task.market.tickers[shares.pop("stock")], **shares)
