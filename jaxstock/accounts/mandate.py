"""Checking an account's settings, and what a backtest with them leads one to expect."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxstock.accounts.folder import Mandate
from jaxstock.config.checking import flatten
from jaxstock.errors import require
from jaxstock.evaluation.managed import run_managed
from jaxstock.market.books import books_of
from jaxstock.market.market import MONTH
from jaxstock.portfolio.manager import Manager
from jaxstock.portfolio.settings import OF_POLICY, carried_to
from jaxstock.portfolio.simulator import Simulator
from jaxstock.runs.inputs import Inputs
from jaxstock.runs.run import FinishedRun
from jaxstock.runs.signals import TradingSetup, open_volume_run

_PORTFOLIO = "portfolio."


def kept_path(source: Any, what: str) -> str | None:
    source = source.path if isinstance(source, FinishedRun) else source
    require(
        source is None or isinstance(source, str | Path),
        f"An account reads its {what} anew each evening, so give a path.",
    )
    return None if source is None else str(Path(source).expanduser().absolute())


def changed_settings(kept: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Under another policy, those of the earlier one go back to their defaults."""
    overrides = flatten(overrides)
    require_of_orders(overrides)
    require(
        "portfolio.capital" not in overrides,
        "An account's capital is that of its holdings and cash, so leave out portfolio.capital.",
    )
    own = {
        name.removeprefix(_PORTFOLIO): kept[name] for name in kept if name.startswith(_PORTFOLIO)
    }
    if own:
        own = carried_to(overrides.get("portfolio.policy", own["policy"]), own)
    others = {name: kept[name] for name in kept if not name.startswith(_PORTFOLIO)}
    return others | {_PORTFOLIO + name: value for name, value in own.items()} | overrides


def require_of_orders(overrides: dict[str, Any]) -> None:
    require(
        not any(name.startswith(("backtest", "data.label_lag")) for name in overrides),
        "The backtest settings and the lag have no effect on orders. Those of portfolio have.",
    )


def stated_mandate(
    setup: TradingSetup,
    scores: str,
    volume: str | None,
    inputs: Inputs,
    overrides: dict[str, Any],
    capital: float,
) -> Mandate:
    """It spells out every setting of its policy, so that no later default changes the account."""
    run, settings, market = setup
    portfolio = dataclasses.replace(settings.portfolio, capital=capital)
    unused = {
        name for policy in OF_POLICY.keys() - {portfolio.policy} for name in OF_POLICY[policy]
    }
    own = dataclasses.asdict(portfolio)
    spelt_out = {_PORTFOLIO + name: own[name] for name in own if name not in {*unused, "capital"}}
    if volume:
        open_volume_run(volume)

    outlook = setup.outlook(setup.read(run.predictions if run else scores, inputs.reading), None)
    first = outlook.scored_days[0]
    outlook = dataclasses.replace(outlook, market=books_of(market, first))
    universe = market.universe(settings.members_only)
    known = setup.validation_scores()
    manager = Manager(outlook, universe, portfolio, settings.data.horizon, first, known)
    turnover = None
    if len(outlook.scored_days) > MONTH:
        traded = run_managed(manager, Simulator(outlook.market, outlook, setup.fills)).ledger.traded
        turnover = traded[1:].sum() / 2 / len(outlook.scored_days)  # the first only invests
    today = Manager(outlook, universe, portfolio, settings.data.horizon, len(market.dates) - 1)
    return Mandate(
        scores=scores,
        volume=volume,
        benchmark=kept_path(inputs.benchmark, "benchmark"),
        benchmark_weights=kept_path(inputs.benchmark_weights, "benchmark"),
        settings=overrides | spelt_out,
        benchmark_kind=today.benchmark.about(),
        turnover=turnover,
    )
