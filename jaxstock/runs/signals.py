"""Gathering what a backtest or a list of orders starts from: scores, risk and expected volume."""

import dataclasses
import logging
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxstock.config.checking import flatten, without_model
from jaxstock.config.loading import load_settings
from jaxstock.config.typed import OwnModel, RankingSettings
from jaxstock.errors import caution, require
from jaxstock.evaluation.risk import daily_volatility
from jaxstock.io.folders import Source
from jaxstock.io.options import Reading
from jaxstock.io.tickers import locate
from jaxstock.market.market import Grid, Market
from jaxstock.market.scores import Scores, own_scores, read_scores
from jaxstock.portfolio.fills import Fills
from jaxstock.portfolio.live import LiveManager
from jaxstock.portfolio.manager import Manager
from jaxstock.portfolio.outlook import Outlook, first_known
from jaxstock.portfolio.risk_record import USUAL_SCALE
from jaxstock.portfolio.settings import MANAGED, carried_to, require_tradable
from jaxstock.portfolio.skill import SMOOTHING_DAYS, Skill
from jaxstock.runs.inputs import Inputs
from jaxstock.runs.run import FinishedRun

log = logging.getLogger(__name__)

_CHANGEABLE = ("backtest.", "portfolio.", "sessions.", "tables.")
OF_TABLES = ("data.universe", "data.horizon", "data.label_lag")  # a run has its own
_OTHER_BENCHMARK = (
    "The benchmark here is not the one that the run was tested against. Give the same index, "
    "weights and market capitalisation as for its training."
)
FOR_TABLES = "for a table of scores data.universe, data.horizon and data.label_lag"


class TradingSetup(NamedTuple):
    """The settings and the market to trade scores on, and the run that makes them, if any does."""

    run: FinishedRun | None
    settings: RankingSettings
    market: Market

    @property
    def fills(self) -> Fills:
        return self.settings.backtest.on(self.market, self.settings.data.label_lag)

    def read(self, table: Source, reading: Reading | None) -> Scores:
        """`table` is the run's forecasts, or else the user's scores."""
        if self.run:
            scores = own_scores(str(self.run.path), table, self.market)
        else:
            scores = read_scores(table, self.market, reading or Reading())
            scores = within_condition(scores, self.market)
        require_known_at_fill(scores, self.fills)
        for note in (*self.market.notes, *scores.notes):
            log.warning(note)
        return scores

    def validation_scores(self) -> Grid | float:
        """Those of a run's first phase, which precede all its tests."""
        if not self.run or "validation" not in self.run.folder.manifest.tables:
            return np.nan
        return self.on_market(self.run.validation.query("phase == phase.min()"))

    def on_market(self, forecasts: pd.DataFrame) -> Grid | float:
        """A run's scores, as far as the market has their days and stocks."""
        if not self.market.mask_of(forecasts).any():
            return np.nan
        return own_scores("", forecasts, self.market).grids["score"]

    def outlook(self, scores: Scores, volumes: pd.DataFrame | None) -> Outlook:
        volatility = daily_volatility(scores.grids, self.settings.data.horizon)
        shares = np.nan if volumes is None else _expected_shares(volumes, self.market)
        return Outlook(self.market, scores.grids["score"], volatility, shares)

    def scores_so_far(self, since: pd.Timestamp = pd.Timestamp.min) -> Grid | float:
        """A run's out-of-sample ones: those that it logged, its tests' and its validation's."""
        assert self.run
        tables = [self.run.log.read(since), self.run.predictions]
        logged, tested = (self.on_market(table[table["date"] >= since]) for table in tables)
        before = self.validation_scores() if since < tables[1]["date"].min() else np.nan
        return first_known(logged, first_known(tested, before))

    def live_manager(self, outlook: Outlook) -> LiveManager:
        """A run's skill is that of its tests, and of its log too if the bars allow."""
        market = self.market
        portfolio = self.settings.portfolio
        studied = (self.run.metrics.get(MANAGED) if self.run else None) or {}
        ended = studied and pd.Timestamp(studied["dates"][1]) <= market.dates[-1]
        skill = None
        earlier: Grid | float = np.nan
        if self.run and portfolio.policy == "optimised":
            has_record = ended and studied.get("skill") and not studied["skill"]["stated_ic"]
            if has_record and not portfolio.ic and not self._has_more_evidence(self.run):
                skill = Skill(*(studied["skill"][name] for name in Skill._fields))
            measures = not (skill or portfolio.ic)
            since = pd.Timestamp.min if measures else market.dates[-SMOOTHING_DAYS:][0]
            is_past = (market.dates < market.dates[-1])[:, None]
            earlier = np.where(is_past, self.scores_so_far(since), np.nan)
        universe = market.universe(self.settings.members_only)
        horizon = self.settings.data.horizon
        manager = Manager(outlook, universe, portfolio, horizon, len(market.dates) - 1, earlier)
        now = manager.benchmark.about()
        if studied and not portfolio.is_neutral and not now.items() <= studied["benchmark"].items():
            log.warning(caution(_OTHER_BENCHMARK))
        same_policy = ended and studied["policy"] == portfolio.policy
        scale = studied["risk_scale"] if same_policy else USUAL_SCALE
        return LiveManager(manager, self.fills, skill, scale)

    def _has_more_evidence(self, run: FinishedRun) -> bool:
        """Whether forecasts were logged since the study, and the bars reach back to its start."""
        dates = self.market.dates
        start = run.folder.manifest.phases[0].validation.first
        return bool((run.log.dates < dates[-1]).any()) and dates[0] <= start


def set_up_trading(
    source: FinishedRun | Source,
    inputs: Inputs,
    overrides: dict[str, Any],
    model: OwnModel | None = None,
    live: bool = False,
) -> TradingSetup:
    """For a backtest, or for `live` orders, for which a run has yet to score the market."""
    run = as_run(source, model)
    config: dict[str, Any] = {"data": {"universe": "members"}}  # all, without a membership
    if run:
        require(
            run.folder.manifest.task == "ranking",
            f"{run.path} forecasts volume. Give it as --volume, beside a ranking.",
        )
        config = without_model(run.config)
        policy = flatten(overrides).get("portfolio.policy", config["portfolio"]["policy"])
        config["portfolio"] = carried_to(policy, config["portfolio"])
    simulated = run and run.folder.manifest.data.simulated
    require(inputs.data is not None or simulated, "Give the bars to trade on with --data.")
    settings = load_settings(config, overrides)
    for name in flatten(overrides):
        require(
            name.startswith(_CHANGEABLE if run else _CHANGEABLE + OF_TABLES),
            f"{name} has no effect here. Those of backtest and portfolio have, and {FOR_TABLES}.",
        )
    assert isinstance(settings, RankingSettings)
    reads = settings.for_given_scores()
    if run and live:
        loading = {"sessions": settings.sessions, "tables": settings.tables}
        reads = dataclasses.replace(run.saved.settings, **loading)
    market = inputs.market(reads)
    require_tradable(market, settings.portfolio)
    return TradingSetup(run, settings, market)


def within_condition(scores: Scores, market: Market) -> Scores:
    """A table's scores of the stocks that meet `data.universe`, if that is a condition."""
    if market.eligible is None:
        return scores
    scored = ~np.isnan(scores.grids["score"])
    require((scored & market.eligible).any(), f"{scores.name} has no score within data.universe.")
    if outside := (scored & ~market.eligible).sum():
        note = f"{outside:,} scores lie outside data.universe and were left out."
        scores = scores._replace(notes=[*scores.notes, note])
    return scores.within(market.eligible)


def require_known_at_fill(scores: Scores, fills: Fills) -> None:
    require(
        fills.delay or not scores.moved,
        f"{scores.name} has scores dated after the close at which backtest.fill=same_close would "
        "trade them.",
    )


def as_run(source: FinishedRun | Source, model: OwnModel | None = None) -> FinishedRun | None:
    if isinstance(source, str | Path) and (Path(source).expanduser() / "manifest.json").exists():
        return FinishedRun(source, model)
    return source if isinstance(source, FinishedRun) else None


def open_volume_run(source: FinishedRun | str | Path) -> FinishedRun:
    run = source if isinstance(source, FinishedRun) else FinishedRun(source)
    require(
        run.folder.manifest.task == "volume"
        and not run.folder.manifest.data.intraday
        and run.metrics["mse_all"] is not None,
        f"--volume needs a run that forecasts a whole day's volume, and {run.path} is none.",
    )
    return run


def _expected_shares(forecasts: pd.DataFrame, market: Market) -> Grid:
    """Each forecast on the day before its target. The day after the data's last counts too."""
    dates = forecasts["date"]
    day = market.dates.searchsorted(dates) - 1
    stock = locate(market.tickers, forecasts["ticker"])
    is_target = dates.isin(market.dates) | (dates == dates[dates > market.dates[-1]].min())
    usable = (stock >= 0) & (day >= 0) & is_target
    require(usable.any(), f"The --volume run forecasts no stock and day of {market.source}.")
    shares = np.full(market.close.shape, np.nan)
    shares[day[usable], stock[usable]] = forecasts["expected_shares"][usable]
    real = np.where(market.traded, market.traded_value(), np.nan)
    ratio = pd.DataFrame(shares * market.quotes / real).median().median()
    require(
        not (ratio > 10 or ratio < 0.1),
        f"The --volume run counts shares in other units than {market.source} does.",
    )
    return shares
