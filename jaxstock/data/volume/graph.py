"""CGM's four relations: positive and negative correlation of price and of volume."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Int

from jaxstock.data.market import Grid, Market
from jaxstock.data.panel import pad_stocks
from jaxstock.data.relations import Correlations, correlations
from jaxstock.data.volume.slots import VolumeSettings
from jaxstock.ops.graph import Graph

RELATIONS = ("price, positive", "price, negative", "volume, positive", "volume, negative")
_YEARS = 5


def relation_graph(market: Market, days: range, settings: VolumeSettings) -> Graph:
    """From the daily bars of up to the last five years of `days`."""
    start = market.dates.searchsorted(market.dates[days[-1]] - pd.DateOffset(years=_YEARS))
    market = market.days(max(days.start, start), days.stop)
    price = np.where(market.traded, market.close, np.nan)
    volume = np.log(np.where(market.traded, market.volume, np.nan))
    if settings.relations == "residuals":
        # Trends make levels correlate by accident, and the market makes everything correlate.
        trend = pd.DataFrame(volume).shift().rolling(settings.window, min_periods=1).mean()
        price, volume = _less_market(market.returns()), _less_market(volume - trend.to_numpy())

    adjacency = np.stack(
        [
            _edges(sign * correlation, settings)
            for correlation in (correlations(price), correlations(volume))
            for sign in (1, -1)
        ]
    )
    slots = max((adjacency > 0).sum(1).max(), 1)
    neighbours = np.argsort(-adjacency, axis=1, kind="stable")[:, :slots]
    weights = np.take_along_axis(adjacency, neighbours, 1).astype(np.float32)
    return Graph(pad_stocks(neighbours.astype(np.int32), 0), pad_stocks(weights, 0))


def _less_market(grid: Grid) -> Grid:
    return grid - pd.DataFrame(grid).median(axis=1).to_numpy()[:, None]


def _edges(correlation: Correlations, settings: VolumeSettings) -> Correlations:
    np.fill_diagonal(correlation, 0)
    linked = (correlation >= settings.min_correlation) & (correlation > 0)
    if settings.neighbours:
        nearest = (-correlation).argsort(axis=0, kind="stable").argsort(
            axis=0
        ) < settings.neighbours
        linked &= nearest | nearest.T
    return np.where(linked, correlation, 0)


def padded_alike(graphs: Sequence[Graph]) -> list[Graph]:
    """With the same number of slots, so that one compiled program serves them all."""
    slots = max(graph.weights.shape[1] for graph in graphs)
    return [
        Graph(*(np.pad(part, ((0, 0), (0, slots - part.shape[1]), (0, 0))) for part in graph))
        for graph in graphs
    ]


def moved_graph(graph: Graph, old_stock: Int[np.ndarray, " stock"]) -> Graph:
    """The graph on another stock axis. New stocks (-1) have no edges, and nor do those gone."""
    new_stock = np.full(graph.weights.shape[2], -1, np.int32)
    new_stock[old_stock[old_stock >= 0]] = np.flatnonzero(old_stock >= 0)
    neighbours = new_stock[graph.neighbours[:, :, old_stock]]
    weights = np.where((neighbours >= 0) & (old_stock >= 0), graph.weights[:, :, old_stock], 0)
    return Graph(pad_stocks(neighbours.clip(min=0), 0), pad_stocks(weights, 0))
