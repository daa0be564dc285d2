"""Results on the terminal."""

from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from jaxstock.report import tables
from jaxstock.report.summary import summarise
from jaxstock.study.run import Run

_SHOWN_SCORES = 10
_FORMATS = {"slot": "d", "score": ".4f", "p_high": ".2f", "p_low": ".2f", "expected_shares": ",.0f"}


def print_summary(run: Run) -> None:
    verdict, shown = summarise(run.manifest, run.metrics)
    _print(
        tables.headline(run.config, run.manifest),
        *shown.values(),
        f"\n{verdict}",
        f"Run folder: {run.path}\nReport: {run.path / 'report.html'}",
    )


def print_scores(scores: pd.DataFrame, written_to: Path | None) -> None:
    shown = [name for name in _FORMATS if name in scores and scores[name].notna().any()]
    order = next(name for name in shown if name != "slot")
    best = scores.nlargest(_SHOWN_SCORES, order)
    rows = [
        [row["ticker"], *(format(row[name], _FORMATS[name]) for name in shown)]
        for row in best.to_dict("records")
    ]
    kind = "SIMULATED stocks" if "simulated" in scores else "stocks"
    _print(
        f"Scored {scores['ticker'].nunique():,} {kind} for {best['date'].iloc[0]:%Y-%m-%d} "
        f"with phase {best['phase'].iloc[0]}.",
        tables.TextTable(f"Highest {order}", ["ticker", *shown], rows),
        f"Wrote {written_to}" if written_to else "Give --out FILE to save them all.",
    )


def _print(*parts: str | tables.TextTable) -> None:
    # Without markup, a ticker or path with brackets is printed as it is.
    console = Console(markup=False, emoji=False, highlight=False)
    for part in parts:
        if isinstance(part, str):
            console.print(part, soft_wrap=True)
            continue
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for position, name in enumerate(part.header):
            table.add_column(name, justify="right" if position else "left")
        for row in part.rows:
            table.add_row(*row)
        console.print(f"\n{part.title}", style="bold")
        console.print(table)
    console.print()
