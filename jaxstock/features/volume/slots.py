"""The bars whose volume is forecast: whole days, or equal slots of each session."""

import dataclasses
import functools
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Shaped
from pydantic import Field

from jaxstock.errors import require
from jaxstock.features.expressions import Features, parse_features
from jaxstock.market.intraday import BAR_TOTALS
from jaxstock.market.market import Market
from jaxstock.market.sessions import Sessions
from jaxstock.settings import Amount, Count, Whole

Bars = Float[np.ndarray, "day slot stock"]
Times = Shaped[np.ndarray, "day slot"]
_SLOT_LIST = r"^(all|[1-9]\d{0,3}(,[1-9]\d{0,3})*)$"
ChosenSlots = Annotated[str, Field(pattern=_SLOT_LIST, description="`all` or numbers such as 1,7")]


@dataclasses.dataclass(frozen=True)
class VolumeSettings:
    """The defaults are how a run folder that lacks a setting was trained. Presets differ."""

    universe: Literal["all", "members"] = "all"
    window: Annotated[int, Field(ge=2)] = 20
    threshold: Amount = 0.5
    slot_minutes: Count = 60
    slots: ChosenSlots = "1"
    within_day: bool = True
    curve: bool = False
    earnings: bool = False
    relations: Literal["levels", "residuals"] = "levels"
    min_correlation: Amount = 0.6
    neighbours: Whole = 0
    own_features: str = ""

    def __post_init__(self) -> None:
        _ = self.formulas  # a mistake is found before any data is read

    @functools.cached_property
    def formulas(self) -> Features:
        return parse_features(self.own_features, "volume.own_features", after=Features({}))

    @property
    def members_only(self) -> bool:
        return self.universe == "members"

    def draws_curve(self, market: Market) -> bool:
        """Whether a day's slots are forecast together, on the evening before."""
        return self.curve and not self.within_day and market.intraday is not None

    def chosen_slots(self, available: int) -> list[int]:
        """Counted from 0."""
        if self.slots == "all":
            return list(range(available))
        chosen = sorted({int(slot) - 1 for slot in self.slots.split(",")})
        require(chosen[-1] < available, f"volume.slots is {self.slots}, and a day has {available}.")
        return chosen


class Slots(NamedTuple):
    """The market's days and then the next session, which has no bars yet.

    Values are NaN where a stock did not trade and where the slot is not over.
    """

    dates: pd.DatetimeIndex
    starts: Times  # on the exchange's clock
    ends: Times
    exists: Bool[np.ndarray, "day slot"]  # a half day has fewer slots
    finished: Bool[np.ndarray, "day slot"]
    lunch: tuple[pd.Timedelta, pd.Timedelta] | None  # as in `Sessions`
    open: Bars
    high: Bars
    low: Bars
    close: Bars
    volume: Bars

    def trading_times(self) -> tuple[Times, Times]:
        """The starts and ends, without any part of a lunch break that lies at either."""
        if self.lunch is None:
            return self.starts, self.ends
        stops, resumes = ((self.dates + time).to_numpy()[:, None] for time in self.lunch)
        starts_in = (self.starts >= stops) & (self.starts < resumes) & (self.ends > resumes)
        ends_in = (self.ends > stops) & (self.ends <= resumes) & (self.starts < stops)
        return np.where(starts_in, resumes, self.starts), np.where(ends_in, stops, self.ends)

    def clock_times(self, keys: pd.DataFrame) -> dict[str, np.ndarray]:
        """The `start` and `end` of each row's `date` and `slot`."""
        cells = self.dates.get_indexer(keys["date"]), keys["slot"].to_numpy(int) - 1
        start, end = (times[cells].astype("M8[us]") for times in self.trading_times())
        return {"start": start, "end": end}


def make_slots(market: Market, sessions: Sessions, slot_minutes: int) -> Slots:
    later = sessions.hours.index[sessions.hours.index > market.dates[-1]]
    require(len(later), f"sessions.calendar knows no session after {market.dates[-1]:%Y-%m-%d}.")
    dates = market.dates.append(later[:1])
    opens, closes = (sessions.hours[edge][dates].to_numpy()[:, None] for edge in ("open", "close"))
    if market.intraday is None:
        grids = [np.where(market.traded, getattr(market, name), np.nan) for name in BAR_TOTALS]
        days = [np.pad(grid, ((0, 1), (0, 0)), constant_values=np.nan)[:, None] for grid in grids]
        exists = np.ones(opens.shape, bool)
        finished = exists & (dates < dates[-1])[:, None]
        return Slots(dates, opens, closes, exists, finished, None, *days)

    bars = market.intraday
    length = np.timedelta64(slot_minutes, "m")
    day = dates.get_indexer(bars["date"])
    slot = (bars["start"].to_numpy() - opens[day, 0]) // length
    require(
        (bars["end"] - bars["start"]).max() <= length,
        f"{market.source}: its bars are longer than volume.slot_minutes ({slot_minutes}).",
    )
    # A slot spans the bars that start in it, which after a lunch break are off the hour.
    offsets = bars[["start", "end"]].sub(opens[day, 0], axis=0).groupby(slot)
    plain = pd.Series(length * np.arange(slot.max() + 1))
    starts = opens + offsets["start"].min().combine_first(plain).to_numpy()
    ends = np.minimum(opens + offsets["end"].max().combine_first(plain + length).to_numpy(), closes)
    keys = [pd.Series(values, bars.index) for values in (day, slot, bars["stock"])]
    totals = bars.sort_values("start").groupby(keys).agg(BAR_TOTALS)
    cells = tuple(totals.index.get_level_values(level).to_numpy() for level in range(3))
    over = ends <= bars["end"].to_numpy().max()
    seen = np.zeros_like(over)
    seen[day, slot] = True

    def dense(name: str) -> Bars:
        grid = np.full((*starts.shape, len(market.tickers)), np.nan)
        grid[cells] = totals[name]
        return np.where(over[:, :, None], grid, np.nan)

    # A slot that lunch fills has never had a bar, and will have none.
    exists = np.where(over, seen, (starts < closes) & seen.any(0))
    grids = list(map(dense, BAR_TOTALS))
    return Slots(dates, starts, ends, exists, exists & over, sessions.lunch, *grids)


def cutoff_times(slots: Slots, cutoff: str, within_day: bool) -> Times:
    """The last instant whose news and bars a slot's forecast may use."""
    if cutoff == "open":
        return np.where(within_day, slots.starts, slots.starts[:, :1])
    clock = pd.Timedelta(f"{cutoff}:00").to_timedelta64()
    morning = slots.dates.to_numpy() + clock
    evening = np.r_[morning[:1] - np.timedelta64(1, "D"), morning[:-1]]
    times = np.where(morning <= slots.starts[:, 0], morning, evening)
    require(
        (times[1:] >= slots.ends[:-1, -1]).all(),
        f"news.cutoff={cutoff} falls within a session. Choose a time from the close to the open.",
    )
    return np.broadcast_to(times[:, None], slots.starts.shape)
