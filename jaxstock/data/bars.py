"""From a long table of bars to a Market."""

import dataclasses

import numpy as np
import pandas as pd

from jaxstock.data import limits, repairs
from jaxstock.data.bar_rows import usable_rows
from jaxstock.data.clean_bars import PRICES, CleanBars
from jaxstock.data.market import Grid, Market, carried_forward
from jaxstock.data.reading.tables import OWN
from jaxstock.data.sessions import SessionSettings

_BYTES_PER_CELL = 160  # twenty float64 grids at the peak


def market_of_bars(clean: CleanBars, settings: SessionSettings) -> Market:
    rows, intraday, sessions, notes, thin_dates = usable_rows(clean, settings)
    day, dates = pd.factorize(rows["date"], sort=True)
    stock, tickers = pd.factorize(rows["ticker"], sort=True)
    limits.require_memory(clean.name, _BYTES_PER_CELL * len(dates) * len(tickers))

    def dense(values: pd.Series) -> Grid:
        grid = np.full((len(dates), len(tickers)), np.nan)
        grid[day, stock] = values
        return grid

    def listed(repair: str, factors: Grid) -> pd.DataFrame:
        at = np.nonzero(factors != 1)
        found = {"date": dates[at[0]], "ticker": tickers[at[1]], "factor": factors[at]}
        return pd.DataFrame(found).assign(repair=repair)

    open_, high, low, close, volume = (dense(rows[name]) for name in (*PRICES, "volume"))
    adjustment = pd.DataFrame(dense(rows.get("adj_close", rows["close"])) / close)
    scale = adjustment.ffill().bfill().fillna(1).to_numpy()

    # Repairs rescale the days that follow, so a later repair never changes an earlier day.
    steps = repairs.false_adjustments(close, scale)
    scale = scale / steps.cumprod(0)
    splits = repairs.missed_splits(high * scale, low * scale, close * scale, volume)
    scale = scale / splits.cumprod(0)
    repaired = pd.concat([listed("false adjustment", steps), listed("missed split", splits)])
    if len(repaired):
        notes.append(f"Repaired {len(repaired):,} missed splits or false steps in adj_close.")

    shares = splits.cumprod(0)
    if intraday is not None:
        cells = dates.get_indexer(intraday["date"]), tickers.get_indexer(intraday["ticker"])
        intraday = intraday[["date", "start", "end"]].assign(
            stock=cells[1],
            **{name: intraday[name] * scale[cells] for name in PRICES},
            volume=intraday["volume"] * shares[cells],
        )
    quoted, close = close, carried_forward(close * scale)
    open_, high, low = (np.where(np.isnan(p), close, p * scale) for p in (open_, high, low))
    market = Market(
        source=clean.name,
        dates=pd.DatetimeIndex(dates),
        tickers=pd.Index(tickers),
        open=open_,
        high=high,
        low=low,
        close=close,
        volume=np.where(np.isnan(quoted), 0, volume * shares),
        quoted=carried_forward(quoted),
        features={
            name.removeprefix(OWN): dense(rows[name]) for name in rows if name.startswith(OWN)
        },
        repairs=repaired.sort_values(["date", "ticker"], ignore_index=True),
        thin_dates=tuple(thin_dates),
        dates_moved=clean.dates_moved,
        has_opens="open" in clean.rows,
        has_ranges="high" in clean.rows and "low" in clean.rows,
        sessions=sessions,
        intraday=intraday,
        realised=None if intraday is None else dense(rows["realised"]),
        bipower=None if intraday is None else dense(rows["bipower"]),
    )
    return dataclasses.replace(market, notes=(*notes, *_cautions(market, "adj_close" in rows)))


def _cautions(market: Market, adjusted: bool) -> list[str]:
    notes = (
        [] if adjusted else ["There is no adj_close, so the prices are taken as already adjusted."]
    )
    parts = {
        "opens": market.has_opens,
        "highs and lows": market.has_ranges,
        "volume": market.has_volumes,
    }
    if absent := [name for name, there in parts.items() if not there]:
        notes.append(
            f"The bars have no {', and no '.join(absent)}, so features of these are left blank."
        )
    if len(market.dates) > 20 and market.periods_per_year < 150:
        notes.append(
            f"There are {market.periods_per_year:.0f} bars a year. The horizon and every window "
            "count bars, not days."
        )
    if len(wild := repairs.wild_moves(market)):
        date, ticker, change = wild.iloc[0]
        notes.append(
            f"{len(wild):,} moves to over 3 times or under a third of the last close look real "
            f"and were kept, such as {change:+.0%} for {ticker} on {date:%Y-%m-%d}. `jaxstock "
            "data check` lists them."
        )
    return notes
