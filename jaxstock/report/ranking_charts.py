"""The charts of a ranking: how good it is, and what the network did."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from jaxstock.evaluation.assessment import Assessment
from jaxstock.report.charts import BLUE, GREEN, GREY, GUIDE, ORANGE, Charts, against, axes, draw
from jaxstock.report.portfolio_charts import (
    capacity_chart,
    excess_chart,
    ledger_charts,
    sector_chart,
)
from jaxstock.report.tables import CORRELATIONS, Json, label
from jaxstock.runs.ranking_study import RankingExhibits

_SMOOTHING_DAYS = 10
_IC_COLOURS = (GREY, BLUE, ORANGE)


def metric_charts(metrics: Json) -> Charts:
    """Those that the metrics allow: a backtest's have no training, and an older run's lack more."""
    phases = pd.DataFrame(metrics["phases"]).set_index("phase")[list(CORRELATIONS)]
    by_phase = axes("Phase", "Mean correlation")
    charts = {"phase": draw(by_phase, phases.rename(columns=label), _IC_COLOURS, bars=True)}
    drawing = {
        "decay": _decay_chart,
        "quantiles": _quantile_chart,
        "sectors": sector_chart,
        "capacity": capacity_chart,
    }
    charts |= {name: chart(metrics[name]) for name, chart in drawing.items() if metrics.get(name)}
    if metrics.get("training") and "validation" in metrics["training"][0]:
        charts |= _training_charts(metrics["training"])
    return charts | (_risk_charts(metrics["risk"]) if metrics.get("risk") else {})


def exhibit_charts(metrics: Json, exhibits: RankingExhibits) -> Charts:
    return daily_charts(metrics, exhibits.assessment) | _network_charts(exhibits.internals)


def daily_charts(metrics: Json, assessment: Assessment) -> Charts:
    sums = assessment.daily[list(CORRELATIONS)].rename(columns=label).cumsum()
    cumulative = draw(axes("", "Sum of daily values"), sums, _IC_COLOURS)
    charts = {"cumulative": cumulative, "excess": excess_chart(assessment.returns)}
    return charts | ledger_charts(metrics, assessment.ledgers)


def _decay_chart(rows: list[Json]) -> go.Figure:
    decay = pd.DataFrame(rows).set_index("days")
    decay.columns = ["with the return so far", "with that day's alone"]
    return draw(axes("Days after execution", "RankIC", rangemode="tozero"), decay)


def _quantile_chart(rows: list[Json]) -> go.Figure:
    returns = pd.DataFrame(rows).set_index("quantile").set_axis(["excess return"], axis=1)
    figure = axes("Quintile of the score, worst first", "Excess return", tickformat=".2%")
    return draw(figure, returns, bars=True)


def _risk_charts(risk: Json) -> Charts:
    bins = pd.DataFrame(risk["calibration"]).set_index("forecast")[["observed"]]
    calibration = against("Forecast chance of a jump", "Observed frequency", 0, bins.index.max())
    draw(calibration, bins).update_layout(showlegend=False)

    phases = pd.DataFrame(risk["phases"]).set_index("phase")
    beyond = {f"below {name}": phases[f"below_{name}"] for name in ("q01", "q05")}
    beyond |= {f"above {name}": 1 - phases[f"below_{name}"] for name in ("q95", "q99")}
    coverage = axes("Phase", "Share of returns beyond", tickformat=".2~%", rangemode="tozero")
    draw(coverage, pd.DataFrame(beyond), (ORANGE, BLUE, GREEN, GREY))
    for level in (0.01, 0.05):
        coverage.add_hline(level, line=GUIDE["line"])
    return {"calibration": calibration, "coverage": coverage}


def _training_charts(training: list[Json]) -> Charts:
    terms = [name for name, values in training[0].items() if isinstance(values, list)]
    histories = [pd.DataFrame(fit, columns=terms, dtype=float) for fit in training]
    validation = [history.pop("validation") for history in histories]
    return {
        "validation": _curves(validation, "Correlation on validation"),
        "loss": _curves([history.sum(axis=1) for history in histories], "Training loss"),
    }


def _network_charts(internals: dict[str, Any]) -> Charts:
    charts = {}
    if "gate" in internals:
        figure = axes("", "Weight of the learned hyperedges", range=[0, 1])
        charts["gate"] = draw(figure, internals["gate"].to_frame("gate"))
    if "intensity" in internals:
        means = internals["intensity"].rolling(_SMOOTHING_DAYS, min_periods=1).mean()
        names = {"jumped": "that jumped the next day", "intensity": "mean intensity"}
        figure = axes("", "Share of stocks", tickformat=".2~%", rangemode="tozero")
        charts["intensity"] = draw(figure, means[list(names)].rename(columns=names), (GREY, BLUE))
    return charts


def _curves(fits: list[pd.Series], title: str) -> go.Figure:
    table = pd.concat(fits, axis=1, ignore_index=True).rename(lambda at: at + 1)
    figure = axes("Epoch", title).update_layout(hovermode="closest")
    thin = {"line": {"color": GREY, "width": 0.5}, "mode": "lines", "legendgroup": "fits"}
    for at, values in table.items():
        figure.add_scatter(x=table.index, y=values, name="each fit", showlegend=at == 0, **thin)
    return draw(figure, table.mean(axis=1).to_frame("mean"))
