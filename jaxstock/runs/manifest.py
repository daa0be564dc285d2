"""`manifest.json`: what a run was trained on, and when."""

from typing import Annotated, Any, Literal, NamedTuple

import pandas as pd
from pydantic import BaseModel, PlainSerializer, PlainValidator

FORMAT_VERSION = 4

Day = Annotated[pd.Timestamp, PlainValidator(pd.Timestamp), PlainSerializer("{:%Y-%m-%d}".format)]


class Period(NamedTuple):
    first: Day
    last: Day

    def __str__(self) -> str:
        return f"{self.first:%Y-%m-%d} to {self.last:%Y-%m-%d}"


class FitRecord(BaseModel):
    phase: int
    days_before_test: int
    train: Period


class PhaseRecord(FitRecord):
    validation: Period
    test: Period


class DataRecord(BaseModel):
    source: str
    simulated: bool
    fingerprint: str
    dates: Period
    intraday: bool
    bar_minutes: float | None  # None for daily bars, and where it was not recorded
    # Whether the data had each of these.
    adjusted: bool
    opens: bool
    ranges: bool
    volumes: bool
    membership: bool
    suspended: float  # the share of the stocks that were, at some time
    headlines: int
    fields: list[str]  # of the user's own, that formulas read
    notes: list[str]
    repairs: list[dict[str, Any]]
    tickers: list[str]
    sectors: list[str] | None


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION  # in which the folder was written
    versions: dict[str, str]
    task: Literal["ranking", "volume"]
    model_code: str | None
    sources: dict[str, str]  # digests of the user's own code and weights
    seeds: list[int]
    features: dict[str, str]  # each formula, with sets and names written out
    tables: list[str]  # the Parquet files of the finished run
    phases: list[PhaseRecord]
    final: FitRecord | None
    data: DataRecord
    is_refit: bool = False  # its folder then holds the `final` fit alone

    @property
    def last_test_day(self) -> pd.Timestamp:
        return self.phases[-1].test.last

    @property
    def newest_fit(self) -> FitRecord:
        return self.final or self.phases[-1]

    def fit(self, phase: int) -> FitRecord:
        return next(fit for fit in (*self.phases, self.final) if fit and fit.phase == phase)
