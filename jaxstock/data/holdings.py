"""Reading a user's holdings."""

import logging

import numpy as np
import pandas as pd

from jaxstock.data.reading.folders import Source
from jaxstock.data.reading.numbers import parse_numbers, parse_tickers
from jaxstock.data.reading.options import Reading
from jaxstock.data.reading.sheets import NoRows
from jaxstock.data.reading.spellings import NO_VALUE
from jaxstock.data.reading.tables import Layout, read_table

log = logging.getLogger(__name__)

_HOLDINGS = Layout("holdings", ("ticker", "shares"), ("side", "date"))
_NO_POSITION = r"(?i)(grand |account )?totals?:?$|pending activity"
_CASH_BALANCE = r"(?i).*cash|.*\*\*$"


def read_holdings(source: Source, reading: Reading) -> pd.Series:
    """Shares by ticker, negative if short. A ticker's rows are added up."""
    try:
        table = read_table(source, _HOLDINGS, reading)
    except NoRows:
        return pd.Series(index=pd.Index([], "str"), dtype=float)
    names, amounts = (table.cells[column].astype("str") for column in ("ticker", "shares"))
    balances = names.str.match(_CASH_BALANCE, na=False) & (
        amounts.isna() | amounts.str.lower().isin(NO_VALUE)
    )
    if balances.any():
        log.warning(
            "The holdings' row for %s has no amount, so give that as --cash.",
            names[balances].iloc[0],
        )
    table = table.without(balances | names.str.match(_NO_POSITION, na=False))
    shares = parse_numbers(table, ["shares"])["shares"]
    table.reject(~np.isfinite(shares), "shares", "is not a number")
    if "side" in table.cells:
        sides = table.cells["side"].astype("str").str.lower().fillna("long")
        table.reject(
            ~sides.isin(["long", "short", "l", "s"]),
            "side",
            "is neither long nor short. These may be orders, not holdings",
        )
        shares = shares.mask(sides.str.startswith("s"), -shares.abs())
    tickers = parse_tickers(table)
    if "date" in table.cells:
        again = tickers.duplicated() & ~table.cells[["ticker", "date"]].duplicated()
        table.reject(
            again,
            "ticker",
            "is listed on several dates. Keep today's rows, or if they are lots, drop the dates",
        )
    return shares.groupby(tickers).sum()
