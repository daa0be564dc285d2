"""Volume forecasts and outcomes as tables, with one row for each target and stock."""

import numpy as np
import pandas as pd
from scipy import sparse

from jaxstock.features.volume.panel import Targets
from jaxstock.market.market import Market, Mask
from jaxstock.ops.graph import Graph
from jaxstock.tasks.task import Columns
from jaxstock.tasks.volume.curve import BOUNDS

_HEADS = {"p_high": "p_high", "p_low": "p_low", "forecast": "surprise"}  # by the table's column


def outcome_table(
    targets: Targets,
    market: Market,
    rows: range,
    forecasts: Columns | None = None,
    graph: Graph | None = None,
) -> pd.DataFrame:
    """What came to pass, beside any forecasts, as `evaluation.volume` reads them."""
    panel = targets.panel
    has_news = panel.counts[rows, 0] > 0
    grids = {
        "surprise": panel.surprise[rows],
        "z": panel.surprise[rows] / panel.std[rows],
        "usual": targets.usual_log_shares[rows],
        "yesterday": panel.context[rows, 0],
        "has_news": has_news,
    }
    if forecasts is not None:
        absent = np.full(has_news.shape, np.nan)
        grids |= {name: forecasts.get(head, absent) for name, head in _HEADS.items()}
        grids |= {name: forecasts[name] for name in (*BOUNDS, "smearing") if name in forecasts}
    if graph is not None:
        grids["neighbour_news"] = _of_a_neighbour(has_news, graph)
    target, stock = np.nonzero(panel.universe[rows])
    keys = targets.labels(rows).iloc[target].reset_index(drop=True)
    columns = {name: grid[target, stock] for name, grid in grids.items()}
    return keys.assign(ticker=market.tickers[stock], **columns)


def published(
    table: pd.DataFrame, targets: Targets, market: Market, curve: bool, smearing: float | None
) -> pd.DataFrame:
    """The columns that users get. `smearing` turns a median into a mean, if rows have none."""
    log_volume = table["usual"] + table["forecast"]
    keys = ["date", "ticker", *([] if market.intraday is None else ["slot"]), "phase"]
    shares = np.exp(log_volume) * table.get("smearing", smearing or np.nan)
    columns = {"log_volume": log_volume, "expected_shares": shares}
    if curve and market.intraday is not None:
        for name in filter(table.__contains__, BOUNDS):
            columns[f"shares_{name}"] = np.exp(table["usual"] + table[name])
        columns |= targets.slots.clock_times(table)
    return table[[*keys, "p_high", "p_low"]].assign(**columns)


def _of_a_neighbour(has_news: Mask, graph: Graph) -> Mask:
    relation, slot, stock = np.nonzero(graph.weights)
    edges = graph.neighbours[relation, slot, stock], stock
    linked = sparse.csr_array((np.ones(len(stock)), edges), (has_news.shape[1],) * 2)
    return has_news @ linked > 0
