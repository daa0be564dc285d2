"""Accounts, which keep a portfolio's settings, holdings and orders from one evening to the next."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from jaxstock.accounts import entries as booking
from jaxstock.accounts.books import Books, keep_books
from jaxstock.accounts.folder import AccountFolder, Mandate
from jaxstock.accounts.mandate import changed_settings, kept_path, stated_mandate
from jaxstock.errors import NoNewData, caution, require
from jaxstock.io import files
from jaxstock.io.executions import read_executions
from jaxstock.io.folders import Source
from jaxstock.io.holdings.reader import Holdings, known_holdings, read_holdings
from jaxstock.io.options import Reading
from jaxstock.io.sheets import NoRows
from jaxstock.io.tickers import named
from jaxstock.market.market import Market
from jaxstock.portfolio.account import value_account
from jaxstock.runs.inputs import Inputs
from jaxstock.runs.run import FinishedRun
from jaxstock.runs.signals import TradingSetup, set_up_trading

log = logging.getLogger(__name__)

Positions = Source | Mapping[str, float]

_OVERDRAWN = 0.05  # of the equity: more than a gap at the open explains


class Account:
    """What `open_account` returns. Give it to `trade` in place of a run.

    Each method takes the bars as `data`, and `inputs` such as `actions=` and `reading=` as `trade`
    does.

    Args:
        path: The account's folder.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.folder = AccountFolder(self.path)
        self.folder.read_mandate()

    @property
    def mandate(self) -> Mandate:
        """Its `scores`, `settings` and `benchmark`, and the `turnover` of their backtest."""
        return self.folder.read_mandate()

    def books(self, data: Source, **inputs: Any) -> Books:
        """The `holdings` and `cash` after the data's last close, and the `ledger` of each day."""
        return keep_books(self.folder.read_entries(), self._setup(data, inputs).market)

    def book_fills(
        self, fills: Source, data: Source, *, replace: bool = False, **inputs: Any
    ) -> Books:
        """Brings the holdings up to date. Fills that are booked already count once.

        Args:
            fills: A table of `date`, `ticker`, `side`, `shares`, `price` and any fees.
            data: The bars, up to the last fill's day or later.
            replace: Whether these fills replace all that are booked for their days.
            inputs: As for `trade`.
        """
        setup = self._setup(data, inputs)
        market = setup.market
        with files.locked(self.path):
            entries = self.folder.read_entries()
            try:
                table, rows = read_executions(fills, inputs.get("reading") or Reading())
            except NoRows:
                log.warning("The file lists no fills.")
                return keep_books(entries, market)
            new = booking.fill_entries(table, rows, market, booking.last_statement_date(entries))
            merged = booking.with_fills(entries, new, replace)
            books = keep_books(merged, market)
            _check_long_only(setup, entries, books)
            self.folder.write_entries(merged)
        return books

    def restate(
        self,
        data: Source,
        holdings: Positions | None = None,
        *,
        cash: float | None = None,
        **inputs: Any,
    ) -> Books:
        """Takes the broker's word for the holdings, as after a deposit or a takeover.

        Args:
            data: The bars, up to the holdings' day or later.
            holdings: All of them, as for `trade`. Without them, only the cash changes.
            cash: The whole balance, unless the holdings list it. Given alone, it is the balance
                after the fills that are booked so far.
            inputs: As for `trade`.
        """
        market = self._setup(data, inputs).market
        with files.locked(self.path):
            entries = self.folder.read_entries()
            if holdings is None:
                require(cash is not None and math.isfinite(cash), "Give --holdings or --cash.")
                date = market.dates[-1]
                added = (cash or 0) - keep_books(entries, market).cash
                merged = booking.with_transfer(entries, date, added)
            else:
                statement = _statement(holdings, cash, market, inputs.get("reading"))
                date = statement["date"].iloc[0]
                merged = booking.with_statement(entries, statement)
            books = keep_books(merged, market)
            self.folder.write_entries(merged)
        flow = books.ledger.set_index("date")["flow"][date]
        log.warning(
            f"On {date:%Y-%m-%d}, {flow:+,.2f} now counts as paid in or out, and not as a return."
        )
        return books

    def change(
        self,
        data: Source,
        scores: FinishedRun | str | Path | None = None,
        *,
        volume: FinishedRun | str | Path | None = None,
        overrides: Mapping[str, Any] | None = None,
        **inputs: Any,
    ) -> None:
        """States something anew, and keeps the rest. The arguments are those of `open_account`."""
        with files.locked(self.path):
            kept = self.mandate
            path = kept_path(scores, "scores") or kept.scores
            settings = changed_settings(kept.settings, dict(overrides or {}))
            given = self.with_benchmark(Inputs(data, **inputs))
            setup = _set_up(path, given, settings)
            capital = keep_books(self.folder.read_entries(), setup.market).ledger["equity"].iloc[-1]
            volume = kept_path(volume, "volume run") or kept.volume
            self.folder.write_mandate(stated_mandate(setup, path, volume, given, settings, capital))

    def with_benchmark(self, inputs: Inputs) -> Inputs:
        """The account's own benchmark files, where no others are given."""
        names = [
            name for name in ("benchmark", "benchmark_weights") if getattr(inputs, name) is None
        ]
        return inputs._replace(**{name: getattr(self.mandate, name) for name in names})

    def holdings_on(self, market: Market) -> Holdings:
        books = keep_books(self.folder.read_entries(), market)
        stocks = market.tickers.get_indexer(books.holdings["ticker"])
        shares = books.holdings["shares"].set_axis(stocks)
        return known_holdings(str(self.path), shares, books.cash, market.dates[-1])

    def _setup(self, data: Source, inputs: dict[str, Any]) -> TradingSetup:
        kept = self.mandate
        return _set_up(kept.scores, self.with_benchmark(Inputs(data, **inputs)), kept.settings)


def open_account(
    path: str | Path,
    scores: FinishedRun | str | Path,
    data: Source,
    holdings: Positions | None = None,
    *,
    cash: float | None = None,
    volume: FinishedRun | str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    **inputs: Any,
) -> Account:
    """States an account's scores, settings, benchmark and holdings once, and backtests them.

    Args:
        path: A new folder for it.
        scores: A run or its folder; or the path of a file of scores, which you keep up to date.
        data: The bars.
        holdings: What it holds after their last close, as for `trade`.
        cash: Its money besides the holdings.
        volume: A run that forecasts volume, to cap the orders by.
        overrides: Settings of `portfolio`, as for `trade`.
        inputs: `sectors`, `actions`, `reading` and the like, as for `trade`. Only the paths
            `benchmark` and `benchmark_weights` are kept.
    """
    folder = AccountFolder(Path(path).expanduser())
    folder.require_free()
    given = Inputs(data, **inputs)
    source = kept_path(scores, "scores") or ""
    settings = changed_settings({}, dict(overrides or {}))
    setup = _set_up(source, given, settings)
    statement = _statement(holdings, cash, setup.market, given.reading)
    capital = keep_books(statement, setup.market).ledger["equity"].iloc[-1]
    volume = kept_path(volume, "volume run")
    mandate = stated_mandate(setup, source, volume, given, settings, capital)
    folder.path.mkdir(parents=True, exist_ok=True)
    with files.locked(folder.path):
        folder.require_free()
        folder.write_entries(statement)
        folder.write_mandate(mandate)  # last: it marks the folder as an account
    return Account(folder.path)


def as_account(source: Any) -> Account | None:
    if isinstance(source, str | Path) and AccountFolder(Path(source).expanduser()).exists:
        return Account(source)
    return source if isinstance(source, Account) else None


def given_holdings(
    holdings: Positions | None, cash: float | None, market: Market, reading: Reading | None
) -> Holdings:
    require(cash is None or math.isfinite(cash), f"--cash must be a finite amount, not {cash}.")
    if isinstance(holdings, Mapping):
        holdings = pd.DataFrame({"ticker": list(holdings), "shares": list(holdings.values())})
    return read_holdings(holdings, reading or Reading(), market.tickers, cash)


def _set_up(scores: str, inputs: Inputs, settings: dict[str, Any]) -> TradingSetup:
    require(Path(scores).exists(), f"{scores}: no such run or file of scores.")
    return set_up_trading(scores, inputs, {"portfolio.capital": 0} | settings)


def _statement(
    holdings: Positions | None, cash: float | None, market: Market, reading: Reading | None
) -> pd.DataFrame:
    """Holdings without a date are taken to be of the last close."""
    held = given_holdings(holdings, cash, market, reading)
    first, date = held.positions["date"].min(), market.dates[-1]
    if not pd.isna(first):
        last = held.positions["latest_date"].max()
        require(first == last, "The holdings' date is ambiguous. Write it as YYYY-MM-DD.")
        if first >= date + pd.offsets.BDay():
            raise NoNewData(
                f"The holdings are of {first:%Y-%m-%d}, and {market.source} ends on "
                f"{date:%Y-%m-%d}. Update the bars first."
            )
        date = market.dates[max(market.dates.searchsorted(first, "right") - 1, 0)]
    require(
        cash is not None or len(held.cash),
        "No cash is stated. Give the balance as --cash, even if it is 0.",
    )
    return booking.statement_entries(value_account(held, market, cash, 0), date, market)


def _check_long_only(setup: TradingSetup, earlier: pd.DataFrame, books: Books) -> None:
    """`earlier` are the entries without the new fills."""
    portfolio = setup.settings.portfolio
    if portfolio.neutral or portfolio.shorts:
        return
    before = keep_books(earlier, setup.market).holdings.set_index("ticker")["shares"]
    after = books.holdings.set_index("ticker")["shares"]
    short = after.index[after < before.reindex(after.index, fill_value=0).clip(upper=0)]
    require(
        short.empty,
        f"These fills sell more of {named(short)} than the account holds, and it is long-only. "
        "Book any earlier fills first, or give the broker's holdings to `jaxstock account "
        "restate`.",
    )
    if books.cash < -_OVERDRAWN * books.ledger["equity"].iloc[-1]:
        log.warning(
            caution(f"These fills leave {books.cash:,.0f} in cash. Check their quantities.")
        )
