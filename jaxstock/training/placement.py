"""Spreading independent runs over devices."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
import platformdirs
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxstock.training import hosts
from jaxstock.training.meter import Meter

Item = TypeVar("Item")

_CACHE_BYTES = 2**30
_MEMORY_SHARE = 0.6  # the rest allows for fragmentation, and for vmap changing the program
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
    if not folder:
        folder = platformdirs.user_cache_path("jaxstock") / "compiled"
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
        # JAX stamps an entry after writing it. One that a kill or a full disk left
        # unstamped may be cut short, and would make every later write fail.
        for entry in folder.glob("*-cache"):
            if not entry.with_name(entry.name.removesuffix("cache") + "atime").exists():
                entry.unlink(missing_ok=True)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def free_bytes() -> int | None:
    """What JAX may use of the smallest accelerator's memory; None on the CPU."""
    if jax.default_backend() == "cpu":
        return None
    limits = [(device.memory_stats() or {}).get("bytes_limit", 0) for device in jax.local_devices()]
    return 2**20 * int(hosts.gather(np.array([min(limits) // 2**20], np.int32)).min())


class Placement:
    """Runs go through in waves: one on each CPU device, or several vmapped on an accelerator."""

    def __init__(
        self, runs: int, devices: Sequence[Any] | None = None, per_device: int = 1
    ) -> None:
        """A device takes at most `per_device` runs at once."""
        # Every process must have a part in the program, even if it is a copy of another's run.
        devices = devices or (jax.devices() if hosts.are_several() else jax.devices()[:runs])
        self._on_cpu = devices[0].platform == "cpu"
        waves = -(-runs // (per_device * len(devices)))
        self.per_device = -(-runs // (waves * len(devices)))
        self.wave_size = self.per_device * len(devices)
        self._mesh = Mesh(np.array(devices), ("runs",))

    @classmethod
    def fitting(
        cls, runs: int, function: Callable[..., Any], shared: Any, *arguments: Any
    ) -> "Placement":
        """With as many runs of `function(shared, *arguments)` as an accelerator has memory for."""
        free = free_bytes()
        if free is None or runs <= len(jax.devices()):
            return cls(runs)
        sizes = (
            jax.jit(function)
            .lower(*jax.eval_shape(lambda *inputs: inputs, shared, *arguments))
            .compile()
            .memory_analysis()
        )
        assert sizes is not None
        common = sum(leaf.nbytes for leaf in jax.tree.leaves(shared))
        own = (
            sizes.temp_size_in_bytes
            + sizes.output_size_in_bytes
            + max(sizes.argument_size_in_bytes - common, 0)
        )
        return cls(runs, per_device=max(int((_MEMORY_SHARE * free - common) // max(own, 1)), 1))

    def waves(self, runs: Sequence[Item]) -> Iterator[Sequence[Item]]:
        for start in range(0, len(runs), self.wave_size):
            yield runs[start : start + self.wave_size]

    def share(self, tree: Item) -> Item:
        """The same arrays on every device."""
        return self._put(tree, PartitionSpec())

    def stack(self, wave: Sequence[Item]) -> Item:
        """One tree with a leading axis of runs. Copies of the last run fill a short wave."""
        full = [*wave, *[wave[-1]] * (self.wave_size - len(wave))]
        return self._put(
            jax.tree.map(lambda *leaves: np.stack(leaves), *full), PartitionSpec("runs")
        )

    def _put(self, tree: Item, spec: PartitionSpec) -> Item:
        """Each process has all the arrays, and gives its own devices their part."""
        sharding = NamedSharding(self._mesh, spec)

        def put(leaf: Any) -> jax.Array:
            array = np.asarray(leaf)
            return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

        return jax.tree.map(put, tree)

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
    on_host = hosts.gather(stacked)
    return [jax.tree.map(lambda leaf, run=run: leaf[run, ...], on_host) for run in range(count)]


def map_runs(
    function: Callable[..., Item], shared: Any, runs: Sequence[tuple], meter: Meter | None = None
) -> list[Item]:
    """`function(shared, *run)` for each run, spread over the devices."""
    placement = Placement.fitting(len(runs), function, shared, *runs[0])
    compiled, shared = placement.compile(function, meter), placement.share(shared)
    waves = placement.waves(runs)
    return [
        one
        for wave in waves
        for one in unstack(compiled(shared, *placement.stack(wave)), len(wave))
    ]
