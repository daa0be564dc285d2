"""Settling prices: what the data declares, then the user's actions, then the repairs.

A change rescales the days that follow it, so a later one never alters an earlier day.
"""

from typing import Any

import numpy as np
import pandas as pd

from jaxstock.errors import InputError
from jaxstock.market.keys import KEYS
from jaxstock.market.market import carried_forward
from jaxstock.market.notes import Notes
from jaxstock.market.prices import actions as kinds
from jaxstock.market.prices import doubts, repairs
from jaxstock.market.prices.delistings import delisting_scale
from jaxstock.market.prices.moves import PRICES, RawBars, beyond, compounded, large_moves, nearer

_SHARE_CHANGE = 1.15  # a smaller step in the adjustment is taken for cash


def settled_moves(bars: RawBars, actions: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    """`large_moves`, with the columns that each step below adds."""
    moves = _with_actions(large_moves(bars, actions), actions, bars)
    if len(unseen := moves[moves["adjusted_already"] & moves["own_split"]]):
        date, ticker = unseen.iloc[0][KEYS]
        notes.warn(
            f"The prices do not show {len(unseen):,} of the splits in the actions, such as that of "
            f"{ticker} on {date:%Y-%m-%d}, so they count as adjusted already. If they are not, "
            "check the date and the value."
        )
    moves = repairs.with_repairs(moves, bars.are_daily)
    return doubts.with_doubts(_with_share_changes(moves), bars)


def move_tables(moves: pd.DataFrame, misprints: pd.DataFrame) -> dict[str, Any]:
    """The Market's tables of moves. `misprints` are those that their own bars contradict."""

    def table(chosen: pd.Series, *columns: str, **more: Any) -> pd.DataFrame:
        return moves[[*KEYS, *columns]].assign(**more)[chosen].reset_index(drop=True)

    repaired = table(moves["removed"] != 1, "factor", "repair")
    opens = table(moves["misprint"] != 1, factor=moves["misprint"], repair="misprint")
    return {
        "repairs": pd.concat([repaired, opens, misprints]).sort_values(KEYS, ignore_index=True),
        "retractions": table(moves["retracted"], "factor", "repair"),
        "dividends": table(moves["dividend"].notna(), value=moves["dividend"]),
        "doubts": table(moves["doubt"] != "", "return", "doubt"),
        "splits": table(
            moves["shares"] != 1,
            factor=moves["shares"],
            in_volume=moves["in_volume"],
            declared=moves["split"].notna(),
        ),
    }


def adjusted_grids(
    bars: RawBars, moves: pd.DataFrame, delistings: pd.DataFrame, intraday: pd.DataFrame | None
) -> dict[str, Any]:
    """The Market's prices and volumes. It reuses the raw grids, since fresh memory takes time."""
    _mend_opens(bars, moves)
    cells = moves["day"], moves["stock"]
    steps = moves["step"] / moves["data_step"] / moves["factor"]
    scale = bars.scale * compounded(bars.shape, cells, steps)
    shares = compounded(bars.shape, cells, moves["in_volume"])
    idle = np.isnan(bars.close)
    close = carried_forward(bars.close * scale)
    if len(delistings):
        after_delisting = delisting_scale(close, delistings, ~idle)
        scale *= after_delisting
        close = close * after_delisting
    grids = {"open": bars.open, "high": bars.high, "low": bars.low}
    for grid in grids.values():
        grid *= scale
        np.copyto(grid, close, where=idle)
    bars.volume *= shares
    bars.volume[idle] = 0
    if intraday is not None:
        day = bars.dates.get_indexer(intraday["date"])
        stock = bars.tickers.get_indexer(intraday["ticker"])
        prices = intraday[PRICES].mul(scale[day, stock], axis=0)
        volume = intraday["volume"] * shares[day, stock]
        intraday = intraday[["date", "start", "end"]].assign(stock=stock, **prices, volume=volume)
    quoted = carried_forward(bars.close)
    return grids | {"close": close, "volume": bars.volume, "quoted": quoted, "intraday": intraday}


def _mend_opens(bars: RawBars, moves: pd.DataFrame) -> None:
    # A misprinted open gives way to the close, and so does a high or low that went with it.
    misprinted = moves[moves["misprint"] != 1]
    cells = misprinted["day"], misprinted["stock"]
    bars.open[cells] = close = bars.close[cells]
    bars.high[cells] = np.where(bars.high[cells] / close > 1.4, close, bars.high[cells])
    bars.low[cells] = np.where(bars.low[cells] / close <= 1 / 1.4, close, bars.low[cells])
    if not bars.are_daily:
        # A week's bar may open before its split. Its high and low then mix the two prices.
        early = moves[beyond(moves["step"], 1.05) & ~nearer(moves["first"], 1 / moves["step"])]
        cells = early["day"], early["stock"]
        bars.open[cells] *= 1 / early["step"].to_numpy()
        bars.high[cells] = np.maximum(bars.open[cells], bars.close[cells])
        bars.low[cells] = np.minimum(bars.open[cells], bars.close[cells])


def _with_actions(moves: pd.DataFrame, actions: pd.DataFrame, bars: RawBars) -> pd.DataFrame:
    """Puts splits and dividends into `step`, unless the data has allowed for them already."""
    cells = pd.MultiIndex.from_frame(moves[["day", "stock"]])

    def values(action: str, combine: str, column: str = "value") -> pd.Series:
        chosen = actions[actions["action"] == action].groupby(["day", "stock"])[column]
        return chosen.agg(combine).reindex(cells).set_axis(moves.index)

    split = values(kinds.SPLIT, "prod")
    unit = values(kinds.UNIT, "prod")
    ratio = split.fillna(1) / unit.fillna(1)
    in_step = nearer(moves["step"], ratio)
    in_prices = _is_in_prices(moves, ratio, bars) & ~in_step
    rebased = ratio.where(in_step | in_prices, 1.0)
    step = moves["step"] * ratio.where(in_prices, 1.0)

    dividend = values(kinds.DIVIDEND, "sum") / bars.close[moves["day"], moves["stock"]]
    _refuse_first(moves[dividend * moves["close"] > 1], "pays more than the last close.")
    is_paid = (step / rebased > (1 + dividend) ** 0.25) & ~repairs.is_unborne(moves)
    step = step.where(dividend.isna() | is_paid, rebased * (1 + dividend))
    ruled = values(kinds.REAL, "size").notna() | values(kinds.DELISTING, "size").notna()
    return moves.assign(
        data_step=moves["step"],
        step=step,
        dividend=values(kinds.DIVIDEND, "sum").mask(beyond(step / (1 + dividend), 1.01)),
        step_given=(rebased != 1) | dividend.notna(),
        split=split.mask(unit.notna(), split.fillna(1)),
        own_split=values(kinds.SPLIT, "any", "own").eq(True),
        adjusted_already=split.notna() & (rebased == 1),
        settled=ruled | ((rebased != 1) & ~beyond(moves["close"] * step, 1.3)),
    )


def _is_in_prices(moves: pd.DataFrame, ratio: pd.Series, bars: RawBars) -> pd.Series:
    """Whether a declared split has still to be taken out of the prices.

    A day's return says nothing of a small split, which goes by whether the source is adjusted.
    """
    _refuse_first(
        moves[beyond(ratio, 1.4) & ~beyond(moves["close"] / ratio, 1.15)],
        "would double the price's move, not undo it. A split's value is the new shares for each "
        "old one, and a unit's is the new price over the old.",
    )
    gap = moves["open"] * moves["step"]
    is_large = beyond(ratio, _SHARE_CHANGE)
    shows = nearer(gap, 1 / ratio)
    is_ordinary = ~shows & ~beyond(gap, 1.12)
    is_adjusted = bars.has_adjusted[moves["stock"]] | (is_ordinary[is_large].mean() > 0.5)
    return (is_large & shows).where(is_adjusted, ~(is_large & is_ordinary)) & (ratio != 1)


def _refuse_first(moves: pd.DataFrame, problem: str) -> None:
    if len(moves):
        date, ticker = moves.iloc[0][KEYS]
        raise InputError(f"The action for {ticker} on {date:%Y-%m-%d} {problem}")


def _with_share_changes(moves: pd.DataFrame) -> pd.DataFrame:
    """Adds `shares`, the old ones for each new one, and `in_volume`, which multiplies volume."""
    steps = moves["step"] / moves["false_step"]
    # Where the data does not say, a large step is a split.
    inferred = steps.where(moves["may_be_split"] & beyond(steps, _SHARE_CHANGE), 1.0)
    declared = 1 / moves["split"].fillna(inferred)
    # Some vendors adjust the volume and leave the prices as traded, as whole splits then show.
    size = np.maximum(declared, 1 / declared)
    telling = (size > 1.9) & ~beyond(size / size.round(), 1.02) & ~moves["adjusted_already"]
    stepped = nearer(moves["later_volume"], 1 / declared)[telling & moves["later_volume"].notna()]
    volume_is_adjusted = moves["adjusted_already"] | (stepped.mean() < 1 / 3)
    missed = moves["missed_split"]
    return moves.assign(
        shares=declared * missed.mask(moves["is_spike"] | moves["is_new_unit"], 1.0),
        in_volume=declared.mask(volume_is_adjusted, 1.0) * missed.mask(moves["volume_stayed"], 1.0),
    )
