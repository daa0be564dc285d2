"""Errors that a user can act on. The command line prints them without a traceback."""

import importlib
from collections.abc import Collection
from types import ModuleType

CAUTION = "Warning: "


class InputError(ValueError):
    """A file, table or setting cannot be used. The message names the place and the cause."""


class TrainingError(RuntimeError):
    """Training diverged, so there are no scores."""


def caution(note: str) -> str:
    """Marks a note that bears on whether a result can be trusted, apart from the routine ones."""
    return CAUTION + note


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_at_least(minimum: float, section: str, settings: object, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        require(value >= minimum, f"{section}.{name} must be at least {minimum}, not {value}.")


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    require(value in choices, f"{name} must be one of {', '.join(choices)}; not {value!r}.")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {module}: pip install {module}, or jaxstock's `{extra}` extra."
        ) from error
