"""Volume metrics and analyses, on a table with one row for each stock and target.

Its columns are `phase`, `date`, the forecast (`p_high`, `p_low`, `forecast`), the outcome
(`surprise`, `z`), `yesterday`, and whether the stock or a neighbour had news (`has_news`,
`neighbour_news`).
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from jaxstock.evaluation import statistics

THRESHOLDS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
_BINS = 10
_HEADLINES = 15


def accuracy(rows: pd.DataFrame) -> float:
    """How often the likelier of high and low is the side of the mean that volume fell on."""
    rows = rows.dropna(subset="p_high")
    return ((rows["p_high"] > rows["p_low"]) == (rows["z"] > 0)).mean()


def papers_selection(rows: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Rows with news, if any have some, whose volume was high or low. It uses the outcome."""
    newsworthy = rows["has_news"] if rows["has_news"].any() else True
    return rows[newsworthy & (rows["z"].abs() > threshold)]


def figures(rows: pd.DataFrame, threshold: float) -> dict[str, float]:
    """On all rows and on the paper's selection, beside two rules that need no model."""
    rows = rows.dropna(subset="z")
    result: dict[str, float] = {}
    for suffix, chosen in (("_all", rows), ("", papers_selection(rows, threshold))):
        values = {
            "accuracy": accuracy(chosen),
            "mse": ((chosen["forecast"] - chosen["surprise"]) ** 2).mean(),
            "yesterday_accuracy": ((chosen["yesterday"] > 0) == (chosen["z"] > 0)).mean(),
            "moving_average_mse": (chosen["surprise"] ** 2).mean(),
            "rows": len(chosen),
        }
        result |= {name + suffix: float(value) for name, value in values.items()}
    return result


def by_phase(rows: pd.DataFrame, threshold: float) -> pd.DataFrame:
    phases = {phase: figures(part, threshold) for phase, part in rows.groupby("phase")}
    return pd.DataFrame.from_dict(phases, orient="index").rename_axis("phase")


def over_phases(phases: pd.DataFrame) -> dict[str, float]:
    counts = phases[["rows", "rows_all"]].sum().astype(int)
    return phases.mean().to_dict() | counts.to_dict()


def summary(rows: pd.DataFrame, threshold: float) -> dict[str, Any]:
    """The figures over all phases, their `intervals`, and each phase's under `phases`."""
    phases = by_phase(rows, threshold)
    details = {"intervals": intervals(rows), "phases": phases.reset_index().to_dict("records")}
    return over_phases(phases) | details


def intervals(rows: pd.DataFrame) -> dict[str, statistics.Interval]:
    """95% intervals of the figures on all rows, and of each less that of its rule without a model.

    A day's rows count as one observation, since stocks move together. Newey-West's errors over
    the days then allow for surprises that persist.
    """
    rows = rows.dropna(subset="z").reset_index(drop=True)
    is_high = rows["z"] > 0
    is_right = (rows["p_high"] > rows["p_low"]) == is_high
    accuracies = _daily_values(is_right[rows["p_high"].notna()], rows)
    errors = _daily_values((rows["forecast"] - rows["surprise"]) ** 2, rows)
    daily = {
        "accuracy_all": accuracies,
        "mse_all": errors,
        "accuracy_difference": accuracies - _daily_values((rows["yesterday"] > 0) == is_high, rows),
        "mse_difference": errors - _daily_values(rows["surprise"] ** 2, rows),
    }
    # No horizon bounds how long a surprise lasts, so the lags grow with the sample.
    lags = max(statistics.overlap_lags(1), math.isqrt(len(errors)))
    return {
        name: statistics.newey_west_interval(values.dropna().to_numpy(), lags)
        for name, values in daily.items()
    }


def _daily_values(values: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """A value a day, whose mean and standard error are those of the mean over phases."""
    values = values.dropna().astype(float)
    phases = values.groupby(rows["phase"])
    mean = phases.mean().mean()
    shares = (values - mean) / (phases.transform("size") * phases.ngroups)
    daily = shares.reindex(rows.index).groupby(rows["date"]).sum()
    return mean + len(daily) * daily


def analyses(rows: pd.DataFrame, threshold: float) -> dict[str, Any]:
    rows = rows.dropna(subset="z")
    moved = rows[rows["z"].abs() > threshold]
    groups = {
        "own news": moved["has_news"],
        "only a neighbour's": ~moved["has_news"] & moved["neighbour_news"],
        "no news nearby": ~moved["has_news"] & ~moved["neighbour_news"],
    }

    def described(chosen: pd.DataFrame) -> dict[str, float]:
        return {"rows": len(chosen), "accuracy": float(accuracy(chosen))}

    return {
        "neighbours": [{"group": name} | described(moved[mask]) for name, mask in groups.items()],
        "thresholds": [
            {"threshold": level} | described(papers_selection(rows, level)) for level in THRESHOLDS
        ],
        "calibration": calibration(rows, threshold),
    }


def calibration(rows: pd.DataFrame, threshold: float) -> list[dict[str, Any]]:
    """Forecast and observed frequencies in ten bins. Two classes speak only of days that moved."""
    rows = rows.dropna(subset="p_high")
    if np.allclose(rows["p_high"] + rows["p_low"], 1, atol=1e-5):
        rows = rows[rows["z"].abs() > threshold]
    bins = []
    for side, sign in (("high", 1), ("low", -1)):
        pairs = pd.DataFrame({"forecast": rows[f"p_{side}"]}, dtype=float)
        pairs["observed"] = sign * rows["z"] > threshold
        grouped = pairs.groupby((rows[f"p_{side}"] * _BINS).clip(upper=_BINS - 1) // 1)
        bins += grouped.mean().assign(side=side, rows=grouped.size()).to_dict("records")
    return bins


def mean_over_median(errors: pd.Series) -> float:
    """Duan's smearing factor: what turns exp(log volume) into expected shares.

    The errors are winsorised, or a few days of thinly traded stocks would set it.
    """
    errors = errors.dropna()
    return float(np.exp(errors.clip(*errors.quantile([0.005, 0.995])) - errors.mean()).mean())


def most_attended(shares: pd.DataFrame, rows: pd.DataFrame) -> list[dict[str, Any]]:
    """The headlines that drew the most attention beyond their share of a stock's words."""
    if shares.empty:
        return []
    shares = shares.assign(excess=shares["attention"] - shares["words"])
    best = shares[shares["words"] < 0.99].sort_values("excess", ascending=False, kind="stable")
    best = best.drop_duplicates("headline").head(_HEADLINES).merge(rows)
    columns = ["date", "ticker", "headline", "attention", "words", "p_high", "z"]
    return list(best[columns].astype({"date": "str"}).to_dict("records"))
