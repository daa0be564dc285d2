"""From a long table of bars to a Market."""

import numpy as np
import pandas as pd

from jaxstock.data import repairs
from jaxstock.data.bar_rows import PRICES, usable_rows
from jaxstock.data.market import Grid, Market, carried_forward
from jaxstock.data.sessions import SessionSettings
from jaxstock.data.tables import Source, read_table
from jaxstock.errors import require

_REQUIRED = ("date", "ticker", "high", "low", "close", "volume")
# Days × stocks: 20,000 stocks for 20 years. Beyond it the dense arrays pass 20 GB.
MAX_CELLS = 100_000_000


def read_bars(source: Source, settings: SessionSettings) -> Market:
    table = read_table(source, "bars", _REQUIRED, ("open", "adj_close", "time"))
    rows, intraday, sessions, has_opens, notes = usable_rows(table, settings)
    if "adj_close" not in rows:
        notes.append("There is no adj_close, so the prices are taken as already adjusted.")
    day, dates = pd.factorize(rows["date"], sort=True)
    stock, tickers = pd.factorize(rows["ticker"], sort=True)
    require(
        len(dates) * len(tickers) <= MAX_CELLS,
        f"{table.name} has {len(dates):,} days of {len(tickers):,} stocks; "
        f"the limit on their product is {MAX_CELLS:,}.",
    )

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
    close = carried_forward(close * scale)
    open_, high, low = (np.where(np.isnan(p), close, p * scale) for p in (open_, high, low))
    return Market(
        source=table.name,
        dates=pd.DatetimeIndex(dates),
        tickers=pd.Index(tickers),
        open=open_,
        high=high,
        low=low,
        close=close,
        volume=np.nan_to_num(volume * shares),
        repairs=repaired.sort_values(["date", "ticker"], ignore_index=True),
        notes=tuple(notes),
        has_opens=has_opens,
        sessions=sessions,
        intraday=intraday,
        realised=None if intraday is None else dense(rows["realised"]),
        bipower=None if intraday is None else dense(rows["bipower"]),
    )
