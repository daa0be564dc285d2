"""Forecasts from a volume study's run folder."""

import dataclasses
import logging

import numpy as np
import pandas as pd

from jaxstock.config import VolumeStudySettings
from jaxstock.data.market import Market
from jaxstock.data.padding import pad_stocks
from jaxstock.data.reading.dates import Date, parse_date
from jaxstock.data.volume.features import CONTEXT_LOOKBACK
from jaxstock.data.volume.fitted import VolumeFitted
from jaxstock.data.volume.graph import moved_graph
from jaxstock.data.volume.panel import Targets, build_targets
from jaxstock.errors import require
from jaxstock.study.forecasting import Forecasting
from jaxstock.study.saved import Saved, find_day

log = logging.getLogger(__name__)


def predict_volume(
    saved: Saved, settings: VolumeStudySettings, market: Market, date: Date | None
) -> pd.DataFrame:
    if not saved.manifest["data"]["headlines"]:
        market = dataclasses.replace(market, news=None)
    elif market.news is None and settings.model.reads_news:
        log.warning("This run was trained with news. None was given, so no stock has any.")
    shortest = 2 * settings.volume.window + 1
    longest = max(shortest, CONTEXT_LOOKBACK)
    lookback = longest if settings.model.reads_context else shortest
    # Older days change nothing, and their headlines would take long to read.
    newest = market.dates.searchsorted(parse_date(date)) if date else len(market.dates)
    market = market.days(max(newest - 2 * longest, 0), newest + 1)
    targets = build_targets(market, settings.volume, settings.news)

    day, within = _targets_of(targets, market, date)
    phase = saved.phase_for(targets.slots.dates[day], market, day, lookback, replay=True)
    _warn_of_open_windows(settings, market, targets, within)
    checkpoints = saved.checkpoints(phase, VolumeFitted)
    fitted, known = checkpoints[0].fitted, saved.known_stocks(market)
    forecasting = Forecasting(settings, market, targets, len(fitted.embedding_of))
    fitted = fitted._replace(
        graph=moved_graph(fitted.graph, known),
        embedding_of=pad_stocks(np.where(known >= 0, fitted.embedding_of[known], -1), -1),
    )
    forecasts = forecasting.forecast(
        [trained.weights for trained, _ in checkpoints], fitted, within
    )
    # The final fit has no days left to validate on, so it takes the last phase's.
    smearing = [row["smearing"] for row in saved.metrics["validation"] if row["phase"] <= phase][-1]
    table = forecasting.table(forecasts.ensemble, fitted, within, phase)
    require(len(table), f"{targets.slots.dates[day]:%Y-%m-%d} has none of the volume.slots.")
    return forecasting.published(table, smearing)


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


def _warn_of_open_windows(
    settings: VolumeStudySettings, market: Market, targets: Targets, within: range
) -> None:
    cutoff, slots = pd.Timestamp(targets.cutoffs[within].max()), targets.slots
    if market.news is not None and settings.model.reads_news:
        newest = market.news["stamp"].max()
        if newest + pd.Timedelta(hours=settings.news.delay_hours) < cutoff:
            log.warning(
                "The news window has not closed yet, as far as the data shows: it runs to "
                f"{cutoff:%Y-%m-%d %H:%M}, and the last headline is from {newest:%Y-%m-%d %H:%M}. "
                "To forecast earlier than that, train with an earlier news.cutoff."
            )
    if (slots.exists & ~slots.finished & (slots.ends <= cutoff.to_datetime64())).any():
        log.warning(
            "A bar that this forecast would read is not over yet, so an earlier one stands in. "
            "To forecast all slots at once, train with news.cutoff at or before the day's open."
        )
