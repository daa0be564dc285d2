"""A finished run folder, and forecasts from it."""

import dataclasses
import datetime
import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxstock.config import Settings
from jaxstock.data.fitted import Fitted
from jaxstock.data.loading import load_market, locate
from jaxstock.data.market import Market
from jaxstock.data.panel import build_panel, pad_stocks
from jaxstock.data.relations import sector_edges, sector_names
from jaxstock.data.simulator import simulate
from jaxstock.data.tables import Source
from jaxstock.errors import InputError, require
from jaxstock.study.walk_forward import score_table
from jaxstock.training.ranking import score_runs
from jaxstock.training.run_folder import RunFolder

log = logging.getLogger(__name__)


def open_market(
    settings: Settings, data: Source | None, sectors: Source | None, membership: Source | None
) -> Market:
    """The user's market or, without data, the simulated one."""
    if data is not None:
        return load_market(data, sectors, membership)
    require(sectors is None and membership is None, "Sectors and membership need bars as `data`.")
    return simulate(**dataclasses.asdict(settings.simulation)).market()


class Run:
    """What `train` and `load_run` return. `config`, `manifest` and `metrics` mirror the files."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._folder = RunFolder(self.path)
        self.manifest = self._folder.manifest()
        require(
            self._folder.finished,
            f"{path} holds an unfinished run. Repeat the training command to finish it.",
        )
        self._settings = Settings.of(self._folder.read_json("config.json"))
        self.config = self._settings.config
        self.metrics = self._folder.read_json("metrics.json")

    @property
    def predictions(self) -> pd.DataFrame:
        """The ensemble's score for each test day and scored stock."""
        return pd.read_parquet(self.path / "predictions.parquet")

    def predict(
        self,
        data: Source | None = None,
        date: str | datetime.date | None = None,
        *,
        sectors: Source | None = None,
        membership: Source | None = None,
    ) -> pd.DataFrame:
        """Scores the newest day of the data, or `date`, best stock first.

        The weights are those of the latest phase that had seen nothing of that day.
        """
        settings, trained_on = self._settings, self.manifest["data"]
        require(
            data is not None or trained_on["simulated"],
            f"{self.path} was trained on your own data: give the bars to score with --data.",
        )
        market = open_market(settings, data, sectors, membership)
        day = _find_day(market, date)
        phase = self._phase_for(market.dates[day])
        self._check_history(market, day, phase)
        self._warn(market)

        # Twice the lookback lets the exponential averages forget where they started.
        start = max(day + 1 - 2 * settings.data.lookback - settings.model.context, 0)
        recent = market.days(start, day + 1)
        today = range(day - start, day - start + 1)
        saved = [self._folder.restore(phase["phase"], seed) for seed in self.manifest["seeds"]]
        runs = [(trained.weights, self._align(fitted, market), today) for trained, fitted in saved]
        scores = score_runs(settings.model, 1, build_panel(recent, settings.data), runs)
        table = score_table(recent, today, phase["phase"], np.mean(scores, axis=0))
        require(len(table), f"{market.source}: no member traded on {market.dates[day]:%Y-%m-%d}.")
        return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)

    def _phase_for(self, date: pd.Timestamp) -> dict[str, Any]:
        phases = self.manifest["phases"]
        begun = [phase for phase in phases if pd.Timestamp(phase["test"][0]) <= date]
        require(
            begun,
            f"{date:%Y-%m-%d} is before this run's first test day, {phases[0]['test'][0]}. Its "
            "models have seen that day or later ones, so a score would be no forecast.",
        )
        return dict(begun[-1])

    def _check_history(self, market: Market, day: int, phase: dict[str, Any]) -> None:
        full = self._settings.data.lookback + self._settings.model.context
        needed = min(full, phase["days_before_test"] + 1)
        require(
            day + 1 >= needed,
            f"{market.source}: the history is too short. It has {day + 1} trading days up to "
            f"{market.dates[day]:%Y-%m-%d}, and this run's features need {needed}.",
        )

    def _warn(self, market: Market) -> None:
        trained_on = self.manifest["data"]
        for note in market.notes:
            log.warning(note)
        if unknown := list(
            market.tickers[locate(pd.Index(trained_on["tickers"]), market.tickers) < 0]
        ):
            log.warning("%d tickers, such as %s, are new to this run.", len(unknown), unknown[0])
        if trained_on["simulated"]:
            log.warning("This run was trained on a simulated market.")
        if trained_on["members_only"] and market.members is None:
            log.warning("This run ranked index members. With no membership, all stocks are ranked.")

    def _align(self, fitted: Fitted, market: Market) -> Fitted:
        """Carries hyperedges over by ticker. A new stock joins its sector's, if that is given."""
        trained_on = self.manifest["data"]
        known = locate(pd.Index(trained_on["tickers"]), market.tickers)
        edge_of = np.where(known >= 0, fitted.edge_of[:, known], -1)
        if market.sectors and trained_on["sectors"]:
            names = sector_names(trained_on["sectors"])
            given = sector_edges(market.sectors, names, self._settings.data.clusters)
            edge_of[1] = np.where(edge_of[1] >= 0, edge_of[1], given)
        trainable = (known >= 0) & fitted.trainable[known]
        return fitted._replace(
            edge_of=pad_stocks(edge_of, -1), trainable=pad_stocks(trainable, False)
        )


def _find_day(market: Market, date: str | datetime.date | None) -> int:
    if date is None:
        return len(market.dates) - 1
    try:
        wanted = pd.Timestamp(datetime.datetime.fromisoformat(str(date)).date())
    except ValueError:
        raise InputError(f"The date must be written as YYYY-MM-DD, not {date!r}.") from None
    day = int(market.dates.searchsorted(wanted, "right")) - 1
    nearest = market.dates[max(day, 0)]
    require(
        nearest == wanted,
        f"{market.source} has no trading on {wanted:%Y-%m-%d}. Did you mean {nearest:%Y-%m-%d}?",
    )
    return day
