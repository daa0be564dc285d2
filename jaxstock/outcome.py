"""How a command ended, in the forms that a scheduler reads."""

import enum
import json
from typing import Any, NamedTuple

from jaxstock.errors import CAUTION


class Status(enum.IntEnum):
    """The exit status. In JSON, it is the name in lower case."""

    OK = 0
    DIVERGED = 1
    ERROR = 2
    NO_NEW_DATA = 3
    NOTHING_TO_TRADE = 4
    REFIT_DUE = 5
    STOPPED = 130


class Outcome(NamedTuple):
    facts: dict[str, Any]  # for --json
    status: Status = Status.OK


def as_json(outcome: Outcome, notes: list[str]) -> str:
    """One object on one line, with null for a figure that could not be measured."""
    told = {
        "warnings": [note.removeprefix(CAUTION) for note in notes if note.startswith(CAUTION)],
        "notes": [note for note in notes if not note.startswith(CAUTION)],
    }
    text = json.dumps({"status": outcome.status.name.lower()} | outcome.facts | told)
    return json.dumps(json.loads(text, parse_constant=lambda _: None))
