"""Writing a file so that a crash leaves either the old one or the new one."""

import contextlib
import json
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from jaxstock.errors import InputError

LOCK = ".lock"

_FORMULA_START = r"^([=+\-@\t\r])"


class WriteError(OSError):
    """The message names the file and the cause."""


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which then takes the path's place in one step."""
    with drafting(path) as draft:
        yield draft
        flush(draft)
        draft.replace(path)


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A hidden name beside the path that no other writer has. Whatever is left of it is removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
    try:
        yield draft
    except WriteError:  # of another file, which it names already
        raise
    except OSError as error:
        raise WriteError(f"{path} could not be written: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)


def locked(folder: Path) -> contextlib.AbstractContextManager:
    """Holds the folder for this process. The system frees it if the process is killed."""
    try:
        return filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder} is in use by another process.") from None


def flush(draft: Path) -> None:
    """Before renaming, or a power cut could keep the name and lose the bytes."""
    with draft.open("rb+") as written:
        os.fsync(written.fileno())


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(as_json(content))


def as_json(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=1, allow_nan=False)


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged: {error}") from error


def as_spreadsheet_text(table: pd.DataFrame) -> pd.DataFrame:
    """For CSV. The apostrophe keeps a spreadsheet from running users' text as a formula."""
    text = table.select_dtypes(["str", object]).astype("str")
    quoted = {name: text[name].str.replace(_FORMULA_START, r"'\1", regex=True) for name in text}
    return table.assign(**quoted)
