"""The charts of a ranking study."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from jaxstock.evaluation.backtest import UNIVERSE, Ledger
from jaxstock.report.tables import BLUE, GREY, ORANGE, Json

_SHOWN_COST_BPS = 10


def charts(manifest: Json, metrics: Json, ledgers: Mapping[str, Ledger]) -> dict[str, go.Figure]:
    return {"phase": _phase_chart(metrics), "equity": _equity_chart(ledgers)}


def _phase_chart(metrics: Json) -> go.Figure:
    figure = go.Figure(layout={"xaxis": {"title": "Phase", "dtick": 1}})
    numbers = [phase["phase"] for phase in metrics["phases"]]
    series = {"IC": "ic", "RankIC": "rank_ic", "RankIC from the fill": "fill_rank_ic"}
    for (label, name), colour in zip(series.items(), (GREY, BLUE, ORANGE), strict=True):
        values = [phase[name] for phase in metrics["phases"]]
        figure.add_bar(x=numbers, y=values, name=label, marker_color=colour)
    return figure


def _equity_chart(ledgers: Mapping[str, Ledger]) -> go.Figure:
    axis = {"title": "Value of 1 invested", "type": "log", "tickformat": "~g"}
    figure = go.Figure(layout={"yaxis": axis})
    colours = iter((BLUE, ORANGE))
    for name, ledger in ledgers.items():
        colour = GREY if name == UNIVERSE else next(colours)
        curves: dict[str, tuple[int, Json]] = {
            f"{name}, {_SHOWN_COST_BPS} bp": (_SHOWN_COST_BPS, {"width": 2})
        }
        if name != UNIVERSE:
            curves[f"{name}, no costs"] = (0, {"width": 1, "dash": "dot"})
        for label, (cost, line) in curves.items():
            equity = np.cumprod(1 + ledger.net(cost))
            figure.add_scatter(x=ledger.dates, y=equity, name=label, line=line | {"color": colour})
    return figure
