"""A run's logged forecasts and its inputs, checked against its study; and whether to refit."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.config.typed import RankingSettings, VolumeStudySettings
from jaxstock.errors import caution
from jaxstock.evaluation import monitoring
from jaxstock.evaluation.statistics import overlap_lags
from jaxstock.evaluation.summary import without_nan
from jaxstock.features.expressions import Features, compute_grids, parse_features
from jaxstock.io.tickers import counted
from jaxstock.market.books import books_of
from jaxstock.market.market import MONTH, QUARTER, YEAR, Market
from jaxstock.market.outcomes import market_of_prices
from jaxstock.market.scores import own_scores
from jaxstock.runs.restatements import describe_restatements, restatements
from jaxstock.runs.run import FinishedRun
from jaxstock.runs.saved import SavedRun
from jaxstock.tasks.volume.tables import outcome_table

_SHIFTED = 0.25  # the usual threshold of the population stability index
_MANY_FEATURES = 0.2
_MANY_STOCKS = 0.1
_REFERENCE_DAYS = 3 * YEAR
_VIEWS_OF_VOLUME = """
volume_surprise = Log($split_volume / Ref(Mean($split_volume, 20), 1))
absolute_return = Abs($change)
range = $high / $low - 1
"""


class Monitored(NamedTuple):
    metrics: dict[str, Any]
    daily: pd.DataFrame  # the live figures, by date


def monitor_run(run: FinishedRun, market: Market) -> Monitored:
    """As of the market's last day."""
    today = market.dates[-1]
    saved = run.saved_on(today)
    market = saved.as_trained(market)
    settings = saved.settings
    logged = run.live
    live = _daily(saved, logged, market) if market.mask_of(logged).any() else pd.DataFrame()
    horizon = settings.data.horizon if isinstance(settings, RankingSettings) else 1
    figures = monitoring.against_study(live, _of_study(run, market), overlap_lags(horizon))
    fit = saved.manifest.newest_fit
    universe = market.universe(settings.members_only)
    logged_days = run.log.dates
    since = market.dates[market.dates >= logged_days.min()]
    metrics: dict[str, Any] = {
        "kind": "monitor",
        "name": run.config["name"],
        "source": market.source,
        "simulated": market.simulated or saved.manifest.data.simulated,
        "date": f"{today:%Y-%m-%d}",
        "model": {"phase": fit.phase, "trained_until": f"{fit.train.last:%Y-%m-%d}"},
        "refits": [f"{one.last_day:%Y-%m-%d}" for one in run.fitted()[1:]],
        "logged_days": len(logged_days),
        "unlogged_days": len(since.difference(logged_days)),
        "figures": figures,
        "drift": _drift(saved, market),
        "new_stocks": np.mean(saved.known_stocks(market)[universe[-1]] < 0),
        "notes": [],
    }
    if "history" in saved.manifest.tables and len(changed := restatements(saved.folder, market)):
        metrics["notes"].append(caution(describe_restatements(changed)))
    reasons = list(_reasons(saved, market, metrics))
    return Monitored(without_nan(metrics | {"refit_due": bool(reasons), "reasons": reasons}), live)


def _daily(saved: SavedRun, forecasts: pd.DataFrame, market: Market) -> pd.DataFrame:
    settings = saved.settings
    first = int(market.dates.searchsorted(forecasts["date"].min()))
    if isinstance(settings, VolumeStudySettings):
        start = max(first - 2 * settings.volume.window, 0)
        recent = dataclasses.replace(market.days(start, len(market.dates)), news=None)
        task = settings.volume_task(recent)
        outcomes = outcome_table(task.targets, recent, task.rows(range(len(recent.dates))))
        return monitoring.volume_days(forecasts, outcomes)
    return _of_ranking(settings, forecasts, books_of(market, first))


def _of_ranking(settings: RankingSettings, forecasts: pd.DataFrame, books: Market) -> pd.DataFrame:
    grids = own_scores("", forecasts, books).grids
    return monitoring.ranking_days(grids, books, settings.data.horizon, settings.data.label_lag)


def _of_study(run: FinishedRun, market: Market) -> pd.DataFrame:
    settings = run.saved.settings
    if "outcomes" not in run.folder.manifest.tables:
        return _daily(run.saved, run.predictions, market)
    if isinstance(settings, RankingSettings):
        return _of_ranking(settings, run.predictions, market_of_prices(run.outcomes(), ""))
    return monitoring.volume_days(run.predictions, run.outcomes())


def _drift(saved: SavedRun, market: Market) -> list[dict[str, Any]]:
    """Against the model's last years of training, as far as the data has them. The worst first."""
    train = saved.manifest.newest_fit.train
    stop = int(market.dates.searchsorted(train.last, "right"))
    lookback = saved.settings.lookback
    start = max(int(market.dates.searchsorted(train.first)), stop - _REFERENCE_DAYS, lookback)
    if stop - start < QUARTER:
        return []
    recent = market.days(start - lookback, len(market.dates))
    universe = recent.universe(saved.settings.members_only)
    features = _features(saved)
    rows = []
    for name, grid in zip(features.names, compute_grids(features, recent, universe), strict=True):
        reference = range(lookback, lookback + stop - start)
        index, largest = monitoring.stability_index(grid, universe, reference)
        limit = max(largest, _SHIFTED)
        rows.append({"feature": name, "index": index, "limit": limit, "drifted": index > limit})
    return sorted(rows, key=lambda row: -row["index"] / row["limit"])


def _features(saved: SavedRun) -> Features:
    parts = [member.inputs.formulas for member in saved.settings.members.values()]
    parts += [parse_features(_VIEWS_OF_VOLUME)] * (saved.manifest.task == "volume")
    return Features({name: node for part in parts for name, node in part.formulas.items()})


def _reasons(saved: SavedRun, market: Market, metrics: dict[str, Any]) -> Iterator[str]:
    """Within a month of a fit, another would learn next to nothing new."""
    if stale := saved.staleness(metrics["model"]["phase"], market.dates[-1]):
        yield stale
    if (market.dates > saved.last_day).sum() < MONTH:
        return
    judged = [one for one in metrics["figures"] if one["days"] >= MONTH]
    if worse := sum(one["status"] == "worse" for one in judged):
        yield f"{counted(worse, 'figure')} of {len(judged)} fell short of the study's range."
    drifted = sum(one["drifted"] for one in metrics["drift"])
    if drifted > _MANY_FEATURES * len(metrics["drift"]):
        yield f"{drifted} of the {len(metrics['drift'])} features have drifted."
    if metrics["new_stocks"] > _MANY_STOCKS:
        yield f"{metrics['new_stocks']:.0%} of the stocks are new to the model."
