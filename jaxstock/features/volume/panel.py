"""The one unscaled panel of a volume study. A *target* is one chosen slot of one day."""

import dataclasses
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped, UInt32

from jaxstock import limits
from jaxstock.features.expressions import compute_grids
from jaxstock.features.padding import fill_features, pad_stocks, padded_empty, padded_floats
from jaxstock.features.panel import stock_ids
from jaxstock.features.volume import features
from jaxstock.features.volume.calendar import calendar_features
from jaxstock.features.volume.earnings import EARNINGS_FEATURES, earnings_features, has_earnings
from jaxstock.features.volume.headlines import Headlines, Packed, assign_news, pack_headlines
from jaxstock.features.volume.profile import PROFILE_FEATURES, profile_features
from jaxstock.features.volume.slots import Slots, VolumeSettings, cutoff_times, make_slots
from jaxstock.market.market import Market, Mask
from jaxstock.market.news import NewsSettings

PerTarget = Float[np.ndarray, "target stock"]


class VolumePanel(NamedTuple):
    """What goes to the devices. NaN marks what is unknown."""

    price: Float[np.ndarray, "bar 6 stock"]  # every slot of every day
    volume: Float[np.ndarray, "bar 2 stock"]
    steps: Int[np.ndarray, "target step"]  # the bars that a target reads, oldest first; or -1
    same_day: Bool[np.ndarray, "target step"]  # the bar's day is not over, so it has no share
    context: Float[np.ndarray, "target feature stock"]
    counts: Float[np.ndarray, "target count stock"]
    calendar: Float[np.ndarray, "target flag"]
    news: Packed | None
    universe: Bool[np.ndarray, "target stock"]  # those that have lately traded in this slot
    surprise: PerTarget  # the label: log volume less its trailing mean
    std: PerTarget
    stock_ids: UInt32[np.ndarray, " stock"]


@dataclasses.dataclass(frozen=True)
class Targets:
    """The panel, and what only the host needs to know of its targets."""

    panel: VolumePanel
    slots: Slots
    chosen: list[int]
    usual_log_shares: PerTarget  # the trailing mean, in the shares of the day before
    usual_log_volume: PerTarget  # the same in the shares of the first day, on the padded axis
    cutoffs: Shaped[np.ndarray, " target"]
    headlines: Headlines | None

    def of_days(self, days: range) -> range:
        return range(days.start * len(self.chosen), days.stop * len(self.chosen))

    def by_day(self, grid: np.ndarray, targets: range) -> np.ndarray:
        """The rows of some whole days' targets, with an axis for the day and one for the slot."""
        return grid[targets.start : targets.stop].reshape(-1, len(self.chosen), *grid.shape[1:])

    def labels(self, targets: range) -> pd.DataFrame:
        """The `date` and the `slot`, counted from 1, of each target."""
        day, position = np.divmod(np.array(targets), len(self.chosen))
        dates = self.slots.dates[day].as_unit("us")
        return pd.DataFrame({"date": dates, "slot": np.array(self.chosen)[position] + 1})


def build_targets(market: Market, settings: VolumeSettings, news: NewsSettings) -> Targets:
    assert market.sessions is not None, "the market was loaded without its sessions"
    slots = make_slots(market, market.sessions, settings.slot_minutes)
    days, per_day, _ = slots.volume.shape
    limits.require_memory(market.source, 500 * slots.volume.size)
    chosen = settings.chosen_slots(per_day)
    usual = features.usual_volume(slots, settings.window)
    cutoffs = cutoff_times(slots, news.cutoff, settings.within_day)
    members = member_mask(market, settings)
    # The session after the data keeps the last day's members. Features go by the day before's,
    # so that they are the same whether or not the data reaches the target.
    members_on_day = np.vstack([members, members[-1]])
    members_on_eve = np.vstack([members[0], members])
    price = features.price_view(slots)
    volume = features.volume_view(slots, usual)

    def per_target(values: np.ndarray) -> np.ndarray:
        return values[:, chosen].reshape(-1, *values.shape[2:])

    def per_bar(values: np.ndarray) -> np.ndarray:
        return padded_floats(values.reshape(-1, *values.shape[2:]))

    bars = per_target(np.arange(days * per_day).reshape(days, per_day))
    steps = bars[:, None] - per_day * np.arange(settings.window, 0, -1)
    if market.intraday is not None:
        finished = np.r_[-1, np.flatnonzero(slots.finished)]
        latest = slots.ends[slots.finished].searchsorted(per_target(cutoffs), "right")
        steps = np.c_[steps, finished[latest]]

    flags = calendar_features(market.sessions.hours, slots.dates).to_numpy().repeat(len(chosen), 0)
    forecastable = ~np.isnan(usual.mean) & slots.exists[:, :, None] & members_on_day[:, None]
    present = pad_stocks(per_target(forecastable), False)
    rows = headlines = None
    if market.news is not None:
        rows = assign_news(market.news, slots, cutoffs, chosen, news.delay_hours)
        of_members = members_on_day[rows["target"] // len(chosen), rows["stock"]]
        headlines = pack_headlines(rows[of_members], len(present), present.shape[1], news)
    counts = features.news_counts(rows, slots.dates, len(chosen), pad_stocks(members_on_eve, False))
    panel = VolumePanel(
        price=per_bar(price),
        volume=per_bar(volume),
        steps=steps.clip(min=-1).astype(np.int32),
        same_day=steps // per_day == bars[:, None] // per_day,
        context=_context(market, slots, usual, price, settings, members_on_eve),
        counts=counts,
        calendar=np.c_[flags, np.tile(np.eye(len(chosen), dtype=np.float32), (days, 1))],
        news=headlines.packed if headlines else None,
        universe=present,
        surprise=padded_floats(per_target(volume[:, :, 0])),
        std=padded_floats(per_target(usual.std)),
        stock_ids=stock_ids(market),
    )
    in_shares = usual.mean - np.log(market.split_ratios(before=slots.dates))[:, None]
    means = per_target(in_shares), padded_floats(per_target(usual.mean))
    return Targets(panel, slots, chosen, *means, per_target(cutoffs), headlines)


def member_mask(market: Market, settings: VolumeSettings) -> Mask:
    """Each day's members, or every stock if membership is not given or not asked for."""
    if settings.members_only and market.members is not None:
        return market.members
    return np.ones(market.close.shape, bool)


def _context(
    market: Market,
    slots: Slots,
    usual: features.Usual,
    price: features.BarView,
    settings: VolumeSettings,
    members: Mask,
) -> Float[np.ndarray, "target feature stock"]:
    days, per_day, stocks = slots.volume.shape
    # A day's own feature is known at its close, so it serves the next day's targets.
    grids = compute_grids(settings.formulas, market, market.universe(settings.members_only))
    blank = np.full(stocks, np.nan)
    own = [np.vstack([blank, np.where(np.isfinite(grid), grid, np.nan)]) for grid in grids]
    chosen = settings.chosen_slots(per_day)
    reads_earnings = settings.earnings and has_earnings(market)
    count = features.CONTEXT_FEATURES + len(own) + EARNINGS_FEATURES * reads_earnings
    reads_profile = settings.draws_curve(market)
    shape = days, len(chosen), count + PROFILE_FEATURES * reads_profile, stocks
    context = padded_empty(shape, np.float32, np.nan)
    if reads_profile:
        for at, values in enumerate(profile_features(slots, settings.window, members), count):
            context[:, :, at, :stocks] = values[:, chosen]
    for position, slot in enumerate(chosen):
        named = features.context_features(slots, usual, price, slot, members)
        parts: list[Iterable] = [(frame for _, frame in named), own]
        if reads_earnings:
            surprise = np.log(slots.volume[:, slot]) - usual.mean[:, slot]
            parts.append(earnings_features(market, surprise, members))
        fill_features(context[:, position, :count], itertools.chain(*parts), stocks)
    return context.reshape(-1, *context.shape[2:])
