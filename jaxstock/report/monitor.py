"""The page on a run's live forecasts."""

import pandas as pd

from jaxstock.io.tickers import counted
from jaxstock.market.market import MONTH, QUARTER
from jaxstock.report.charts import BLUE, GREY, GUIDE, Charts, axes, draw
from jaxstock.report.tables import Json, Page, TextTable, number

_FIGURES = {
    "ic": ("IC", ".3f"),
    "rank_ic": ("RankIC", ".3f"),
    "below_q01": ("Breaches of the 99% VaR", ".2%"),
    "below_q05": ("Breaches of the 95% VaR", ".2%"),
    "mse": ("MSE of log volume", ".4f"),
    "bias": ("Mean error of log volume", "+.3f"),
}
_SHOWN_FEATURES = 8


def page(metrics: Json) -> Page:
    model = metrics["model"]
    headline = (
        f"{metrics['name']} on {metrics['source']} as of {metrics['date']}: "
        f"{counted(metrics['logged_days'], 'logged day')}, "
        f"{counted(len(metrics['refits']), 'refit')}, and a model trained on days up to "
        f"{model['trained_until']}"
    )
    tables = {"figures": _figure_table(metrics), "drift": _drift_table(metrics)}
    return Page(headline, _verdict(metrics), {key: one for key, one in tables.items() if one.rows})


def charts(metrics: Json, daily: pd.DataFrame) -> Charts:
    drawn = {}
    for row in metrics["figures"]:
        title, form = _FIGURES[row["figure"]]
        own = daily[row["figure"]].dropna()
        lines = {"each day": own, "last quarter's mean": own.rolling(QUARTER, min_periods=1).mean()}
        figure = draw(axes("", title, tickformat=form), pd.DataFrame(lines), (GREY, BLUE))
        figure.update_traces(mode="markers", selector=0)
        for bound in row["range"]:
            figure.add_scatter(x=own.index[[0, -1]], y=[bound] * 2, name="study's range", **GUIDE)
        drawn[row["figure"]] = figure
    return drawn


def _verdict(metrics: Json) -> str:
    parts = (
        ["A refit is due.", *metrics["reasons"]] if metrics["refit_due"] else ["No refit is due."]
    )
    figures = metrics["figures"]
    worse = [_FIGURES[row["figure"]][0] for row in figures if row["status"] == "worse"]
    if not metrics["logged_days"]:
        parts.append("No forecast is logged yet. The commands predict and trade log them.")
    elif not figures:
        parts.append("No logged forecast has an outcome yet.")
    else:
        days = max(row["days"] for row in figures)
        result = f"these are worse than the study's range: {'; '.join(worse)}"
        result = result if worse else "no figure is worse than the study's range"
        few = f" Under {MONTH} days say little." * (days < MONTH)
        parts.append(f"Over the last {counted(days, 'day')} with an outcome, {result}.{few}")
    if metrics["unlogged_days"]:
        parts.append(f"The log skips {counted(metrics['unlogged_days'], 'session')}.")
    if drift := metrics["drift"]:
        parts.append(f"Drifted features: {sum(row['drifted'] for row in drift)} of {len(drift)}.")
    else:
        parts.append("The data has too little of the training window to measure drift.")
    return " ".join(parts)


def _figure_table(metrics: Json) -> TextTable:
    rows = []
    for row in metrics["figures"]:
        title, form = _FIGURES[row["figure"]]
        span = " to ".join(number(bound, form) for bound in row["range"])
        means = (number(row[name], form) for name in ("live", "study"))
        rows.append([title, str(row["days"]), *means, span, row["status"]])
    header = ["Figure", "Days", "Live", "Study", "Study's 95% range", "Status"]
    return TextTable("Live forecasts against their outcomes", header, rows)


def _drift_table(metrics: Json) -> TextTable:
    rows = [
        [
            row["feature"],
            f"{row['index']:.2f}",
            f"{row['limit']:.2f}",
            "yes" if row["drifted"] else "no",
        ]
        for row in metrics["drift"][:_SHOWN_FEATURES]
    ]
    header = ["Feature", "Stability index", "Limit", "Drifted"]
    return TextTable("The features that have moved most in the last month", header, rows)
