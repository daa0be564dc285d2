"""From a long table of daily bars to a Market."""

import numpy as np
import pandas as pd

from jaxstock.data import repairs
from jaxstock.data.cells import parse_dates, parse_numbers, parse_tickers
from jaxstock.data.market import Grid, Market, carried_forward
from jaxstock.data.tables import Source, Table, read_table
from jaxstock.errors import InputError, require

_PRICES = ["open", "high", "low", "close"]
_REQUIRED = ("date", "ticker", "high", "low", "close", "volume")
# Days × stocks: 20,000 stocks for 20 years. Beyond it the dense arrays pass 20 GB.
MAX_CELLS = 100_000_000


def read_bars(source: Source) -> Market:
    table = read_table(source, "bars", _REQUIRED, ("open", "adj_close"))
    rows, notes = _usable_rows(table)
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

    # Vendors print a close outside the day's range, or a high below the low, now and then.
    bar = rows[_PRICES]
    open_, close = dense(bar["open"].fillna(bar["close"])), dense(bar["close"])
    high, low, volume = dense(bar.max(axis=1)), dense(bar.min(axis=1)), dense(rows["volume"])
    adjustment = pd.DataFrame(dense(rows.get("adj_close", bar["close"])) / close)
    scale = adjustment.ffill().bfill().fillna(1).to_numpy()

    # Repairs rescale the days that follow, so a later repair never changes an earlier day.
    steps = repairs.false_adjustments(close, scale)
    scale = scale / steps.cumprod(0)
    splits = repairs.missed_splits(high * scale, low * scale, close * scale, volume)
    scale = scale / splits.cumprod(0)
    repaired = pd.concat([listed("false adjustment", steps), listed("missed split", splits)])
    if len(repaired):
        notes.append(f"Repaired {len(repaired):,} missed splits or false steps in adj_close.")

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
        volume=np.nan_to_num(volume * splits.cumprod(0)),
        repairs=repaired.sort_values(["date", "ticker"], ignore_index=True),
        notes=tuple(notes),
        has_opens=bool(bar["open"].notna().any()),
    )


def _usable_rows(table: Table) -> tuple[pd.DataFrame, list[str]]:
    """The bars on which a stock traded, once each, and notes on the others."""
    measures = [column for column in table.cells if column not in ("date", "ticker")]
    rows = parse_dates(table, ["date"]).assign(ticker=parse_tickers(table))
    table.reject(rows["date"].isna(), "date", "is not a date")
    numbers = parse_numbers(table, measures)
    rows[measures] = numbers.where((numbers > 0) & (numbers < np.inf))
    rows["open"] = rows.get("open", np.nan)

    repeated = rows[rows.duplicated(["date", "ticker"], keep=False)]
    _reject_disagreement(table, repeated.drop_duplicates())
    copies = repeated.index[repeated.duplicated()]
    rows = rows.drop(index=copies)
    traded = rows["close"].notna() & rows["volume"].notna()
    require(traded.any(), f"{table.name} has no row with a positive close and volume.")
    stocks = rows["date"][traded].value_counts().sort_index()
    thin = stocks.index[stocks < stocks.shift().rolling(20, min_periods=1).median() / 2]
    kept = rows[traded & ~rows["date"].isin(thin)]

    outside = (kept["close"] > 1.01 * kept["high"]) | (kept["close"] < 0.99 * kept["low"])
    counts = {
        "rows repeat another row exactly and were dropped": len(copies),
        "rows have no positive close or volume and count as days without a trade": (~traded).sum(),
        "rows have a close outside their range, which was widened": outside.sum(),
    }
    tickers = pd.Index(kept["ticker"].unique())
    found = {
        "dates on which under half of the usual stocks traded were dropped": thin[::-1].astype(str),
        "tickers never traded and were dropped": pd.Index(rows["ticker"].unique()).difference(
            tickers
        ),
        "tickers differ from another only in case, and count as other stocks": tickers[
            tickers.str.casefold().duplicated()
        ],
    }
    notes = [f"{count:,} {what}." for what, count in counts.items() if count]
    notes += [
        f"{len(items):,} {what}, such as {items[0]}." for what, items in found.items() if len(items)
    ]
    return kept, notes


def _reject_disagreement(table: Table, distinct: pd.DataFrame) -> None:
    clashes = distinct[distinct.duplicated(["date", "ticker"], keep=False)]
    if len(clashes):
        date, ticker = clashes.iloc[0][["date", "ticker"]]
        first, second = clashes.index[(clashes["date"] == date) & (clashes["ticker"] == ticker)][:2]
        raise InputError(
            f"{table.place(first)} and {table.unit} {second}: duplicate rows for {ticker} on "
            f"{date:%Y-%m-%d} disagree. Keep one daily bar for each ticker and date."
        )
