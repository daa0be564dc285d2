"""Scores from a ranking's run folder."""

import statistics

import numpy as np
import pandas as pd

from jaxstock.config.typed import MAIN, RISK, RankingSettings
from jaxstock.errors import require
from jaxstock.features.expressions import Features
from jaxstock.features.risk_panel import RISK_LOOKBACK
from jaxstock.io.dates import Date
from jaxstock.market.completeness import require_finished_bars
from jaxstock.market.market import QUARTER, Grid, Market
from jaxstock.models.ensemble import blend
from jaxstock.runs.fitting import restore_fits
from jaxstock.runs.ranking_study import score_table
from jaxstock.runs.saved import SavedRun, find_day
from jaxstock.runs.screening.lookback import StockMask
from jaxstock.runs.screening.screening import Needs, stocks_to_leave_out
from jaxstock.tasks.ranking.prepared import RankingPrepared
from jaxstock.tasks.ranking.task import RankingTask
from jaxstock.tasks.risk.calibrating import calibrate_later
from jaxstock.tasks.task import Columns, Fit, Request, mean_of


def forecast_ranking(
    saved: SavedRun[RankingSettings], market: Market, date: Date | None, days: int = 1
) -> pd.DataFrame:
    """The scores of a day, and with the same weights those of the `days` up to it."""
    settings = saved.settings
    day = len(market.dates) - 1 if date is None else find_day(market.dates, date, market.source)
    phase = saved.phase_for(market.dates[day], market, day + 1, replay=date is not None)
    wanted = range(day + 1)[-days:]
    recent, rows = _with_history(market, wanted, settings.lookback)
    tasks = settings.ranking_tasks(recent)
    fits = {name: restore_fits(saved.folder, name, task, phase) for name, task in tasks.items()}

    seen = market.days(0, day + 1)
    universe = seen.universe(settings.members_only)
    screened = universe[-1] | _undecided(seen, settings.data.condition)
    nothing = f"{market.source}: no member traded on {seen.dates[-1]:%Y-%m-%d}"
    nothing += " that meets data.universe." if settings.data.condition else "."
    require(screened.any(), nothing)
    if day == len(market.dates) - 1:
        require_finished_bars(market, universe)
    needs = Needs(
        feature_days=max(one.model.feature_context for one in tasks.values()) + settings.field_days,
        headlines=False,
        wanted=screened,
        trained=next(iter(fits.values()))[0].prepared.trainable,
        phase=phase,
        replay=date is not None,
    )
    left_out = stocks_to_leave_out(saved, seen, needs)
    require(universe[-1].any(), nothing)

    scores = {name: _scores(saved, task, fits[name], rows) for name, task in tasks.items()}
    columns = {"score": _blended(saved, scores, phase) if settings.blended else scores[MAIN]}
    if settings.risk.enabled:
        columns |= forecast_risk(saved, market, phase, wanted)[0]
    table = score_table(market, wanted, phase, columns)
    table = table[~table["ticker"].isin(market.tickers[left_out])]
    table = table.sort_values(["date", "score"], ascending=False, kind="stable", ignore_index=True)
    table.attrs["left_out"] = list(market.tickers[left_out])
    return table


def _undecided(market: Market, condition: Features | None) -> StockMask:
    """Those that were in the universe of late, and may have left it only for a blank field."""
    blank = np.zeros(len(market.tickers), bool)
    if condition is None:
        return blank
    for name in market.features.keys() & {*condition.required, *condition.optional}:
        blank |= np.isnan(market.features[name][-1])
    members = True if market.members is None else market.members[-1]
    return blank & members & market.traded[-1] & market.universe(True)[-QUARTER:].any(0)


def _scores(saved: SavedRun, task: RankingTask, fits: list[Fit], rows: range) -> Grid:
    prepared = _carried_over(saved, task, fits[0].prepared)
    requests = [Request(fit._replace(prepared=prepared), rows) for fit in fits]
    return mean_of(task.predict(requests))["score"]


def _blended(saved: SavedRun, scores: dict[str, Grid], phase: int) -> Grid:
    """The final fit has no days left to validate on, so it takes the last phase's weights."""
    table = saved.folder.read_blend_weights()
    weights = table.loc[:phase, list(scores)].to_numpy()[-1]
    return blend(np.stack(list(scores.values())), weights)


def forecast_risk(
    saved: SavedRun[RankingSettings], market: Market, phase: int, days: range
) -> tuple[Columns, pd.DataFrame | None]:
    """With the table of calibration up to those days, if the run calibrates."""
    settings = saved.settings

    def uncalibrated(days: range) -> Columns:
        recent, rows = _with_history(market, days, RISK_LOOKBACK)
        task = settings.risk_task(recent)
        [fit] = restore_fits(saved.folder, RISK, task, phase)
        [columns] = task.predict([Request(fit, rows)])
        return {name: grid[:, : len(market.tickers)] for name, grid in columns.items()}

    if not settings.risk.calibrate:
        return uncalibrated(days), None
    table = saved.folder.read_table("calibration")
    start = saved.manifest.data.dates.first
    return calibrate_later(uncalibrated, days, market, settings.data.horizon, table, start)


def _with_history(market: Market, days: range, lookback: int) -> tuple[Market, range]:
    """The part of the market that forecasts of the days read, and their place in it."""
    start = max(days.start - 2 * lookback, 0)  # twice, so that averages forget where they started
    return market.days(start, days.stop), range(days.start - start, days.stop - start)


def _carried_over(saved: SavedRun, task: RankingTask, prepared: RankingPrepared) -> RankingPrepared:
    """A stock that had no sector joins the hyperedge of the one that it is given now."""
    known = saved.known_stocks(task.market)
    carried = task.carried_over(prepared, known)
    then = saved.manifest.data.sectors
    now = task.market.sectors_on(-1)
    if then and now:
        edges = pd.Series(prepared.edge_of[1, : len(then)], then)
        of_sector = (
            edges[edges >= 0].groupby(level=0).agg(statistics.mode).drop("", errors="ignore")
        )
        lacking = np.flatnonzero((known < 0) | (np.array(then)[known] == ""))
        carried.edge_of[1, lacking] = of_sector.reindex(np.array(now)[lacking], fill_value=-1)
    return carried
