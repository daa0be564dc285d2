"""The charts of a volume study."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from scipy import sparse

from jaxstock.features.volume.graph import RELATIONS
from jaxstock.ops.graph import Graph
from jaxstock.report.charts import BLUE, GREY, ORANGE, Charts, against, as_text, axes, draw
from jaxstock.report.tables import Json
from jaxstock.runs.volume_study import VolumeExhibits

_MAX_POINTS = 4000
_MAX_EDGES = 400
_MAX_LABELS = 150
_WIDTH_A_LABEL = 4.5  # in pixels. A narrower chart has no room for the labels, and leaves them out


def metric_charts(metrics: Json) -> Charts:
    bins = metrics["calibration"]
    return {"calibration": _calibration_chart(pd.DataFrame(bins))} if bins else {}


def exhibit_charts(metrics: Json, exhibits: VolumeExhibits) -> Charts:
    figures = {"graph": _graph_chart(exhibits.graph, exhibits.tickers)}
    if len(rows := exhibits.rows.dropna(subset=["forecast", "surprise"])):
        daily = rows.rename(columns={"surprise": "actual"}).groupby("date")[["actual", "forecast"]]
        figures["daily"] = draw(axes("", "Log volume less its mean"), daily.mean(), (GREY, BLUE))
        figures["scatter"] = _scatter_chart(rows)
    return figures


def _scatter_chart(rows: pd.DataFrame) -> go.Figure:
    rows = rows.sample(min(len(rows), _MAX_POINTS), random_state=0)
    figure = against("Forecast", "Actual", rows["forecast"].min(), rows["forecast"].max())
    dots = {"mode": "markers", "marker": {"color": BLUE, "size": 3, "opacity": 0.35}}
    return figure.add_scatter(x=rows["forecast"], y=rows["surprise"], showlegend=False, **dots)


def _calibration_chart(bins: pd.DataFrame) -> go.Figure:
    figure = against("Forecast probability", "Observed frequency", 0, 1)
    for (side, rows), colour in zip(bins.groupby("side"), (ORANGE, BLUE), strict=True):
        sizes = [f"{count:,} stock-days" for count in rows["rows"]]
        line = {"text": sizes, "name": side, "line_color": colour}
        figure.add_scatter(x=rows["forecast"], y=rows["observed"], **line)
    return figure


def _graph_chart(graph: Graph, tickers: pd.Index) -> go.Figure:
    """Stocks on a circle, in an order that keeps related ones close."""
    relation, slot, stock = np.nonzero(graph.weights)
    other = graph.neighbours[relation, slot, stock]
    weight = graph.weights[relation, slot, stock]
    positive = relation % 2 == 0
    pairs = (stock[positive], other[positive])
    closeness = sparse.csr_array((weight[positive], pairs), (len(tickers),) * 2)
    order = sparse.csgraph.reverse_cuthill_mckee(closeness, symmetric_mode=True).argsort()
    places = np.exp(2j * np.pi * order / len(tickers))

    hidden = {"visible": False, "range": [-1.25, 1.25], "constrain": "domain"}
    layout = {"xaxis": hidden, "yaxis": hidden | {"scaleanchor": "x"}, "height": 760}
    figure = go.Figure(layout=layout | {"hovermode": "closest"})
    for number, name in enumerate(RELATIONS):
        edges = np.flatnonzero((relation == number) & (stock < other))
        shown = edges[np.argsort(-weight[edges])[:_MAX_EDGES]]
        gaps = np.full(len(shown), np.nan)
        path = np.c_[places[stock[shown]], places[other[shown]], gaps].ravel()
        figure.add_scatter(
            x=path.real,
            y=path.imag,
            mode="lines",
            name=f"{name} ({len(edges):,})",
            line={"color": (BLUE, ORANGE)[number // 2], "width": 0.7},
            opacity=0.6,
            hoverinfo="skip",
            visible="legendonly" if number % 2 else True,
        )
    labels = [as_text(ticker) for ticker in tickers]
    if len(tickers) <= _MAX_LABELS:
        figure.layout.meta = {"annotations_need_width": max(_WIDTH_A_LABEL * len(tickers), 500)}
        turns = -((np.degrees(np.angle(places)) + 90) % 180 - 90)
        figure.layout.annotations = [
            {"x": at.real, "y": at.imag, "text": label, "textangle": turn}
            | {"showarrow": False, "font": {"size": 9}}
            for at, label, turn in zip(1.1 * places, labels, turns, strict=True)
        ]
    dots = {"mode": "markers", "marker": {"color": GREY, "size": 4}, "showlegend": False}
    return figure.add_scatter(x=places.real, y=places.imag, text=labels, hoverinfo="text", **dots)
