"""Lining runs, backtests and tables of scores up on common days and stocks."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.config.checking import check_config, flatten, without_model
from jaxstock.config.typed import RankingSettings, Settings, VolumeStudySettings
from jaxstock.errors import InputError, require
from jaxstock.evaluation.comparison import (
    Measured,
    measure_benchmark,
    measure_managed,
    measure_ranking,
    measure_volume,
    paired_tests,
)
from jaxstock.evaluation.factors import FACTOR_NAMES, common_factors, factors_in
from jaxstock.evaluation.managed import describe, run_managed
from jaxstock.evaluation.scrutiny import ranks_too_well
from jaxstock.evaluation.summary import Scorecard, without_nan
from jaxstock.io.options import Reading
from jaxstock.market.books import books_of
from jaxstock.market.market import Market, Mask
from jaxstock.market.outcomes import market_of_prices, price_table, require_same_moves
from jaxstock.market.scores import Scores, own_scores, read_scores
from jaxstock.portfolio.manager import Manager
from jaxstock.portfolio.outlook import Outlook
from jaxstock.portfolio.settings import MANAGED, PortfolioSettings
from jaxstock.portfolio.simulator import Simulator
from jaxstock.runs.contenders import Contender
from jaxstock.runs.differences import chosen_settings, is_ablation, tried_settings
from jaxstock.runs.inputs import Inputs, plan_study
from jaxstock.runs.signals import FOR_TABLES, OF_TABLES, require_known_at_fill, within_condition

log = logging.getLogger(__name__)

_VOLUME_LAGS = 10
_CHANGEABLE = ("backtest.", "sessions.", "tables.", *OF_TABLES)
_NOTHING_SHARED = "These have no out-of-sample day and stock in common."


class Measurements(NamedTuple):
    models: list[Measured]
    common: pd.DataFrame  # the `date`, `ticker` and `phase` of the forecasts that all have
    protocol: dict[str, Any]
    lags: int  # of Newey-West's test


class Yardstick(NamedTuple):
    """How the forecasts of one task are compared."""

    settings: list[str]  # those that give the figures their meaning
    plain_model: str  # any model of the task has the same outcomes, and a user's is not at hand
    measure: Callable[[Sequence[Contender], Any, Inputs], Measurements]


def compare_contenders(
    named: dict[str, Contender], inputs: Inputs, overrides: dict[str, Any]
) -> dict[str, Any]:
    """The first is the reference. A run that differs from it by a switch is an ablation."""
    contenders = list(named.values())
    first = contenders[0]
    for other in contenders:
        require(other.task == first.task, f"{first} and {other} forecast different things.")
    yardstick = _YARDSTICKS[first.task]
    if "data.universe" in overrides:
        require(
            not all(one.config for one in contenders),
            "data.universe is for tables of scores. A run or a backtest has its own.",
        )
        require(inputs.data is not None, "data.universe needs the bars. Give them with --data.")
    settings = _shared_settings(contenders, yardstick, overrides)
    measured, common, protocol, lags = yardstick.measure(contenders, settings, inputs)

    simulated = any(one.metrics.get("simulated") for one in contenders)
    models: list[dict[str, Any]] = []
    for name, own, chosen in zip(named, measured, chosen_settings(contenders), strict=True):
        about = {"name": name, "ablation": is_ablation(named[name], first), "settings": chosen}
        models.append(about | _description(named[name], own, simulated) | own.figures)
    by_name = dict(zip(named, measured, strict=True))
    tests = []
    for ablations in (False, True):
        family = [model["name"] for model in models[1:] if model["ablation"] == ablations]
        tests += paired_tests(by_name, models[0]["name"], family, lags)
    extent = {
        "simulated": simulated,
        "dates": [f"{date:%Y-%m-%d}" for date in common["date"].agg(["min", "max"])],
        "days": common["date"].nunique(),
        "stocks": common["ticker"].nunique(),
        "phases": common["phase"].nunique(),
    }
    results = {"models": models, "tests": tests}
    return without_nan({"kind": "comparison", "task": first.task} | protocol | extent | results)


def _shared_settings(
    contenders: Sequence[Contender], yardstick: Yardstick, overrides: dict[str, Any]
) -> Settings:
    """Those of the first that has any. The fill is their own if they agree, else the default."""
    for name in overrides:
        require(
            name.startswith(_CHANGEABLE),
            f"{name} has no effect on a comparison. Those of backtest have, and {FOR_TABLES}.",
        )
    configs = {one: one.settings for one in contenders if one.config}
    first = next(iter(configs), None)
    config = first.config if first else {}
    if contenders[0].task == "ranking":  # the folders' own universes are known from their rows
        overrides = {"data.universe": "members"} | overrides
    if len({own.get("backtest.fill") for own in configs.values()}) > 1:
        overrides = {"backtest.fill": "next_open"} | overrides
    settings = check_config(
        without_model(config) | {"model": {"name": yardstick.plain_model}}, overrides
    )
    shared = flatten(settings.config)
    for name in yardstick.settings:
        origin = "the settings given" if name in overrides else first
        for contender, own in configs.items():
            require(
                own[name] == shared[name],
                f"{contender} and {origin} differ in {name}, so their figures mean different "
                "things.",
            )
    return settings


def _description(contender: Contender, measured: Measured, simulated: bool) -> dict[str, Any]:
    """With the reasons why its figures may flatter it."""
    run = contender.run
    suspect = contender.metrics.get("too_good") or contender.metrics.get("suspect_features")
    if not contender.config:
        suspect = not simulated and ranks_too_well(measured.figures)
    return {
        "tried": tried_settings(contender),
        "seeds": run and len(run.folder.manifest.seeds),
        "cost": run and run.cost,
        "suspect": bool(suspect),
        "within_day": False,
    }


def _measure_rankings(
    contenders: Sequence[Contender], settings: RankingSettings, inputs: Inputs
) -> Measurements:
    if inputs.data is None:
        outcomes, source = _kept_outcomes(contenders, inputs)
        market = market_of_prices(outcomes, source)
        factors = factors_in(outcomes, market)
    else:
        market = inputs.market(settings.for_given_scores())
        factors = common_factors(market)
        _require_same_market(contenders, lambda: price_table(market), market)
    fills = settings.backtest.on(market, settings.data.label_lag)
    rankings = [_ranking(one, market, inputs) for one in contenders]
    for scores in rankings:
        require_known_at_fill(scores, fills)
    scored = [~np.isnan(scores.grids["score"]) for scores in rankings]
    common = np.all(scored, axis=0)
    if market.eligible is not None:
        common &= market.eligible
    require(common.any(), _NOTHING_SHARED)

    phased = next((own for own in rankings if "phase" in own.grids), rankings[0])
    phases = phased.within(common).phases(market.periods_per_year)
    books = books_of(market, phases.index[0])
    scorecard = Scorecard(books, phases, settings.data.horizon, fills, factors)
    universes = _universes(contenders, market, settings)
    universe = np.all([_held_between(own) for own in universes], axis=0) & market.traded
    models = []
    for contender, scores, own in zip(contenders, rankings, scored, strict=True):
        outlook = Outlook(books, scores.within(common).grids["score"])
        models.append(measure_ranking(outlook, universe, scorecard))
        rows = len(contender.forecasts) if contender.config else own.sum()
        models[-1].figures["rows_left_out"] = rows - common.sum()
    benchmark, periods = measure_benchmark(outlook, universe, _held_between(common), fills)
    returns = []
    for contender, scores, model in zip(contenders, rankings, models, strict=True):
        own_figures, own_returns = contender.metrics.get(MANAGED), contender.managed
        if not contender.config and inputs.data is not None:
            own_figures, own_returns = _managed_of_table(scores, market, settings)
        model.figures["own_managed"] = own_figures
        returns.append(own_returns)
    managed = measure_managed(returns, periods, books.periods_per_year)
    for model, figures in zip(models, managed, strict=True):
        model.figures["managed"] = figures
    day, stock = np.nonzero(common)
    keys = {"date": market.dates[day], "ticker": stock, "phase": phases[day].to_numpy()}
    protocol = scorecard.protocol() | {"benchmark": benchmark}
    return Measurements(models, pd.DataFrame(keys), protocol, scorecard.lags)


def _managed_of_table(
    scores: Scores, market: Market, settings: RankingSettings
) -> tuple[dict[str, Any] | None, pd.DataFrame | None]:
    """A table of scores has no settings, so it is traded by the defaults."""
    grid = within_condition(scores, market).grids["score"]
    books = books_of(market, int(np.argmax(~np.isnan(grid).all(1))))
    outlook = Outlook(books, grid)
    simulator = Simulator(books, outlook, settings.backtest.on(market, settings.data.label_lag))
    if not len(simulator.days):
        return None, None
    universe = market.universe(settings.members_only)
    horizon = settings.data.horizon
    manager = Manager(outlook, universe, PortfolioSettings(), horizon, simulator.days[0])
    trial = run_managed(manager, simulator, journalled=True)
    returns = pd.DataFrame({"net": trial.net, "benchmark": trial.benchmark}, trial.ledger.dates)
    return describe(manager, simulator, trial), returns


def _ranking(contender: Contender, market: Market, inputs: Inputs) -> Scores:
    if contender.config:
        scores = own_scores(str(contender), contender.forecasts, market)
        scores = scores._replace(moved=contender.metrics.get("weekend_scores", 0))
    else:
        scores = read_scores(contender.forecasts, market, inputs.reading or Reading())
    # Another folder's prices need not cover a run, and what is not common is counted anyway.
    if inputs.data is not None or not contender.config:
        for note in scores.notes:
            log.warning(note if str(contender) in note else f"{note} ({contender})")
    return scores


def _universes(contenders: Sequence[Contender], market: Market, settings: Settings) -> list[Mask]:
    """Those that are known. A table's rows tell none, since it may hold only its best stocks."""
    masks = [] if market.eligible is None else [market.eligible]
    for one in contenders:
        if one.run:
            masks.append(market.mask_of(one.forecasts))  # a run scores the whole of its universe
        elif one.outcomes:
            masks.append(market.mask_of(one.outcomes().query("universe")))
    return masks or [market.universe(settings.members_only)]


def _held_between(mask: Mask) -> Mask:
    """A day that has no stock keeps those of the last day that had any, as a portfolio does."""
    days = np.where(mask.any(1), np.arange(len(mask)), 0)
    return mask[np.maximum.accumulate(days)]


def _measure_volumes(
    contenders: Sequence[Contender], settings: VolumeStudySettings, inputs: Inputs
) -> Measurements:
    keys = [key for key in ("date", "ticker", "slot") if key in contenders[0].forecasts]
    tables = [one.forecasts.set_index(keys).sort_index() for one in contenders]
    common = functools.reduce(pd.Index.intersection, (table.index for table in tables))
    require(len(common), _NOTHING_SHARED)
    if inputs.data is None:
        outcomes, _ = _kept_outcomes(contenders, inputs)
    else:
        market = inputs.market(settings)
        outcomes = plan_study(settings, market).outcomes()
        known = common.isin(outcomes.set_index(keys).index)
        require(known.all(), f"{market.source} lacks stocks or days that these runs forecast.")
        _require_same_market(contenders, lambda: outcomes, market)

    threshold = settings.volume.threshold
    shared = tables[0].loc[common, ["phase"]].join(outcomes.set_index(keys))
    models = []
    for contender, table in zip(contenders, tables, strict=True):
        models.append(measure_volume(shared.join(table.drop(columns="phase")), threshold))
        later_slots = "slot" in keys and table.index.unique("slot").max() > 1
        updates = later_slots and contender.config["volume"].get("within_day", True)
        within_day = bool(updates and contender.config["news"]["cutoff"] == "open")
        models[-1].figures.update(rows_left_out=len(table) - len(common), within_day=within_day)
    return Measurements(models, shared.reset_index(), {"threshold": threshold}, _VOLUME_LAGS)


def _kept_outcomes(contenders: Sequence[Contender], inputs: Inputs) -> tuple[pd.DataFrame, str]:
    """Of the first folder that keeps the most factors. The others must tell the same story."""
    require(
        all(table is None for table in inputs._replace(reading=None)),
        "Sectors, membership, actions, tables and a benchmark need bars as `data`.",
    )
    kept = {one: one.outcomes() for one in contenders if one.outcomes}
    if not kept:
        cause = "is from a release that kept" if contenders[0].run else "holds"
        raise InputError(
            f"{contenders[0]} {cause} no prices or volumes. Give the bars with --data."
        )
    best = max(kept, key=lambda one: kept[one].columns.isin(FACTOR_NAMES).sum())
    for one, outcomes in kept.items():
        if one is not best and not (one.fingerprint and one.fingerprint == best.fingerprint):
            require_same_moves(outcomes, kept[best], f"{one} and {best}")
    return kept[best], str(best)


def _require_same_market(
    contenders: Sequence[Contender], outcomes: Callable[[], pd.DataFrame], market: Market
) -> None:
    fingerprint = market.fingerprint()
    outcomes = functools.cache(outcomes)
    for one in contenders:
        if one.outcomes and one.fingerprint != fingerprint:
            require_same_moves(one.outcomes(), outcomes(), f"{one} and {market.source}")


_VOLUME_SETTINGS = ["volume.threshold", "volume.window", "volume.slot_minutes"]
_YARDSTICKS = {
    "ranking": Yardstick(["data.horizon", "data.label_lag"], "random", _measure_rankings),
    "volume": Yardstick(_VOLUME_SETTINGS, "random_volume", _measure_volumes),
}
