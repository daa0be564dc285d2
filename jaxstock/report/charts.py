"""What all charts share."""

import html

import plotly.graph_objects as go

BLUE, ORANGE, GREY, GREEN = "#2563a8", "#d9822b", "#777777", "#3a9163"
GUIDE = {"mode": "lines", "line": {"color": GREY, "dash": "dot", "width": 1}, "showlegend": False}


def as_text(label: str) -> str:
    """Plotly reads tags in labels, and draws links."""
    return html.escape(label, quote=False)


def axes(x: str, y: str, **y_axis: object) -> go.Figure:
    return go.Figure(layout={"xaxis": {"title": x}, "yaxis": {"title": y, **y_axis}})


def against(x: str, y: str, low: float, high: float) -> go.Figure:
    """With the diagonal on which the two would agree."""
    return (
        axes(x, y)
        .update_layout(hovermode="closest")
        .add_scatter(x=[low, high], y=[low, high], **GUIDE)
    )
