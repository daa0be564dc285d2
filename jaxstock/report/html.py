"""`report.html`: one page that needs no network."""

from typing import Any

import jinja2
import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from jaxstock.report import ranking_charts, volume_charts
from jaxstock.report.summary import summarise
from jaxstock.report.tables import Json, headline, repair_table

_CHARTS: dict[str, Any] = {"ranking": ranking_charts.charts, "volume": volume_charts.charts}


def render_report(config: Json, manifest: Json, metrics: Json, exhibits: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxstock.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    verdict, tables = summarise(manifest, metrics)
    charts = _CHARTS[manifest["task"]](manifest, metrics, exhibits)
    return templates.get_template(f"{manifest['task']}.html").render(
        plotly=Markup(get_plotlyjs()),
        headline=headline(config, manifest),
        verdict=verdict,
        config=config,
        data=manifest["data"],
        headlines=metrics.get("headlines"),
        tables=tables,
        repairs=repair_table(manifest),
        charts={name: _embed(figure, f"{name}-chart") for name, figure in charts.items()},
    )


def _embed(figure: go.Figure, element_id: str) -> Markup:
    figure.update_layout(
        template="plotly_white",
        height=figure.layout.height or 380,
        margin={"l": 50, "r": 10, "t": 10, "b": 40},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        hovermode=figure.layout.hovermode or "x unified",
    )
    options = {"displayModeBar": False, "responsive": True}
    return Markup(
        figure.to_html(config=options, full_html=False, include_plotlyjs=False, div_id=element_id)
    )
