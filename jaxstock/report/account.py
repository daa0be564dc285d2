"""An account's holdings and last days, as text."""

from pathlib import Path

from jaxstock.accounts.books import Books
from jaxstock.accounts.folder import Mandate
from jaxstock.portfolio.settings import PortfolioSettings
from jaxstock.report.tables import Page, TextTable, number

_SHOWN_HOLDINGS = 10
_SHOWN_DAYS = 5
_HOLDINGS = {"ticker": "", "shares": ",.10g", "price": ",.6g", "value": ",.0f", "weight": ".1%"}
_LEDGER = {"date": "%Y-%m-%d"} | dict.fromkeys(("equity", "cash", "traded", "fees"), ",.0f")
_LEDGER |= {"dividends": ",.0f", "flow": ",.0f", "return": "+.2%"}


def page(path: Path, mandate: Mandate, books: Books) -> Page:
    ledger = books.ledger
    today = ledger.iloc[-1]
    headline = (
        f"{path} after the close of {today['date']:%Y-%m-%d}: {len(books.holdings):,} holdings and "
        f"{books.cash:,.2f} in cash, worth {today['equity']:,.2f}."
    )
    largest = books.holdings.sort_values("value", key=abs, ascending=False)[:_SHOWN_HOLDINGS]
    shown = {
        "The largest holdings": (largest, _HOLDINGS),
        "The last days": (ledger[-_SHOWN_DAYS:], _LEDGER),
    }
    tables = {}
    for title, (table, forms) in shown.items():
        records = table.replace({float("nan"): None}).to_dict("records")
        if rows := [[number(row[name], form) for name, form in forms.items()] for row in records]:
            tables[title] = TextTable(title, [name.capitalize() for name in forms], rows)
    stated = [
        f"{name}={value}"
        for name, value in mandate.settings.items()
        if name == "portfolio.policy"
        or value != getattr(PortfolioSettings, name.removeprefix("portfolio."), None)
    ]
    usual = (
        ""
        if mandate.turnover is None
        else f", whose backtest replaces {mandate.turnover:.1%} a day"
    )
    verdict = (
        f"It has returned {(1 + ledger['return']).prod() - 1:+.2%} since "
        f"{ledger['date'].iloc[0]:%Y-%m-%d}. It trades {mandate.scores} with "
        f"{', '.join(stated)}{usual}."
    )
    return Page(headline, verdict, tables)
