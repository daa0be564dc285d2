"""The `jaxstock` command. It imports JAX only once the arguments have been parsed."""

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import jaxstock
from jaxstock.commands import data as data_commands
from jaxstock.commands import evening, research
from jaxstock.errors import InputError, NoNewData, TrainingError, printable, require
from jaxstock.outcome import Outcome, Status, as_json
from jaxstock.report.notes import printing_notes

_OVERRIDE = "--config."
_DATA_HELP = "a file of bars, or a folder of such files and maybe sectors.*, actions.* and others"
_TABLES_HELP = "a table known as of a date, such as fundamentals, or a folder of them; repeatable"
_SCORES_HELP = "a run folder, or a file of date, ticker and score"
_VOLUME_HELP = "a run that forecasts volume (default: a trailing mean)"
_JSON_HELP = "print the result as one JSON object"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, rest = parser.parse_known_args(arguments)
    if rest and not options.takes_settings:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")

    notes: list[str] = []
    try:
        with printing_notes(at_once=options.takes_long) as notes:
            options.overrides = _overrides(rest)
            outcome = options.command(options) or Outcome({})
    except NoNewData as error:
        outcome = _failure(str(error), Status.NO_NEW_DATA)
    except TrainingError as error:
        outcome = _failure(str(error), Status.DIVERGED)
    except (InputError, OSError, MemoryError) as error:
        outcome = _failure(str(error) or "the memory ran out.", Status.ERROR)
    except KeyboardInterrupt:
        message = "stopped. The same command goes on from what is finished."
        outcome = _failure(message, Status.STOPPED)
    if options.json:
        print(as_json(outcome, notes))
    return int(outcome.status)


def _failure(message: str, status: Status) -> Outcome:
    print(f"jaxstock: {printable(message)}", file=sys.stderr)
    return Outcome({"message": message}, status)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="jaxstock", description=jaxstock.__doc__)
    parser.add_argument("--version", action="version", version=jaxstock.__version__)
    parser.set_defaults(takes_long=False, json=False)
    top = parser.add_subparsers(required=True, metavar="COMMAND")

    train = _command(
        top, "train", research.train, "run a walk-forward study", setting="train.seeds=5"
    )
    train.add_argument(
        "--config",
        default="levyhyper",
        help="a preset, a file, or rankers joined by + (default: %(default)s)",
    )
    train.add_argument("--data", help=f"{_DATA_HELP} (default: a simulated market)")
    train.add_argument("--out", help="the run folder (default: a new one under runs/)")

    predict = _command(top, "predict", evening.predict, "forecast one day with a trained run")
    predict.add_argument("run", metavar="RUN", help="a run folder")
    predict.add_argument("--data", help=_DATA_HELP)
    predict.add_argument(
        "--date", help="YYYY-MM-DD (default: the newest day, or for volume the next)"
    )
    predict.add_argument("--out", help="a .csv or .parquet file for all the scores")

    sweep = _command(
        top,
        "sweep",
        research.sweep,
        "tune, study and compare several models",
        setting="train.seeds=5",
    )
    sweep.add_argument(
        "--config",
        default="levyhyper",
        help="levyhyper, levyhyper_paper, cgm or a file (default: %(default)s)",
    )
    sweep.add_argument("--data", help=f"{_DATA_HELP} (default: a simulated market)")
    sweep.add_argument(
        "--out", required=True, help="a folder for each model's run and the comparison"
    )
    sweep.add_argument("--only", nargs="+", metavar="NAME", help="the models to run (default: all)")

    compare = _command(
        top,
        "compare",
        research.compare,
        "compare models on their common days and stocks",
        setting="data.horizon=1",
    )
    compare.add_argument(
        "runs",
        nargs="+",
        metavar="MODEL",
        help="the folder of a run, a sweep or a backtest, or a file of scores. The first is tested "
        "against the rest",
    )
    compare.add_argument("--out", help="a folder for the report")
    compare.add_argument(
        "--fill", help="next_open, next_close or same_close (default: the runs' own, if they agree)"
    )
    compare.add_argument("--data", help="the bars (default: the prices that a folder has kept)")

    backtest = _command(
        top,
        "backtest",
        research.backtest,
        "measure and trade a run's scores, or your own",
        setting="portfolio.capital=1e8",
    )
    backtest.add_argument("--out", help="a folder for the report")
    backtest.add_argument(
        "--live", action="store_true", help="trade the run's logged forecasts, and not its tests"
    )

    trade = _command(
        top,
        "trade",
        evening.trade,
        "list the orders for today's scores; it sends nothing",
        setting="portfolio.stocks=30",
    )
    trade.add_argument(
        "scores", metavar="RUN|SCORES|ACCOUNT", help=f"{_SCORES_HELP}; or an account's folder"
    )
    _add_holdings(trade)
    trade.add_argument("--out", help="a .csv or .parquet file for the orders")
    trade.add_argument(
        "--confirm", action="store_true", help="list the orders although they are unusual"
    )

    schedule = _command(
        top,
        "schedule",
        evening.schedule,
        "spread orders over the day's forecast volume",
        setting="portfolio.max_participation=0.1",
    )
    schedule.add_argument("run", metavar="VOLUME_RUN", help="a run on intraday bars")
    schedule.add_argument("--data", help=_DATA_HELP)
    schedule.add_argument("--orders", required=True, metavar="FILE", help="ticker, side and shares")
    schedule.add_argument("--out", help="a .csv or .parquet file for the schedule")

    update = _command(top, "update", evening.update, "refit a run on newer data")
    monitor = _command(
        top, "monitor", evening.monitor, "set a run's live forecasts against their outcomes"
    )
    monitor.add_argument("--out", help="a folder for the report")
    for command in (update, monitor):
        command.add_argument("run", metavar="RUN", help="a run folder")
        command.add_argument("--data", required=True, help=_DATA_HELP)
    _add_account_commands(top.add_parser("account", help="keep a portfolio's settings and books"))

    features = _command(
        top,
        "features",
        data_commands.features,
        "compute a set of features, or your own formulas",
        setting="tables.lag_days=90",
    )
    features.add_argument("--data", required=True, help=_DATA_HELP)
    features.add_argument(
        "--set",
        required=True,
        help="sets such as alpha158 or alpha360, formulas, or a text file of them",
    )
    features.add_argument("--out", required=True, metavar="FILE.parquet")
    features.add_argument("--start", help="the first date, as YYYY-MM-DD (default: the data's)")
    features.add_argument("--end", help="the last date, or month as YYYY-MM (default: the data's)")

    for command in (train, sweep, update):
        command.set_defaults(takes_long=True)
        command.add_argument(
            "--cores",
            type=int,
            metavar="N",
            help="fits to train at once on the CPU (default: one for each core)",
        )
    for command in (train, sweep):
        hosts = command.add_argument_group("for several processes that share the folder")
        hosts.add_argument("--slurm", action="store_true", help="join the other tasks of srun")
        hosts.add_argument("--coordinator", metavar="HOST:PORT", help="process 0's address")
        hosts.add_argument("--processes", type=int, metavar="N", help="how many there are")
        hosts.add_argument("--process-id", type=int, metavar="I", help="this one's number, from 0")
    backtest.add_argument("scores", metavar="RUN|SCORES", help=_SCORES_HELP)
    for command in (backtest, trade):
        command.add_argument("--data", help=_DATA_HELP)
        command.add_argument("--volume", metavar="RUN", help=_VOLUME_HELP)
    for command in (predict, trade, schedule, update, monitor):
        command.add_argument("--json", action="store_true", help=_JSON_HELP)
    for command in (train, predict, trade, schedule, update, monitor):
        command.add_argument("--model", metavar="FILE.py:CLASS", help="your own model")
    for command in (train, predict, sweep, backtest, trade, schedule, update, monitor, features):
        command.add_argument("--tables", action="append", metavar="PATH", help=_TABLES_HELP)
    _add_data_commands(top.add_parser("data", help="check, convert or download data"))
    return parser


def _add_account_commands(parser: argparse.ArgumentParser) -> None:
    group = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, function: Any, summary: str, setting: str = "") -> argparse.ArgumentParser:
        command = _command(group, name, function, summary, setting)
        command.add_argument("account", metavar="ACCOUNT", help="the account's folder")
        command.add_argument("--data", required=True, help=_DATA_HELP)
        command.add_argument("--tables", action="append", metavar="PATH", help=_TABLES_HELP)
        command.add_argument("--json", action="store_true", help=_JSON_HELP)
        return command

    setting = "portfolio.stocks=30"
    new = add("open", evening.open_account, "state its scores, settings and holdings", setting)
    new.add_argument("scores", metavar="RUN|SCORES", help=_SCORES_HELP)
    _add_holdings(new)
    fills = add("fills", evening.book_fills, "book what was filled")
    fills.add_argument("fills", metavar="FILE", help="date, ticker, side, shares, price and fees")
    fills.add_argument(
        "--replace", action="store_true", help="in place of the fills that its days have already"
    )
    add("show", evening.show_account, "list its holdings and its ledger")
    _add_holdings(add("restate", evening.restate, "take the broker's holdings or cash"))
    change = add("set", evening.set_account, "change its scores, settings or benchmark", setting)
    change.add_argument("--scores", metavar="RUN|SCORES", help=_SCORES_HELP)
    for command in (new, change):
        command.add_argument("--volume", metavar="RUN", help=_VOLUME_HELP)
        for name, content in (("", "date and close"), ("-weights", "date, ticker and weight")):
            summary = f"the index's {content} (default: any in the data's folder)"
            command.add_argument(f"--benchmark{name}", metavar="FILE", help=summary)


def _add_holdings(command: argparse.ArgumentParser) -> None:
    command.add_argument("--holdings", metavar="FILE", help="a table of ticker and shares")
    command.add_argument("--cash", type=float, help="besides the holdings, in the prices' currency")


def _add_data_commands(parser: argparse.ArgumentParser) -> None:
    data = parser.add_subparsers(required=True, metavar="COMMAND")
    check = _command(
        data,
        "check",
        data_commands.check,
        "say what to know before trusting a study",
        setting="phases.test_months=4",
    )
    check.add_argument("data", metavar="PATH", help=_DATA_HELP)
    check.add_argument("--tables", action="append", metavar="PATH", help=_TABLES_HELP)
    check.add_argument("--all", action="store_true", help="list every case, not the first few")

    convert = _command(data, "convert", data_commands.convert, "write bars in the clean form")
    convert.add_argument("data", metavar="PATH", help="a file of bars, or a folder of such files")
    convert.add_argument("--out", required=True, metavar="FILE.parquet")
    convert.add_argument("--features", default="", metavar="A,B", help="other columns to keep")

    download = _command(
        data,
        "download",
        data_commands.download,
        "fetch or update daily bars from Yahoo Finance",
        reads=False,
    )
    download.add_argument(
        "tickers", nargs="*", metavar="TICKER", help="default: all that the folder holds"
    )
    download.add_argument("--out", default="market", help="the folder (default: %(default)s)")
    download.add_argument(
        "--start", help="YYYY-MM-DD (default: a file's first date, or 2010-01-01)"
    )


def _command(
    parent: argparse._SubParsersAction,
    name: str,
    function: Callable[[argparse.Namespace], Any],
    summary: str,
    setting: str = "",
    reads: bool = True,
) -> argparse.ArgumentParser:
    epilog = (
        setting and f"Change a setting with --config.SECTION.NAME=VALUE, as in --config.{setting}."
    )
    parser = parent.add_parser(
        name, help=summary, description=summary, epilog=epilog, allow_abbrev=False
    )
    parser.set_defaults(command=function, takes_settings=bool(setting))
    if reads:
        group = parser.add_argument_group("for files that do not explain themselves")
        group.add_argument(
            "--columns",
            default="",
            metavar="MEANING=HEADER,...",
            help="as in close=Settle,date=Day",
        )
        group.add_argument("--date-format", default="", metavar="FORMAT", help="as in %%d/%%m/%%Y")
        group.add_argument("--decimal", default="", metavar="MARK", help=". or ,")
        group.add_argument(
            "--encoding", default="", metavar="NAME", help="as in gbk, cp932, cp949 or cp1251"
        )
    return parser


def _overrides(arguments: Sequence[str]) -> dict[str, str]:
    """Reads `--config.a.b=value`, `--config.a.b value`, and a bare `--config.a.b` as true."""
    overrides = {}
    pending = list(arguments)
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
