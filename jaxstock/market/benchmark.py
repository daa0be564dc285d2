"""Reading a benchmark: an index's levels, and its weights."""

import dataclasses

import numpy as np
import pandas as pd

from jaxstock.errors import caution, require
from jaxstock.io.dates import parse_dates
from jaxstock.io.numbers import parse_numbers, parse_tickers
from jaxstock.io.stamps import evening_stamps
from jaxstock.io.tables import Layout, Table
from jaxstock.io.tickers import named
from jaxstock.market.as_of.publications import stocks_of
from jaxstock.market.market import Market, carried_forward

INDEX = Layout("benchmark", ("date",), ("close", "adj_close", "ticker"))
WEIGHTS = Layout("benchmark_weights", ("date", "ticker", "weight"), cell="weight")

_IMPLAUSIBLE_MOVE = 1.5  # for an index, in a day
_PARTIAL = 0.5  # of the usual total of a date's weights


def with_index(market: Market, table: Table) -> Market:
    """Its adjusted close if it has one, which counts the dividends."""
    column = next((name for name in ("adj_close", "close") if name in table.cells), None)
    require(column, f"{table.name} needs the index's level in a column `close`.")
    assert column
    if "ticker" in table.cells:
        names = parse_tickers(table, required=False).dropna().unique()
        require(len(names) < 2, f"{table.name} holds several indices ({named(names)}): keep one.")
    rows = parse_numbers(table, [column]).assign(date=_dates(market, table)).dropna()
    table.reject(~rows[column].between(0, np.inf, "neither"), column, "is no level of an index")
    rows = rows.drop_duplicates()
    table.reject(rows.duplicated("date"), "date", "has two different levels")
    rows = rows.sort_values("date")
    steps = np.log(rows[column]).diff().abs() / np.sqrt(
        rows["date"].diff().dt.days.clip(lower=4) / 4
    )
    table.reject(steps > np.log(_IMPLAUSIBLE_MOVE), column, "is too far from the level before it")
    levels = rows.set_index("date")[column].reindex(market.dates).to_numpy()
    require(
        np.isfinite(levels).sum() > 1,
        f"{table.name} has no dates in common with the bars, which run from "
        f"{market.dates[0]:%Y-%m-%d} to {market.dates[-1]:%Y-%m-%d}.",
    )
    return dataclasses.replace(market, index_levels=levels, notes=(*market.notes, *table.notes))


def with_index_weights(market: Market, table: Table) -> Market:
    """Each date lists the whole index at its close, and the weights then drift with prices."""
    tickers = parse_tickers(table)
    rows = parse_numbers(table, ["weight"]).assign(date=_dates(market, table), ticker=tickers)
    blank = tickers[rows["weight"].isna()].unique()
    rows = rows.dropna().drop_duplicates()
    table.reject(~rows["weight"].between(0, np.inf, "left"), "weight", "is no weight of an index")
    table.reject(rows.duplicated(["date", "ticker"]), "ticker", "has two weights on that date")
    totals = rows.groupby("date")["weight"].transform("sum")
    usual = rows.groupby("date")["weight"].sum().median()
    table.reject(
        ~totals.between(_PARTIAL * usual, usual / _PARTIAL) & (usual < 200) | (totals == 0),
        "date",
        "has weights whose total is far from the other dates'. Each must list the whole index",
    )
    rows = rows.assign(weight=rows["weight"] / totals, stock=stocks_of(market, table, tickers))
    # A list counts from the last close up to its date, which is one that it can have known.
    rows["day"] = market.dates.searchsorted(rows["date"], "right") - 1
    rows = rows[rows["date"] <= market.dates[-1] + pd.Timedelta(days=3)]
    require(len(rows), f"{table.name} has no date up to the last bar's.")
    rows["day"] = rows["day"].clip(lower=0)
    rows = rows[rows["date"] == rows.groupby("day")["date"].transform("max")]

    known = rows.dropna(subset="stock").astype({"stock": int})
    cells = known["day"].to_numpy(), known["stock"].to_numpy()
    units = np.full(market.close.shape, np.nan)
    units[cells[0]] = 0
    # A stock whose bars start after its list joins at its first close.
    prices = pd.DataFrame(market.close).bfill().to_numpy()[cells]
    units[cells] = np.nan_to_num(known["weight"].to_numpy() / prices)
    weights = carried_forward(units) * np.nan_to_num(market.close)
    notes = [*market.notes, *table.notes]
    if len(blank):
        notes.append(caution(f"{table.name} has blank weights ({named(blank)}), which count as 0."))
    if lost := rows["weight"][rows["stock"].isna()].sum() / rows["weight"].sum():
        unknown = named(rows["ticker"][rows["stock"].isna()].unique())
        note = f"{lost:.1%} of the weights in {table.name} have no bars ({unknown})"
        notes.append(caution(f"{note}, so the others are scaled up."))
    return dataclasses.replace(market, index_weights=weights, notes=tuple(notes))


def _dates(market: Market, table: Table) -> pd.Series:
    dates = parse_dates(table, ["date"])["date"]
    table.reject(dates.isna(), "date", "is not a date")
    if not market.dates_moved:
        return dates
    hour, eastern = evening_stamps(table)
    return dates.mask(eastern | (hour == 23), dates + pd.Timedelta(days=1))
