import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from jaxstock import InputError
from jaxstock.api.result_folder import BACKTEST, COMPARISON, claim_folder, write_result
from jaxstock.io import files


def write(folder, number, kind=BACKTEST):
    tables = [pd.DataFrame({"number": [number]})] * len(kind.tables)
    metrics = {"kind": kind.name, "number": number, "managed": {}}
    write_result(folder, kind, metrics, tables, str(number))


def numbers(folder):
    """Which result each of the folder's files is from."""
    readers = {
        "metrics.json": lambda path: json.loads(path.read_text())["number"],
        "returns.csv": lambda path: pd.read_csv(path)["number"][0],
        "scored_outcomes.parquet": lambda path: pd.read_parquet(path)["number"][0],
        "holdings.parquet": lambda path: pd.read_parquet(path)["number"][0],
        "trades.parquet": lambda path: pd.read_parquet(path)["number"][0],
        "report.html": lambda path: int(path.read_text()),
    }
    return [read(folder / name) for name, read in readers.items() if (folder / name).exists()]


def failing_at(function, call):
    calls = []

    def failing(*arguments):
        calls.append(None)
        if len(calls) == call:
            raise OSError(28, "No space left on device")
        return function(*arguments)

    return failing


@pytest.mark.parametrize(
    ("call", "name"),
    list(enumerate(["metrics", "returns", "outcomes", "holdings", "trades", "report"], 1)),
)
def test_a_failed_write_leaves_the_old_result_whole(tmp_path, monkeypatch, call, name):
    write(tmp_path, 1)
    monkeypatch.setattr(os, "fsync", failing_at(os.fsync, call))
    with pytest.raises(OSError, match=rf"{name}\.\w+ could not be written: No space"):
        write(tmp_path, 2)
    assert numbers(tmp_path) == [1] * 6
    assert not list(tmp_path.glob("*.draft"))


@pytest.mark.parametrize("call", range(1, 7))
def test_a_crash_between_renames_mixes_nothing_and_can_be_made_good(tmp_path, monkeypatch, call):
    write(tmp_path, 1)
    monkeypatch.setattr(Path, "replace", failing_at(Path.replace, call))
    with pytest.raises(OSError, match="No space"):
        write(tmp_path, 2)
    assert len(set(numbers(tmp_path))) == 1
    write(claim_folder(tmp_path, BACKTEST), 3)
    assert numbers(tmp_path) == [3] * 6


def test_writers_at_once_leave_one_result(tmp_path):
    together = threading.Barrier(4)

    def writer(number):
        together.wait()
        write(tmp_path, number)

    with ThreadPoolExecutor(4) as pool:
        for _ in range(5):
            list(pool.map(writer, range(4)))
            first, *others = numbers(tmp_path)
            assert others == [first] * 5


def test_a_comparison_does_not_replace_a_backtest_that_finished_meanwhile(tmp_path):
    folder = claim_folder(tmp_path, COMPARISON)
    write(tmp_path, 1)
    with pytest.raises(InputError, match="of something else"):
        write(folder, 2, COMPARISON)
    assert numbers(tmp_path) == [1] * 6


def test_holdings_beside_a_backtest_of_an_earlier_release_are_the_users(tmp_path):
    (tmp_path / "metrics.json").write_text('{"kind": "backtest"}')
    assert claim_folder(tmp_path, BACKTEST)
    (tmp_path / "holdings.parquet").write_text("mine")
    with pytest.raises(InputError, match=r"holdings\.parquet of something else"):
        claim_folder(tmp_path, BACKTEST)


def test_two_writers_of_one_file_have_a_draft_each(tmp_path):
    path = tmp_path / "orders.csv"
    with files.replacing(path) as slow:
        slow.write_text("slow")
        with files.replacing(path) as quick:
            quick.write_text("quick")
        assert path.read_text() == "quick"
    assert path.read_text() == "slow"
