"""Turning a vendor's factors, returns and ex-rights closes into one column, `adj_close`.

Each is a *step* a bar: the total return over the close's own change. A step of 1 adjusts nothing.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jaxstock.data.reading.numbers import parse_numbers
from jaxstock.data.reading.tables import Table
from jaxstock.errors import caution

ACTION_COLUMNS = (
    "split",
    "dividend",
    "delisting_return",
)  # of the bars or of `actions.*`
_SOURCES = ("price_factor", "price_divisor", "applied_factor", "total_return", "previous_close")
DECLARED = (*_SOURCES, *ACTION_COLUMNS)
RESOLVED = ("total_return", *ACTION_COLUMNS)  # what is left of them beside `adj_close`

_CRSP_CODES = (-44, -55, -66, -77, -88, -99)  # for a missing return
_ROUNDING = 0.002  # of a step that is worked out from prices in cents
_SHARE_CHANGE = 1.09  # smaller steps over a gap in the rows may be the missing rows' moves
_LONGEST_HOLIDAY = 12  # days
_CLEAR_EVIDENCE = 25  # a chi-squared statistic: five standard deviations


def declared_numbers(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """Those of the columns that hold numbers. One of words, such as train and test, is not ours."""
    cells = table.cells[[name for name in names if name in table.cells]].select_dtypes(exclude=bool)
    for name, column in cells.select_dtypes("str").items():
        if column.str.contains(r"\d").any():  # CRSP writes a letter where it has no return
            cells[name] = column.mask(column.str.fullmatch("[A-Z]", na=False))
        else:
            del cells[name]
    text = cells.select_dtypes("str")
    ratios = {
        name: column.str.extract(r"(?i)^([\d.]+)[ -]*(?::|/|for)[ -]*([\d.]+)$").astype(float)
        for name, column in text.items()
        if name in ("split", "value")
    }
    for name, ratio in ratios.items():
        cells[name] = cells[name].mask(ratio[0].notna())
    numbers = parse_numbers(dataclasses.replace(table, cells=cells), list(cells))
    return numbers.fillna({name: ratio[0] / ratio[1] for name, ratio in ratios.items()})


def resolve_declared(
    table: Table, rows: pd.DataFrame, times: pd.Series
) -> tuple[pd.DataFrame, list[str]]:
    """The rows with `adj_close` and as traded, and with only the `RESOLVED` columns; and notes."""
    if not set(DECLARED) & set(rows):
        return rows, []
    rows, notes = _without_other_meanings(table, rows)
    if "applied_factor" in rows:
        rows = _as_traded(table, rows)

    order = pd.DataFrame({"ticker": rows["ticker"], "time": times})[rows["close"].notna()]
    bars = rows.loc[order.sort_values(["ticker", "time"]).index]
    stock = pd.factorize(bars["ticker"])[0]
    change = bars["close"] / bars["close"].groupby(stock).shift()
    steps, level = pd.Series(np.nan, bars.index), pd.Series(1.0, bars.index)
    if {"total_return", "previous_close"} & set(bars):
        steps, return_notes = _return_steps(table, bars, stock, change)
        if "total_return" in rows and not return_notes:
            rows["delisting_return"] = _with_final_returns(rows, bars)
        rows["total_return"] = steps * change - 1
        notes += return_notes
    if {"price_factor", "price_divisor"} & set(bars):
        factors, splits, applied = _running_factors(bars, stock, change)
        factor_steps = factors / factors.groupby(stock).shift().fillna(factors)
        if applied:
            name = "price_factor" if "price_factor" in bars else "price_divisor"
            notes.append(
                caution(
                    f"The prices in {table.name} are adjusted already, so {_header(table, name)} "
                    "was not applied again. Orders need the newest prices to be as traded."
                )
            )
        elif "dividend" in bars:  # for a factor that covers splits only
            payout = 1 + bars["dividend"].fillna(0) / bars["close"]
            factor_steps *= payout.where(np.isclose(factor_steps, splits.fillna(1)), 1)
        steps = steps.fillna(factor_steps)
        level = factors.groupby(stock).transform("last").fillna(1)
        rows["split"] = splits.combine_first(rows["split"]) if "split" in rows else splits

    if steps.notna().any():
        scale = steps.fillna(1).groupby(stock).cumprod()
        adjusted = bars["close"] * level * scale / scale.groupby(stock).transform("last")
        given = bars.get("adj_close", adjusted)
        rows["adj_close"] = given.where(given.notna().groupby(stock).transform("any"), adjusted)
    if "dividend" in rows and "adj_close" in rows:  # which holds them
        rows["dividend"] = rows["dividend"].mask(rows["adj_close"].notna())
    spent = [name for name in _SOURCES if name in rows and name not in RESOLVED]
    empty = [name for name in RESOLVED if name in rows and rows[name].isna().all()]
    return rows.drop(columns=spent + empty), notes


def _without_other_meanings(table: Table, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """An action is rare. A column that has one on most rows is a fold number or a fundamental."""
    rows, notes = rows.copy(), []
    for name in {"total_return", "delisting_return"} & set(rows):
        rows[name] = rows[name].mask(rows[name].isin(_CRSP_CODES))
    for name in (name for name in ACTION_COLUMNS if name in rows):
        rows[name] = rows[name].where(rows[name] != 0)
        if (rows[name].notna() & (rows[name] != 1) & rows["close"].notna()).mean() > 0.4:
            notes.append(_unused(table, name, "is filled on too many rows to list actions"))
            del rows[name]
        elif name == "delisting_return":
            table.reject(rows[name] < -1, name, "is below -100%. Write it as -0.8 or -80%")
        else:
            table.reject(rows[name] < 0, name, "is negative")
    return rows, notes


def _as_traded(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Qlib multiplies prices by its factor and divides volume, and starts each stock at 1."""
    factor, by_stock = rows["applied_factor"], rows.groupby("ticker")
    is_qlib = (
        _header(table, "applied_factor").startswith("$")
        or "applied_factor" in table.reading.named
        or (by_stock["close"].first() == 1).mean() > 0.5
    )
    if not is_qlib:
        steady = (factor / by_stock["applied_factor"].shift() - 1).abs() < _ROUNDING
        if steady.mean() > 0.5 and not (factor <= 0).any() and "adj_close" not in rows:
            header = _header(table, "applied_factor")
            table.reject(
                factor.fillna(1) != 1,
                "applied_factor",
                f"may adjust the prices. Say --columns applied_factor={header} if they have been "
                f"multiplied by it, as Qlib's are, or price_factor={header} if they are as traded; "
                "rename the column if it is neither",
            )
        return rows
    table.reject(rows["close"].notna() & ~(factor > 0), "applied_factor", "is not positive")
    traded = {
        name: rows[name] / factor for name in ("open", "high", "low", "close") if name in rows
    }
    if "volume" in rows:
        traded["volume"] = rows["volume"] * factor.fillna(1)
    return rows.assign(adj_close=rows["close"], **traded)


def _with_final_returns(rows: pd.DataFrame, bars: pd.DataFrame) -> pd.Series:
    """CRSP's newer files give a delisting's return as that of a last row without a price."""
    last_priced = rows["ticker"].map(bars.groupby("ticker")["date"].max())
    returns = rows["total_return"]
    final = returns.where((rows["date"] > last_priced) & (returns >= -1) & (returns != 0))
    if "delisting_return" not in rows:
        return final
    is_declared = rows["delisting_return"].notna().groupby(rows["ticker"]).transform("any")
    return rows["delisting_return"].where(is_declared, final)


def _return_steps(
    table: Table, bars: pd.DataFrame, stock: np.ndarray, change: pd.Series
) -> tuple[pd.Series, list[str]]:
    """A column counts only if it matches the closes on ordinary days, as the next day's cannot."""
    readings = []
    if "total_return" in bars:
        returns = bars["total_return"]
        readings += [1 + returns, 1 + returns / 100, np.exp(returns.clip(upper=10))]
    if "previous_close" in bars:
        readings.append(bars["close"] / bars["previous_close"].where(bars["previous_close"] > 0))
    # The upper quartile, since simple and logarithmic returns part only on large moves.
    errors = [(reading - change).abs().quantile([0.5, 0.75]).fillna(np.inf) for reading in readings]
    best = min(range(len(readings)), key=lambda at: errors[at].round(4).tolist())
    if errors[best].iloc[0] > (change - 1).abs().median() / 5 + 1e-4:
        name = "total_return" if "total_return" in bars else "previous_close"
        return np.nan * change, [_unused(table, name, "does not match the closes")]

    steps = (readings[best] / change).where(readings[best] > 0)
    # A declared return covers one bar, and would erase the moves of any that the file lacks. Such
    # steps go either way, while a dividend's only rise.
    session, dates = pd.factorize(bars["date"], sort=True)
    fell = steps.between(1 / _SHARE_CHANGE, 1 - _ROUNDING)
    lapses = dates.diff().days
    market_gap = fell.groupby(session).transform("mean") > 0.2
    market_gap |= (lapses > _LONGEST_HOLIDAY + 1.5 * pd.Series(lapses).median())[session]
    # A stock may have split while it was suspended, which a factor shows more surely.
    after_gap = pd.Series(session, bars.index).groupby(stock).diff() > 1
    if not {"price_factor", "price_divisor"} & set(bars):
        after_gap &= steps < _SHARE_CHANGE
    return steps.mask(market_gap | fell | after_gap), []


def _running_factors(
    bars: pd.DataFrame, stock: np.ndarray, change: pd.Series
) -> tuple[pd.Series, pd.Series, bool]:
    """What multiplies each close; the splits; and whether the factor was in the prices already.

    One header serves for a running product (Tushare), for a mark on the split's own day
    (J-Quants), and for a factor that is in the prices already. The closes show which it is.
    """
    given = bars.reindex(columns=["price_factor", "price_divisor"])
    filled = given.where(given > 0).groupby(stock).ffill().groupby(stock).bfill()
    known, divisor = filled.notna().any(axis=1), filled["price_divisor"]
    factors = filled["price_factor"].fillna(1) / divisor.fillna(1)
    splits = divisor.groupby(stock).shift() / divisor
    marks = 1 / given["price_factor"].where(given["price_factor"] > 0, 1)

    steps = (factors / factors.groupby(stock).shift()).fillna(1)
    variance = np.fmax(np.log(change[steps == 1]).var(), 1e-8)

    def misfit(steps: pd.Series | float) -> float:
        return (np.log(change * steps) ** 2).sum() / variance

    if (marks == 1).mean() > 0.8 and misfit(marks) < misfit(steps):
        steps = splits = marks
        factors = marks.groupby(stock).cumprod() / marks.groupby(stock).transform("prod")
    applied = misfit(1.0) + _CLEAR_EVIDENCE < misfit(steps) and "adj_close" not in bars
    if applied:
        factors[:] = 1
    return factors.where(known), splits.where(known), applied


def _header(table: Table, meaning: str) -> str:
    return next(headers[meaning] for headers in table.headers if meaning in headers)


def _unused(table: Table, meaning: str, reason: str) -> str:
    return caution(f"{table.name}: {_header(table, meaning)} {reason}, so it was not used.")
