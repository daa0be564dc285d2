"""Turning scores into orders."""

import datetime
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from jaxstock.config.typed import OwnModel
from jaxstock.errors import require
from jaxstock.io.folders import Source
from jaxstock.io.holdings.reader import read_holdings
from jaxstock.io.options import Reading
from jaxstock.market.as_of.catalogue import Tables
from jaxstock.market.completeness import require_whole_session
from jaxstock.market.market import YEAR
from jaxstock.market.notes import with_recent_warnings
from jaxstock.portfolio.account import value_account
from jaxstock.portfolio.orders import write_orders
from jaxstock.portfolio.quotes import warn_if_old
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.portfolio.skill import SMOOTHING_DAYS
from jaxstock.runs.inputs import Inputs
from jaxstock.runs.run import FinishedRun
from jaxstock.runs.signals import open_volume_run, set_up_trading
from jaxstock.runs.study import marked

log = logging.getLogger(__name__)


def trade(
    scores: FinishedRun | Source,
    data: Source | None = None,
    holdings: Source | Mapping[str, float] | None = None,
    *,
    cash: float | None = None,
    volume: FinishedRun | str | Path | None = None,
    sectors: Source | None = None,
    membership: Source | None = None,
    news: Source | None = None,
    actions: Source | None = None,
    tables: Tables | None = None,
    benchmark: Source | None = None,
    benchmark_weights: Source | None = None,
    reading: Reading | None = None,
    model: OwnModel | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The orders that the backtest's managed portfolio would place after the data's last close.

    Nothing is sent anywhere.

    Args:
        scores: A run or its folder, which scores that day; or a table of `date`, `ticker` and
            `score` that ends on it.
        data: The bars, as a file, a folder or a DataFrame. A simulated run needs none.
        holdings: A table of `ticker` and `shares`, a broker's export, or a dict of shares by
            ticker. A short is negative.
        cash: The money to invest besides the holdings.
        volume: A run that forecasts volume, to cap the orders by in place of the 20-day ADV.
        sectors: A table of `ticker` and `sector`.
        membership: A table of `ticker`, `start` and `end`.
        news: A table of `timestamp`, `ticker` and `headline`, for the `volume` run.
        actions: A table of splits, dividends, delistings and rulings on doubtful moves.
        tables: Tables known as of a date, besides those in the data's folder.
        benchmark: An index's `date` and `close`.
        benchmark_weights: Its `date`, `ticker` and `weight`.
        reading: What the files leave ambiguous.
        model: Your own model's class, if the run was trained with one.
        overrides: Settings of `portfolio` to change, such as `{"portfolio.stocks": 30}`, and
            for a table of scores `data.universe` and `data.horizon`.

    Returns:
        A row for each order, with the sales first. Its `attrs` has the `date`, the `capital`,
        the `benchmark`, and the forecast `risk` and active `exposures` before and after the orders.
    """
    require(
        not any(name.startswith(("backtest", "data.label_lag")) for name in overrides or {}),
        "The backtest settings and the lag have no effect on orders. Those of portfolio have.",
    )
    require(cash is None or math.isfinite(cash), f"--cash must be a finite amount, not {cash}.")
    inputs = Inputs(
        data, sectors, membership, news, reading, actions, tables, benchmark, benchmark_weights
    )
    if isinstance(holdings, Mapping):
        holdings = pd.DataFrame({"ticker": list(holdings), "shares": list(holdings.values())})
    # The capital that a run was backtested with is not the account's.
    changes = {"portfolio.capital": 0, **(overrides or {})}
    setup = set_up_trading(scores, inputs, changes, model, live=True)
    run, settings, market = setup
    setup = setup._replace(market=with_recent_warnings(market, run.lookback if run else YEAR))
    universe = market.universe(settings.members_only)
    if (lag := settings.data.label_lag) > 1:
        log.warning(f"With data.label_lag={lag}, the backtest fills such orders {lag} days later.")
    warn_if_old(market, datetime.date.today())
    if not run:  # which checks this itself
        require_whole_session(market, universe)
    held = read_holdings(holdings, reading or Reading(), market.tickers, cash)
    account = value_account(held, market, cash, settings.portfolio.capital)
    table = run.forecast(market, days=_days_of_scores(settings.portfolio)) if run else scores
    if isinstance(table, pd.DataFrame):  # a holding is not sold for its incomplete data
        universe = universe | market.tickers.isin(table.attrs.get("left_out", []))
    read = setup.read(table, reading)
    require(
        pd.isna(read.later),
        f"{read.name} runs to {read.later.date()}, and the bars end on {market.dates[-1].date()}. "
        "Orders need scores and prices from the same close.",
    )
    volumes = None
    if volume is not None:
        given: dict[str, Any] = {"membership": membership, "news": news, "actions": actions}
        volumes = open_volume_run(volume).predict(data, tables=tables, reading=reading, **given)
    live = setup.live_manager(setup.outlook(read, volumes))
    orders = write_orders(live, read.grids, account, universe[-1])
    about = {"date": f"{market.dates[-1]:%Y-%m-%d}", "capital": float(account.capital)}
    about |= orders.attrs
    orders = marked(orders, market)
    orders.attrs = about
    return orders


def _days_of_scores(portfolio: PortfolioSettings) -> int:
    return SMOOTHING_DAYS if portfolio.policy == "optimised" else portfolio.stagger
