"""Live forecasts against their outcomes, and against what the study leads one to expect."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxstock.evaluation import metrics, statistics
from jaxstock.market.market import MONTH, QUARTER, Grid, Market, forward_returns, lagged

_HIGHER_IS_BETTER = ("ic", "rank_ic")
_BINS = 10
_LEAST_SHARE = 1e-3  # of a bin, so that an empty one counts for much but not for everything


def ranking_days(
    forecasts: Mapping[str, Grid], market: Market, horizon: int, lag: int
) -> pd.DataFrame:
    """The figures of each day whose outcome is known, by date."""
    days = np.flatnonzero(~np.isnan(forecasts["score"]).all(1))
    ahead = forward_returns(market.close, horizon)
    scored = forecasts["score"][days], lagged(ahead, -lag)[days]
    columns = {
        "ic": metrics.information_coefficient(*scored),
        "rank_ic": metrics.rank_information_coefficient(*scored),
    }
    for name in ("q01", "q05"):
        if name in forecasts:
            margins = pd.DataFrame(ahead[days] - forecasts[name][days])
            columns[f"below_{name}"] = (margins < 0).where(margins.notna()).mean(axis=1).to_numpy()
    return pd.DataFrame(columns, market.dates[days].rename("date"), dtype=float).dropna(how="all")


def volume_days(forecasts: pd.DataFrame, outcomes: pd.DataFrame) -> pd.DataFrame:
    """Likewise. `outcomes` has the `surprise` in log volume over the `usual`."""
    keys = forecasts.columns.intersection(["date", "ticker", "slot"]).tolist()
    rows = forecasts.merge(outcomes[[*keys, "usual", "surprise"]].dropna(), on=keys)
    errors = rows["log_volume"] - rows["usual"] - rows["surprise"]
    columns = pd.DataFrame({"mse": errors**2, "bias": errors})
    return columns.groupby(rows["date"]).mean().dropna(how="all")


def against_study(live: pd.DataFrame, study: pd.DataFrame, lags: int) -> list[dict[str, Any]]:
    """Each figure's mean over its last quarter of days, and the study's range for as many."""
    rows = []
    for name in study:
        recent = live.get(name, pd.Series()).dropna()[-QUARTER:]
        usual = study[name].dropna()
        if len(recent) and len(usual) > 1:
            low, high = _range(usual, len(recent), lags)
            mean = recent.mean()
            is_worse = mean < low if name in _HIGHER_IS_BETTER else mean > high
            is_worse |= name == "bias" and mean < low
            status = "worse" if is_worse else "as in the study" if low <= mean <= high else "better"
            figures = {"days": len(recent), "live": mean, "study": usual.mean()}
            rows.append({"figure": name} | figures | {"range": [low, high], "status": status})
    return rows


def stability_index(feature: Grid, universe: np.ndarray, reference: range) -> tuple[float, float]:
    """The population stability index of the last month, and the largest of an earlier one.

    Both compare a month's shares of the deciles and of blanks with those of the `reference` days.
    """
    sample = feature[reference][::5][universe[reference][::5]]
    known = sample[np.isfinite(sample)]
    edges = np.quantile(known, np.arange(1, _BINS) / _BINS) if len(known) else np.zeros(_BINS - 1)

    def shares(days: slice) -> np.ndarray:
        values = feature[days][universe[days]]
        bins = np.where(np.isfinite(values), edges.searchsorted(values), _BINS)
        return np.bincount(bins, minlength=_BINS + 1) / max(len(values), 1)

    starts = reference[: max(len(reference) - MONTH + 1, 1) : MONTH]
    months = np.array(
        [shares(slice(start, start + MONTH)) for start in (*starts, len(feature) - MONTH)]
    )
    usual = months[:-1].mean(0).clip(_LEAST_SHARE)
    months = months.clip(_LEAST_SHARE)
    indices = ((months - usual) * np.log(months / usual)).sum(1)
    return float(indices[-1]), float(indices[:-1].max())


def _range(study: pd.Series, days: int, lags: int) -> tuple[float, float]:
    """In which 95% of the means over that many days fall.

    A short study has few such spans, and breach rates are skewed, so it is the wider of their
    quantiles and of a normal interval.
    """
    error = statistics.newey_west_error(study.to_numpy(), min(lags, days - 1))
    margin = statistics.Z_95 * error * np.sqrt(1 + len(study) / days)
    low, high = study.rolling(min(days, len(study))).mean().quantile([0.025, 0.975])
    floor = -np.inf if study.name in (*_HIGHER_IS_BETTER, "bias") else 0
    return max(min(low, study.mean() - margin), floor), max(high, study.mean() + margin)
