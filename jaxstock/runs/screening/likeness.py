"""Whether data is of the kind that a run was trained on. A model would not say that it is not."""

import numpy as np
import pandas as pd

from jaxstock.errors import require
from jaxstock.features.volume.earnings import EARNINGS_FIELDS
from jaxstock.io.tickers import named
from jaxstock.market.completeness import warn
from jaxstock.market.market import QUARTER, Market
from jaxstock.runs.folder import RunFolder
from jaxstock.runs.saved import SavedRun
from jaxstock.runs.screening.coverage import bar_minutes
from jaxstock.runs.screening.lookback import day_steps

_LEAST_DIVIDEND = 0.003  # of the price: more than rounding explains
_MAY_DIFFER = 0.05  # of the stocks, since vendors correct prices


def require_like_training(saved: SavedRun, market: Market) -> None:
    folder = saved.folder
    trained_on = folder.manifest.data
    require(
        trained_on.intraday == (market.intraday is not None),
        f"This run was trained on {'intraday' if trained_on.intraday else 'daily'} bars, and "
        f"{market.source} holds the other kind.",
    )
    for has, had, name in (
        (market.has_volumes, trained_on.volumes, "volume"),
        (market.has_ranges, trained_on.ranges, "high and low"),
        (market.has_opens, trained_on.opens, "open"),
    ):
        require(
            has or not had,
            f"This run was trained with the {name} of each bar, which {market.source} lacks.",
        )
    # Volume is summed into slots, whereas a ranking's realised variation is that of the bars.
    if folder.manifest.task == "ranking" and trained_on.bar_minutes:
        require(
            bar_minutes(market) == trained_on.bar_minutes,
            f"This run was trained on bars of {trained_on.bar_minutes:g} minutes, and those of "
            f"{market.source} have {bar_minutes(market):g}.",
        )
    phase = folder.manifest.phases[-1]
    expected = phase.days_before_test * 365.25 / (phase.test.first - trained_on.dates.first).days
    # By the usual step between bars, which a gap in the data does not change.
    steps = np.sort(day_steps(market.dates))
    require(
        len(steps) < 20 or 0.5 < 365.25 / steps[: -len(steps) // 20].mean() / expected < 2,
        f"This run was trained on {expected:.0f} bars a year, and {market.source} has "
        f"{market.periods_per_year:.0f}.",
    )
    if trained_on.adjusted and not market.has_adjusted:
        _require_adjusted_already(folder, market)
    _require_inputs_of_formulas(saved, market)


def _require_inputs_of_formulas(saved: SavedRun, market: Market) -> None:
    trained_on = saved.manifest.data
    for name in saved.settings.optional_fields:
        is_missing = name in trained_on.fields and name not in market.features
        require(
            not (is_missing and name in EARNINGS_FIELDS),
            f"This run was trained with the dates of earnings releases, which {market.source} "
            "lacks. Give earnings.* beside the bars or as --tables, with the coming releases.",
        )
        require(
            not is_missing,
            f"This run was trained with ${name}, which {market.source} lacks.",
        )
    require(
        all(one.lookback for one in saved.settings.formulas)
        or market.dates[0] == trained_on.dates.first,
        f"A formula of this run reads the whole history, so the data must begin on "
        f"{trained_on.dates.first:%Y-%m-%d}, as the study's did.",
    )


def _require_adjusted_already(folder: RunFolder, market: Market) -> None:
    """Closes without adj_close may be, which the study's own returns show."""
    fact = f"This run was trained with adj_close, which {market.source} lacks"
    differences = pd.DataFrame()
    if folder.manifest.task == "ranking" and "outcomes" in folder.manifest.tables:
        studied = folder.read_table("outcomes").pivot(index="date", columns="ticker")["close"]
        given = pd.DataFrame(market.close, market.dates, market.tickers).where(market.traded)
        differences = np.log(given / studied).diff().abs()
        differences = differences.dropna(how="all").dropna(how="all", axis=1)
    moved = differences.columns[(differences > _LEAST_DIVIDEND).any()]
    require(
        len(moved) <= _MAY_DIFFER * len(differences.columns),
        f"{fact}, and its closes are not adjusted: the returns of {named(moved)} differ from the "
        "study's. Give adj_close.",
    )
    if len(differences) < QUARTER:
        warn(f"{fact}. Unless its closes are adjusted, the forecasts are wrong.")
