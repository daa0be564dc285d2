"""Timing a training loop with all cores at work, in jaxstock and in PyTorch.

PyTorch runs in processes of its own. A shared machine's speed drifts by a third within minutes, so
jaxstock is timed straight after PyTorch's best set-up, while those processes wait.
"""

import multiprocessing
import os
import statistics
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

import numpy as np

CORES = sorted(os.sched_getaffinity(0))
REPEATS = 3
TORCH_DAYS = 16  # for each process and repeat


def median_seconds(work):
    timings = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return statistics.median(timings)


def trainer_timer(task, settings, panel, own, runs=None):
    """A timer, in ms a day, of the product's own epoch; by default with one run on each core."""
    import jax

    from jaxstock.training.meter import Meter
    from jaxstock.training.trainer import Job, Trainer

    jobs = [Job("", np.int32([seed, 0]), own) for seed in range(runs or len(CORES))]
    trainer = Trainer.placed(task, settings, panel, jobs[0], len(jobs), Meter())
    placement = trainer.placement
    wave = next(placement.waves(jobs))
    arguments = (placement.share(panel), *placement.stack([(job.own, job.seed) for job in wave]))
    state = trainer.start(*arguments)
    days = len(wave) * settings.steps_per_epoch * settings.block_days

    def epoch():
        jax.block_until_ready(trainer.advance(*arguments, state))

    epoch()
    return lambda: 1e3 * median_seconds(epoch) / days


def side_by_side(timers, set_up, data, variants):
    """Milliseconds a day for each of jaxstock's `timers`, and for each set-up of PyTorch.

    `set_up(data, **variant)` gives a model, a function that yields losses, and how many
    days those cover.
    """
    layouts = {"one process per core": [[core] for core in CORES], "one process": [CORES]}
    # Read when a process starts. Without it, page faults take much of PyTorch's time.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**30), MALLOC_TRIM_THRESHOLD_=str(2**32))
    context, ours, pytorch = multiprocessing.get_context("spawn"), {}, {}
    for layout, groups in layouts.items():
        with context.Manager() as manager, ProcessPoolExecutor(len(groups), context) as pool:
            barrier, timings = manager.Barrier(len(groups) + 1), manager.Queue()
            shared = (set_up, data, variants, barrier, timings)
            for cores in groups:
                pool.submit(_time_variants, cores, *shared)
            for variant in variants:
                barrier.wait()
                name = ", ".join([*(f"{key}={value}" for key, value in variant.items()), layout])
                pytorch[name] = 1e3 / sum(timings.get() for _ in groups)
                print(f"  PyTorch, {name}: {pytorch[name]:.2f} ms/day", flush=True)
                if pytorch[name] == min(pytorch.values()):
                    ours = {preset: timer() for preset, timer in timers.items()}
                barrier.wait()
    return ours, pytorch


def torch_trainer(model, losses):
    import torch

    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.Adam(trained, fused=True)

    def train():
        for loss in losses():
            loss.backward()
            torch.nn.utils.clip_grad_norm_(trained, 1.0)
            optimiser.step()
            optimiser.zero_grad()
        return loss.item()  # which waits for a GPU

    return train


def floor_ms(set_up, data, variants):
    """The least time a day that the network's matrix products need, at this machine's best rate."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_floor_ms, set_up, data, variants).result()


def _floor_ms(set_up, data, variants):
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    def operations(variant):
        _, losses, days = set_up(data, **variant)
        # Fused kernels would hide their products from the counter.
        with (
            FlopCounterMode(display=False) as counter,
            sdpa_kernel(SDPBackend.MATH),
            torch.backends.mkldnn.flags(False, allow_tf32=None),
        ):
            for loss in losses():
                loss.backward()
        return counter.get_total_flops() / days

    square = np.ones((2048, 2048), np.float32)
    rate = max(2 * 2048**3 / median_seconds(lambda: square @ square) for _ in range(3))
    return 1e3 * min(operations(variant) for variant in variants if not variant["compiled"]) / rate


def _time_variants(cores, set_up, data, variants, barrier, timings):
    os.sched_setaffinity(0, cores)
    import torch

    torch.set_num_threads(len(cores))
    torch.set_flush_denormal(True)
    torch.manual_seed(0)

    def time_variant(variant):
        torch.compiler.reset()
        model, losses, days = set_up(data, **variant)
        train = torch_trainer(model, losses)
        train()  # compiles and warms up
        barrier.wait()  # the processes are timed together, as they would run
        timings.put(days / median_seconds(train))
        barrier.wait()

    try:
        for variant in variants:
            time_variant(variant)
    except Exception:
        traceback.print_exc()
        barrier.abort()  # or the other processes would wait for ever
