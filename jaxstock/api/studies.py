"""Training one model or a sweep of them, refitting, and opening what they leave."""

import contextlib
import functools
import logging
import re
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from jaxstock.api.run import Run, write_report
from jaxstock.config.loading import ConfigSource, load_settings
from jaxstock.config.typed import OwnModel, Settings
from jaxstock.errors import require_choice
from jaxstock.io.folders import Source
from jaxstock.io.options import Reading
from jaxstock.market.as_of.catalogue import Tables
from jaxstock.market.notes import with_recent_warnings
from jaxstock.report.progress import training_progress
from jaxstock.runs.folder import RunFolder
from jaxstock.runs.identity import study_identity
from jaxstock.runs.inputs import Inputs, plan_study
from jaxstock.runs.refit import Refit, refit
from jaxstock.runs.run import FinishedRun
from jaxstock.runs.study import Results, Study
from jaxstock.runs.sweep import Sweep
from jaxstock.tasks.ranking.prepared import Dataset
from jaxstock.training import hosts

log = logging.getLogger(__name__)


def train(
    config: ConfigSource,
    data: Source | None = None,
    out: str | Path | None = None,
    *,
    sectors: Source | None = None,
    membership: Source | None = None,
    news: Source | None = None,
    actions: Source | None = None,
    tables: Tables | None = None,
    benchmark: Source | None = None,
    benchmark_weights: Source | None = None,
    reading: Reading | None = None,
    overrides: Mapping[str, Any] | None = None,
    model: OwnModel | None = None,
    progress: bool = True,
) -> Run:
    """Runs a walk-forward study and writes its run folder.

    Args:
        config: A preset's name, a config file, or a ConfigDict or dict of settings. Rankers that
            are joined by `+`, as in `levyhyper+ridge`, make an ensemble.
        data: Bars, as a file, a folder, a long or wide DataFrame, or a dict of them by ticker.
            Without it, a simulated market.
        out: The run folder. By default it is under `runs/`, named after the config and the data.
            If it holds part of the same study, the finished fits are kept.
        sectors: A table of `ticker` and `sector`.
        membership: A table of `ticker`, `start` and `end`.
        news: A table of `timestamp`, `ticker` and `headline`, for volume.
        actions: A table of splits, dividends, delistings and rulings on doubtful moves.
        tables: Tables known as of a date, such as fundamentals, besides the data folder's: a
            path, a DataFrame, or a list or dict of them.
        benchmark: An index's `date` and `close`.
        benchmark_weights: Its `date`, `ticker` and `weight`.
        reading: What the files leave ambiguous.
        overrides: Settings to change, such as `{"train.seeds": 5}`.
        model: Your own model, as a class or an instance, in place of the config's. An ensemble
            gains it as one more member.
        progress: Whether to show progress on standard error.
    """
    settings = load_settings(config, overrides, model)
    inputs = Inputs(
        data, sectors, membership, news, reading, actions, tables, benchmark, benchmark_weights
    )
    market = inputs.market(settings)
    return Run(_run_study(plan_study(settings, market), out, progress), model)


def sweep(
    config: str | Path | Mapping[str, Any],
    data: Source | None = None,
    out: str | Path = "runs/sweep",
    *,
    sectors: Source | None = None,
    membership: Source | None = None,
    news: Source | None = None,
    actions: Source | None = None,
    tables: Tables | None = None,
    benchmark: Source | None = None,
    benchmark_weights: Source | None = None,
    reading: Reading | None = None,
    overrides: Mapping[str, Any] | None = None,
    only: Collection[str] | None = None,
    progress: bool = True,
) -> list[Run]:
    """Tunes and studies each model of a sweep, in `out/NAME`. What is finished is not repeated.

    Args:
        config: A sweep's name, a file with `get_config()`, or the dict that it returns.
        data: The bars. This and the next six are as for `train`.
        sectors: A table of `ticker` and `sector`.
        membership: A table of `ticker`, `start` and `end`.
        news: A table of `timestamp`, `ticker` and `headline`.
        actions: A table of splits, dividends and delistings.
        tables: Tables known as of a date.
        benchmark: An index's `date` and `close`.
        benchmark_weights: Its `date`, `ticker` and `weight`.
        reading: What the files leave ambiguous.
        out: The folder of the runs and of their trials.
        overrides: Settings to change for every model.
        only: The names of the models to run. By default, all.
        progress: Whether to show progress on standard error.
    """
    plan = Sweep.load(config, overrides)
    folder = Path(out).expanduser()
    for name in only or ():
        require_choice("--only", name, [entry.name for entry in plan.models])
    inputs = Inputs(
        data, sectors, membership, news, reading, actions, tables, benchmark, benchmark_weights
    )
    markets = {}
    datasets = functools.lru_cache(1)(Dataset)  # the next model often reads the same

    def study_of(settings: Settings) -> Study:
        key = settings.market_key
        if key not in markets:
            markets[key] = inputs.market(settings)
        return plan_study(settings, markets[key], datasets)

    def say(line: str) -> None:
        if progress:
            print(line, file=sys.stderr, flush=True)

    needed = set(only or (entry.name for entry in plan.models))
    for entry in reversed(plan.models):
        needed |= {entry.like} if entry.name in needed else set()
    chosen: dict[str, Settings] = {}
    told: set[str] = set()
    runs = []
    for entry in (entry for entry in plan.models if entry.name in needed):
        settings = chosen[entry.name] = plan.choose(entry, chosen, study_of, folder, say)
        if not only or entry.name in only:
            say(f"{entry.name}: the study")
            runs.append(Run(_run_study(study_of(settings), folder / entry.name, progress, told)))
    return runs


def update(
    run: FinishedRun | str | Path,
    data: Source,
    *,
    sectors: Source | None = None,
    membership: Source | None = None,
    news: Source | None = None,
    actions: Source | None = None,
    tables: Tables | None = None,
    reading: Reading | None = None,
    model: OwnModel | None = None,
    progress: bool = True,
) -> Refit:
    """Fits a run's models again on newer data, for use from its last day on. Earlier ones stay.

    Args:
        run: A finished run, or its folder.
        data: The bars, with their history. This and the next five are as for `train`.
        sectors: A table of `ticker` and `sector`.
        membership: A table of `ticker`, `start` and `end`.
        news: A table of `timestamp`, `ticker` and `headline`.
        actions: A table of splits, dividends and delistings.
        tables: Tables known as of a date.
        reading: What the files leave ambiguous.
        model: Your own model's class, if the run was trained with one.
        progress: Whether to show progress on standard error.

    Returns:
        The refit's `phase`, `date` and `train` window, and the history that was `restated`.

    Raises:
        NoNewData: If the run has been fitted to these bars already.
    """
    run = run if isinstance(run, FinishedRun) else FinishedRun(run, model)
    settings = run.training_settings()
    inputs = Inputs(data, sectors, membership, news, reading, actions, tables)
    market = inputs.market(settings, measured=False)
    for note in with_recent_warnings(market, run.lookback).notes:
        log.warning(note)
    with training_progress(progress) as on_progress:
        return refit(run, settings, market, on_progress)


def load_run(path: str | Path, model: OwnModel | None = None) -> Run:
    """Opens a finished run folder. No code from it is executed.

    Args:
        path: The folder.
        model: Your own model's class, if the run was trained with one and is to predict.
    """
    return Run(path, model)


def _run_study(
    study: Study, out: str | Path | None, progress: bool, told: set[str] | None = None
) -> Path:
    """`told` collects the notes that have been logged, so that a sweep gives each once."""
    settings = study.settings
    manifest = study.manifest()
    identity = study_identity(settings, manifest.data.fingerprint, manifest.sources)
    name = re.sub(r"[^\w-]", "_", settings.name)
    folder = RunFolder(Path(f"runs/{name}-{identity[:8]}" if out is None else out).expanduser())
    hosts.require_agreement(identity, "The processes have different settings or data.")
    told = set() if told is None else told
    with contextlib.ExitStack() as held:
        with hosts.together():
            if hosts.is_leader():
                held.enter_context(folder.claim(settings.config, manifest))
        simulated = ["No data was given, so this study runs on a simulated market."]
        for note in simulated * study.market.simulated + study.notes:
            if note not in told:
                log.warning(note)
                told.add(note)
        if study.is_finished_in(folder):
            log.warning("%s already holds this study.", folder.path)
            return folder.path
        with training_progress(progress and hosts.is_leader()) as on_progress:
            results = study.results(study.fit(folder, on_progress))
        with hosts.together():
            if hosts.is_leader():
                _write(folder, study, results)
    return folder.path


def _write(folder: RunFolder, study: Study, results: Results) -> None:
    for name, table in results.tables.items():
        folder.write_table(name, table)
    if cost := study.cost():
        folder.write_json("cost.json", cost)
    write_report(folder, study.settings.config, results.metrics, results.exhibits)
    folder.write_json("metrics.json", results.metrics)  # last: it marks the run as finished
