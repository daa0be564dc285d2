"""The `jaxstock` command. It imports JAX only once the arguments have been parsed."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

import jaxstock
from jaxstock.errors import InputError, TrainingError, require

_OVERRIDE = "--config."
_DATA_HELP = "a file of bars, or a folder with bars.* and maybe sectors.*, membership.*, news.*"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, rest = parser.parse_known_args(arguments)
    if rest and options.command is not _train:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    options.rest = rest
    logger, notes = logging.getLogger("jaxstock"), _Notes()
    logger.addHandler(notes)
    logger.propagate = False
    try:
        options.command(options)
    except (InputError, OSError, TrainingError) as error:
        print(f"jaxstock: {error}", file=sys.stderr)
        return 1 if isinstance(error, TrainingError) else 2
    except KeyboardInterrupt:
        print(
            "jaxstock: stopped. The same command goes on from the finished runs.", file=sys.stderr
        )
        return 130
    return 0


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # The progress bar swaps `sys.stderr`, which a StreamHandler would have bound already.
        print(f"Note: {record.getMessage()}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="jaxstock", description=jaxstock.__doc__)
    parser.add_argument("--version", action="version", version=jaxstock.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    train = commands.add_parser(
        "train",
        help="run a walk-forward study",
        epilog="Change a setting with --config.SECTION.NAME=VALUE, as in --config.train.seeds=5.",
        allow_abbrev=False,
    )
    train.add_argument(
        "--config", default="levyhyper", help="a preset's name or a file (default: %(default)s)"
    )
    train.add_argument("--data", help=f"{_DATA_HELP} (default: a simulated market)")
    train.add_argument("--out", help="the run folder (default: a new one under runs/)")
    train.set_defaults(command=_train)

    predict = commands.add_parser("predict", help="forecast one day with a trained run")
    predict.add_argument("run", metavar="RUN", help="a run folder")
    predict.add_argument("--data", help=_DATA_HELP)
    predict.add_argument(
        "--date", help="YYYY-MM-DD (default: the newest day, or for volume the next)"
    )
    predict.add_argument("--out", type=Path, help="a .csv or .parquet file for all the scores")
    predict.set_defaults(command=_predict)
    return parser


def _overrides(arguments: Sequence[str]) -> dict[str, str]:
    """Reads `--config.a.b=value`, `--config.a.b value`, and a bare `--config.a.b` as true."""
    overrides, pending = {}, list(arguments)
    while pending:
        flag, equals, value = pending.pop(0).partition("=")
        require(
            flag.startswith(_OVERRIDE),
            f"There is no option {flag}. A setting is changed as in --config.train.seeds=5.",
        )
        if not equals:
            value = pending.pop(0) if pending and not pending[0].startswith("--") else "true"
        overrides[flag.removeprefix(_OVERRIDE)] = value
    return overrides


def _train(options: argparse.Namespace) -> None:
    overrides = _overrides(options.rest)
    from jaxstock.report.terminal import print_summary

    jaxstock.configure_devices()
    print_summary(jaxstock.train(options.config, options.data, options.out, overrides=overrides))


def _predict(options: argparse.Namespace) -> None:
    from jaxstock.report.export import check_destination, write_scores
    from jaxstock.report.terminal import print_scores

    if options.out:
        check_destination(options.out)
    # One device: a day's scores take less time than compiling for several would.
    scores = jaxstock.load_run(options.run).predict(options.data, options.date)
    if options.out:
        write_scores(scores, options.out)
    print_scores(scores, options.out)
