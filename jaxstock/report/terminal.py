"""Results on the terminal."""

import sys
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from jaxstock.errors import printable
from jaxstock.io.tickers import counted
from jaxstock.report import managed, tables
from jaxstock.runs.data_checks import Finding
from jaxstock.runs.manifest import Manifest

_SHOWN_SCORES = 10
_SHOWN_CASES = 5
_FORMATS = {
    "slot": "d",
    "start": "%H:%M",
    "end": "%H:%M",
    "score": ".4f",
    "jump_probability": ".0%",
    "q05": ".1%",
    "q95": ".1%",
    "p_high": ".2f",
    "p_low": ".2f",
    "expected_shares": ",.0f",
    "shares_q05": ",.0f",
    "shares_q95": ",.0f",
}


def print_page(page: tables.Page, report: Path | None) -> None:
    places = [f"Folder: {report.parent}\nReport: {report}"] if report else []
    _print(page.headline, *page.tables.values(), f"\n{page.verdict}", *places)


def print_findings(findings: Mapping[str, Finding], everything: bool) -> None:
    parts: list[str | tables.TextTable] = []
    for topic, (text, rows) in findings.items():
        parts.append(f"\n{topic.replace('_', ' ').capitalize()}: {text}")
        if rows is not None and len(rows):
            shown = rows if everything or topic == "phases" else rows[:_SHOWN_CASES]
            cells = shown.round(dict.fromkeys(rows.select_dtypes(float), 3)).astype("str")
            parts.append(tables.TextTable("", list(rows), cells.to_numpy().tolist()))
            if len(shown) < len(rows):
                parts.append(f"  and {len(rows) - len(shown):,} more (--all lists them)")
    _print(*parts)


def print_scores(scores: pd.DataFrame, written_to: Path | None, manifest: Manifest) -> None:
    fit = manifest.fit(scores["phase"].iloc[0])
    model = "the final fit" if fit is manifest.final else f"phase {fit.phase}"
    model = f"the refit of {manifest.data.dates.last:%Y-%m-%d}" if manifest.is_refit else model
    shown = [name for name in _FORMATS if name in scores and scores[name].notna().any()]
    order = next(name for name in shown if name not in ("slot", "start", "end"))
    best = scores.nlargest(_SHOWN_SCORES, order)
    rows = [
        [row["ticker"], *(format(row[name], _FORMATS[name]) for name in shown)]
        for row in best.to_dict("records")
    ]
    kind = "SIMULATED stocks" if "simulated" in scores else "stocks"
    _print(
        f"Scored {scores['ticker'].nunique():,} {kind} for {best['date'].iloc[0]:%Y-%m-%d} "
        f"with {model}, trained on days up to {fit.train.last:%Y-%m-%d}.",
        tables.TextTable(f"Highest {order}", ["ticker", *shown], rows),
        f"Wrote {written_to}" if written_to else "Give --out FILE to save them all.",
    )


def print_orders(orders: pd.DataFrame, written_to: Path | None) -> None:
    keys = ["ticker", "side", "shares", "value", "share_of_volume", "expected_cost", "tail_loss"]
    rows = orders.replace({float("nan"): None}).to_dict("records")
    kind = " of SIMULATED stocks" if "simulated" in orders else ""
    session = f"After the close of {orders.attrs['date']}"
    saved = f"Wrote {written_to}" if written_to else "Give --out FILE to save them."
    _print(
        f"{session}: {len(orders):,} orders{kind} for a capital of {orders.attrs['capital']:,.0f}, "
        f"worth {orders['value'].sum():,.0f} and expected to cost "
        f"{orders['expected_cost'].sum():,.0f}.",
        *([tables.figure_table("Orders", rows, keys)] if rows else []),
        *managed.order_tables(orders.attrs),
        f"Nothing has been sent. {saved}",
    )


def print_schedule(schedule: pd.DataFrame, written_to: Path | None) -> None:
    about = schedule.attrs
    orders = schedule.groupby(["ticker", "side"], sort=False)
    totals = orders.agg({"shares": "sum", "remaining": "last", "participation": "max"}).fillna(0)
    rows = [
        [*order, f"{shares:,}", f"{left:,.12g}", f"{peak:.2%}"]
        for order, shares, left, peak in totals.itertuples()
    ]
    header = ["Ticker", "Side", "Scheduled", "Unscheduled", "Peak participation"]
    kind = " of SIMULATED stocks" if "simulated" in schedule else ""
    headline = f"For {about['date']}: {counted(len(rows), 'order')}{kind}"
    if rows:
        zone = f" ({about['timezone']})" if about["timezone"] else ""
        headline += (
            f" over {counted(schedule['slot'].nunique(), 'slot')}, from "
            f"{schedule['start'].min():%H:%M} to {schedule['end'].max():%H:%M}{zone}, within "
            f"{100 * about['max_participation']:g}% of each slot's expected volume"
        )
    saved = f"Wrote {written_to}" if written_to else "Give --out FILE to save each slot's shares."
    _print(
        f"{headline}.",
        *([tables.TextTable("Orders", header, rows)] if rows else []),
        f"Nothing has been sent. {saved}",
    )


def _print(*parts: str | tables.TextTable) -> None:
    # Without markup, a ticker or path with brackets is printed as it is.
    width = None if sys.stdout.isatty() else 200
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    for part in parts:
        if isinstance(part, str):
            console.print("\n".join(map(printable, part.split("\n"))), soft_wrap=True)
            continue
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for position, name in enumerate(part.header):
            is_text = not position or name == "Settings"
            table.add_column(printable(name), justify="left" if is_text else "right")
        for row in part.rows:
            table.add_row(*map(printable, row))
        if part.title:
            console.print(f"\n{printable(part.title)}", style="bold")
        console.print(table)
    console.print()
