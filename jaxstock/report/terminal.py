"""Results on the terminal."""

from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from jaxstock.report import tables
from jaxstock.study.run import Run

_SHOWN_SCORES = 10


def print_summary(run: Run) -> None:
    _print(
        tables.headline(run.config, run.manifest),
        tables.phase_table(run.manifest, run.metrics),
        tables.seed_table(run.metrics),
        tables.ranking_table(run.metrics),
        tables.backtest_table(run.metrics),
        tables.verdict(run.metrics),
        f"Run folder: {run.path}\nReport: {run.path / 'report.html'}",
    )


def print_scores(scores: pd.DataFrame, written_to: Path | None) -> None:
    best = scores.head(_SHOWN_SCORES)
    rows = [[name, f"{score:.4f}"] for name, score in zip(best.ticker, best.score, strict=True)]
    kind = "SIMULATED stocks" if "simulated" in scores else "stocks"
    _print(
        f"Scored {len(scores):,} {kind} on {best['date'].iloc[0]:%Y-%m-%d} "
        f"with phase {best['phase'].iloc[0]}.",
        tables.TextTable("Highest scores", ["Ticker", "Score"], rows),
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
