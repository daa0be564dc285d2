"""The task of ranking stocks by their coming return."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxstock.data.fitted import Fitted
from jaxstock.data.panel import Panel
from jaxstock.data.phases import Phase
from jaxstock.errors import TrainingError
from jaxstock.models.ranker import Block, Ranker
from jaxstock.ops import masked
from jaxstock.training.placement import Placement, unstack
from jaxstock.training.trainer import Params, Scalar, Weights

Span = Int[np.ndarray, "2"]  # the first day, and the day after the last


class Windows(NamedTuple):
    """What one run has of its own."""

    fitted: Fitted
    train: Span
    validation: Span

    @classmethod
    def of(cls, phase: Phase, fitted: Fitted) -> "Windows":
        return cls(fitted, _span(phase.train), _span(phase.validation))


@dataclasses.dataclass(frozen=True)
class RankingTask:
    """The sizes are the largest of any run, so that one compiled program serves them all."""

    model: Ranker
    block_days: int
    edge_count: int
    validation_days: int = 0

    @classmethod
    def of(cls, model: Ranker, block_days: int, runs: Sequence[Windows]) -> "RankingTask":
        validation_days = max(int(np.ptp(own.validation)) for own in runs)
        return cls(model, block_days, edge_count([own.fitted for own in runs]), validation_days)

    def init(self, shared: Panel, own: Windows, key: PRNGKeyArray) -> Params:
        block = self.block(shared, own.fitted, own.train[0], own.train[1], days=1)
        return self.model.init(key, block, jnp.int32(1))["params"]

    def sample(self, own: Windows, key: PRNGKeyArray, steps: int) -> Int[Array, " step"]:
        """First days of blocks: one from each equal part of the window, in random order."""
        start, stop = own.train
        order_key, offset_key = jax.random.split(key)
        parts = jax.random.permutation(order_key, steps) + jax.random.uniform(offset_key, (steps,))
        # Drawing the middle and then clipping gives the window's newest days their share.
        middles = start + (parts / steps * (stop - start).astype(parts.dtype)).astype(start.dtype)
        last = jnp.maximum(start, stop - self.block_days)
        return jnp.clip(middles - self.block_days // 2, start, last)

    def losses(
        self, weights: Weights, shared: Panel, own: Windows, sampled: Array, key: PRNGKeyArray
    ) -> dict[str, Scalar]:
        stop = own.train[1]
        block = self.block(shared, own.fitted, sampled, stop, self.block_days)
        block = dataclasses.replace(block, present=block.present & own.fitted.trainable[None])
        labels = _rows(shared.labels, sampled, stop, self.block_days, np.nan)
        terms: dict[str, Scalar] = self.model.apply(  # type: ignore[assignment]
            {"params": weights.params},
            block,
            jnp.nan_to_num(labels),
            weights.epoch,
            method="losses",
            rngs={"noise": key},
        )
        return terms

    def validate(self, weights: Weights, shared: Panel, own: Windows) -> Scalar:
        """The mean daily correlation of the scores with the labels."""
        scores = self.score(shared, weights, own.fitted, own.validation, self.validation_days)
        start, stop = own.validation
        labels = _rows(shared.labels, start, stop, self.validation_days, np.nan)
        present = _rows(shared.universe, start, stop, self.validation_days, False)
        daily = jax.vmap(masked.correlation)(scores, labels, where=present)
        return masked.mean(daily, present.any(1))

    def score(
        self, panel: Panel, weights: Weights, fitted: Fitted, span: Span, days: int
    ) -> Float[Array, "day stock"]:
        """Scores of `days` days from the span's start; meaningless beyond it and where absent."""
        blocks = -(-days // self.block_days)
        block_days = -(-days // blocks)

        def score_block(first: Array) -> Array:
            block = self.block(panel, fitted, first, span[1], block_days)
            return jnp.asarray(self.model.apply({"params": weights.params}, block, weights.epoch))

        scores = jax.lax.map(score_block, span[0] + block_days * jnp.arange(blocks))
        return scores.reshape(blocks * block_days, -1)[:days]

    def block(self, panel: Panel, fitted: Fitted, first: Array, stop: Array, days: int) -> Block:
        """`days` days from `first`, with their context. Nothing from `stop` on gets in."""
        oldest, rows = first - self.model.context, days + self.model.context
        returns = _rows(panel.returns, oldest, stop, rows, np.nan)
        return Block(
            features=fitted.scaling.apply(_rows(panel.features, oldest, stop, rows, np.nan)),
            jumps=fitted.jumps(returns),
            traded=~jnp.isnan(returns),
            present=_rows(panel.universe, first, stop, days, False),
            stock_ids=jnp.asarray(panel.stock_ids),
            mixture=fitted.mixture,
            edge_of=jnp.asarray(fitted.edge_of),
            edge_count=self.edge_count,
        )


def score_runs(
    model: Ranker, block_days: int, panel: Panel, runs: Sequence[tuple[Weights, Fitted, range]]
) -> list[Float[np.ndarray, "day stock"]]:
    """Each run's scores on its range of days, NaN outside the universe."""
    task = RankingTask(model, block_days, edge_count([fitted for _, fitted, _ in runs]))
    longest = max(len(days) for _, _, days in runs)
    placement = Placement(len(runs))
    score = placement.compile(functools.partial(task.score, days=longest))
    shared = placement.share(panel)
    results = []
    for wave in placement.waves(runs):
        stacked = placement.stack(
            [(weights, fitted, _span(days)) for weights, fitted, days in wave]
        )
        for scores, (_, _, days) in zip(
            unstack(score(shared, *stacked), len(wave)), wave, strict=True
        ):
            present, scores = panel.universe[days.start : days.stop], scores[: len(days)]
            if not np.isfinite(scores[present]).all():
                raise TrainingError("The model's scores are not finite, so none were written.")
            results.append(np.where(present, scores, np.nan))
    return results


def edge_count(fitted: Sequence[Fitted]) -> int:
    return max(1, *(int(phase.edge_of.max()) + 1 for phase in fitted))


def _span(days: range) -> Span:
    return np.array([days.start, days.stop], np.int32)


def _rows(array: np.ndarray, first: Array, stop: Array, count: int, fill: float) -> Array:
    """`count` days from `first`, with `fill` for those before the data and from `stop` on."""
    days = first + jnp.arange(count)
    inside = ((days >= 0) & (days < stop)).reshape(-1, *[1] * (array.ndim - 1))
    return jnp.where(inside, jnp.take(array, days, axis=0, mode="clip"), fill)
