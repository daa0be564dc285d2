"""What all charts share."""

import html
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
from plotly.io.json import to_json_plotly

from jaxstock.errors import InputError
from jaxstock.io.files import read_json
from jaxstock.report.axis_formats import format_axes

Charts = dict[str, go.Figure]

# Mid-tones, which stand out on a light page and on a dark one.
COLOURS = BLUE, ORANGE, GREEN, GREY = "#3478c6", "#d9822b", "#3a9163", "#808080"
GUIDE = {"mode": "lines", "line": {"color": GREY, "dash": "dot", "width": 1}, "showlegend": False}


def as_text(label: str) -> str:
    """Plotly reads tags in labels, and draws links."""
    return html.escape(label, quote=False)


def styled(charts: Charts) -> Charts:
    for figure in charts.values():
        figure.update_layout(
            template="plotly_white",
            height=figure.layout.height or 320,
            margin={"l": 50, "r": 10, "t": 10, "b": 40},
            legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
            hovermode=figure.layout.hovermode or "x unified",
            hoverlabel={"namelength": -1},
        )
        format_axes(figure)
    return charts


def as_json(charts: Charts) -> str:
    """Trace by trace, since a whole figure would encode its numbers in a form that stays opaque."""
    figures = {name: {"data": own.data, "layout": own.layout} for name, own in charts.items()}
    return to_json_plotly(figures)


def read_charts(path: Path) -> Charts:
    figures = read_json(path)
    try:
        return {name: go.Figure(own, skip_invalid=True) for name, own in figures.items()}
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged. Without it, the metrics are drawn.") from error


def axes(x: str, y: str, **y_axis: object) -> go.Figure:
    return go.Figure(layout={"xaxis": {"title": x}, "yaxis": {"title": y, **y_axis}})


def draw(
    figure: go.Figure, table: pd.DataFrame, colours: Sequence[str] = COLOURS, bars: bool = False
) -> go.Figure:
    """A line, or bars, for each column against the index."""
    for (name, values), colour in zip(table.items(), colours, strict=False):
        trace = go.Bar(marker_color=colour) if bars else go.Scatter(line_color=colour)
        figure.add_trace(trace.update(x=table.index, y=values, name=name))
    return figure


def against(x: str, y: str, low: float, high: float) -> go.Figure:
    """With the diagonal on which the two would agree."""
    figure = axes(x, y).update_layout(hovermode="closest")
    return figure.add_scatter(x=[low, high], y=[low, high], **GUIDE)
