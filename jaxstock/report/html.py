"""`report.html`: one page that needs no network."""

from typing import Any

import jinja2
import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from jaxstock.report.charts import Charts
from jaxstock.report.managed import benchmark_text
from jaxstock.report.ranking import hyperedge_table
from jaxstock.report.summary import summarise
from jaxstock.report.tables import Json, Page, filled, regressed_on, repair_table
from jaxstock.runs.manifest import Manifest

_CHART = Markup(
    '<div class="chart"><div id="{id}" class="plotly-graph-div"></div>'
    '<script type="application/json">{data}</script></div>'
)


def render_report(
    config: Json, manifest: Manifest, metrics: Json, exhibits: Any, charts: Charts
) -> str:
    page = summarise(config, manifest, metrics)
    page.tables["repairs"] = repair_table(manifest)
    context = {"config": config, "data": manifest.data, "exhibits": exhibits}
    return render(manifest.task, page, metrics, charts, hyperedge_table=hyperedge_table, **context)


def render(name: str, page: Page, metrics: Json, charts: Charts, **context: Any) -> str:
    return template(name).render(
        plotly=Markup(get_plotlyjs()),
        metrics=metrics,
        charts={key: _embed(figure, f"{key}-chart") for key, figure in charts.items()},
        **page._asdict(),
        **context,
    )


def template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("jaxstock.report")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters.update(filled=filled, regressed_on=regressed_on, benchmark=benchmark_text)
    return templates.get_template(f"{name}.html")


def _embed(figure: go.Figure, element_id: str) -> Markup:
    """The figure as data, which `charts.js` draws."""
    data = Markup(figure.to_json().replace("<", r"\u003c"))  # so that no label can end the script
    return _CHART.format(id=element_id, data=data)
