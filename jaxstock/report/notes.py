"""A command's notes on the terminal, with the warnings last, where they stay in sight."""

import contextlib
import logging
import sys
from collections.abc import Iterator

from rich.console import Console

from jaxstock.errors import CAUTION, printable


@contextlib.contextmanager
def printing_notes(at_once: bool) -> Iterator[list[str]]:
    """Prints what is logged below the command's result, also if the command fails, and gives it.

    A long command tells its notes `at_once`, and repeats the warnings at its end.
    """
    logger = logging.getLogger("jaxstock")
    notes = _Notes(at_once)
    logger.addHandler(notes)
    logger.propagate = False
    try:
        yield notes.notes
    finally:
        logger.removeHandler(notes)
        logger.propagate = True
        notes.conclude()


class _Notes(logging.Handler):
    def __init__(self, at_once: bool) -> None:
        super().__init__()
        self.at_once = at_once
        self.notes: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        note = record.getMessage()
        if note not in self.notes:
            self.notes.append(note)
            if self.at_once:
                _print(note)

    def conclude(self) -> None:
        routine = [note for note in self.notes if not note.startswith(CAUTION)]
        warnings = [note for note in self.notes if note.startswith(CAUTION)]
        if not self.at_once:
            for note in routine:
                _print(note)
        if warnings and routine:
            print(file=sys.stderr)
        for warning in warnings:
            _print(warning)


def _print(note: str) -> None:
    console = Console(stderr=True, highlight=False)
    if note.startswith(CAUTION):
        console.out(printable(note), style="bold yellow")
    else:
        console.out(f"Note: {printable(note)}", style="dim")
