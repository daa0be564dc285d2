"""Recurrent layers over [step, feature, stock] sequences. Equation numbers are CGM's."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxstock.models.layers import kernel_init, project
from jaxstock.ops.graph import Aggregator
from jaxstock.ops.lanes import repeated_product
from jaxstock.ops.lstm import State, lstm, lstm_cell

Sequences = Float[Array, "step feature stock"]


def gate_bias(module: nn.Module, name: str, gates: int, width: int) -> Float[Array, " gate"]:
    """Starts the forget gate open, and a graph-LSTM's fifth gate, which adds to it, shut."""
    start = jnp.repeat(jnp.array([0.0, 1, 0, 0, -2][:gates]), width)
    return module.param(name, lambda _: start)


def drive(inputs: Sequences, kernel: Float[Array, "feature gate"], bias: Array) -> Sequences:
    """Every step's input projected on the gates, ahead of the scan."""
    return project(inputs.swapaxes(0, 1), kernel, bias).swapaxes(0, 1)


class Lstm(nn.Module):
    width: int
    layers: int = 1

    @nn.compact
    def __call__(self, inputs: Sequences) -> State:
        """The top layer's last state."""
        for layer in range(self.layers):
            kernel = self.param(f"input_{layer}", kernel_init, (inputs.shape[1], 4 * self.width))
            recurrent = self.param(f"recurrent_{layer}", kernel_init, (self.width, 4 * self.width))
            bias = gate_bias(self, f"bias_{layer}", 4, self.width)
            inputs = lstm(drive(inputs, kernel, bias), recurrent)
        return inputs[-1]


def relation_kernel(module: nn.Module, name: str, width: int, relations: int) -> Array:
    """W_h and each W_r of equation (3), with the columns in the order that an aggregator reads."""
    own, others = jnp.split(
        module.param(name, kernel_init, (width, (relations + 1) * width)), [width], 1
    )
    return jnp.hstack(
        [own, others.reshape(width, relations, width).swapaxes(1, 2).reshape(width, -1)]
    )


def relational_aggregation(mixed: Array, width: int, aggregate: Aggregator) -> State:
    """Equation (3), σ(Σ_r Â_r H W_r + H W_h), from H projected on a `relation_kernel`."""
    own, messages = jnp.split(mixed, [width])
    return nn.sigmoid(own + aggregate(messages.reshape(width, -1, mixed.shape[1])))


class GraphLstm(nn.Module):
    """Equations (3)-(6)."""

    relations: int
    layers: int = 1

    @nn.compact
    def __call__(self, inputs: Sequences, start: State, aggregate: Aggregator) -> State:
        width, parts = len(start), self.relations + 1

        def weights(layer: int) -> tuple[Callable, Callable, Array | None]:
            def kernel(name: str, rows: int, columns: int) -> Array:
                return self.param(f"{name}_{layer}", kernel_init, (rows, columns * width))

            # In layer 0, h is h⁻, so one map serves both.
            previous = kernel("previous", width, 5) if layer else None
            relations = relation_kernel(self, f"relations_{layer}", width, self.relations)
            own = jnp.hstack([relations, kernel("state", width, 5)])
            bias = gate_bias(self, f"bias_{layer}", 5, width)
            fed = [kernel("neighbours", width, 5), kernel("input", inputs.shape[1], 5), bias[None]]
            return repeated_product(own.T), repeated_product(jnp.vstack(fed).T), previous

        kernels = [weights(layer) for layer in range(self.layers)]
        # A bar has few features and the gates many. Projecting them ahead of the scan
        # would move far more memory than it costs to stack them, and the bias's 1, under ξ.
        inputs = jnp.pad(inputs, ((0, 0), (0, 1), (0, 0)), constant_values=1)

        def step(state: tuple[State, State], bar: Array) -> tuple[tuple[State, State], None]:
            (output, memory), previous = state, state[0]
            for own, fed, earlier in kernels:
                mixed, gates = jnp.split(own(output), [parts * width])
                xi = relational_aggregation(mixed, width, aggregate)
                gates += fed(jnp.concatenate([xi, bar]))
                if earlier is not None:
                    gates += earlier.T @ previous
                output, memory = lstm_cell(gates, memory, previous)
            return (output, memory), None

        return jax.lax.scan(step, (start, start), inputs)[0][0]
