"""The Market: dense [day, stock] arrays and their masks."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Int8

from jaxstock.market.sessions import Sessions

Grid = Float[np.ndarray, "day stock"]
Mask = Bool[np.ndarray, "day stock"]
Daily = Float[np.ndarray, " day"]

MONTH = 20  # trading days
QUARTER = 63
YEAR = 252


def _empty(*columns: str) -> Callable[[], pd.DataFrame]:
    return lambda: pd.DataFrame(columns=["date", "ticker", *columns])


class DatedNote(str):
    """A note that bears only on the days from `since` on."""

    since: pd.Timestamp


class SectorHistory(NamedTuple):
    codes: Int[np.ndarray, "day stock"]  # positions in `names`; -1 where unknown
    names: tuple[str, ...]

    def on(self, day: int) -> tuple[str, ...]:
        return tuple(np.array([*self.names, ""], object)[self.codes[day]])


@dataclasses.dataclass(frozen=True, eq=False)
class Market:
    """Prices are adjusted, so only their ratios mean anything.

    They are NaN before a stock's first trade. On later days without a trade, all four are the
    last close and the volume is zero. Volume counts the shares of the first day, and is NaN
    where a stock traded and the data has none.
    """

    source: str
    dates: pd.DatetimeIndex
    tickers: pd.Index
    open: Grid
    high: Grid
    low: Grid
    close: Grid
    volume: Grid
    # Moves that were removed; those removed until later days showed them real; and those that
    # were kept, though they may not have happened.
    repairs: pd.DataFrame = dataclasses.field(default_factory=_empty("factor", "repair"))
    retractions: pd.DataFrame = dataclasses.field(default_factory=_empty("factor"))
    doubts: pd.DataFrame = dataclasses.field(default_factory=_empty("return", "doubt"))
    # The old shares for each new one, what `volume` was multiplied by for that, and whether the
    # data or the actions call it a split.
    splits: pd.DataFrame = dataclasses.field(
        default_factory=_empty("factor", "in_volume", "declared")
    )
    # The days whose whole adjustment is a declared dividend, and its cash for a share.
    dividends: pd.DataFrame = dataclasses.field(default_factory=_empty("value"))
    # The return, dated on the first day without the company.
    delistings: pd.DataFrame = dataclasses.field(default_factory=_empty("value"))
    # Those of stocks that have a bar on the last day, dated as they were given.
    coming_delistings: pd.DataFrame = dataclasses.field(default_factory=_empty("value"))
    blocks: Int8[np.ndarray, "day stock"] | None = None  # of orders: see `books`
    thin_dates: tuple[pd.Timestamp, ...] = ()  # dropped, since too few stocks have a bar
    # Rows without an open, high or low, and rows that state a halt by a volume of 0.
    blanks: pd.DataFrame = dataclasses.field(default_factory=_empty("halt"))
    notes: tuple[str, ...] = ()  # what was left out or changed on loading
    quoted: Grid | None = None  # the closes as traded, which orders are sized by
    features: dict[str, Grid] = dataclasses.field(default_factory=dict)  # the user's own
    sectors: tuple[str, ...] | None = None  # by stock, on the last day; "" where unknown
    sector_history: SectorHistory | None = None  # if the sectors are dated
    members: Mask | None = None
    eligible: Mask | None = None  # the members that meet a study's condition
    index_levels: Daily | None = None  # the benchmark's closes; NaN where it has none
    index_weights: Grid | None = None  # in proportion to the benchmark's; NaN before its first list
    has_adjusted: bool = True  # else the closes are taken to be adjusted already
    has_opens: bool = True  # without them, `open` repeats `close`
    has_ranges: bool = True  # without highs and lows, they are the ends of the bar
    dates_moved: bool = False  # the source stamps each day on the evening before
    simulated: bool = False
    sessions: Sessions | None = None
    # From intraday bars: the bars (date, stock, start, end, prices, volume), and (51)-(52).
    intraday: pd.DataFrame | None = None
    realised: Grid | None = None
    bipower: Grid | None = None
    news: pd.DataFrame | None = None  # stamp, dated_only, stock, headline

    @property
    def traded(self) -> Mask:
        return self.volume != 0

    @property
    def has_volumes(self) -> bool:
        return bool((self.volume > 0).any())

    @property
    def periods_per_year(self) -> float:
        return (len(self.dates) - 1) * 365.25 / max((self.dates[-1] - self.dates[0]).days, 1)

    @property
    def quotes(self) -> Grid:
        return self.close if self.quoted is None else self.quoted

    def notes_until(self, end: pd.Timestamp | None) -> tuple[str, ...]:
        """Without those on later days."""
        return tuple(
            note
            for note in self.notes
            if not (end and isinstance(note, DatedNote) and note.since > end)
        )

    def sectors_on(self, day: int) -> tuple[str, ...] | None:
        """Each stock's sector as it was known on that day; "" where unknown."""
        return self.sectors if self.sector_history is None else self.sector_history.on(day)

    def sector_codes(self) -> Int[np.ndarray, "day stock"]:
        """A number for each sector, as it was known on each day; -1 where unknown."""
        if self.sector_history is not None:
            return self.sector_history.codes
        names = pd.Series(self.sectors or [""] * len(self.tickers))
        return np.broadcast_to(pd.factorize(names.mask(names == ""))[0], self.close.shape)

    def traded_value(self) -> Grid:
        """In the prices' currency. A split rescaled the volume, but not the quotes."""
        return self.quotes * self.volume / self.split_ratios(self.dates + pd.Timedelta(hours=1))

    def universe(self, members_only: bool) -> Mask:
        """The stocks to score: those known on each day to be tradable."""
        if members_only and self.eligible is not None:
            return self.eligible
        if members_only and self.members is not None:
            return self.traded & self.members
        return self.traded

    def returns(self) -> Grid:
        """Close over the previous close, less one; NaN on days without a trade."""
        return np.where(self.traded, self.close / lagged(self.close, 1) - 1, np.nan)

    def days(self, start: int, stop: int) -> "Market":
        grids = (
            "open",
            "high",
            "low",
            "close",
            "volume",
            "quoted",
            "members",
            "eligible",
            "index_levels",
            "index_weights",
            "blocks",
            "realised",
            "bipower",
        )
        values = {name: getattr(self, name) for name in ("dates", *grids)}
        kept = {name: grid[start:stop] for name, grid in values.items() if grid is not None}
        kept["features"] = {name: grid[start:stop] for name, grid in self.features.items()}
        if self.sector_history is not None and len(kept["dates"]):
            history = self.sector_history._replace(codes=self.sector_history.codes[start:stop])
            kept |= {"sector_history": history, "sectors": history.on(-1)}
        if self.intraday is not None:
            kept["intraday"] = self.intraday[self.intraday["date"].isin(kept["dates"])]
        return dataclasses.replace(self, **kept)

    def cells(self, table: pd.DataFrame) -> tuple[Int[np.ndarray, " row"], Int[np.ndarray, " row"]]:
        """The day and stock of each row's `date` and `ticker`."""
        return self.dates.get_indexer(table["date"]), self.tickers.get_indexer(table["ticker"])

    def mask_of(self, table: pd.DataFrame) -> Mask:
        """The cells that have a row. Rows of other dates or tickers are passed over."""
        day, stock = self.cells(table)
        inside = (day >= 0) & (stock >= 0)
        mask = np.zeros(self.close.shape, bool)
        mask[day[inside], stock[inside]] = True
        return mask

    def split_ratios(self, before: pd.DatetimeIndex) -> Grid:
        """What splits had multiplied volume by, on the eve of each of these rising dates."""
        steps = np.ones((len(before) + 1, len(self.tickers)))
        first = before.searchsorted(pd.DatetimeIndex(self.splits["date"]), "right")
        stocks = self.tickers.get_indexer(self.splits["ticker"])
        np.multiply.at(steps, (first, stocks), self.splits["in_volume"].to_numpy(float))
        return steps[:-1].cumprod(0)

    def fingerprint(self) -> str:
        """Changes with the content, and not with the file's name, format or order."""
        labels: list[Any] = [
            list(self.dates.strftime("%Y-%m-%d")),
            list(self.tickers),
            self.sectors,
        ]
        labels += [
            self.has_opens,
            self.has_ranges,
            *(table.iloc[:, :2].to_csv() for table in (self.doubts, self.delistings)),
        ]
        digest = hashlib.sha256(json.dumps(labels).encode())
        grids = (self.open, self.high, self.low, self.close, self.volume, self.quoted, self.members)
        for grid in (*grids, *self.features.values(), self.index_levels, self.index_weights):
            if grid is not None:
                digest.update(np.nan_to_num(grid.astype(np.float32)).tobytes())
                digest.update(np.packbits(np.isnan(grid)).tobytes())
        for rows in (self.intraday, self.news):
            if rows is not None:
                digest.update(np.sort(pd.util.hash_pandas_object(rows, index=False)).tobytes())
        if self.sector_history is not None:
            codes, names = self.sector_history
            if ((codes != codes[-1]) & self.traded).any():  # else `sectors` says it all
                digest.update(json.dumps(names[: codes.max() + 1]).encode() + codes.tobytes())
        return digest.hexdigest()


def are_among(
    rows: pd.DataFrame, others: pd.DataFrame, keys: Sequence[str] = ("date", "ticker")
) -> Bool[np.ndarray, " row"]:
    """Whether each row has the same keys as one of the others."""
    return rows.set_index(list(keys)).index.isin(others.set_index(list(keys)).index)


def lagged(grid: Grid, days: int) -> Grid:
    """Each day's value from `days` earlier (later, if negative), or NaN beyond the data."""
    return pd.DataFrame(grid, copy=False).shift(days).to_numpy()


def carried_forward(grid: Grid) -> Grid:
    return pd.DataFrame(grid, copy=False).ffill().to_numpy()


def trades_again(traded: Mask) -> Mask:
    """On that day or later. It looks ahead, so it is for outcomes and never for features."""
    return np.maximum.accumulate(traded[::-1])[::-1]


def while_listed(traded: Mask) -> Mask:
    """From each stock's first trade to its last."""
    return np.maximum.accumulate(traded) & trades_again(traded)


def forward_returns(prices: Grid, horizon: int) -> Grid:
    """Equation (1). A stock that stops trading ends at its last price; the data's end gives NaN."""
    return lagged(prices, -horizon) / prices - 1
