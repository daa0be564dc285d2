"""The LSTM cell for states with channels first, and the LSTM over packed sequences."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxstock.ops.lanes import repeated_product, stored

State = Float[Array, "width lane"]
Gates = Float[Array, "gates*width lane"]
Pair = tuple[State, State]  # the output and the memory


@jax.custom_vjp
def lstm_cell(gates: Gates, memory: State, previous: State | None = None) -> Pair:
    """c' = σ(b) c + σ(a) tanh(u) and h' = σ(o) tanh(c'), where `gates` holds a, b, o and u.

    With `previous`, it is CGM's (5)-(6): a fifth gate ρ adds σ(ρ) h⁻ to the memory. Autodiff
    would have a scan save a dozen arrays a step, hence the explicit backward pass.
    """
    return _forward(gates, memory, previous)[0]


def _forward(gates: Gates, memory: State, previous: State | None) -> tuple[Pair, tuple]:
    # σ(x) = (1 + tanh(x / 2)) / 2, so one loop activates all the gates.
    slope = np.where(np.arange(len(gates)) // len(memory) == 3, 1, 0.5)[:, None]
    active = stored(slope * jnp.tanh(slope * gates) + (1 - slope))
    write, keep, read, update, *carry = jnp.split(active, len(gates) // len(memory))
    new_memory = keep * memory + write * update
    if previous is not None:
        new_memory += carry[0] * previous
    new_memory = stored(new_memory)
    squashed = stored(jnp.tanh(new_memory))
    return (read * squashed, new_memory), (active, memory, previous, squashed)


def _backward(residuals: tuple, cotangents: Pair) -> tuple[Gates, State, State | None]:
    (active, memory, previous, squashed), (d_output, d_memory) = residuals, stored(cotangents)
    write, keep, read, update, *carry = jnp.split(active, len(active) // len(memory))
    d_memory = stored(d_memory + d_output * read * (1 - squashed**2))
    d_gates = [
        d_memory * update * write * (1 - write),
        d_memory * memory * keep * (1 - keep),
        d_output * squashed * read * (1 - read),
        d_memory * write * (1 - update**2),
        *(d_memory * previous * gate * (1 - gate) for gate in carry),
    ]
    d_previous = None if previous is None else d_memory * carry[0]
    return stored((jnp.concatenate(d_gates), d_memory * keep, d_previous))


lstm_cell.defvjp(_forward, _backward)


def lstm(
    drives: Float[Array, "step 4*width lane"],
    recurrent: Float[Array, "width 4*width"],
    starts: Bool[Array, "step lane"] | None = None,
) -> Float[Array, "step width lane"]:
    """`drives` are the inputs, already projected on the gates.

    A lane may hold several sequences end to end: the state is cleared where `starts` holds.
    """

    feed_back = repeated_product(recurrent.T)

    def step(state: Pair, inputs: tuple) -> tuple[Pair, State]:
        (output, memory), (drive, kept) = state, inputs
        if kept is not None:
            output, memory = output * kept, memory * kept
        output, memory = lstm_cell(drive + feed_back(output), memory)
        return (output, memory), output

    empty = jnp.zeros((len(recurrent), drives.shape[2]))
    kept = None if starts is None else 1 - starts[:, None].astype(drives.dtype)
    return jax.lax.scan(step, (empty, empty), (drives, kept))[1]
