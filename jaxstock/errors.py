"""Errors that a user can act on. The command line prints them without a traceback."""

import importlib
import re
from collections.abc import Collection
from types import ModuleType

CAUTION = "Warning: "
# Control codes, those that reorder or break a line, and the bytes of a name that is not Unicode.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(ValueError):
    """A file, table or setting cannot be used. The message names the place and the cause."""

    def __str__(self) -> str:
        return printable(super().__str__())


class NoNewData(InputError):
    """The data has no later session than the one that was dealt with already."""


class TrainingError(RuntimeError):
    """Training diverged, so there are no scores."""


def caution(note: str) -> str:
    """Marks a note that bears on whether a result can be trusted, apart from the routine ones."""
    return CAUTION + note


def printable(text: str) -> str:
    """One line that a terminal shows and does not obey: an escape code is spelt out as `\\x1b`."""
    return _UNPRINTABLE.sub(lambda code: ascii(code[0])[1:-1], text)


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    require(value in choices, f"{name} must be one of {', '.join(choices)}; not {value!r}.")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {module}: pip install {module}, or jaxstock's `{extra}` extra."
        ) from error
