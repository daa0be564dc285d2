"""Forecasts from a volume study's run folder."""

import dataclasses

import pandas as pd

from jaxstock.config.typed import MAIN, VolumeStudySettings
from jaxstock.errors import require
from jaxstock.features.padding import padded_size
from jaxstock.features.volume.earnings import EARNINGS_DAYS, has_earnings
from jaxstock.features.volume.features import CONTEXT_LOOKBACK
from jaxstock.features.volume.panel import Targets, member_mask
from jaxstock.io.dates import Date, parse_date
from jaxstock.market.completeness import require_finished_bars, warn
from jaxstock.market.market import Market
from jaxstock.runs.fitting import restore_fits
from jaxstock.runs.saved import SavedRun, find_day
from jaxstock.runs.screening.lookback import Needs
from jaxstock.runs.screening.missing_news import check_last_night, with_nights_cut_alike
from jaxstock.runs.screening.screening import stocks_to_leave_out
from jaxstock.runs.study import marked
from jaxstock.runs.volume_curve import saved_revision
from jaxstock.tasks.task import Request, mean_of
from jaxstock.tasks.volume.curve import DayForecasts
from jaxstock.tasks.volume.tables import outcome_table, published


def forecast_volume(
    saved: SavedRun[VolumeStudySettings], market: Market, date: Date | None
) -> pd.DataFrame:
    settings = saved.settings
    if not saved.manifest.data.headlines:
        market = dataclasses.replace(market, news=None)
    longest = max(saved.settings.lookback, CONTEXT_LOOKBACK)
    # Older days change nothing, and their headlines would take long to read.
    newest = market.dates.searchsorted(parse_date(date)) if date else len(market.dates)
    is_next_day = newest == len(market.dates)
    market = market.days(max(newest - 2 * longest, 0), newest + 1)
    reads_news = bool(saved.manifest.data.headlines) and settings.model.reads_news
    counts_news = reads_news and settings.model.reads_context
    read = with_nights_cut_alike(market, settings) if counts_news and is_next_day else market
    task = settings.volume_task(read, padded_size(len(saved.manifest.data.tickers)))
    targets = task.targets

    day, within = _targets_of(targets, market, date)
    target_date = targets.slots.dates[day]
    phase = saved.phase_for(target_date, market, day, replay=True)
    members = member_mask(market, settings.volume)[min(day, len(market.dates) - 1)]
    require(
        members.any(),
        f"No stock is a member on {target_date:%Y-%m-%d}. Check the membership's end dates.",
    )
    fits = restore_fits(saved.folder, MAIN, task, phase)
    if day == len(market.dates):
        require_finished_bars(market, market.universe(settings.volume.members_only))
    if reads_news:
        check_last_night(saved, market, targets, within)
    whole_day = targets.of_days(range(day, day + 1))
    revision = saved_revision(saved, phase)
    over = within.start - whole_day.start
    if revises := bool(revision and over):
        _require_ended_bars(market)
    reads_today = revises or (settings.volume.within_day and market.intraday is not None)
    seen = market.days(0, day + reads_today)
    present = targets.panel.universe[within, : len(market.tickers)].any(0)
    feature_days = max(settings.field_days, EARNINGS_DAYS * has_earnings(market))
    needs = Needs(
        feature_days=feature_days + (len(seen.dates) > day),
        headlines=counts_news,
        # With those that would get a forecast if their bars had volume and slots.
        wanted=present | (members & market.traded[day - 1]),
        trained=fits[0].prepared.embedding_of >= 0,
        phase=phase,
        replay=date is not None,
    )
    left_out = stocks_to_leave_out(saved, seen, needs)
    _warn_of_open_bars(targets, within)

    prepared = task.carried_over(fits[0].prepared, saved.known_stocks(market))
    requests = [Request(fit._replace(prepared=prepared), whole_day) for fit in fits]
    forecasts = mean_of(task.predict(requests))
    if revision:
        evening = DayForecasts(targets, range(day, day + 1), forecasts)
        forecasts = evening.revised(revision, over, settings.volume.threshold)
    forecasts = {name: grid[over:] for name, grid in forecasts.items()}
    # The final fit has no days left to validate on, so it takes the last phase's.
    smearing = [row["smearing"] for row in saved.metrics["validation"] if row["phase"] <= phase][-1]
    table = outcome_table(targets, market, within, forecasts).assign(phase=phase)
    require(len(table), f"{target_date:%Y-%m-%d} has none of the volume.slots.")
    table = table[~table["ticker"].isin(market.tickers[left_out])].reset_index(drop=True)
    return marked(published(table, targets, market, settings.volume.curve, smearing), market)


def _targets_of(targets: Targets, market: Market, date: Date | None) -> tuple[int, range]:
    """The date's targets; by default, those of the first day that has any still to come."""
    slots = targets.slots
    if date is not None:
        day = find_day(slots.dates, date, market.source)
        return day, targets.of_days(range(day, day + 1))
    coming = (slots.exists & ~slots.finished)[:, targets.chosen].ravel()
    first = int(coming.argmax()) if coming.any() else len(coming) - 1
    day = first // len(targets.chosen)
    return day, range(first, targets.of_days(range(day, day + 1)).stop)


def _require_ended_bars(market: Market) -> None:
    """A feed gives the running bar too, whose volume so far would pass for a very quiet slot."""
    assert market.intraday is not None and market.sessions is not None
    newest = market.intraday.loc[market.intraday["end"].idxmax()]
    now = pd.Timestamp.now(market.sessions.zone).tz_localize(None)
    require(
        market.sessions.zone_assumed or not newest["start"] <= now < newest["end"],
        f"{market.source}: the bars from {newest['start']:%H:%M} run until {newest['end']:%H:%M}, "
        "so they are not over. Remove them, or fetch them again then.",
    )


def _warn_of_open_bars(targets: Targets, within: range) -> None:
    slots = targets.slots
    if (slots.exists & ~slots.finished & (slots.ends <= targets.cutoffs[within].max())).any():
        warn(
            "This run reads the day's earlier bars, and one that a later slot would read is "
            "not over yet, so an older one stands in. To forecast the whole day at once, "
            "train with volume.within_day=False."
        )
