"""Bringing what an earlier release wrote up to today's format, as it is read.

No other module knows of earlier formats, and no folder is rewritten. A setting that an older
`config.json` lacks takes its default, so that is the earlier behaviour unless it is set here.
"""

import functools
from typing import Any

import numpy as np
import pandas as pd

from jaxstock.errors import CAUTION
from jaxstock.features.expressions.listing import column_item
from jaxstock.market.market import QUARTER, Grid, Mask
from jaxstock.runs.manifest import FORMAT_VERSION, Manifest
from jaxstock.runs.screening.coverage import daily_total, suspended_share
from jaxstock.runs.screening.lookback import ALWAYS_FILLED, KEPT_DAYS, ExpectedNews, Lookback

Json = dict[str, Any]

# In the months of one test, the share falls to 0.02 in China and, mostly, to nothing elsewhere.
_OFTEN_SUSPENDED_IN_TESTS = 0.015


def migrate_manifest(manifest: Json, config: Json) -> Json:
    for version in range(manifest["format_version"], FORMAT_VERSION):
        manifest = _MANIFEST_STEPS[version](manifest, config)
    return manifest


def migrate_config(config: Json, version: int) -> Json:
    if version < 4 and "data" in config:  # there was one policy
        config = config | {"portfolio": config.get("portfolio", {}) | {"policy": "top"}}
    if version >= 3:
        return config
    # Own features were columns, whatever signs their names had.
    section = "data" if "data" in config else "volume"
    names = map(column_item, _own_columns(config))
    return config | {section: config[section] | {"own_features": ",".join(names)}}


def migrate_checkpoint(tree: Json, version: int) -> Json:
    if version < 3:
        tree["prepared"] = prepared = tree.pop("fitted")
        if "mixture" in prepared:  # every ranker had LévyHyper's
            prepared["own"] = prepared.pop("mixture")
    return tree


def lookback_type(manifest: Manifest) -> type[Lookback]:
    return Lookback if "coverage" in manifest.tables else _UnrecordedLookback


def _manifest_from_1(manifest: Json, config: Json) -> Json:
    """Format 1 had no final fit and kept no outcomes. Its bars always had a range and a volume."""
    data = manifest["data"] | {"ranges": True, "volumes": True}
    return manifest | {"final": None, "model_code": None, "tables": ["predictions"], "data": data}


def _manifest_from_2(manifest: Json, config: Json) -> Json:
    """Format 2 gained its coverage, its calibration and some facts on the data in jaxstock 0.3."""
    data = manifest["data"]

    def noted(start: str) -> bool:
        return any(note.removeprefix(CAUTION).startswith(start) for note in data["notes"])

    risk = config.get("risk", {})
    tables = ["predictions", "outcomes"]
    tables += ["coverage"] if "opens" in data else []
    tables += ["calibration"] if risk.get("enabled") and risk.get("calibrate") else []
    facts = {
        "adjusted": not noted("There is no adj_close"),
        "opens": not noted("The bars have no opens"),
        "bar_minutes": None,
        "suspended": 0,
        "fields": _own_columns(config),
    }
    return {"sources": {}, "features": {}, "tables": tables} | manifest | {"data": facts | data}


def _own_columns(config: Json) -> list[str]:
    listed = (config.get("data") or config.get("volume") or {}).get("own_features", "")
    return list(dict.fromkeys(name.strip() for name in listed.split(",") if name.strip()))


_MANIFEST_STEPS = {1: _manifest_from_1, 2: _manifest_from_2, 3: lambda manifest, _: manifest}


class _UnrecordedLookback(Lookback):
    """Without a record, the tests' results and the given data show what to expect."""

    @functools.cached_property
    def _tests(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The universe and the bars of all test days, as dates by the run's stocks."""
        folder = self.saved.folder
        predictions = folder.read_table("predictions")
        dates = pd.DatetimeIndex(predictions["date"].unique()).sort_values()

        def marked(rows: pd.DataFrame) -> pd.DataFrame:
            counts = rows.groupby(["date", "ticker"]).size().unstack()
            return counts.reindex(index=dates, columns=folder.manifest.data.tickers).notna()

        universe = marked(predictions)
        if "outcomes" not in folder.manifest.tables:
            return universe, universe
        outcomes = folder.read_table("outcomes")
        traded = outcomes["traded"] if "traded" in outcomes else outcomes["surprise"].notna()
        bars = marked(outcomes[traded])
        return universe & bars, bars

    @functools.cached_property
    def coverage(self) -> dict[str, pd.DataFrame]:
        universe, bars = self._tests
        # A volume forecast for the first test day reads up to its eve, for which that day stands.
        kept = bars.loc[: max(self.market.dates[-1], bars.index[0])].index[-KEPT_DAYS:]
        # Format 1 has forecasts only, and a suspended stock gets one of its volume.
        manifest = self.saved.manifest
        shows_bars = "outcomes" in manifest.tables or manifest.task == "ranking"
        return {"universe": universe.loc[kept], "bars": bars.loc[kept if shows_bars else kept[:0]]}

    @functools.cached_property
    def suspends(self) -> bool:
        return suspended_share(self._tests[1].to_numpy()) > _OFTEN_SUSPENDED_IN_TESTS

    def may_lack_ranges(self) -> Mask:
        return np.array([[not self.is_live]])

    def may_lack_volume(self) -> Mask:
        return np.array([[False]])

    def expected_percent(self, percent: Grid) -> Grid:
        least, most = pd.DataFrame(percent).quantile([0.25, 0.75]).to_numpy()
        return np.where(least == most, least, 0)

    def expected_feature(self, name: str) -> tuple[Mask, pd.DataFrame]:
        past = pd.DataFrame(self.market.features[name][-KEPT_DAYS:]).notna()
        shares = past.where(self.market.traded[-KEPT_DAYS:]).astype(float)
        best = shares.rolling(QUARTER, min_periods=QUARTER // 3).mean().max().to_numpy()
        return (best[None] >= ALWAYS_FILLED) & (not self.needs.replay), past

    def expected_news(self) -> ExpectedNews:
        data = self.saved.manifest.data
        assert self.market.news is not None
        of_study = self.market.news["stamp"] < data.dates.last + pd.Timedelta(days=7)
        unrecorded = self.later | (of_study.sum() < data.headlines)
        recorded = np.zeros((len(self.dates), len(self.known)), int)
        if "outcomes" not in self.saved.manifest.tables:  # format 1 knows only their total
            return ExpectedNews(recorded, unrecorded, np.zeros(len(self.known)), daily_total(data))
        outcomes = self.saved.folder.read_table("outcomes")
        recent = outcomes[outcomes["date"].isin(self.study_dates[-QUARTER:])]
        nights = recent.groupby("ticker")["has_news"].mean().reindex(data.tickers, fill_value=0)
        usual = self.by_stock(nights.to_numpy())
        return ExpectedNews(recorded, unrecorded, usual, usual.sum())
