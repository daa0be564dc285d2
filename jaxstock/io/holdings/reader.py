"""The positions and the cash in a statement. Every other row is a total, or is refused."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxstock.errors import InputError
from jaxstock.io.dates import parse_dates
from jaxstock.io.folders import Source
from jaxstock.io.holdings import money, quantities
from jaxstock.io.holdings.captions import SAYS_CASH, Caption, stated_dates
from jaxstock.io.holdings.statement import Statement, read_statement
from jaxstock.io.numbers import parse_numbers, parse_tickers
from jaxstock.io.options import Reading
from jaxstock.io.sheets import NoRows
from jaxstock.io.tickers import locate

# Whole cells, without case and punctuation.
_TOTAL = "(grand|account|portfolio|positions)?totals?|summe|gesamt|合计|合計"
_ACCOUNT_KIND = "^((sub)?(account|acct)(type|kind|category|name|title)?|registration|taxstatus)$"
_MONEY_FUND = r"[A-Z]{3}XX|.*\*\*"  # as American ones are named, and as Fidelity marks them
_NUMBERS = ["shares", "price", "value"]


class Holdings(NamedTuple):
    # By row: place, stock, shares (negative if short), and as far as stated: price, value, the date
    # on which they were held (if ambiguous, from date to latest_date), and when they were acquired.
    positions: pd.DataFrame
    cash: pd.DataFrame  # by row: name, amount (NaN if none), and whether it stands as a quantity
    other_cash: tuple[str, ...] = ()  # the places outside the rows that state an amount


def read_holdings(
    source: Source | None, reading: Reading, tickers: pd.Index, cash_given: float | None = None
) -> Holdings:
    """`tickers` are those with bars, which tell a stock named TOTAL or CASH from such a row."""
    if source is None:
        return _nothing()
    try:
        statement, captions = read_statement(source, reading)
    except NoRows:
        return _nothing()
    is_header = statement.text("shares") == statement.headers[0]["shares"]
    advice = "Give one list of one account, with shorts negative"
    statement.reject(is_header, "shares", f"starts another section or account. {advice}")

    rows = _rows(statement, tickers)
    cash = _cash(statement, rows, cash_given is not None)
    totals = _totals(statement, rows, cash)
    held = ~cash & ~totals
    counted = statement.without(totals | (held & (rows["shares"] == 0)))
    _require_one_account(counted)
    money.require_one_currency(counted, cash & (cash_given is None))
    positions = _positions(statement.without(~held), rows[held])
    dates = _dates(counted, captions)
    positions = positions.assign(date=dates.min(), latest_date=dates.max())

    balances = _balances(rows[cash])
    amounts = balances["amount"]
    given = cash_given or np.nan
    agree = money.require_true_totals(statement, rows["value"][totals], positions, amounts, given)
    if cash.any() and cash_given is None:
        money.require_signed_debts(statement.without(~cash), amounts)
        if not agree:
            money.require_separate_balances(statement.without(~cash), amounts)
    stating_cash = [str(caption) for caption in captions if re.search(SAYS_CASH, caption.text)]
    return Holdings(positions, balances, (*stating_cash, *money.cash_columns(statement)))


def known_holdings(place: str, shares: pd.Series, cash: float, date: pd.Timestamp) -> Holdings:
    """Those that need no reading. `shares` is indexed by the stocks' positions in the market."""
    columns = _nothing().positions.dtypes
    known = {"place": place, "stock": shares.index, "shares": shares.to_numpy(), "date": date}
    positions = pd.DataFrame(known).reindex(columns=columns.index).astype(columns)
    balance = pd.DataFrame({"name": ["cash"], "amount": cash, "as_quantity": True})
    return Holdings(positions.assign(latest_date=date), balance)


def _nothing() -> Holdings:
    kinds = {"place": "str", "name": "str", "stock": int, "date": "M8[s]", "acquired": "M8[s]"}
    rows = pd.DataFrame(columns=[*kinds, *_NUMBERS], dtype=float).astype(kinds)
    return Holdings(rows, _balances(rows))


def _rows(statement: Statement, tickers: pd.Index) -> pd.DataFrame:
    names = parse_tickers(statement, required=False).fillna("")
    rows = parse_numbers(statement, [name for name in _NUMBERS if name in statement.cells])
    rows = rows.reindex(columns=_NUMBERS).assign(place=rows.index.map(statement.place))
    return rows.assign(name=names, stock=locate(tickers, names))


def _labelled(statement: Statement, rows: pd.DataFrame, pattern: str) -> pd.Series:
    """By the ticker's cell, or by any other if that is empty."""
    cells = pd.DataFrame({name: statement.holds(name, pattern) for name in statement.cells})
    return cells["ticker"] | ((rows["name"] == "") & cells.any(axis=1))


def _cash(statement: Statement, rows: pd.DataFrame, cash_given: bool) -> pd.Series:
    at_par = rows["price"] == 1
    unpriced = rows["price"].isna()
    named = _labelled(statement, rows, f"{money.CASH}|{money.PENDING}")
    named &= ~_labelled(statement, rows, _TOTAL)
    named |= rows["name"].str.fullmatch(_MONEY_FUND) & (at_par | rows["shares"].isna())
    may_be_stock = named & (rows["stock"] >= 0) & rows["shares"].notna() & ~at_par
    advice = "Give the money as --cash, even if it is 0, and the row counts as shares"
    problem = f"could be money or the stock of that name. {advice}"
    statement.reject(may_be_stock & unpriced & (not cash_given), "ticker", problem)
    return named & ~may_be_stock & (at_par | unpriced | rows["shares"].isna())


def _totals(statement: Statement, rows: pd.DataFrame, cash: pd.Series) -> pd.Series:
    """A total has no quantity, or that of the other rows together."""
    named = _labelled(statement, rows, _TOTAL)
    others = rows["shares"][~named]
    sums = [others.sum(), others.abs().sum(), others[~cash].sum()]
    adds_up = np.isclose(rows[["shares"]], sums).any(axis=1)
    may_be_stock = named & (rows["stock"] >= 0) & rows["shares"].notna()
    # Above a single row of the same size, it is a stock by the mere chance of round lots.
    is_sum = adds_up & ((rows.index == rows.index[-1]) | (len(others) > 1))
    problem = "could be the sum of the rows or the stock of that name. Remove it, or give its price"
    statement.reject(may_be_stock & is_sum & rows["price"].isna(), "ticker", problem)
    problem = "is not the total of the other rows, nor is the row a stock with bars"
    statement.reject(named & ~may_be_stock & rows["shares"].notna() & ~adds_up, "shares", problem)
    return named & ~may_be_stock


def _require_one_account(statement: Statement) -> None:
    kinds = statement.others(_ACCOUNT_KIND)
    for name in ("account", "currency", *kinds):
        problem = "is a second account. Orders are for one account at a time"
        if name == "currency":
            problem = "is a second currency. Give only what is held in the currency of the bars"
        parts = "|cash|margin|short" if name in kinds else ""  # one account may have all three
        cells = statement.text(name)[~statement.holds(name, parts)]
        if cells.nunique() > 1:
            statement.reject(cells != cells.iloc[0], name, problem)


def _positions(statement: Statement, rows: pd.DataFrame) -> pd.DataFrame:
    statement.reject(rows["name"] == "", "ticker", "is no ticker")
    problem = "has no quantity. If it heads a section, give one list, with shorts negative"
    statement.reject(~np.isfinite(rows["shares"]), "ticker", problem)
    quantities.require_whole_quantities(statement, rows["shares"])
    statement = statement.without(rows["shares"] == 0)
    rows = rows[rows["shares"] != 0]
    if rows.empty:
        return _nothing().positions

    shares = quantities.signed_shares(statement, rows["shares"])
    quantities.require_single_shares(statement, shares)
    problem = "is negative, and the quantity is not. If the position is short, make it so"
    statement.reject((shares > 0) & (rows["value"] < 0), "value", problem)
    if len(strangers := rows[rows["stock"] < 0]):
        names = ", ".join(strangers["name"].unique()[:5])
        problem = f"there are no bars for {names}, so the holdings cannot be valued"
        advice = "Add their bars, or leave them out. Money goes in --cash."
        raise InputError(f"{strangers['place'].iloc[0]}: {problem}. {advice}")
    lots = quantities.lots_under_summaries(statement, rows["stock"], shares)
    # It only ever decides on a warning, so a date such as `Various` need not stop the command.
    acquired = pd.to_datetime(statement.text("acquired"), errors="coerce", format="mixed", utc=True)
    return rows.assign(shares=shares, acquired=acquired.dt.tz_localize(None))[~lots]


def _dates(statement: Statement, captions: list[Caption]) -> pd.Series:
    """Each possible reading of the day on which the positions were held."""
    if (statement.text("date") == "").all():
        return pd.Series(stated_dates(captions), dtype="M8[s]")
    dates = parse_dates(statement, ["date"])["date"]
    advice = "Keep today's rows, or if these are the days of purchase, head the column `acquired`"
    statement.reject(dates < dates.max(), "date", f"is not the newest of several dates. {advice}")
    return dates


def _balances(rows: pd.DataFrame) -> pd.DataFrame:
    cash = rows[["name"]].replace("", "cash").assign(amount=rows["value"].fillna(rows["shares"]))
    return cash.assign(as_quantity=rows["value"].isna() & rows["shares"].notna())
