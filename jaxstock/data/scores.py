"""Reading a user's own scores."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxstock.data.loading import locate
from jaxstock.data.market import Grid, Market
from jaxstock.data.reading.dates import parse_dates
from jaxstock.data.reading.folders import Source
from jaxstock.data.reading.numbers import parse_numbers, parse_tickers
from jaxstock.data.reading.options import Reading
from jaxstock.data.reading.stamps import evening_stamps
from jaxstock.data.reading.tables import Layout, read_table
from jaxstock.errors import require

_EXTRAS = ("phase", "q05", "q95", "jump_probability", "expected_shortfall", "expected_upside")
_SCORES = Layout("scores", ("date", "ticker", "score"), _EXTRAS, cell="score")


class Scores(NamedTuple):
    name: str
    grids: dict[str, Grid]  # `score`, and whichever of the phase and the risk columns there are
    notes: list[str]
    moved: int  # scores that are dated after the close that they were put on


def read_scores(source: Source, market: Market, reading: Reading) -> Scores:
    """A weekend's score goes on Friday's bar, and any other between two bars on the later."""
    table = read_table(source, _SCORES, reading)
    dates, tickers = parse_dates(table, ["date"])["date"], parse_tickers(table)
    table.reject(dates.isna(), "date", "is not a date")
    if market.dates_moved:
        hour, eastern = evening_stamps(table)
        dates = dates.mask(eastern | (hour == 23), dates + pd.Timedelta(days=1))
    numbers = parse_numbers(table, [name for name in table.cells if name not in ("date", "ticker")])
    table.reject(np.isinf(numbers["score"]), "score", "is not finite")
    rows = numbers.assign(date=dates, stock=locate(market.tickers, tickers)).dropna(subset="score")
    known = rows[rows["stock"] >= 0].drop_duplicates(["date", "stock", "score"])
    table.reject(
        known.duplicated(["date", "stock"]), "ticker", "has two different scores on that date"
    )

    # Moving a score back over any trading would let it see its own return.
    before = market.dates.searchsorted(known["date"], "right") - 1
    late = (known["date"] - market.dates[before]).dt.days
    weekend = (
        (known["date"].dt.day_of_week >= 5)
        & late.between(1, 2)
        & (market.dates.day_of_week < 5).all()
    )
    day = np.minimum(before + ((late != 0) & ~weekend), len(market.dates) - 1)
    inside = (before >= 0) & (weekend | (market.dates[day] >= known["date"]))
    usable = inside & market.traded[day, known["stock"]]
    require(
        usable.any(),
        f"{table.name}: no score, such as that of {tickers.iloc[0]} on {dates.iloc[0]:%Y-%m-%d}, "
        f"has a bar in {market.source}, which has {market.tickers[0]} and others from "
        f"{market.dates[0]:%Y-%m-%d} to {market.dates[-1]:%Y-%m-%d}.",
    )
    stray = usable & _stray_days(day[usable], market.dates)[day]
    untraded, usable = inside & ~usable, usable & ~stray
    moved = int((usable & weekend).sum())
    counts = {
        "scores have a ticker without bars and were left out": (rows["stock"] < 0).sum(),
        "scores lie outside the dates of the bars and were left out": (~inside).sum(),
        "scores are of stocks that did not trade that day and were left out": untraded.sum(),
        "scores are on dates with too few others to be a ranking and were left out": stray.sum(),
        "scores are dated on a weekend, and count as from the close before. They may have seen "
        "the weekend's news, so trust only the figures from the fill": moved,
        "scores are dated between bars, and count from the next": (
            usable & ~weekend & (late != 0)
        ).sum(),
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


def _stray_days(days: np.ndarray, dates: pd.DatetimeIndex) -> np.ndarray:
    """Whatever has no score is sold, so a lone score between two rankings must not count as one.

    The last day is never traded in a backtest, and orders refuse it if it is thin.
    """
    counts = pd.Series(np.bincount(days, minlength=len(dates)), dates)
    usual = counts.rolling("200D", center=True).max()  # reaches the next quarter's ranking
    return np.r_[(5 * counts < usual)[:-1], False]
