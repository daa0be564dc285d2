"""What stops an evening's orders until the user confirms them."""

import hashlib
import json
import logging
from typing import Any

import pandas as pd

from jaxstock.accounts.entries import TRANSFER
from jaxstock.accounts.folder import AccountFolder, Mandate
from jaxstock.errors import NoNewData, caution, require
from jaxstock.io import files
from jaxstock.io.tickers import counted
from jaxstock.portfolio.churn import excess_turnover
from jaxstock.portfolio.settings import MANAGED
from jaxstock.runs.run import FinishedRun

log = logging.getLogger(__name__)

_CONFIRM = "If that is meant, add --confirm."
_SAME_BOOK = 0.75  # of the holdings' value, in common


def require_new_session(folder: AccountFolder, date: pd.Timestamp, confirm: bool) -> None:
    """So that a late file or a repeated job does not have the same orders sent twice."""
    last = folder.order_dates().max()
    if date < last or (date == last and not confirm):
        again = " To list them anew, add --confirm." * (date == last)
        raise NoNewData(
            f"There is no new data: the bars end on {date:%Y-%m-%d}, and the orders after "
            f"{last:%Y-%m-%d} are in {folder.orders_file(last)} already.{again}"
        )


def require_mandated(
    folder: AccountFolder, mandate: Mandate, entries: pd.DataFrame, orders: pd.DataFrame
) -> None:
    """Names all that is amiss at once, since one confirmation covers it."""
    problems = [excess_turnover(orders, mandate.turnover)]
    dates = folder.order_dates()
    booked = entries["date"][entries["kind"] != TRANSFER].max()
    listed = dates[(dates >= booked) & (dates < orders.attrs["date"])]
    if len(listed) and (count := folder.count_orders(listed[-1])):
        problems.append(
            f"No fill has been booked since the {counted(count, 'order')} after "
            f"{listed[-1]:%Y-%m-%d}, so these take it that none was filled."
        )
    require(not any(problems), " ".join([*filter(None, problems), _CONFIRM]))


def require_same_benchmark(mandate: Mandate, kind: dict[str, Any]) -> None:
    def words(kind: dict[str, Any]) -> str:
        return f"{'an' if kind['index'] else 'no'} index, and weights by `{kind['weights']}`"

    require(
        kind == mandate.benchmark_kind,
        f"The account's benchmark has {words(mandate.benchmark_kind)}, and this data gives "
        f"{words(kind)}. Give the same files, or state the change with `jaxstock account set`.",
    )


def check_without_account(
    run: FinishedRun | None, settings: dict[str, Any], held: pd.Series, orders: pd.DataFrame
) -> None:
    """A first change of portfolio may be large. One that undoes the run's last orders is refused.

    `held` has the value of each holding, by ticker.
    """
    studied = (run.metrics.get(MANAGED) if run else None) or {}
    if not (problem := excess_turnover(orders, studied.get("turnover"))):
        return
    for path in (run.path / "live" / "portfolios").glob("*.json") if run else ():
        last = files.read_json(path)
        changed = [name for name in settings if last["settings"].get(name) != settings[name]]
        flags = " ".join(
            f"--config.portfolio.{name}={last['settings'].get(name)}" for name in changed
        )
        require(
            not changed or _overlap(held, pd.Series(last["weights"], dtype=float)) < _SAME_BOOK,
            f"{problem} The holdings are those that `trade` chose after {last['date']} with "
            f"{flags}. Give the same settings, or keep them in an account. {_CONFIRM}",
        )
    log.warning(caution(f"{problem} Check the holdings and the portfolio settings."))


def remember_portfolio(
    run: FinishedRun, settings: dict[str, Any], held: pd.Series, orders: pd.DataFrame
) -> None:
    """The one that the orders lead to, in place of the last with these settings."""
    after = (orders["shares_after"] * orders["price"]).set_axis(orders["ticker"])
    values = after.combine_first(held).loc[lambda value: value != 0]
    weights = (values / values.abs().sum()).to_dict()
    content = {"date": orders.attrs["date"], "settings": settings}
    name = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:8]
    try:
        path = run.path / "live" / "portfolios" / f"{name}.json"
        files.write_json(path, content | {"weights": weights})
    except OSError as error:
        log.warning(f"The portfolio's settings are not remembered: {error}")


def _overlap(first: pd.Series, second: pd.Series) -> float:
    """Of values and of weights."""
    if not (first.any() and second.any()):
        return 0.0
    gaps = (first / first.abs().sum()).sub(second, fill_value=0)
    return float(1 - gaps.abs().sum() / 2)
