"""What a ranking model is given, and what it supplies."""

import flax.linen as nn
from flax import struct
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxstock.ops.mixture import Mixture


@struct.dataclass
class Block:
    """Consecutive days to score. The rows are the model's `context` earlier days, then those."""

    features: Float[Array, "row feature stock"]  # scaled; zero where unknown
    jumps: Float[Array, "row stock"]  # signed, in units of the threshold; zero if none
    traded: Bool[Array, "row stock"]
    present: Bool[Array, "day stock"]  # the stocks to score
    stock_ids: UInt32[Array, " stock"]
    mixture: Mixture
    edge_of: Int[Array, "slot stock"]  # predefined hyperedges; -1 is an empty slot
    edge_count: int = struct.field(pytree_node=False)


class Ranker(nn.Module):
    """A model that scores every present stock on each day of a block.

    Its fields are the `model` section of a config. A day's scores may depend on that day's
    present stocks and on the `context` days before it, and on nothing else.
    """

    @property
    def context(self) -> int:
        raise NotImplementedError

    def __call__(self, block: Block, epoch: Int[Array, ""]) -> Float[Array, "day stock"]:
        """Scores without noise. `epoch`, counted from 1, is the one that the weights are from."""
        raise NotImplementedError

    def losses(
        self, block: Block, labels: Float[Array, "day stock"], epoch: Int[Array, ""]
    ) -> dict[str, Float[Array, ""]]:
        """Weighted terms, which the trainer adds up. May draw from the `noise` random stream."""
        raise NotImplementedError
