"""The commands of daily use. Each returns its outcome, and prints it unless --json is given."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import jaxstock
from jaxstock.commands.options import inputs_of, model_of, start_jax
from jaxstock.errors import printable
from jaxstock.outcome import Outcome, Status


def predict(options: Namespace) -> Outcome:
    from jaxstock.report.export import write_table
    from jaxstock.report.terminal import print_scores

    out = _destination(options, {"phase"}, {"--data": options.data})
    start_jax(devices=1)  # a day's scores take less time than compiling for several would
    run = jaxstock.load_run(options.run, model_of(options))
    scores = run.predict(options.data, options.date, **inputs_of(options))
    if out:
        write_table(scores, out)
    phase = int(scores["phase"].iloc[0])
    if not options.json:
        print_scores(scores, out, run.saved_with(phase).manifest)
    date = f"{scores['date'].iloc[0]:%Y-%m-%d}"
    return Outcome({"date": date, "phase": phase, "forecasts": _records(scores)})


def trade(options: Namespace) -> Outcome:
    from jaxstock.api.accounts import as_account
    from jaxstock.report.terminal import print_orders

    start_jax(devices=1)
    orders = jaxstock.trade(
        options.scores,
        options.data,
        options.holdings,
        cash=options.cash,
        out=options.out,
        confirm=options.confirm,
        volume=options.volume,
        model=model_of(options),
        overrides=options.overrides,
        **inputs_of(options),
    )
    if not options.json:
        print_orders(orders, options.out and Path(options.out).expanduser())
    is_idle = orders.empty and (options.json or as_account(options.scores))
    status = Status.NOTHING_TO_TRADE if is_idle else Status.OK
    return Outcome(orders.attrs | {"orders": _records(orders)}, status)


def schedule(options: Namespace) -> Outcome:
    from jaxstock.report.export import write_table
    from jaxstock.report.terminal import print_schedule

    inputs = {"--data": options.data, "--orders": options.orders}
    out = _destination(options, {"slot", "shares", "remaining"}, inputs)
    start_jax(devices=1)
    table = jaxstock.schedule(
        options.run,
        options.data,
        options.orders,
        model=model_of(options),
        overrides=options.overrides,
        **inputs_of(options),
    )
    if out:
        write_table(table, out)
    if not options.json:
        print_schedule(table, out)
    return Outcome(table.attrs | {"schedule": _records(table)})


def update(options: Namespace) -> Outcome:
    start_jax(options.cores)
    refit = jaxstock.update(
        options.run, options.data, model=model_of(options), **inputs_of(options)
    )
    date = f"{refit.date:%Y-%m-%d}"
    if not options.json:
        print(
            f"Refitted {printable(options.run)} on {refit.train}. It forecasts with this model, "
            f"phase {refit.phase}, from the close of {date} on."
        )
    train = [f"{day:%Y-%m-%d}" for day in refit.train]
    restated = {"rows": len(refit.restated), "tickers": sorted(set(refit.restated["ticker"]))}
    return Outcome({"date": date, "phase": refit.phase, "train": train, "restated": restated})


def monitor(options: Namespace) -> Outcome:
    from jaxstock.report.terminal import print_page

    result = jaxstock.monitor(
        options.run, options.data, options.out, model=model_of(options), **inputs_of(options)
    )
    if not options.json:
        print_page(result.page, options.out and Path(options.out) / "report.html")
    return Outcome(result.metrics, Status.REFIT_DUE if result.metrics["refit_due"] else Status.OK)


def open_account(options: Namespace) -> Outcome:
    account = jaxstock.open_account(
        options.account,
        options.scores,
        options.data,
        options.holdings,
        cash=options.cash,
        **_mandate(options),
    )
    return _shown(options, account)


def set_account(options: Namespace) -> Outcome:
    account = jaxstock.Account(options.account)
    account.change(options.data, options.scores, **_mandate(options))
    return _shown(options, account)


def book_fills(options: Namespace) -> Outcome:
    account = jaxstock.Account(options.account)
    given = inputs_of(options)
    books = account.book_fills(options.fills, options.data, replace=options.replace, **given)
    return _shown(options, account, books)


def restate(options: Namespace) -> Outcome:
    account = jaxstock.Account(options.account)
    books = account.restate(options.data, options.holdings, cash=options.cash, **inputs_of(options))
    return _shown(options, account, books)


def show_account(options: Namespace) -> Outcome:
    return _shown(options, jaxstock.Account(options.account))


def _shown(options: Namespace, account: Any, books: Any = None) -> Outcome:
    from jaxstock.report.account import page
    from jaxstock.report.terminal import print_page

    books = books or account.books(options.data, **inputs_of(options))
    if not options.json:
        print_page(page(account.path, account.mandate, books), None)
    ledger = _records(books.ledger)
    tables = {"holdings": _records(books.holdings), "ledger": ledger}
    today = {name: ledger[-1][name] for name in ("date", "equity", "cash")}
    return Outcome(today | {"mandate": account.mandate.model_dump(mode="json")} | tables)


def _destination(options: Namespace, marks: set[str], inputs: dict[str, str | None]) -> Path | None:
    from jaxstock.report.export import check_destination

    if not options.out:
        return None
    check_destination(path := Path(options.out).expanduser(), marks, inputs)
    return path


def _mandate(options: Namespace) -> dict[str, Any]:
    names = ("volume", "benchmark", "benchmark_weights", "overrides")
    return {name: getattr(options, name) for name in names} | inputs_of(options)


def _records(table: Any) -> list[dict[str, Any]]:
    """With dates and times as text, and None for what is blank."""
    times = table.select_dtypes(["datetime", "datetimetz"]).astype("str")
    return json.loads(table.assign(**times).to_json(orient="records", double_precision=15))
