"""A walk-forward study of any task: fit each phase and seed, then forecast and evaluate."""

import abc
import importlib.metadata
import platform
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

import jaxstock
from jaxstock.config.typed import Settings
from jaxstock.errors import caution
from jaxstock.evaluation.summary import without_nan
from jaxstock.features.expressions import notes_on
from jaxstock.market.market import Market
from jaxstock.runs.fitting import fit_missing, missing_fits, restore_fits
from jaxstock.runs.folder import RunFolder
from jaxstock.runs.identity import sources_of
from jaxstock.runs.manifest import DataRecord, FitRecord, Manifest, Period, PhaseRecord
from jaxstock.runs.restatements import history_table
from jaxstock.runs.screening.coverage import bar_minutes, coverage_table, suspended_share
from jaxstock.tasks.phases import Phase, final_phase, make_phases
from jaxstock.tasks.task import Columns, Fit, Request, Task, mean_of

Fits = dict[str, dict[Phase, list[Fit]]]  # by task and phase, one for each seed

_PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "pandas")


class Results(NamedTuple):
    tables: dict[str, pd.DataFrame]
    metrics: dict[str, Any]
    exhibits: Any  # what the report draws besides the metrics


class Study(abc.ABC):
    def __init__(self, settings: Settings, market: Market, tasks: dict[str, Task]) -> None:
        self.settings = settings
        self.market = market
        self.tasks = tasks
        self.main, self.task = next(iter(tasks.items()))  # whose training the report shows
        self.phases = make_phases(market.dates, settings.phases, settings.purge)
        self.tables = ["predictions", "validation", "outcomes", "coverage", "history"]
        cautions = (note for one in settings.formulas for note in notes_on(one, market))
        on_data = market.notes_until(market.dates[self.test_days[-1]])
        self.notes = list(dict.fromkeys([*on_data, *cautions, *self._unlearned_fields()]))
        if (count := len(self.phases)) < settings.phases.count and not settings.phases.is_one_split:
            self.notes.append(
                f"The history has room for {count} of the {settings.phases.count} phases."
            )

    @property
    def test_days(self) -> range:
        return range(self.phases[0].test.start, self.phases[-1].test.stop)

    @property
    def trial_days(self) -> range:
        return self.phases[0].validation

    def phases_of(self, task: Task) -> list[Phase]:
        """With the final fit, if there is one."""
        validates = task.train.selection == "early_stopping"
        final = final_phase(
            self.market.dates, self.phases[-1], self.settings.phases, self.settings.purge, validates
        )
        return [*self.phases, *([final] if final else [])]

    def is_finished_in(self, folder: RunFolder) -> bool:
        missing = [
            missing_fits(folder, name, task, self.phases_of(task))
            for name, task in self.tasks.items()
        ]
        written = all(map(folder.has_table, self.tables)) and (folder.path / "report.html").exists()
        return folder.finished and written and not any(missing)

    def fit(self, folder: RunFolder, on_progress: Callable[[float, int], None]) -> Fits:
        """Trains and saves what the folder lacks, and returns the phases' fits as it holds them.

        Evaluating what was saved, not what is in memory, makes `predict` agree by construction.
        """
        phases = {name: self.phases_of(task) for name, task in self.tasks.items()}
        fit_missing(folder, self.tasks, phases, on_progress)
        fits = {}
        for name, task in self.tasks.items():
            saved = {one: restore_fits(folder, name, task, one.number) for one in phases[name]}
            fits[name] = {phase: saved[phase] for phase in self.phases}
        return fits

    def results(self, fits: Fits) -> Results:
        tables, metrics, exhibits = self.evaluate(fits)
        tables["outcomes"] = self.outcomes()
        tables["coverage"] = coverage_table(self.market, self.settings)
        tables["history"] = history_table(self.market)
        training = [
            {"phase": phase.number, "seed": seed, "kept_epoch": int(fit.weights.epoch)}
            | {name: values.tolist() for name, values in fit.history.items()}
            for phase, seeds in fits[self.main].items()
            for seed, fit in zip(self.task.seeds, seeds, strict=True)
        ]
        metrics = {"simulated": self.market.simulated} | metrics | {"training": training}
        return Results(tables, without_nan(metrics), exhibits)

    @abc.abstractmethod
    def evaluate(self, fits: Fits) -> Results:
        """With the `predictions` and the `validation` forecasts among the tables."""

    @abc.abstractmethod
    def outcomes(self) -> pd.DataFrame:
        """What came to pass in the tests, so that runs can be compared without their data."""

    def trial(self) -> float:
        """Fits the first phase and scores its validation, which precedes every test."""
        rows = self.task.rows(self.trial_days)
        return self.task.score(self.first_validation(self.task), rows)

    def first_validation(self, task: Task) -> Columns:
        first = self.phases[0]
        keys = [(first, seed) for seed in task.seeds]
        fits = task.fit(self.phases_of(task), keys, lambda _: None)
        return mean_of(task.predict([Request(fit, task.rows(self.trial_days)) for fit in fits]))

    def cost(self) -> dict[str, Any] | None:
        """Of one fit, if any was trained just now."""
        task = self.task
        if not task.training.seconds:
            return None
        device_bytes = task.training.device_bytes
        days = max(len(phase.test) for phase in self.phases)
        return {
            "device": f"{jax.local_devices()[0].device_kind} ({platform.machine()})",
            "epoch_seconds": task.training.median(),
            "days_per_epoch": device_bytes and task.train.steps_per_epoch * task.train.block_days,
            "inference_ms_per_day": task.inference.median(per=days / 1e3),
            "peak_megabytes": device_bytes and device_bytes / 1e6,
        }

    def manifest(self) -> Manifest:
        dates = self.market.dates

        def period(days: range) -> Period:
            return Period(dates[days[0]], dates[days[-1]])

        phases = [
            PhaseRecord(
                phase=phase.number,
                days_before_test=phase.test.start,
                train=period(phase.train),
                validation=period(phase.validation),
                test=period(phase.test),
            )
            for phase in self.phases
        ]
        last = self.phases_of(self.task)[-1]
        final = FitRecord(phase=last.number, days_before_test=len(dates), train=period(last.train))
        return Manifest(
            versions=package_versions(),
            task=self.settings.task,
            model_code=self.settings.model_code,
            sources=sources_of(self.settings),
            seeds=list(self.task.seeds),
            features=self.settings.feature_texts,
            tables=self.tables,
            phases=phases,
            final=None if last.test else final,
            data=data_record(self.market, self.settings, self.notes),
        )

    def _unlearned_fields(self) -> Iterator[str]:
        for name in self.settings.fields_in(self.market):
            known = ~np.isnan(self.market.features[name]).all(1)
            if count := sum(not known[phase.train].any() for phase in self.phases):
                yield caution(
                    f"${name} is blank on every training day in {count} of the {len(self.phases)} "
                    "phases, so it has no effect on their tests."
                )


def package_versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return versions | {"jaxstock": jaxstock.__version__}


def data_record(market: Market, settings: Settings, notes: list[str]) -> DataRecord:
    return DataRecord(
        source=market.source,
        simulated=market.simulated,
        fingerprint=market.fingerprint(),
        dates=Period(market.dates[0], market.dates[-1]),
        intraday=market.intraday is not None,
        bar_minutes=bar_minutes(market),
        adjusted=market.has_adjusted,
        opens=market.has_opens,
        ranges=market.has_ranges,
        volumes=market.has_volumes,
        membership=market.members is not None,
        suspended=suspended_share(market.traded),
        headlines=0 if market.news is None else len(market.news),
        fields=settings.fields_in(market),
        notes=notes,
        repairs=market.repairs.astype({"date": "str"}).to_dict("records"),
        tickers=list(market.tickers),
        sectors=list(market.sectors) if market.sectors else None,
    )


def marked(table: pd.DataFrame, market: Market) -> pd.DataFrame:
    return table.assign(simulated=True) if market.simulated else table
