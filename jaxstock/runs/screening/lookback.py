"""The days that a forecast reads, and what the run's record leads it to expect on them."""

import dataclasses
import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxstock.io.tables import OWN
from jaxstock.market.market import MONTH, QUARTER, YEAR, Grid, Market, Mask
from jaxstock.market.sessions import DEFAULT_CALENDAR, exchange_sessions

if TYPE_CHECKING:  # the folder's migrations import this module
    from jaxstock.runs.saved import SavedRun

StockMask = Bool[np.ndarray, " stock"]
DayMask = Bool[np.ndarray, " day"]

KEPT_DAYS = 2 * YEAR  # of the record before a forecast's day: more than any model reads
ALWAYS_FILLED = 0.95
_LONGEST_HOLIDAY = 11  # days from one session to the next, as at the Lunar New Year
_OFTEN_SUSPENDED = 0.15  # of the stocks: 0.23 to 0.78 in China, at most 0.09 in India and the US


class Needs(NamedTuple):
    """What a forecast reads."""

    feature_days: int  # days of the user's own features
    headlines: bool  # those of earlier days too
    wanted: StockMask  # to be forecast
    trained: Bool[np.ndarray, " run_stock"]  # traded in the training window
    phase: int
    replay: bool  # of a day that the user named


class ExpectedNews(NamedTuple):
    recorded: Int[np.ndarray, "day stock"]  # the study's headlines
    unrecorded: DayMask  # on these days, only the usual number can be expected
    usual: Float[np.ndarray, " stock"]
    usual_total: float


@dataclasses.dataclass(frozen=True)
class Lookback:
    """Grids are over `dates`, which include those that the data skips, and the market's stocks."""

    saved: "SavedRun"
    market: Market  # up to the last day that the forecast reads
    needs: Needs

    @functools.cached_property
    def coverage(self) -> dict[str, pd.DataFrame]:
        """Each column of the record, as dates by the run's stocks. Zero promises nothing."""
        table = self.saved.folder.read_table("coverage").set_index("date")
        table = table.loc[: self.market.dates[-1]].tail(KEPT_DAYS)
        return {name: pd.DataFrame(np.stack(lists), table.index) for name, lists in table.items()}

    @functools.cached_property
    def known(self) -> Int[np.ndarray, " stock"]:
        return self.saved.known_stocks(self.market)

    @functools.cached_property
    def dates(self) -> pd.DatetimeIndex:
        length = self.saved.settings.lookback
        dates = self.market.dates.union(self.study_dates)
        dates = dates[dates <= self.market.dates[-1]][-length - 1 :]
        return dates.union(self._skipped(dates))[-length:]

    @property
    def study_dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.coverage["universe"].index)

    @property
    def last_universe(self) -> Bool[np.ndarray, " run_stock"]:
        """The study's, on the forecast's day or on its own last."""
        return self.coverage["universe"].iloc[-1].to_numpy()

    @property
    def given(self) -> DayMask:
        return self.dates.isin(self.market.dates)

    @property
    def later(self) -> DayMask:
        """After the study's last day, so that only what was usual then can be expected."""
        return self.dates > self.study_dates[-1]

    @property
    def is_live(self) -> bool:
        """Whether the last day is more than a replay of one that the study had."""
        return bool(self.later[-1]) or not self.needs.replay

    @property
    def suspends(self) -> bool:
        """Whether stocks are often suspended in this market, so that a gap in one may be real."""
        return self.saved.manifest.data.suspended > _OFTEN_SUSPENDED

    def may_lack_ranges(self) -> Mask:
        return self._blank_as_in_study(self.coverage["partial"])

    def may_lack_volume(self) -> Mask:
        return self._blank_as_in_study((self.coverage["bars"] > 0) & ~self.coverage["volumes"])

    def expected_percent(self, percent: Grid) -> Grid:
        """Of each session, what should have bars. `percent` is what has."""
        bars = self.coverage["bars"]
        least = self.by_stock(bars.where(bars > 0).tail(QUARTER).min().fillna(0).to_numpy())
        return np.where(self.later[:, None], least, self.of_study(bars))

    def expected_feature(self, name: str) -> tuple[Mask, pd.DataFrame]:
        """Where a user's feature should be filled, and where it was in the past."""
        past = self.coverage[OWN + name]
        shares = past.where(self.coverage["bars"] > 0).tail(YEAR).astype(float)
        always = self.by_stock(shares.mean().to_numpy()) >= ALWAYS_FILLED
        # The study's own newest days may have been blank, which only a replay should repeat.
        newest = self.later | (not self.needs.replay and self.dates == self.dates[-1])
        return self.of_study(past) | (newest[:, None] & always), past

    def expected_news(self) -> ExpectedNews:
        """The usual is that of the quietest of the last three months, so that no burst sets it."""
        headlines = self.coverage["headlines"]
        recorded = self.of_study(headlines)
        recorded[0] = 0  # the data's count of the first day lacks the closed days before it
        monthly = headlines.tail(3 * MONTH).rolling(MONTH).mean()
        usual = self.by_stock(monthly.min().fillna(headlines.mean()).to_numpy())
        return ExpectedNews(recorded, self.later, usual, usual.sum())

    def of_data(self, grid: np.ndarray) -> np.ndarray:
        """A grid of the market's last days, with zeros on the days that it lacks."""
        frame = pd.DataFrame(grid, self.market.dates[-len(grid) :], copy=False)
        return frame.reindex(self.dates, fill_value=grid.dtype.type(0)).to_numpy()

    def of_study(self, frame: pd.DataFrame) -> np.ndarray:
        """A frame of the coverage, with zeros on other days and for other stocks."""
        zero = frame.to_numpy().dtype.type(0)
        return self.by_stock(frame.reindex(self.dates, fill_value=zero).to_numpy())

    def by_stock(self, values: np.ndarray) -> np.ndarray:
        """From the run's stock axis, which is the last, to the market's."""
        return np.where(self.known >= 0, values[..., self.known], values.dtype.type(0))

    def span(self, days: DayMask) -> str:
        first, last = (f"{date:%Y-%m-%d}" for date in self.dates[days][[0, -1]])
        return f"on {first}" if first == last else f"on {days.sum()} days from {first} to {last}"

    def _blank_as_in_study(self, blanks: pd.DataFrame) -> Mask:
        """The study's own blanks, and after it those of the stocks that had some near its end."""
        lately = self.by_stock(blanks.tail(QUARTER).any().to_numpy())
        return np.where(self.later[:, None], lately, self.of_study(blanks))

    def _skipped(self, dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
        """The sessions that the dates leave out, where the study's own dates do not tell."""
        recorded = self.study_dates
        after = dates[dates >= recorded[-1]]
        # Before the record begins, any day may have been closed, so only a long gap counts.
        skipped = self._in_long_gaps(dates[dates <= recorded[0]], MONTH + _LONGEST_HOLIDAY)
        if len(after) < 2:
            return skipped
        thin = pd.DatetimeIndex(self.market.thin_dates)
        thin = thin[(thin > after[0]) & (thin < after[-1])]
        if thin.empty and pd.bdate_range(after[0], after[-1]).isin(after).all():
            return skipped
        if (sessions := self._sessions(recorded[-YEAR:].union(after))) is not None:
            return skipped.union(sessions[sessions > after[0]].difference(after))
        longest = day_steps(recorded).max(initial=0)
        if len(recorded) < YEAR:
            longest = max(longest, _LONGEST_HOLIDAY)
        return skipped.union(thin).union(self._in_long_gaps(after, longest + 3))

    def _sessions(self, dates: pd.DatetimeIndex) -> pd.DatetimeIndex | None:
        """The exchange's, if the data and the study's days follow its calendar."""
        recognised = self.market.sessions.recognised if self.market.sessions else ""
        calendar = self.saved.settings.sessions.calendar or recognised or DEFAULT_CALENDAR
        sessions = exchange_sessions(calendar, dates).hours.index
        sessions = sessions[sessions <= dates[-1]]
        in_study = sessions[sessions <= self.study_dates[-1]]
        fits = dates.isin(sessions).mean() > 0.995 and in_study.isin(dates).mean() > 0.99
        return sessions if fits else None

    def _in_long_gaps(self, dates: pd.DatetimeIndex, longest: int) -> pd.DatetimeIndex:
        """Days at the data's usual pace, in each gap of over `longest` calendar days."""
        skipped = dates[:0]
        pace = np.median(day_steps(self.market.dates))
        for at in np.flatnonzero(day_steps(dates) > max(longest, 1.5 * pace)):
            inside = pd.date_range(dates[at], dates[at + 1], freq=f"{pace:.0f}D")[1:]
            usual = inside.day_of_week.isin(self.market.dates.day_of_week)
            skipped = skipped.union(inside[usual & (inside < dates[at + 1])])
        return skipped


def day_steps(dates: pd.DatetimeIndex) -> Int[np.ndarray, " day-1"]:
    return np.diff(dates.to_numpy("M8[D]")).astype(int)


def weight(lacking: DayMask | Mask) -> Float[np.ndarray, "*stock"]:
    """How much the lacking days matter. Forecasts move with the sum of one over their ages."""
    ages = np.arange(len(lacking))[::-1].clip(min=1)
    return (1 / ages) @ lacking
