"""How a ranking network is trained and run."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from jaxstock.errors import require
from jaxstock.features.bars import bar_channels
from jaxstock.features.panel import Panel
from jaxstock.features.scaling import jump_sizes
from jaxstock.models.ranker import Block, Ranker
from jaxstock.ops import masked
from jaxstock.ops.lanes import stored
from jaxstock.tasks.ranking.prepared import RankingPrepared
from jaxstock.training.trainer import Params, Scalar, Weights
from jaxstock.training.windows import (
    FitWindows,
    Span,
    day_rows,
    spread_draws,
)


@dataclasses.dataclass(frozen=True)
class RankingObjective:
    """The sizes are the largest of any fit, so that one compiled program serves them all."""

    model: Ranker
    block_days: int
    edge_count: int
    validation_days: int = 0
    validation_stride: int = 1  # above 1 only for blocks of a day
    # The most that are present on a day of training, and on any day. 0 keeps the absent ones too.
    training_stocks: int = 0
    forecast_stocks: int = 0

    def init(self, shared: Panel, own: FitWindows, key: PRNGKeyArray) -> Params:
        block = self.block(shared, own.prepared, own.train[0], own.train[1], days=1)
        scores, variables = self.model.init_with_output(key, block, jnp.int32(1))
        require(
            jnp.shape(scores) == block.present.shape and "params" in variables,
            f"{type(self.model).__name__} must have parameters and return scores of shape [day, "
            f"stock], which here is {block.present.shape}; it returned {jnp.shape(scores)}.",
        )
        require(
            set(variables) == {"params"},
            f"{type(self.model).__name__} keeps {', '.join(set(variables) - {'params'})}, and "
            "only parameters are trained and saved. For batch normalisation, use layer "
            "normalisation.",
        )
        return variables["params"]

    def sample(self, own: FitWindows, key: PRNGKeyArray, steps: int) -> Int[Array, " step"]:
        """The first day of each step's block."""
        start, stop = own.train
        # Drawing the middle and then clipping gives the window's newest days their share.
        middles = spread_draws(key, own.train, steps)
        last = jnp.maximum(start, stop - self.block_days)
        return jnp.clip(middles - self.block_days // 2, start, last)

    def losses(
        self, weights: Weights, shared: Panel, own: FitWindows, sampled: Array, key: PRNGKeyArray
    ) -> dict[str, Scalar]:
        stop = own.train[1]
        days = self.block_days
        present = day_rows(shared.universe, sampled, stop, days, False)
        present &= own.prepared.trainable[None]
        stocks = _present_first(present, self.training_stocks)
        # The purged days after the window hold its last day's next jump, as they do its label.
        next_returns = _of(day_rows(shared.returns, sampled + 1, stop + 1, days, np.nan), stocks)
        block = dataclasses.replace(
            self.block(shared, own.prepared, sampled, stop, days, stocks),
            present=_of(present, stocks),
            next_jumps=jump_sizes(next_returns, own.prepared.jump_threshold),
        )
        labels = _of(day_rows(shared.labels, sampled, stop, days, np.nan), stocks)
        terms: dict[str, Scalar] = self.model.apply(  # type: ignore[assignment]
            {"params": weights.params},
            block,
            jnp.nan_to_num(labels),
            weights.epoch,
            method="losses",
            rngs={"noise": key},
        )
        return terms

    def validate(self, weights: Weights, shared: Panel, own: FitWindows) -> Scalar:
        """The mean daily correlation of the scores with the labels."""
        days, stride = self.validation_days, self.validation_stride
        found = self.forecast(shared, weights, own.prepared, own.validation, days, stride=stride)
        start, stop = own.validation
        labels = day_rows(shared.labels, start, stop, days, np.nan)[::stride]
        present = day_rows(shared.universe, start, stop, days, False)[::stride]
        daily = jax.vmap(masked.correlation)(found["score"], labels, where=present)
        return masked.mean(daily, present.any(1))

    def forecast(
        self,
        panel: Panel,
        weights: Weights,
        prepared: RankingPrepared,
        within: Span,
        count: int,
        method: str = "__call__",
        stride: int = 1,
    ) -> dict[str, Array]:
        """`count` days from the span's start; meaningless beyond it and where absent."""
        blocks = -(-count // self.block_days)
        block_days = -(-count // blocks)

        def of_block(first: Array) -> Any:
            present = day_rows(panel.universe, first, within[1], block_days, False)
            stocks = _present_first(present, self.forecast_stocks)
            block = self.block(panel, prepared, first, within[1], block_days, stocks)
            variables = {"params": weights.params}
            found = self.model.apply(variables, block, weights.epoch, method=method)
            if stocks is None:
                return found
            places = present.any(0).cumsum() - 1
            return jax.tree.map(lambda leaf: _of(leaf, places) if leaf.ndim > 1 else leaf, found)

        results = jax.lax.map(of_block, within[0] + block_days * jnp.arange(0, blocks, stride))
        results = results if isinstance(results, dict) else {"score": results}
        return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:])[:count], results)

    def block(
        self,
        panel: Panel,
        prepared: RankingPrepared,
        first: Array,
        stop: Array,
        days: int,
        stocks: Int[Array, " chosen"] | None = None,
    ) -> Block:
        """`days` days from `first`, with their context. Nothing from `stop` on gets in."""
        model = self.model

        def rows(array: np.ndarray, context: int, fill: float) -> Array:
            return day_rows(array, first - context, stop, context + days, fill)

        returns = _of(rows(panel.returns, model.context, np.nan), stocks)
        features = _of(rows(panel.features, model.feature_context, np.nan), stocks)
        market = rows(panel.market, model.context, 0)
        bars = None
        if model.reads_bars:
            shapes = _of(rows(panel.bars, model.context, np.nan), stocks)
            bars = bar_channels(returns, market, shapes, prepared.jump_threshold)
        return Block(
            features=prepared.scaling.apply(features),
            market=market,
            jumps=jump_sizes(returns, prepared.jump_threshold),
            traded=~jnp.isnan(returns),
            present=_of(rows(panel.universe, 0, False), stocks),
            stock_ids=_of(panel.stock_ids, stocks),
            prepared=jax.tree.map(jnp.asarray, prepared.own),
            edge_of=_of(prepared.edge_of, stocks),
            edge_count=self.edge_count,
            bars=bars,
        )


def _present_first(present: Bool[Array, "day stock"], count: int) -> Int[Array, " count"] | None:
    """So many stocks, the present ones first and in their order; or None, to keep them all."""
    return jnp.argsort(~present.any(0), stable=True)[:count] if count else None


def _of(array: Array | np.ndarray, stocks: Int[Array, " chosen"] | None) -> Array:
    if stocks is None:
        return jnp.asarray(array)
    return stored(jnp.take(stored(array), stocks, axis=-1, mode="clip"))
