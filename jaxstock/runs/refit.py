"""Fitting a run's models again on newer data, beside the earlier ones."""

import logging
import shutil
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from jaxstock.config.typed import RankingSettings, Settings
from jaxstock.errors import NoNewData, caution, require
from jaxstock.io import files
from jaxstock.market.completeness import require_whole_session
from jaxstock.market.market import Market
from jaxstock.runs.fitting import fit_missing
from jaxstock.runs.folder import RunFolder
from jaxstock.runs.identity import sources_of
from jaxstock.runs.inputs import tasks_of
from jaxstock.runs.manifest import FORMAT_VERSION, FitRecord, Manifest, Period
from jaxstock.runs.ranking_forecast import forecast_risk
from jaxstock.runs.restatements import describe_restatements, history_table, restatements
from jaxstock.runs.run import FinishedRun
from jaxstock.runs.saved import SavedRun
from jaxstock.runs.screening.coverage import coverage_table
from jaxstock.runs.study import data_record, package_versions
from jaxstock.runs.volume_curve import REVISIONS
from jaxstock.tasks.phases import Phase, refit_phase
from jaxstock.tasks.task import Task

log = logging.getLogger(__name__)


class Refit(NamedTuple):
    phase: int  # by which its forecasts are marked
    date: pd.Timestamp  # the data's last, from whose close on it is used
    train: Period
    restated: pd.DataFrame  # `date`, `ticker` and `field`, with what it `was` and is `now`


def refit(
    run: FinishedRun, settings: Settings, market: Market, on_progress: Callable[[float, int], None]
) -> Refit:
    """It is made in a draft, which keeps each fit, and serves only once that has been renamed."""
    with files.locked(run.path):
        earlier = run.fitted()[-1]
        market = earlier.as_trained(market)
        require_whole_session(market, market.universe(settings.members_only))
        restated = _restated(earlier, market)
        _require_new(earlier, market, restated)
        run.screened_forecast(earlier, market)  # what is too incomplete to forecast is so to fit

        tasks = tasks_of(settings, market)
        phases = {name: [_phase(run, earlier, settings, task)] for name, task in tasks.items()}
        [phase] = next(iter(phases.values()))
        tables = _tables(earlier, settings, market) | {"restated": restated}
        manifest = _manifest(earlier.manifest, settings, market, phase, list(tables))
        if manifest.sources != earlier.manifest.sources and earlier.manifest.sources:
            log.warning(caution("Your own code or weights have changed since the last fit."))

        draft = _draft(run, manifest)
        fit_missing(draft, tasks, phases, on_progress)
        for name, table in tables.items():
            draft.write_table(name, table)
        draft.path.rename(run.folder.refit(phase.number).path)
    return Refit(phase.number, market.dates[-1], manifest.newest_fit.train, restated)


def _restated(earlier: SavedRun, market: Market) -> pd.DataFrame:
    if "history" not in earlier.manifest.tables:
        log.warning("This run kept no record of its bars, so restatements show from now on only.")
        return pd.DataFrame(columns=["date", "ticker", "field", "was", "now"])
    rows = restatements(earlier.folder, market)
    if len(rows):
        note = "Earlier models may give other forecasts from it than they did."
        log.warning(caution(f"{describe_restatements(rows)} {note}"))
    return rows


def _require_new(earlier: SavedRun, market: Market, restated: pd.DataFrame) -> None:
    """The same days are worth a fit if they were restated, or if the study made no final one."""
    last = market.dates[-1]
    is_news = len(restated) or not earlier.manifest.final
    if last < earlier.last_day or (last == earlier.last_day and not is_news):
        raise NoNewData(
            f"There is no new data: {market.source} ends on {last:%Y-%m-%d}, and the run has the "
            f"bars up to {earlier.last_day:%Y-%m-%d} already."
        )


def _phase(run: FinishedRun, earlier: SavedRun, settings: Settings, task: Task) -> Phase:
    dates = task.market.dates
    study = run.folder.manifest
    number = earlier.manifest.newest_fit.phase + 1
    validates = task.train.selection == "early_stopping"
    first = study.phases[0].train.first
    phase = refit_phase(dates, number, first, settings.phases, settings.purge, validates)
    require(
        dates[0] <= study.data.dates.first or phase.train.start >= settings.lookback,
        f"{task.market.source} begins on {dates[0]:%Y-%m-%d}, which is too late for this run's "
        f"training window. Give the history from {study.data.dates.first:%Y-%m-%d} on, as for its "
        "study, or train a new run.",
    )
    return phase


def _tables(earlier: SavedRun, settings: Settings, market: Market) -> dict[str, pd.DataFrame]:
    """What forecasts need besides the checkpoints."""
    tables = {"coverage": coverage_table(market, settings), "history": history_table(market)}
    for name in ("weights", REVISIONS):  # which need validation, so they stay the study's
        if name in earlier.manifest.tables:
            tables[name] = earlier.folder.read_table(name)
    if isinstance(settings, RankingSettings) and settings.risk.enabled:
        # By the earlier model, since the new one will have learned from these days.
        today = range(len(market.dates))[-1:]
        _, table = forecast_risk(earlier, market, earlier.manifest.newest_fit.phase, today)
        tables |= {} if table is None else {"calibration": table}
    return tables


def _manifest(
    earlier: Manifest, settings: Settings, market: Market, phase: Phase, tables: list[str]
) -> Manifest:
    train = Period(*market.dates[[phase.train[0], phase.train[-1]]])
    changes = {
        "format_version": FORMAT_VERSION,
        "versions": package_versions(),
        "model_code": settings.model_code,
        "sources": sources_of(settings),
        "tables": tables,
        "final": FitRecord(phase=phase.number, days_before_test=len(market.dates), train=train),
        "data": data_record(market, settings, list(market.notes)),
        "is_refit": True,
    }
    return earlier.model_copy(update=changes)


def _draft(run: FinishedRun, manifest: Manifest) -> RunFolder:
    """One that was cut off goes on if it is of the same data and code."""
    draft = RunFolder(run.path / "refits" / "draft")
    path = draft.path / "manifest.json"
    if not path.exists() or files.read_json(path) != manifest.model_dump(mode="json"):
        if draft.path.exists():
            shutil.rmtree(draft.path)
        draft.write_manifest(manifest)
    return draft
