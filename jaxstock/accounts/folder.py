"""An account's folder on disk. Each change replaces one file, so a kill leaves it whole."""

import dataclasses
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel

from jaxstock.errors import InputError, require
from jaxstock.io import files

_MANDATE = "account.json"
_ENTRIES = "entries.parquet"
_ORDERS = "????-??-??.csv"


class Mandate(BaseModel):
    """What is stated once. Its files are named by their absolute paths, and read each evening."""

    format_version: Literal[1] = 1
    scores: str  # a run, or a file of scores
    volume: str | None
    benchmark: str | None
    benchmark_weights: str | None
    settings: dict[str, Any]  # as overrides
    benchmark_kind: dict[str, Any]
    turnover: float | None  # a day's, in a backtest with these settings


@dataclasses.dataclass(frozen=True)
class AccountFolder:
    path: Path

    @property
    def exists(self) -> bool:
        return (self.path / _MANDATE).is_file()

    def require_free(self) -> None:
        """It may hold what an opening that was cut off has left."""
        require(not self.exists, f"{self.path} is an account already, which stays as it is.")
        ours = {self.path / files.LOCK, self.path / _ENTRIES, *self.path.glob(".*.draft")}
        require(
            not self.path.is_file() and set(self.path.glob("*")) <= ours,
            f"{self.path} exists and is not an account. Choose another folder.",
        )

    def read_mandate(self) -> Mandate:
        require(self.exists, f"{self.path} is not an account. `jaxstock account open` makes one.")
        written = files.read_json(self.path / _MANDATE)
        try:
            return Mandate.model_validate(written)
        except ValueError as error:
            problem = "is damaged, or is from a later release"
            raise InputError(f"{self.path / _MANDATE} {problem}.") from error

    def write_mandate(self, mandate: Mandate) -> None:
        files.write_json(self.path / _MANDATE, mandate.model_dump(mode="json"))

    def read_entries(self) -> pd.DataFrame:
        try:
            return pd.read_parquet(self.path / _ENTRIES)
        except (OSError, ValueError) as error:
            raise InputError(f"{self.path / _ENTRIES} is missing or damaged.") from error

    def write_entries(self, entries: pd.DataFrame) -> None:
        with files.replacing(self.path / _ENTRIES) as draft:
            entries.sort_values("date", kind="stable").to_parquet(draft, index=False)

    def orders_file(self, date: pd.Timestamp) -> Path:
        return self.path / "orders" / f"{date:%Y-%m-%d}.csv"

    def order_dates(self) -> pd.DatetimeIndex:
        """The sessions after which orders were listed, even if there were none."""
        return pd.DatetimeIndex(sorted(path.stem for path in (self.path / "orders").glob(_ORDERS)))

    def count_orders(self, date: pd.Timestamp) -> int:
        return len(self.orders_file(date).read_bytes().splitlines()) - 1

    def write_orders(self, date: pd.Timestamp, orders: pd.DataFrame) -> None:
        with files.replacing(self.orders_file(date)) as draft:
            files.as_spreadsheet_text(orders).to_csv(draft, index=False)
