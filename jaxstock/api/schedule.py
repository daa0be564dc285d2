"""Spreading orders over the volume that a run forecasts for the day."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxstock.config.checking import flatten
from jaxstock.config.typed import OwnModel
from jaxstock.errors import caution, require
from jaxstock.features.volume.slots import VolumeSettings, make_slots
from jaxstock.io.folders import Source
from jaxstock.io.options import Reading
from jaxstock.io.orders import read_orders
from jaxstock.io.tickers import counted, named
from jaxstock.market.as_of.catalogue import Tables
from jaxstock.market.market import Market
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.portfolio.slicing import schedule_table
from jaxstock.runs.inputs import Inputs
from jaxstock.runs.run import FinishedRun
from jaxstock.runs.study import marked
from jaxstock.runs.volume_curve import saved_revision
from jaxstock.settings import changed

log = logging.getLogger(__name__)

_SETTINGS = ("portfolio.max_participation", "portfolio.lot")


def schedule(
    run: FinishedRun | str | Path,
    data: Source | None,
    orders: Source,
    *,
    membership: Source | None = None,
    news: Source | None = None,
    actions: Source | None = None,
    tables: Tables | None = None,
    reading: Reading | None = None,
    model: OwnModel | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Spreads orders over the next session, or over the rest of it if the bars end within one.

    Nothing is sent anywhere.

    Args:
        run: A run that forecasts the volume of all the day's slots, or its folder.
        data: The intraday bars, as a file, a folder or a DataFrame. A simulated run needs none.
        orders: A table of `ticker`, `side` and `shares`, as `trade` writes it. If it has `filled`,
            that many of the shares are done, and the rest are to track the whole day's VWAP.
        membership: A table of `ticker`, `start` and `end`.
        news: A table of `timestamp`, `ticker` and `headline`.
        actions: A table of splits, dividends and delistings.
        tables: Tables known as of a date, such as `earnings`, besides those in the data's folder.
        reading: What the files leave ambiguous.
        model: Your own model's class, if the run was trained with one.
        overrides: `portfolio.max_participation`, the most of a slot's expected volume to trade,
            and `portfolio.lot`.

    Returns:
        A row for each order and slot. Its `attrs` has the `date`, the exchange's `timezone`, the
        `max_participation`, and by ticker the shares that stay `unscheduled`.
    """
    changes = flatten(overrides or {})
    for name in changes:
        require(name in _SETTINGS, f"{name} has no effect here. {' and '.join(_SETTINGS)} have.")
    [limits] = changed(changes, portfolio=PortfolioSettings)
    run = run if isinstance(run, FinishedRun) else FinishedRun(run, model)
    _require_whole_curve(run)
    market = run.market_for(Inputs(data, None, membership, news, reading, actions, tables))
    wanted, notes = read_orders(orders, reading or Reading(), market.tickers)
    for note in notes:
        log.warning(note)

    forecasts = run.forecast(market)
    if data is not None:
        run.record(forecasts)
    date = forecasts["date"].iloc[0]
    assert market.sessions is not None
    times = _times_left(date, np.unique(forecasts["slot"]), market, run.saved.settings.volume)
    expected = forecasts.pivot(index="ticker", columns="slot", values="expected_shares")
    expected *= times.pop("part_left")
    phase = forecasts["phase"].iloc[0]
    revision = saved_revision(run.saved_with(phase), phase)
    lag = revision.lag if revision else 0.0
    table = schedule_table(wanted, expected, _traded_on(date, market), lag, limits)
    table = table.join(times, on="slot")
    first = ["date", "ticker", "slot", "start", "end", "shares"]
    table = marked(table[[*first, *table.columns.drop(first)]], market)

    left = table.groupby("ticker", sort=False)["remaining"].last()
    left = left[left > 0]
    _warn_of_other_day(wanted["date"], date, market)
    _warn_of_unscheduled(left, expected.index, limits)
    table.attrs = {
        "date": f"{date:%Y-%m-%d}",
        "timezone": None if market.sessions.zone_assumed else market.sessions.zone,
        "max_participation": limits.max_participation,
        "unscheduled": left.to_dict(),
    }
    return table


def _require_whole_curve(run: FinishedRun) -> None:
    manifest = run.folder.manifest
    require(
        manifest.task == "volume" and manifest.data.intraday and run.metrics["mse_all"] is not None,
        f"A schedule needs a run that forecasts the volume of intraday bars, and {run.path} is "
        "none. Train one on such bars with --config cgm.",
    )
    slots = run.saved.settings.volume.slots
    require(
        slots == "all",
        f"A schedule needs the whole day, and {run.path} has volume.slots={slots}. Train it again "
        "with --config.volume.slots=all.",
    )


def _times_left(
    date: pd.Timestamp, numbers: np.ndarray, market: Market, settings: VolumeSettings
) -> pd.DataFrame:
    """By slot. Bars that are shorter than a slot may end within it, and leave only a part."""
    assert market.sessions is not None and market.intraday is not None
    slots = make_slots(market, market.sessions, settings.slot_minutes)
    times = pd.DataFrame({"date": date, "slot": numbers})
    times = times.assign(**slots.clock_times(times)).set_index("slot")
    start = times["start"].clip(lower=market.intraday["end"].max())
    part_left = (times["end"] - start) / (times["end"] - times["start"])
    return times.assign(start=start, part_left=part_left)


def _traded_on(date: pd.Timestamp, market: Market) -> pd.Series:
    """Each ticker's volume so far, in the shares of the day before, as the forecasts count it."""
    today = market.volume[market.dates == date].sum(0)
    ratios = market.split_ratios(before=pd.DatetimeIndex([date]))[0]
    return pd.Series(np.nan_to_num(today / ratios), market.tickers)


def _warn_of_other_day(dates: pd.Series, date: pd.Timestamp, market: Market) -> None:
    """`trade` dates its orders by the close after which they were made."""
    eve = market.dates[market.dates < date][-1]
    if len(others := dates[(dates < eve) | (dates > date)]):
        note = (
            f"The orders are dated {others.iloc[0]:%Y-%m-%d}, and this schedule is for "
            f"{date:%Y-%m-%d}. Check that both the orders and the bars are up to date."
        )
        log.warning(caution(note))


def _warn_of_unscheduled(left: pd.Series, forecast: pd.Index, limits: PortfolioSettings) -> None:
    is_forecast = left.index.isin(forecast)
    in_lots = f", in lots of {limits.lot:,}" if limits.lot > 1 else ""
    causes = {
        "they have no forecast of volume": left[~is_forecast],
        f"they do not fit within {100 * limits.max_participation:g}% of the volume that is still "
        f"expected{in_lots} (portfolio.max_participation)": left[is_forecast & (left >= 1)],
        "only whole shares are scheduled": left[is_forecast & (left < 1)],
    }
    for cause, shares in causes.items():
        if len(shares):
            listed = named([f"{count:,.12g} of {ticker}" for ticker, count in shares.items()], 20)
            orders = counted(len(shares), "order")
            log.warning(caution(f"Shares of {orders} stay unscheduled, since {cause}: {listed}."))
