"""`report.html`: one page that needs no network."""

from collections.abc import Mapping

import jinja2
import numpy as np
import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from jaxstock.evaluation.backtest import UNIVERSE, Ledger
from jaxstock.report import tables
from jaxstock.report.tables import Json

_SHOWN_COST_BPS = 10
_BLUE, _ORANGE, _GREY = "#2563a8", "#d9822b", "#777777"


def render_report(
    config: Json, manifest: Json, metrics: Json, ledgers: Mapping[str, Ledger]
) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxstock.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template("report.html.jinja").render(
        plotly=Markup(get_plotlyjs()),
        headline=tables.headline(config, manifest),
        verdict=tables.verdict(metrics),
        name=config["name"],
        horizon=config["data"]["horizon"],
        data=manifest["data"],
        cost_bps=_SHOWN_COST_BPS,
        phase_chart=_embed(_phase_chart(metrics), "phase-chart"),
        equity_chart=_embed(_equity_chart(ledgers), "equity-chart"),
        ranking=tables.ranking_table(metrics),
        phases=tables.phase_table(manifest, metrics),
        seeds=tables.seed_table(metrics),
        backtest=tables.backtest_table(metrics),
        repairs=tables.repair_table(manifest),
    )


def _phase_chart(metrics: Json) -> go.Figure:
    figure = go.Figure(layout={"xaxis": {"title": "Phase", "dtick": 1}})
    numbers = [phase["phase"] for phase in metrics["phases"]]
    series = {"IC": "ic", "RankIC": "rank_ic", "RankIC from the fill": "fill_rank_ic"}
    for (label, name), colour in zip(series.items(), (_GREY, _BLUE, _ORANGE), strict=True):
        values = [phase[name] for phase in metrics["phases"]]
        figure.add_bar(x=numbers, y=values, name=label, marker_color=colour)
    return figure


def _equity_chart(ledgers: Mapping[str, Ledger]) -> go.Figure:
    figure = go.Figure(layout={"yaxis": {"title": "Value of 1 invested", "type": "log"}})
    colours = iter((_BLUE, _ORANGE))
    for name, ledger in ledgers.items():
        colour = _GREY if name == UNIVERSE else next(colours)
        curves: dict[str, tuple[int, Json]] = {name: (_SHOWN_COST_BPS, {"width": 2})}
        if name != UNIVERSE:
            curves[f"{name}, no costs"] = (0, {"width": 1, "dash": "dot"})
        for label, (cost, line) in curves.items():
            equity = np.cumprod(1 + ledger.net(cost))
            figure.add_scatter(x=ledger.dates, y=equity, name=label, line=line | {"color": colour})
    return figure


def _embed(figure: go.Figure, element_id: str) -> Markup:
    figure.update_layout(
        template="plotly_white",
        height=380,
        margin={"l": 50, "r": 10, "t": 10, "b": 40},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        hovermode="x unified",
        yaxis_hoverformat=".3f",
    )
    options = {"displaylogo": False, "responsive": True}
    return Markup(
        figure.to_html(config=options, full_html=False, include_plotlyjs=False, div_id=element_id)
    )
