"""Watching a run's live forecasts."""

import dataclasses
import functools
import logging
from pathlib import Path

import pandas as pd

from jaxstock.api.result_folder import MONITOR, claim_folder, write_result
from jaxstock.config.typed import OwnModel
from jaxstock.io.folders import Source
from jaxstock.io.options import Reading
from jaxstock.market.as_of.catalogue import Tables
from jaxstock.market.notes import with_recent_warnings
from jaxstock.report import html
from jaxstock.report import monitor as report
from jaxstock.report.charts import Charts, styled
from jaxstock.report.notebook import Displayed
from jaxstock.report.tables import Json, Page
from jaxstock.runs.inputs import Inputs
from jaxstock.runs.monitor import monitor_run
from jaxstock.runs.run import FinishedRun
from jaxstock.runs.screening.likeness import require_like_training

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Monitor(Displayed):
    metrics: Json  # as in `metrics.json`
    table: pd.DataFrame  # the figures of each logged day that has an outcome
    page: Page  # the verdict and the tables, as text

    @functools.cached_property
    def charts(self) -> Charts:
        """The report's Plotly figures, by name."""
        return styled(report.charts(self.metrics, self.table.set_index("date")))

    @property
    def _brief(self) -> Page:
        return self.page


def monitor(
    run: FinishedRun | str | Path,
    data: Source,
    out: str | Path | None = None,
    *,
    sectors: Source | None = None,
    membership: Source | None = None,
    actions: Source | None = None,
    tables: Tables | None = None,
    reading: Reading | None = None,
    model: OwnModel | None = None,
) -> Monitor:
    """Sets a run's logged forecasts against their outcomes and its study, and measures drift.

    Args:
        run: A run or its folder.
        data: The bars, up to today.
        out: A folder for `report.html`, `metrics.json` and `live_figures.csv`.
        sectors: A table of `ticker` and `sector`.
        membership: A table of `ticker`, `start` and `end`.
        actions: A table of splits, dividends and delistings.
        tables: The tables known as of a date that the run's formulas read.
        reading: What the files leave ambiguous.
        model: Your own model's class, if the run was trained with one.

    Returns:
        The `metrics`, with `refit_due` and its `reasons`; a `table` of each day; and the `charts`.
    """
    folder = claim_folder(out, MONITOR)
    run = run if isinstance(run, FinishedRun) else FinishedRun(run, model)
    inputs = Inputs(data, sectors, membership, None, reading, actions, tables)
    market = inputs.market(run.saved.settings, measured=False)
    require_like_training(run.saved, market)
    metrics, daily = monitor_run(run, market)
    for note in (*with_recent_warnings(market, run.lookback).notes, *metrics["notes"]):
        log.warning(note)
    result = Monitor(metrics, daily.rename_axis("date").reset_index(), report.page(metrics))
    if folder:
        page = html.render("monitor", result.page, metrics, result.charts)
        write_result(folder, MONITOR, metrics, [result.table], page)
    return result
