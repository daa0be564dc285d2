"""The GRU cell for states with channels first."""

import jax
import jax.numpy as jnp

from jaxstock.ops.lanes import stored
from jaxstock.ops.lstm import Gates, State


@jax.custom_vjp
def gru_cell(drive: Gates, fed: Gates, state: State) -> State:
    """h' = z h + (1 − z) tanh(x_n + r u_n). Both projections hold r, z and n.

    Autodiff would have a scan save a dozen arrays a step, hence the explicit backward pass.
    """
    return _forward(drive, fed, state)[0]


def _forward(drive: Gates, fed: Gates, state: State) -> tuple[State, tuple]:
    split = 2 * len(state)
    gates = stored(0.5 + 0.5 * jnp.tanh(0.5 * (drive[:split] + fed[:split])))
    reset, keep = jnp.split(gates, 2)
    update = stored(jnp.tanh(drive[split:] + reset * fed[split:]))
    return update + keep * (state - update), (gates, update, fed[split:], state)


def _backward(residuals: tuple, cotangent: State) -> tuple[Gates, Gates, State]:
    (gates, update, fed, state), cotangent = residuals, stored(cotangent)
    reset, keep = jnp.split(gates, 2)
    d_update = stored(cotangent * (1 - keep) * (1 - update**2))
    d_gates = stored(
        (d_update * fed * reset * (1 - reset), cotangent * (state - update) * keep * (1 - keep))
    )
    d_drive, d_fed = (jnp.concatenate([*d_gates, last]) for last in (d_update, d_update * reset))
    return stored((d_drive, d_fed, cotangent * keep))


gru_cell.defvjp(_forward, _backward)
