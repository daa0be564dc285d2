"""Reading a user's own scores and holdings."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxstock.data.loading import locate
from jaxstock.data.market import Grid, Market
from jaxstock.data.reading.dates import parse_dates
from jaxstock.data.reading.folders import Source
from jaxstock.data.reading.numbers import parse_numbers, parse_tickers
from jaxstock.data.reading.options import Reading
from jaxstock.data.reading.sheets import NoRows
from jaxstock.data.reading.tables import Layout, read_table
from jaxstock.errors import require

_EXTRAS = ("phase", "q05", "q95", "jump_probability", "expected_shortfall", "expected_upside")
_SCORES = Layout("scores", ("date", "ticker", "score"), _EXTRAS, cell="score")
_HOLDINGS = Layout("holdings", ("ticker", "shares"))
_LONGEST_BREAK = pd.Timedelta(days=7)


class Scores(NamedTuple):
    name: str
    grids: dict[str, Grid]  # `score`, and whichever of the phase and the risk columns there are
    notes: list[str]
    moved: int  # scores that are dated after the close that they were put on


def read_scores(source: Source, market: Market, reading: Reading) -> Scores:
    """On the market's days and stocks. A score from a closed day counts as from the close before."""
    table = read_table(source, _SCORES, reading)
    dates, tickers = parse_dates(table, ["date"])["date"], parse_tickers(table)
    table.reject(dates.isna(), "date", "is not a date")
    numbers = parse_numbers(table, [name for name in table.cells if name not in ("date", "ticker")])
    table.reject(np.isinf(numbers["score"]), "score", "is not finite")
    rows = numbers.assign(date=dates, stock=locate(market.tickers, tickers)).dropna(subset="score")
    known = rows[rows["stock"] >= 0].drop_duplicates(["date", "stock", "score"])
    table.reject(
        known.duplicated(["date", "stock"]), "ticker", "has two different scores on that date"
    )

    day = market.dates.searchsorted(known["date"], "right") - 1
    late = known["date"] - market.dates[day]
    inside = (
        (day >= 0)
        & (late <= _LONGEST_BREAK)
        & ((day < len(market.dates) - 1) | (late == pd.Timedelta(0)))
    )
    usable = inside & market.traded[day, known["stock"]]
    require(
        usable.any(),
        f"{table.name}: no score, such as that of {tickers.iloc[0]} on {dates.iloc[0]:%Y-%m-%d}, has a bar "
        f"in {market.source}, which has {market.tickers[0]} and others from {market.dates[0]:%Y-%m-%d} to "
        f"{market.dates[-1]:%Y-%m-%d}.",
    )
    moved = int((usable & (late > pd.Timedelta(0))).sum())
    counts = {
        "scores have a ticker without bars and were left out": (rows["stock"] < 0).sum(),
        "scores lie outside the dates of the bars and were left out": (~inside).sum(),
        "scores are of stocks that did not trade that day and were left out": (
            inside & ~usable
        ).sum(),
        "scores are dated on closed days, and count as from the close before": moved,
    }
    kept = (
        known.assign(day=day)[usable]
        .sort_values("date")
        .drop_duplicates(["day", "stock"], keep="last")
    )
    grids = {name: np.full(market.close.shape, np.nan) for name in numbers}
    for name, grid in grids.items():
        grid[kept["day"], kept["stock"]] = kept[name]
    notes = table.notes + [f"{count:,} {what}." for what, count in counts.items() if count]
    return Scores(table.name, grids, notes, moved)


def read_holdings(source: Source, reading: Reading) -> pd.Series:
    """Shares by ticker, negative if short. A ticker's rows are added up."""
    try:
        table = read_table(source, _HOLDINGS, reading)
    except NoRows:
        return pd.Series(index=pd.Index([], "str"), dtype=float)
    is_total = (
        table.cells["ticker"]
        .astype("str")
        .str.fullmatch(r"(?i)(grand |account )?totals?:?", na=False)
    )
    table = table.without(is_total)
    shares = parse_numbers(table, ["shares"])["shares"]
    table.reject(~np.isfinite(shares), "shares", "is not a number")
    return shares.groupby(parse_tickers(table)).sum()
