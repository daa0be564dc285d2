"""Spreading independent runs over devices."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
import platformdirs
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxstock.training.meter import Meter

Item = TypeVar("Item")

_RUNS_PER_ACCELERATOR = 16
_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,  # ignored by processors without AVX-512
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",  # each core has its own run
    # This pass would remove the barriers of `ops.lanes.stored` before they have had their effect.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}


def configure_devices(count: int | None = None) -> None:
    """Makes each CPU core, or `count` of them, a JAX device, so that each trains its own run.

    Call it before the first JAX operation.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    jax.config.update("jax_num_cpu_devices", count or cores or 1)


def cache_compilation(folder: str | Path | None = None) -> None:
    """Keeps compiled programs on disk, by default in the user's cache, for later processes.

    A folder that JAX has been given already, as by JAX_COMPILATION_CACHE_DIR, stays.
    """
    folder = folder or jax.config.values["jax_compilation_cache_dir"]
    folder = folder or platformdirs.user_cache_path("jaxstock") / "compiled"
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


class Placement:
    """Runs go through in waves: one on each CPU device, or several vmapped on an accelerator."""

    def __init__(
        self, runs: int, devices: Sequence[Any] | None = None, per_device: int | None = None
    ) -> None:
        devices = (devices or jax.devices())[:runs]
        self._on_cpu = devices[0].platform == "cpu"
        at_most = per_device or (1 if self._on_cpu else _RUNS_PER_ACCELERATOR)
        waves = -(-runs // (at_most * len(devices)))
        self.per_device = -(-runs // (waves * len(devices)))
        self.wave_size = self.per_device * len(devices)
        self._mesh = Mesh(np.array(devices), ("runs",))

    def waves(self, runs: Sequence[Item]) -> Iterator[Sequence[Item]]:
        for start in range(0, len(runs), self.wave_size):
            yield runs[start : start + self.wave_size]

    def share(self, tree: Item) -> Item:
        """The same arrays on every device."""
        return jax.device_put(tree, NamedSharding(self._mesh, PartitionSpec()))

    def stack(self, wave: Sequence[Item]) -> Item:
        """One tree with a leading axis of runs. Copies of the last run fill a short wave."""
        full = [*wave, *[wave[-1]] * (self.wave_size - len(wave))]
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *full)
        return jax.device_put(stacked, NamedSharding(self._mesh, PartitionSpec("runs")))

    def compile(
        self, function: Callable[..., Any], meter: Meter | None = None
    ) -> Callable[..., Any]:
        """Lifts `function(shared, *arguments)` for one run to stacked arguments and results."""

        def on_device(shared: Any, arguments: Any) -> Any:
            if self.per_device > 1:
                return jax.vmap(lambda own: function(shared, *own))(arguments)
            result = function(shared, *jax.tree.map(lambda leaf: leaf[0], arguments))
            return jax.tree.map(lambda leaf: leaf[None], result)

        # With `check_vma`, the gradient of anything shared would be summed across the runs.
        sharded = jax.shard_map(
            on_device,
            mesh=self._mesh,
            in_specs=(PartitionSpec(), PartitionSpec("runs")),
            out_specs=PartitionSpec("runs"),
            check_vma=False,
        )
        jitted = jax.jit(sharded, compiler_options=_CPU_OPTIONS if self._on_cpu else None)
        compiled, meter = None, meter or Meter()

        def call(shared: Any, *arguments: Any) -> Any:
            nonlocal compiled
            if compiled is None:
                compiled = jitted.lower(shared, arguments).compile()
                if sizes := compiled.memory_analysis():
                    parts = ("argument", "output", "temp")
                    meter.device_bytes = sum(
                        getattr(sizes, f"{part}_size_in_bytes") for part in parts
                    )
            with meter.timing():
                return jax.block_until_ready(compiled(shared, arguments))

        return call


def unstack(stacked: Item, count: int) -> list[Item]:
    """The first `count` runs of a stacked tree, as NumPy arrays."""
    on_host = jax.device_get(stacked)
    return [jax.tree.map(lambda leaf, run=run: leaf[run, ...], on_host) for run in range(count)]


def map_runs(
    function: Callable[..., Item], shared: Any, runs: Sequence[tuple], meter: Meter | None = None
) -> list[Item]:
    """`function(shared, *run)` for each run, spread over the devices."""
    placement = Placement(len(runs))
    compiled, shared = placement.compile(function, meter), placement.share(shared)
    waves = placement.waves(runs)
    return [
        one
        for wave in waves
        for one in unstack(compiled(shared, *placement.stack(wave)), len(wave))
    ]
