"""The forecasts that a run has made since its study, with a file for each day."""

import dataclasses
import logging
from pathlib import Path

import pandas as pd

from jaxstock.errors import InputError, caution
from jaxstock.io import files

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class ForecastLog:
    folder: Path

    @property
    def dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(
            sorted(path.stem for path in self.folder.glob("????-??-??.parquet"))
        )

    def record(self, forecasts: pd.DataFrame) -> None:
        """One day's. They replace that day's earlier ones only while no later day has any.

        The forecast of a whole day's volume is kept when the rest of that day is revised.
        """
        date = forecasts["date"].iloc[0]
        if date in (dates := self.dates):
            is_rest = "slot" in forecasts and forecasts["slot"].min() > self.on(date)["slot"].min()
            if date < dates[-1] or is_rest:
                return
        try:
            with files.replacing(self._path(date)) as draft:
                forecasts.to_parquet(draft, index=False, compression="zstd")
        except OSError as error:  # as in a folder that is shared for reading
            log.warning(caution(f"This forecast is not logged: {error}"))

    def on(self, date: pd.Timestamp) -> pd.DataFrame:
        try:
            return pd.read_parquet(self._path(date))
        except (OSError, ValueError) as error:
            raise InputError(f"{self._path(date)} is damaged. Delete it.") from error

    def read(self, since: pd.Timestamp = pd.Timestamp.min) -> pd.DataFrame:
        days = [self.on(date) for date in self.dates if date >= since]
        if not days:
            return pd.DataFrame(columns=["date", "ticker", "phase"])
        return pd.concat(days, ignore_index=True)

    def _path(self, date: pd.Timestamp) -> Path:
        return self.folder / f"{date:%Y-%m-%d}.parquet"
