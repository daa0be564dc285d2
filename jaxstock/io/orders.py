"""Reading a list of orders. Whatever could change the meaning of a quantity is refused."""

import numpy as np
import pandas as pd

from jaxstock.errors import require
from jaxstock.io.columns import BRACKETS, is_known, plain
from jaxstock.io.dates import parse_dates
from jaxstock.io.folders import Source
from jaxstock.io.numbers import parse_numbers, parse_tickers
from jaxstock.io.options import Reading
from jaxstock.io.sheets import NoRows
from jaxstock.io.tables import Layout, Table, read_table
from jaxstock.io.tickers import locate
from jaxstock.limits import MAX_NUMBER

_LAYOUT = Layout("orders", ("ticker", "side", "shares"), ("date", "filled"))
_SIDES = {
    **dict.fromkeys(("buy", "b", "buytocover", "cover"), "buy"),
    **dict.fromkeys(("sell", "s", "sellshort", "shortsell"), "sell"),
}
_MOST_SHARES = MAX_NUMBER // 10**6  # so that floats count them exactly
_COLUMNS = {"ticker": "str", "side": "str", "shares": float, "filled": float, "date": "M8[s]"}


def read_orders(
    source: Source, reading: Reading, tickers: pd.Index
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each order, and notes on the file. `filled` and `date` are NaN if not stated.

    `tickers` are those with bars, and each order's `ticker` is spelt as they are.
    """
    try:
        table = read_table(source, _LAYOUT, reading)
    except NoRows:  # `trade` found nothing to do
        return pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS), []
    cells = table.cells
    stocks = pd.Series(locate(tickers, parse_tickers(table)), cells.index)
    table.reject(stocks < 0, "ticker", "has no bars. Add them, or remove the row")
    table.reject(stocks.duplicated(), "ticker", "has an order already. Give one for each stock")
    sides = cells["side"].map(plain).map(_SIDES)
    table.reject(sides.isna(), "side", "is neither buy nor sell")
    dates = parse_dates(table, ["date"])["date"] if "date" in cells else pd.NaT
    orders = _quantities(table, sides).assign(ticker=tickers[stocks], side=sides, date=dates)
    return orders[list(_COLUMNS)].astype(_COLUMNS).reset_index(drop=True), table.notes


def _quantities(table: Table, sides: pd.Series) -> pd.DataFrame:
    names = [name for name in ("shares", "filled") if name in table.cells]
    for header in (own["shares"] for own in table.headers):
        require(
            all(is_known(unit, "shares") for unit in BRACKETS.findall(header)),
            f"{table.name}: the column {header!r} may count something else than single shares. "
            "Give their number, under `shares`.",
        )
    for name in names:
        in_units = table.cells[name].astype("str").str.contains(r"%|\p{Sc}")
        table.reject(in_units, name, "is no number of shares")
    numbers = parse_numbers(table, names)
    table.reject(~(numbers["shares"].abs() <= _MOST_SHARES), "shares", "is no number of shares")
    for name in names:
        table.reject((numbers[name] < 0) & (sides == "buy"), name, "is negative, in a purchase")
    numbers = numbers.abs()
    if "filled" not in numbers:
        return numbers.assign(filled=np.nan)
    table.reject(numbers["filled"] > numbers["shares"], "filled", "is more than the order's shares")
    return numbers.fillna(0)
