"""The commands that look after the user's files."""

import sys
from argparse import Namespace
from typing import Any

import jaxstock
from jaxstock.commands.options import inputs_of, reading_of
from jaxstock.errors import printable, require


def features(options: Namespace) -> None:
    table = jaxstock.compute_features(
        options.data,
        options.set,
        options.out,
        start=options.start,
        end=options.end,
        overrides=options.overrides,
        **inputs_of(options),
    )
    print(
        f"Wrote {table.shape[1] - 2:,} features for {len(table):,} rows, from "
        f"{table['date'].min():%Y-%m-%d} to {table['date'].max():%Y-%m-%d}, to "
        f"{printable(options.out)}"
    )


def check(options: Namespace) -> None:
    from jaxstock.report.terminal import print_findings

    sections: dict[str, Any] = {}
    if options.overrides:
        from jaxstock.config.loading import load_settings

        settings: Any = load_settings("levyhyper", options.overrides)
        sections = {
            "phases": settings.phases,
            "sessions": settings.sessions,
            "table_settings": settings.tables,
            "horizon": settings.data.horizon,
        }
    print_findings(
        jaxstock.check_data(options.data, **inputs_of(options), **sections),
        options.all,
    )


def convert(options: Namespace) -> None:
    features = [name.strip() for name in options.features.split(",") if name.strip()]
    bars = jaxstock.convert_data(
        options.data, options.out, features=features, reading=reading_of(options)
    )
    times = bars.iloc[:, 0]
    print(
        f"Wrote {len(bars):,} bars of {bars['ticker'].nunique():,} tickers, from "
        f"{times.min():%Y-%m-%d} to {times.max():%Y-%m-%d}, to {printable(options.out)}"
    )


def download(options: Namespace) -> None:
    def say(update: Any) -> None:
        result = update.problem or f"{update.rows:,} bars, {update.added:,} of them new"
        print(
            printable(f"{update.ticker}: {result}"),
            file=sys.stderr if update.problem else sys.stdout,
            flush=True,
        )

    updates = jaxstock.download(options.tickers, options.out, start=options.start, on_update=say)
    failed = updates["ticker"][updates["problem"] != ""]
    require(
        failed.empty,
        f"{len(failed):,} of {len(updates):,} tickers were not updated, such as "
        f"{', '.join(failed[:5])}. Their files are as they were.",
    )
