"""Corporate actions and a user's rulings on doubtful moves."""

import numpy as np
import pandas as pd

from jaxstock.data.declared import ACTION_COLUMNS, declared_numbers
from jaxstock.data.reading.dates import parse_dates
from jaxstock.data.reading.numbers import parse_tickers
from jaxstock.data.reading.tables import Layout, Table
from jaxstock.errors import caution, require

ACTIONS = Layout("actions", ("date", "ticker"), ("action", "value", *ACTION_COLUMNS))
SPLIT, DIVIDEND, DELISTING = "split", "dividend", "delisting"
UNIT, REAL, MISPRINT = "unit", "real", "misprint"
_KINDS = (SPLIT, DIVIDEND, DELISTING, UNIT, REAL, MISPRINT)
_SYNONYMS = {
    "splits": SPLIT,
    "stock split": SPLIT,
    "reverse split": SPLIT,
    "dividends": DIVIDEND,
    "cash dividend": DIVIDEND,
    "delist": DELISTING,
    "delisted": DELISTING,
    "delisting return": DELISTING,
}
_LAST_MOVE = 1.35  # a final quote nearer than this to the last trade is only a stale one


def read_actions(table: Table) -> pd.DataFrame:
    """One row for each action: `date`, `ticker`, `action` and `value`."""
    keys = parse_dates(table, ["date"]).assign(ticker=parse_tickers(table))
    table.reject(keys["date"].isna(), "date", "is not a date")
    numbers = declared_numbers(table, ["value", *ACTION_COLUMNS])
    if "action" not in table.cells:
        require(
            set(ACTION_COLUMNS) & set(numbers),
            f"{table.name} needs the columns action and value, or split, dividend or "
            "delisting_return.",
        )
        actions = listed_in(keys.join(numbers))
    else:
        words = table.cells["action"].astype("str").str.lower().str.replace("[_-]", " ", regex=True)
        kinds, values = words.replace(_SYNONYMS), numbers.get("value", np.nan)
        table.reject(~kinds.isin(_KINDS), "action", f"is none of {', '.join(_KINDS)}")
        actions = keys.assign(action=kinds, value=values)
        table.reject(
            (words == "reverse split") & (actions["value"] > 1),
            "action",
            "needs new shares for each old one, such as 0.1 or 1:10",
        )

    def reject(kinds: list[str], fits: pd.Series, problem: str) -> None:
        table.reject(actions["action"].isin(kinds) & ~fits, "ticker", problem)

    value = actions["value"]
    reject([SPLIT, DIVIDEND, UNIT], (value > 0) & (value < np.inf), "needs a positive value")
    reject([DELISTING], value.fillna(0).between(-1, 10), "needs a return such as -0.8 or -80%")
    actions = actions.drop_duplicates()
    again = actions.duplicated(["date", "ticker", "action"])
    reject([SPLIT, UNIT, DELISTING], ~again, "has that action twice on one date")
    return actions


def listed_in(rows: pd.DataFrame) -> pd.DataFrame:
    """The actions in columns of their own. A split of 1 says that the shares did not change."""
    found = [rows[["date", "ticker"]][:0].assign(action="", value=np.nan)]
    for name in (name for name in ACTION_COLUMNS if name in rows):
        listed = rows[rows[name].notna() & (rows[name] != 0) & (rows[name] != (name == SPLIT))]
        action = name.removesuffix("_return")
        found.append(listed[["date", "ticker"]].assign(action=action, value=listed[name]))
    return pd.concat(found).drop_duplicates()


def final_quotes(rows: pd.DataFrame, zeros: pd.Series) -> tuple[pd.Series, list[str]]:
    """The delisting return of a stock whose last row has no trade, and a price of 0 or far away.

    Zeros that run to the end of the data may only fill a table's empty cells.
    """
    quoted = rows["close"].notna()
    traded = quoted & (rows.get("volume", np.nan) != 0)
    idle = (quoted & ~traded) | zeros
    if not idle.any():
        return pd.Series(dtype=float), []
    price = rows.get("adj_close", rows["close"]).fillna(rows["close"]).mask(zeros, 0)
    own = rows[["date", "ticker"]].assign(price=price)[rows["ticker"].isin(rows["ticker"][idle])]

    def last(among: pd.Series) -> pd.DataFrame:
        return own.loc[own["date"][among].groupby(own["ticker"]).idxmax()]

    final, last_trade = last(quoted | zeros), last(traded).set_index("ticker")["price"]
    change = final["price"] / final["ticker"].map(last_trade)
    change = change[change.notna() & ~change.between(1 / _LAST_MOVE, _LAST_MOVE)]
    if "delisting_return" in rows:
        declared = rows["ticker"][rows["delisting_return"].notna()]
        change = change[~final["ticker"].isin(declared)]
    is_filler = (change == 0) & (final["date"][change.index] == rows["date"].max())
    findings = {
        "end on a quote without a trade, which was booked as their delisting return": ~is_filler,
        "have a price of 0 up to the end of the data, which was taken as no price": is_filler,
    }
    notes = [
        caution(
            f"{which.sum():,} stocks, such as {final['ticker'][which.idxmax()]}, {what}. If that "
            "is wrong, give their delisting in actions.*."
        )
        for what, which in findings.items()
        if which.any()
    ]
    return change[~is_filler] - 1, notes
