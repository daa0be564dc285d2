"""The commands that study models and scores."""

from argparse import Namespace
from pathlib import Path

import jaxstock
from jaxstock.commands.options import inputs_of, model_of, reading_of, start_jax


def train(options: Namespace) -> None:
    from jaxstock.report.summary import summarise
    from jaxstock.report.terminal import print_page

    leads = _join_hosts(options)
    run = jaxstock.train(
        options.config,
        options.data,
        options.out,
        overrides=options.overrides,
        model=model_of(options),
        **inputs_of(options),
    )
    if leads:
        print_page(
            summarise(run.config, run.folder.manifest, run.metrics), run.path / "report.html"
        )


def sweep(options: Namespace) -> None:
    from jaxstock.report.terminal import print_page

    leads = _join_hosts(options)
    runs = jaxstock.sweep(
        options.config,
        options.data,
        options.out,
        overrides=options.overrides,
        only=options.only,
        **inputs_of(options),
    )
    out = Path(options.out).expanduser() / "comparison"
    if leads:
        print_page(jaxstock.compare(runs, out).page, out / "report.html")


def compare(options: Namespace) -> None:
    from jaxstock.report.terminal import print_page

    result = jaxstock.compare(
        options.runs,
        options.out,
        fill=options.fill,
        data=options.data,
        reading=reading_of(options),
        overrides=options.overrides,
    )
    print_page(result.page, options.out and Path(options.out) / "report.html")


def backtest(options: Namespace) -> None:
    from jaxstock.report.terminal import print_page

    result = jaxstock.backtest(
        options.scores,
        options.data,
        options.out,
        live=options.live,
        volume=options.volume,
        overrides=options.overrides,
        **inputs_of(options),
    )
    print_page(result.page, options.out and Path(options.out) / "report.html")


def _join_hosts(options: Namespace) -> bool:
    """Whether this process is the one to print."""
    from jaxstock.training.hosts import is_leader

    start_jax(options.cores)
    explicit = (options.coordinator, options.processes, options.process_id)
    if options.slurm or explicit != (None, None, None):
        jaxstock.join_hosts(*explicit)
    return is_leader()
