"""Turning scores into orders."""

import dataclasses
import datetime
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from jaxstock.accounts import guards
from jaxstock.accounts.mandate import require_of_orders
from jaxstock.api.accounts import Account, as_account, given_holdings
from jaxstock.config.typed import OwnModel
from jaxstock.errors import require
from jaxstock.io import files
from jaxstock.io.folders import Source
from jaxstock.io.options import Reading
from jaxstock.market.as_of.catalogue import Tables
from jaxstock.market.completeness import require_whole_session
from jaxstock.market.market import YEAR
from jaxstock.market.notes import with_recent_warnings
from jaxstock.portfolio.account import Valuation, value_account
from jaxstock.portfolio.churn import turnover_of
from jaxstock.portfolio.orders import write_orders
from jaxstock.portfolio.quotes import warn_if_old
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.portfolio.skill import SMOOTHING_DAYS
from jaxstock.report.export import check_destination, write_table
from jaxstock.runs.inputs import Inputs
from jaxstock.runs.run import FinishedRun
from jaxstock.runs.signals import TradingSetup, open_volume_run, set_up_trading
from jaxstock.runs.study import marked

log = logging.getLogger(__name__)

_OF_VOLUME = ("data", "membership", "news", "actions", "tables", "reading")


def trade(
    scores: FinishedRun | Account | Source,
    data: Source | None = None,
    holdings: Source | Mapping[str, float] | None = None,
    *,
    cash: float | None = None,
    out: str | Path | None = None,
    confirm: bool = False,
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
            `score` that ends on it; or an account or its folder, which has its own scores,
            holdings and settings.
        data: The bars, as a file, a folder or a DataFrame. A simulated run needs none.
        holdings: A table of `ticker` and `shares`, a broker's export, or a dict of shares by
            ticker. A short is negative.
        cash: The money to invest besides the holdings.
        out: A .csv or .parquet file for the orders. It replaces only earlier, unedited ones.
        confirm: Whether to list the orders although they turn over far more than the backtest
            did, or although the account has orders that are unfilled or of the same session.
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
        A row for each order, with the sales first. Its `attrs` has the `date`, `capital`,
        `turnover` and `benchmark`, and the forecast `risk` and active `exposures` before and after.

    Raises:
        NoNewData: If an account has the orders after that close already.
    """
    require_of_orders(dict(overrides or {}))
    inputs = Inputs(
        data, sectors, membership, news, reading, actions, tables, benchmark, benchmark_weights
    )
    destination = None if out is None else Path(out).expanduser()
    if destination:
        read = {"--data": data, "--holdings": holdings, "the scores": scores}
        paths = {name: path for name, path in read.items() if isinstance(path, str | Path)}
        check_destination(destination, {"side", "shares_after"}, paths)
    if (account := as_account(scores)) is not None:
        require(
            all(one is None for one in (holdings, cash, volume, benchmark, benchmark_weights))
            and not overrides,
            f"{account.path} keeps its own holdings, settings and benchmark. Change them with "
            "`jaxstock account set` or `restate`.",
        )
        return _for_account(account, inputs, model, destination, confirm)

    setup = _set_up(scores, inputs, dict(overrides or {}), model)
    market = setup.market
    held = given_holdings(holdings, cash, market, reading)
    book = value_account(held, market, cash, setup.settings.portfolio.capital)
    orders = _orders(setup, scores, book, volume, inputs)
    values = pd.Series(book.shares * market.quotes[-1], market.tickers)[book.shares != 0]
    portfolio = dataclasses.asdict(dataclasses.replace(setup.settings.portfolio, capital=0))
    if not confirm:
        guards.check_without_account(setup.run, portfolio, values, orders)
    if destination:
        write_table(orders, destination)
    if setup.run and market.dates[-1] in setup.run.log.dates:
        guards.remember_portfolio(setup.run, portfolio, values, orders)
    return orders


def _for_account(
    account: Account, inputs: Inputs, model: OwnModel | None, out: Path | None, confirm: bool
) -> pd.DataFrame:
    folder = account.folder
    with files.locked(folder.path):
        mandate = account.mandate
        inputs = account.with_benchmark(inputs)
        setup = _set_up(mandate.scores, inputs, mandate.settings, model)
        market = setup.market
        guards.require_new_session(folder, market.dates[-1], confirm)
        book = value_account(account.holdings_on(market), market, None, 0)
        orders = _orders(setup, mandate.scores, book, mandate.volume, inputs)
        guards.require_same_benchmark(mandate, orders.attrs["benchmark"])
        if not confirm:
            guards.require_mandated(folder, mandate, folder.read_entries(), orders)
        if out:
            write_table(orders, out)
        folder.write_orders(market.dates[-1], orders)  # last: a repeat then finds nothing new
    return orders


def _set_up(
    scores: Any, inputs: Inputs, overrides: dict[str, Any], model: OwnModel | None
) -> TradingSetup:
    # The capital that a run was backtested with is not the account's.
    setup = set_up_trading(scores, inputs, {"portfolio.capital": 0} | overrides, model, live=True)
    run, settings, market = setup
    setup = setup._replace(market=with_recent_warnings(market, run.lookback if run else YEAR))
    if (lag := settings.data.label_lag) > 1:
        log.warning(f"With data.label_lag={lag}, the backtest fills such orders {lag} days later.")
    warn_if_old(market, datetime.date.today())
    if not run:  # which checks this itself
        require_whole_session(market, market.universe(settings.members_only))
    return setup


def _orders(
    setup: TradingSetup,
    scores: Any,
    book: Valuation,
    volume: FinishedRun | str | Path | None,
    inputs: Inputs,
) -> pd.DataFrame:
    run, settings, market = setup
    universe = market.universe(settings.members_only)
    table = run.forecast(market, days=_days_of_scores(settings.portfolio)) if run else scores
    if run and inputs.data is not None:
        run.record(table)
    if isinstance(table, pd.DataFrame):  # a holding is not sold for its incomplete data
        universe = universe | market.tickers.isin(table.attrs.get("left_out", []))
    read = setup.read(table, inputs.reading)
    require(
        pd.isna(read.later),
        f"{read.name} runs to {read.later.date()}, and the bars end on {market.dates[-1].date()}. "
        "Orders need scores and prices from the same close.",
    )
    volumes = None
    if volume is not None:
        given = {name: getattr(inputs, name) for name in _OF_VOLUME}
        volumes = open_volume_run(volume).predict(**given)
    live = setup.live_manager(setup.outlook(read, volumes))
    orders = write_orders(live, read.grids, book, universe[-1])
    about = {"date": f"{market.dates[-1]:%Y-%m-%d}", "capital": float(book.capital)}
    about |= orders.attrs
    orders = marked(orders, market)
    orders.attrs = about
    orders.attrs["turnover"] = turnover_of(orders)
    return orders


def _days_of_scores(portfolio: PortfolioSettings) -> int:
    return SMOOTHING_DAYS if portfolio.policy == "optimised" else portfolio.stagger
