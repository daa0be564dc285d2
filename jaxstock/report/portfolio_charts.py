"""The charts of a backtest."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from jaxstock.evaluation.assessment import BENCHMARK, NET
from jaxstock.portfolio.equal_weights import UNIVERSE
from jaxstock.portfolio.settings import MANAGED
from jaxstock.portfolio.simulator import Ledger
from jaxstock.report.charts import BLUE, COLOURS, GREY, Charts, as_text, axes, draw
from jaxstock.report.tables import Json, net_cost

_TURNOVER_DAYS = 20


def ledger_charts(metrics: Json, ledgers: Mapping[str, Ledger]) -> Charts:
    halves = {name: ledger.traded / 2 for name, ledger in ledgers.items() if name != UNIVERSE}
    smooth = pd.DataFrame(halves, ledgers[MANAGED].dates)[1:].rolling(_TURNOVER_DAYS, 1).mean()
    turnover = axes("", "Turnover a period", tickformat=".2~%", rangemode="tozero")
    draw(turnover, smooth.astype(np.float32))
    return {"equity": _equity_chart(metrics, ledgers), "turnover": turnover}


def excess_chart(returns: pd.DataFrame) -> go.Figure:
    """The sum of the periods' excess returns, whose slope is the figure in the verdict."""
    excess = (returns[NET] - returns[BENCHMARK]).cumsum().set_axis(returns["date"])
    figure = axes("", "Cumulative excess return", tickformat=".2~%", zeroline=True)
    return draw(figure, excess.to_frame("excess return")).update_layout(height=260)


def sector_chart(rows: list[Json]) -> go.Figure:
    shares = pd.DataFrame(rows).set_index("sector").rename(as_text)
    figure = axes("", "Mean share of equity", tickformat=".2~%").update_xaxes(type="category")
    return draw(figure, shares, (BLUE, GREY), bars=True)


def capacity_chart(rows: list[Json]) -> go.Figure:
    sharpes = pd.DataFrame(rows).set_index("capital")["sharpe"].to_frame(MANAGED)
    figure = axes("Capital, in the prices' currency", "Sharpe ratio", rangemode="tozero")
    invested = [f"{row['invested'] or 0:.0%} invested" for row in rows]
    billions = {f"{count}G": f"{count}B" for count in (1, 10, 100)}
    figure.update_xaxes(type="log", dtick=1, tickformat="~s", labelalias=billions)
    return draw(figure, sharpes).update_traces(hovertext=invested)


def _equity_chart(metrics: Json, ledgers: Mapping[str, Ledger]) -> go.Figure:
    """Equity over drawdown, with a button for each cost."""
    returns = {
        f"{cost:g} bp": {name: ledger.at_cost(cost) for name, ledger in ledgers.items()}
        for cost in sorted({row["cost_bps"] for row in metrics["backtest"]})
    }
    shown = net_cost(metrics["net"])
    returns[shown] = {name: own.net(metrics["net"]["cost_bps"]) for name, own in ledgers.items()}
    dates = ledgers[MANAGED].dates.strftime("%Y-%m-%d")
    figure = make_subplots(2, 1, shared_xaxes=True, row_heights=[0.68, 0.32], vertical_spacing=0.04)
    for cost, earned in returns.items():
        for (name, own), colour in zip(earned.items(), COLOURS, strict=True):
            paid = cost if name == MANAGED else cost.partition(" +")[0]  # the rest pay no charges
            equity = np.cumprod(1 + own).astype(np.float32)
            drawdown = equity / np.maximum.accumulate(equity.clip(min=1)) - 1
            for row, values in enumerate((equity, drawdown), 1):
                line = go.Scatter(x=dates, y=values, line={"color": colour, "width": 2 / row})
                line.update(name=f"{name}, {paid}", legendgroup=name, showlegend=row == 1)
                figure.add_trace(line.update(meta=cost, visible=cost == shown), row, 1)
    buttons = []
    for cost in returns:
        visible = [trace.meta == cost for trace in figure.data]
        buttons.append({"label": cost, "method": "restyle", "args": ["visible", visible]})
    menu = {"type": "buttons", "buttons": buttons, "active": list(returns).index(shown)}
    place = {"direction": "right", "x": 0, "xanchor": "left", "y": 0, "pad": {"t": 45}}
    figure.update_yaxes(title="Value of 1 invested", type="log", tickformat="~g", row=1)
    figure.update_yaxes(title="Drawdown", tickformat=".2~%", row=2)
    return figure.update_layout(height=560, updatemenus=[menu | place])
