"""A broker's file of fills. Whatever could change the meaning of a row stops the reading."""

import logging
import re

import numpy as np
import pandas as pd

from jaxstock.errors import require
from jaxstock.io.columns import find_columns, plain, without_units
from jaxstock.io.dates import parse_dates
from jaxstock.io.folders import Source
from jaxstock.io.numbers import parse_numbers, parse_tickers
from jaxstock.io.options import Reading
from jaxstock.io.sources import read_parts
from jaxstock.io.tables import Layout, Table, table_of_parts

log = logging.getLogger(__name__)

_KEYS = Layout("fills", ("date", "ticker"))
# Whole headers, without case, punctuation and what stands in brackets. The best come first.
_DONE = "(fill(ed)?|exec(uted|ution)?|traded?|t|last|av(era)?ge?(fill)?)"
_HEADERS = {
    "shares": (f"{_DONE}(quantity|qty|shares)|(quantity|qty|shares)?filled|成交数量", "shares"),
    "price": (f"{_DONE}(price|px)|成交价格?|成交均价", "price|px|kurs|prix|precio"),
    "side": ("side|b(uy)?(or)?s(ell)?|direction|买卖标志", "action|(trans|transaction|trade)type"),
    "id": ("(exec(ution)?|fill|trade)(id|no|number|ref)",),
    "status": ("(order)?status",),
    "account": ("(client)?(account|acct)(number|no|id)?",),
    "currency": ("currency|ccy",),
}
_CHARGE = (
    r"^comm$|commission|brokerage|fee|charge|tax|duty|lev(y|ies)|^(gst|vat|stt)$|gebuhr|provision"
    "|手续费|佣金|印花税|过户费"
)
_NO_CHARGE = r"^net|net$|gross|incl|excl|after|before|proceeds|currency|ccy|rate|type|lot|id$"
_MOST_FEES = 0.1  # of a file's value, unless they are as small as a minimum fee may be
_MINIMUM_FEE = 50
_BUY = r"b|bot|(you)?bought|buy(to(open|close|cover))?|cover|purchase|kauf|(证券)?买入"
_SELL = r"s|sld|ss|(you)?sold|sell(short|to(open|close))?|short(sell)?|sale|verkauf|(证券)?卖出"
_FILLED = r"(partially|partly)?(filled|executed)|done|completed?|traded"


def read_executions(source: Source, reading: Reading) -> tuple[Table, pd.DataFrame]:
    """The cells, and for each row its `date`, `ticker`, signed `shares`, `price` and `fees`."""
    table = _table(source, reading)
    cells = table.cells
    charges = [name for name in cells if name.startswith("fees")]
    numbers = parse_numbers(table, ["shares", "price", *charges])
    dates = parse_dates(table, ["date"])["date"]
    table.reject(dates.isna(), "date", "is not a date")
    table.reject(~np.isfinite(numbers["shares"]), "shares", "is no quantity")
    done = numbers["shares"] != 0
    table.reject(done & ~numbers["price"].between(0, np.inf, "neither"), "price", "is no price")
    if "status" in cells:
        problem = "may not be a fill. Give only what was executed"
        table.reject(done & ~_is_word(cells["status"], _FILLED), "status", problem)
    for name in cells.columns.intersection(["account", "currency"]):
        is_other = cells[name].notna() & (cells[name] != cells[name].bfill().iloc[0])
        table.reject(is_other, name, f"is a second {name}. Give the fills of one")
    for name in charges:  # some brokers write what they take as negative
        is_mixed = (numbers[name] < 0) & (numbers[name] > 0).any()
        table.reject(is_mixed | np.isinf(numbers[name]), name, "is not signed like the others")
    columns = {
        "date": dates,
        "ticker": parse_tickers(table),
        "shares": _signed(table, numbers["shares"]),
        "price": numbers["price"],
        "fees": numbers[charges].abs().sum(axis=1),
    }
    fills = pd.DataFrame(columns)
    if "id" in cells:
        done &= ~(fills.assign(id=cells["id"]).duplicated() & cells["id"].notna())
    fills = fills[done]
    source = ", ".join(table.headers[0][name] for name in charges)
    fees = fills["fees"].sum()
    require(
        fees <= max(_MOST_FEES * fills["shares"].abs() @ fills["price"], _MINIMUM_FEE * len(fills)),
        f"{table.name}: {source} would make {fees:,.2f} of fees. Remove any column that is no fee.",
    )
    log.warning(f"The fees are those under {source}." if source else "The fills list no fees.")
    return table, fills


def _table(source: Source, reading: Reading) -> Table:
    name, parts, notes = read_parts(source, _KEYS, reading)
    require(len(parts) == 1, f"{name} has several tables. Give one file of fills at a time.")
    [part] = parts
    header = part.sheet.header
    require(
        "shares_after" not in header,
        f"{name} lists orders, and not what was filled. Give the broker's executions.",
    )
    found = part.positions | _columns(name, header, reading)
    for needed in ("shares", "price"):
        require(needed in found, f"{name} has no {needed} column. It has {', '.join(header[:20])}.")
    cells = part.sheet.cells.iloc[:, list(found.values())].set_axis(list(found), axis=1)
    headers = {meaning: header[at] for meaning, at in found.items()}
    part = part._replace(cells=cells, positions=found, headers=headers)
    return table_of_parts(name, [part], notes, _KEYS, reading)


def _columns(source: str, header: list[str], reading: Reading) -> dict[str, int]:
    bare = [without_units(name) for name in header]
    usual = find_columns(source, header, ["shares", "side"], reading.named)
    found = {meaning: at for meaning, at in usual.items() if meaning in reading.named}
    for meaning, patterns in _HEADERS.items():
        for pattern in patterns:
            places = [at for at, name in enumerate(bare) if re.fullmatch(pattern, name)]
            if places and meaning not in found:
                require(len(places) == 1, f"{source} has more than one {meaning} column. Keep one.")
                found[meaning] = places[0]
    charges = [at for at, name in enumerate(bare) if re.search(_CHARGE, name)]
    charges = [at for at in charges if not re.search(_NO_CHARGE, bare[at])]
    totals = [at for at in charges if bare[at].startswith("total")]
    require(
        len(charges) == 1 or not totals,
        f"{source} has a total of the fees beside other fees. Keep the total, or its parts.",
    )
    return usual | found | {f"fees ({header[at]})": at for at in charges}


def _signed(table: Table, shares: pd.Series) -> pd.Series:
    if "side" not in table.cells:
        require(
            (shares < 0).any(),
            f"{table.name} has no side column and no negative quantity, so a sale would count as a "
            "purchase. Add a column `side` with buy or sell.",
        )
        return shares
    buys, sells = (_is_word(table.cells["side"], words) for words in (_BUY, _SELL))
    table.reject(~buys & ~sells, "side", "is neither buy nor sell")
    table.reject(buys & (shares < 0), "shares", "is negative, and the side is a purchase")
    return shares.abs().mask(sells, -shares.abs())


def _is_word(cells: pd.Series, pattern: str) -> pd.Series:
    return cells.map(lambda cell: bool(re.fullmatch(pattern, plain(cell)))).astype(bool)
