"""Training throughput of both LévyHyper presets beside the best PyTorch, on this machine's CPU.

    python benchmarks/speed.py --json speed.json

A figure is wall-clock milliseconds for each market day trained on, with all cores at work:
slicing the batch, forward, backward, clipping and the Adam update. Compilation is left out.
"""

import argparse
import dataclasses
import itertools
import json
import multiprocessing
import os
import platform
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

CORES = sorted(os.sched_getaffinity(0))
REPEATS = 5
TORCH_DAYS = 16  # for each process and repeat
# Fused attention or matrix products; eager or compiled; days in a batch.
TORCH_VARIANTS = list(itertools.product((True, False), (False, True), (1, 8)))


def median_seconds(work):
    work()  # compiles and warms up
    timings = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        timings.append(time.perf_counter() - start)
    return statistics.median(timings)


def time_jaxstock(stocks):
    """Times the product's own compiled epoch, with one run on each core."""
    import jax

    import jaxstock
    from jaxstock.config import Settings
    from jaxstock.data.fitted import fit_window
    from jaxstock.data.panel import build_panel
    from jaxstock.data.phases import make_phases
    from jaxstock.training.placement import Placement
    from jaxstock.training.ranking import RankingTask, Windows
    from jaxstock.training.trainer import Trainer

    jax.config.update("jax_platforms", "cpu")
    jaxstock.configure_devices()
    market = jaxstock.simulate(stocks=stocks, months=48).market()

    def time_preset(preset):
        settings = Settings.of(jaxstock.load_config(preset).to_dict())
        panel = build_panel(market, settings.data)
        phase = make_phases(market.dates, settings.phases, settings.data.horizon)[-1]
        own = Windows.of(phase, fit_window(market, panel, phase.train, settings.data))
        task = RankingTask.of(settings.model, settings.train.block_days, [own])
        # PyTorch validates nothing here, so the epoch validates as little as it can.
        task = dataclasses.replace(task, validation_days=1)
        placement = Placement(len(CORES))
        trainer = Trainer(task, settings.train, placement)
        runs = placement.stack([(own, np.int32([seed, 0])) for seed in range(len(CORES))])
        arguments = (placement.share(panel), *runs)
        state = trainer.start(*arguments)
        seconds = median_seconds(lambda: jax.block_until_ready(trainer.advance(*arguments, state)))
        days = len(CORES) * settings.train.steps_per_epoch * settings.train.block_days
        return 1e3 * seconds / days

    return {preset: time_preset(preset) for preset in ("levyhyper_paper", "levyhyper")}


def time_torch(stocks, cores, barrier):
    """Seconds for `TORCH_DAYS` days of each variant, in step with the other processes."""
    os.sched_setaffinity(0, cores)
    import torch
    from torch_levyhyper import LevyHyper, Windows

    torch.set_num_threads(len(cores))
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    features, labels = torch.randn(stocks, 500, 16), 0.03 * torch.randn(500, stocks)
    jumps = 2 * torch.randn(stocks, 500) * (torch.rand(stocks, 500) < 0.05)
    present = torch.ones(stocks, 500, dtype=torch.bool)
    stock = np.arange(stocks)
    predefined = np.hstack([np.eye(11)[stock % 11], np.eye(20)[stock % 20]])
    mixture = [np.full(5, 0.2), np.linspace(-3, 3, 5), np.ones(5)]

    def time_variant(fused, compiled, batch):
        torch.compiler.reset()
        model = LevyHyper(16, predefined, mixture, fused_attention=fused)
        optimiser = torch.optim.Adam(model.parameters(), fused=True)
        forward = torch.compile(model, dynamic=False) if compiled else model

        def train():
            for days in torch.randint(20, 500, (TORCH_DAYS // batch, batch)):
                windows = [
                    torch.stack([series[:, day - 19 : day + 1] for day in days.tolist()])
                    for series in (features, jumps, present)
                ]
                optimiser.zero_grad()
                inputs = Windows(*windows, present.T[days], labels[days])
                forward(inputs, torch.tensor(0.5))[1].backward()
                torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                optimiser.step()

        train()
        barrier.wait()
        seconds = median_seconds(train)
        barrier.wait()
        return seconds

    try:
        return [time_variant(*variant) for variant in TORCH_VARIANTS]
    finally:
        if sys.exception():
            barrier.abort()  # or the other processes would wait for ever


def in_processes(function, calls):
    with ProcessPoolExecutor(len(calls), multiprocessing.get_context("spawn")) as pool:
        return [future.result() for future in [pool.submit(function, *call) for call in calls]]


def time_pytorch(stocks):
    # Keeps freed blocks in the heap. Without this, page faults take much of PyTorch's time.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**30), MALLOC_TRIM_THRESHOLD_=str(2**32))
    layouts = {"one process per core": [[core] for core in CORES], "one process": [CORES]}
    results = {}
    with multiprocessing.Manager() as manager:
        for layout, groups in layouts.items():
            barrier = manager.Barrier(len(groups))
            seconds = np.array(in_processes(time_torch, [(stocks, g, barrier) for g in groups]))
            for (fused, compiled, batch), taken in zip(TORCH_VARIANTS, seconds.T, strict=True):
                mode, attention = "compiled" if compiled else "eager", "fused" if fused else "plain"
                name = f"{mode}, {attention} attention, batch {batch}, {layout}"
                results[name] = 1e3 / (TORCH_DAYS / taken).sum()
                print(f"PyTorch, {name}: {results[name]:.2f} ms/day", flush=True)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stocks", type=int, default=463)
    parser.add_argument("--json", type=Path, help="where to write the figures")
    options = parser.parse_args()

    [ours] = in_processes(time_jaxstock, [(options.stocks,)])
    pytorch = time_pytorch(options.stocks)
    best = min(pytorch, key=pytorch.get)
    print(f"\nBest PyTorch ({best}): {pytorch[best]:.2f} ms/day")
    for preset, taken in ours.items():
        print(f"{preset}: {taken:.2f} ms/day, {pytorch[best] / taken:.1f}× as fast")
    if options.json:
        results = {
            "paper_vs_pytorch": pytorch[best] / ours["levyhyper_paper"],
            "default_vs_pytorch": pytorch[best] / ours["levyhyper"],
            "ms_per_day": {"jaxstock": ours, "pytorch": pytorch},
            "stocks": options.stocks,
            "machine": {"cores": len(CORES), "architecture": platform.machine()},
            "versions": {package: version(package) for package in ("jax", "torch")},
        }
        options.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
