"""A finished run: its results, and its forecasts from new data."""

import dataclasses
import functools
import logging
from pathlib import Path
from typing import Any

import pandas as pd

from jaxstock.config import default_config
from jaxstock.config.checking import check_config, own_model_name
from jaxstock.config.typed import OWN, OwnModel, Settings
from jaxstock.errors import caution, require
from jaxstock.io.dates import Date, parse_date
from jaxstock.io.folders import Source
from jaxstock.io.options import Reading
from jaxstock.market.as_of.catalogue import Tables
from jaxstock.market.completeness import require_no_later_bars
from jaxstock.market.market import Market
from jaxstock.market.notes import with_recent_warnings
from jaxstock.market.outcomes import market_of_prices
from jaxstock.portfolio.fills import BacktestSettings
from jaxstock.runs.folder import RunFolder
from jaxstock.runs.forecast_log import ForecastLog
from jaxstock.runs.inputs import Inputs
from jaxstock.runs.manifest import FORMAT_VERSION
from jaxstock.runs.ranking_forecast import forecast_ranking
from jaxstock.runs.saved import SavedRun
from jaxstock.runs.screening.likeness import require_like_training
from jaxstock.runs.volume_forecast import forecast_volume

log = logging.getLogger(__name__)


class FinishedRun:
    """A run folder, opened. Users hold an `api.run.Run`, which adds its report."""

    def __init__(self, path: str | Path, model: OwnModel | None = None) -> None:
        self.path = Path(path).expanduser()
        self.folder = RunFolder(self.path)
        self.manifest = self.folder.manifest.model_dump(mode="json")
        require(
            self.folder.finished,
            f"{path} holds an unfinished run. Repeat the training command to finish it.",
        )
        self.config = self.folder.read_config()
        self.metrics = self.folder.read_json("metrics.json")
        self.log = ForecastLog(self.path / "live" / "forecasts")
        self._model = model
        require(
            "phases" in self.metrics, f"{self.path / 'metrics.json'} is damaged: it has no phases."
        )
        own = own_model_name(self.config)
        name = own or self.config["model"]["name"]
        require(
            model is None or default_config(model).model.name == name,
            f"{path} was trained with {name.removeprefix(OWN)}, which is not the model given.",
        )
        # Without its class, the results of a user's own model can still be read.
        if model is not None or not own:
            self.config = check_config(self.config, model=model).config

    @functools.cached_property
    def saved(self) -> SavedRun:
        # A forecast has no labels, so it needs none of the fields that they are neutral to.
        unlabelled = {"data.neutral_to": ""} if "data" in self.config else {}
        settings = check_config(self.config, unlabelled, self._model)
        return SavedRun(self.folder, settings, self.metrics)

    def fitted(self) -> list[SavedRun]:
        """The study, and then each refit."""
        refits = (dataclasses.replace(self.saved, folder=one) for one in self.folder.refits())
        return [self.saved, *refits]

    def saved_on(self, day: pd.Timestamp) -> SavedRun:
        """The newest refit whose data ends by that day, or else the study."""
        study, *refits = self.fitted()
        return [study, *(one for one in refits if one.last_day <= day)][-1]

    def saved_with(self, phase: int) -> SavedRun:
        """The study or the refit that holds that fit."""
        if phase <= self.folder.manifest.newest_fit.phase:
            return self.saved
        return dataclasses.replace(self.saved, folder=self.folder.refit(phase))

    def training_settings(self) -> Settings:
        return check_config(self.config, model=self._model)

    @property
    def live(self) -> pd.DataFrame:
        """What `predict` and `trade` have forecast since the study, as logged on each day."""
        return self.log.read()

    @property
    def predictions(self) -> pd.DataFrame:
        """The out-of-sample forecast for each test day and stock, as the mean of the seeds."""
        return self.folder.read_table("predictions")

    @property
    def validation(self) -> pd.DataFrame:
        """The forecasts for each phase's validation days."""
        require(
            "validation" in self.folder.manifest.tables,
            f"{self.path} is from a release that kept no validation forecasts.",
        )
        return self.folder.read_table("validation")

    @property
    def weights(self) -> pd.DataFrame:
        """An ensemble's, with a row for each phase and a column for each member."""
        require("weights" in self.folder.manifest.tables, f"{self.path} is no ensemble.")
        return self.folder.read_blend_weights()

    @property
    def cost(self) -> dict[str, Any] | None:
        """The time and memory that a run took, where that was recorded."""
        return self.folder.read_json("cost.json") if (self.path / "cost.json").exists() else None

    def for_alphalens(self) -> tuple[pd.Series, pd.DataFrame]:
        """The `factor` and the `prices` that alphalens reads.

        A date's price is the one at which that date's score could be filled.
        """
        require(
            self.folder.manifest.task == "ranking", f"{self.path} forecasts volume, not returns."
        )
        market = market_of_prices(self.outcomes(), str(self.path))
        lag = self.config["data"].get("label_lag", 0)
        fills = BacktestSettings(**self.config["backtest"]).on(market, lag)
        prices = pd.DataFrame(fills.prices(market), market.dates.as_unit("ns"), market.tickers)
        scores = self.predictions.rename(columns={"ticker": "asset"}).astype({"date": "M8[ns]"})
        factor = scores.set_index(["date", "asset"])["score"].rename("factor")
        return factor, prices.shift(-fills.delay).dropna(how="all")

    def outcomes(self) -> pd.DataFrame:
        """The tests' adjusted prices, or what each target's volume turned out to be."""
        require(
            "outcomes" in self.folder.manifest.tables,
            f"{self.path} is from a release that kept no prices or volumes. Give its --data.",
        )
        return self.folder.read_table("outcomes")

    @property
    def lookback(self) -> int:
        """The days of bars that a forecast reads."""
        return self.saved.settings.lookback

    def predict(
        self,
        data: Source | None = None,
        date: Date | None = None,
        *,
        sectors: Source | None = None,
        membership: Source | None = None,
        news: Source | None = None,
        actions: Source | None = None,
        tables: Tables | None = None,
        reading: Reading | None = None,
    ) -> pd.DataFrame:
        """Ranks the stocks on the data's newest day, or forecasts their volume for the next one.

        Args:
            data: The bars, as for `train`. A run on a simulated market needs none.
            date: Another such day. The weights are the latest that had seen nothing after it.
            sectors: A table of `ticker` and `sector`.
            membership: A table of `ticker`, `start` and `end`.
            news: A table of `timestamp`, `ticker` and `headline`, for volume.
            actions: A table of splits, dividends and delistings.
            tables: The tables known as of a date that the run's formulas read.
            reading: What the files leave ambiguous.

        Returns:
            A row for each stock. A ranking has the best `score` first, with any risk forecasts.
        """
        inputs = Inputs(data, sectors, membership, news, reading, actions, tables)
        forecasts = self.forecast(self.market_for(inputs, date), date)
        if date is None and data is not None:
            self.record(forecasts)
        return forecasts

    def market_for(self, inputs: Inputs, date: Date | None = None) -> Market:
        """The market that `forecast` needs. Its notes are logged."""
        settings = self.saved.settings
        require(
            inputs.data is not None or self.folder.manifest.data.simulated,
            f"{self.path} was trained on your own data: give the bars to score with --data.",
        )
        market = inputs.market(settings, measured=False)
        end = None if date is None else parse_date(date)
        for note in with_recent_warnings(market, self.lookback, end).notes:
            log.warning(note)
        return market

    def record(self, forecasts: pd.DataFrame) -> None:
        """Logs the newest day's, unless they only repeat one of the study's tests."""
        study = self.folder.manifest
        date = forecasts["date"].max()
        is_final = forecasts["phase"].max() > study.phases[-1].phase
        # Repeating an earlier release's last forecast leaves its folder as it was.
        if date > study.last_test_day or (is_final and study.format_version == FORMAT_VERSION):
            self.log.record(forecasts[forecasts["date"] == date])

    def forecast(self, market: Market, date: Date | None = None, days: int = 1) -> pd.DataFrame:
        """`predict` on a market that is loaded already.

        Args:
            market: With the fields that the run reads.
            date: As for `predict`.
            days: How many days up to that one a ranking covers.
        """
        saved = self._saved_for(market, date)
        forecasts = self.screened_forecast(saved, market, date, days)
        if stale := saved.staleness(forecasts["phase"].max(), forecasts["date"].max()):
            log.warning(caution(f"{stale} Refit it with `jaxstock update`."))
        return forecasts

    def screened_forecast(
        self, saved: SavedRun, market: Market, date: Date | None = None, days: int = 1
    ) -> pd.DataFrame:
        """By the study or one refit, if the data is of the study's kind and is whole enough."""
        require_like_training(self.saved, market)
        if date is None:
            require_no_later_bars(market)
        codes = saved.manifest.model_code, saved.settings.model_code
        if all(codes) and codes[0] != codes[1]:
            log.warning(caution("Your model's code has changed since this run was trained."))
        if saved.manifest.data.simulated:
            note = "This run was trained on a simulated market."
            log.warning(note if market.simulated else caution(note))
        market = saved.as_trained(market)
        if saved.manifest.task == "volume":
            return forecast_volume(saved, market, date)
        return forecast_ranking(saved, market, date, days)

    def _saved_for(self, market: Market, date: Date | None) -> SavedRun:
        """The newest that had seen nothing later. A named day gets the one that it had then."""
        if date is None:
            return self.saved_on(market.dates[-1])
        if (day := parse_date(date)) in self.log.dates:
            return self.saved_with(self.log.on(day)["phase"].max())
        return self.saved_on(day - pd.Timedelta(days=1))
