"""What a user is told about a market on loading."""

import dataclasses

import numpy as np
import pandas as pd

from jaxstock.errors import CAUTION, caution
from jaxstock.market.market import Market

_NAMED = 3  # moves in one note


class Notes(list[str]):
    """Each step of loading adds what it left out or changed."""

    def tally(self, count: int, what: str) -> None:
        if count:
            self.append(f"{count:,} {what}.")

    def exemplify(self, found: pd.Index, what: str) -> None:
        if len(found):
            self.tally(len(found), f"{what}, such as {found[0]}")

    def warn(self, text: str) -> None:
        self.append(caution(text))


class MoveNote(str):
    """A note that only sums up a market's `repairs` or `doubts`, and can be made again."""


def price_notes(market: Market) -> list[str]:
    notes = []
    if not market.has_adjusted:
        notes.append("There is no adj_close, so the prices are taken as already adjusted.")
    parts = {
        "opens": market.has_opens,
        "highs and lows": market.has_ranges,
        "volume": market.has_volumes,
    }
    if absent := ", and no ".join(name for name, there in parts.items() if not there):
        notes.append(
            f"The bars have no {absent}, so the features that need them are blank or use the "
            "closes."
        )
    if len(market.dates) > 20 and market.periods_per_year < 150:
        notes.append(
            f"There are {market.periods_per_year:.0f} bars a year. The horizon and every window "
            "count bars, not days."
        )
    return [*notes, *_move_notes(CAUTION, market.repairs, market.doubts)]


def with_recent_warnings(market: Market, days: int, end: pd.Timestamp | None = None) -> Market:
    """Warns only of the moves in the `days` up to `end`. The others get a routine note."""
    recent = market.dates[market.dates <= (end or market.dates[-1])][-days:]
    tables = market.repairs, market.doubts
    notes = [note for note in market.notes_until(end) if not isinstance(note, MoveNote)]
    if not market.simulated:
        notes += _move_notes("", *(table[~table["date"].isin(recent)] for table in tables))
        notes += _move_notes(CAUTION, *(table[table["date"].isin(recent)] for table in tables))
    return dataclasses.replace(market, notes=tuple(notes))


def _move_notes(mark: str, repairs: pd.DataFrame, doubts: pd.DataFrame) -> list[MoveNote]:
    repaired = _largest(repairs, repairs["factor"] - 1, repairs["repair"])
    doubted = _largest(doubts, doubts["return"], doubts["doubt"])
    advice = "`jaxstock data check` lists them, and actions.* settles them."
    found = {"Prices were repaired": repaired, "Doubtful moves were kept": doubted}
    return [MoveNote(f"{mark}{what}: {moves}. {advice}") for what, moves in found.items() if moves]


def _largest(moves: pd.DataFrame, changes: pd.Series, reasons: pd.Series) -> str:
    named = ", ".join(
        f"{moves['ticker'][row]} {changes[row]:+.0%} on {moves['date'][row]:%Y-%m-%d} "
        f"({reasons[row]})"
        for row in np.log1p(changes.astype(float)).abs().nlargest(_NAMED).index
    )
    return f"{named} and {len(moves) - _NAMED:,} more" if len(moves) > _NAMED else named
