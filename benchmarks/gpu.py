"""Everything that a GPU should be held to, in one command.

    python benchmarks/gpu.py --data PATH/sp500 --json gpu.json

It times the ten-phase, five-seed study from an empty cache; times training beside `torch.compile`
with CUDA graphs; sees whether lower precision moves the metrics; and checks that the CPU and the
GPU agree and that run folders move between them. `--platform cpu --quick` rehearses it anywhere.
"""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

QUICK = {
    "phases.count": 1,
    "train.seeds": 1,
    "train.epochs": 1,
    "train.steps_per_epoch": 2,
    "risk.enabled": False,
}
RUNS = 50  # ten phases of five seeds


def process(folder, platform, *arguments, **variables):
    """Each part has a process of its own, since JAX and PyTorch each want the whole card."""
    environment = (
        os.environ
        | {"JAX_PLATFORMS": platform, "JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}
        | variables
    )
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return time.perf_counter() - start, done.stdout


def studies(folder, options):
    data, platform = [f"--data={options.data}"] if options.data else [], options.platform
    full = QUICK if options.quick else {"train.seeds": 5, "phases.final": False}

    def train(name, platform, settings, **variables):
        flags = [f"--config.{setting}={value}" for setting, value in settings.items()]
        seconds, _ = process(
            folder,
            platform,
            "-m",
            "jaxstock",
            "train",
            f"--out={folder / name}",
            *data,
            *flags,
            **variables,
        )
        return {
            "seconds": seconds,
            "rank_ic": json.loads((folder / name / "metrics.json").read_text())["rank_ic"],
        }

    def scores(name, platform):
        out = folder / f"{name}_on_{platform}.parquet"
        process(folder, platform, "-m", "jaxstock", "predict", folder / name, *data, f"--out={out}")
        return pd.read_parquet(out).set_index("ticker")["score"]

    results = {"study": train("default", platform, full)}
    # JAX's precision named "bfloat16" is only its default, so the algorithm is named instead.
    for name, precision in (("highest", "highest"), ("bfloat16", "BF16_BF16_F32")):
        results[f"study_{name}"] = train(
            name, platform, full, JAX_DEFAULT_MATMUL_PRECISION=precision
        )
    for name, where in (("here", platform), ("cpu", "cpu")):
        train(name, where, QUICK)
    found = {
        (name, where): scores(name, where)
        for name in ("here", "cpu")
        for where in {platform, "cpu"}
    }

    def gap(first, second):
        return float((found[first] - found[second]).abs().max() / found[first].std())

    return results | {
        "largest_gap_in_stds": {
            "trained_on_each": gap(("here", platform), ("cpu", "cpu")),
            "folder_moved_to_cpu": gap(("here", platform), ("here", "cpu")),
            "folder_moved_from_cpu": gap(("cpu", "cpu"), ("cpu", platform)),
        }
    }


def jaxstock_ms(preset, stocks, runs):
    import speed
    import timing

    import jaxstock

    study = speed.plan(preset, jaxstock.simulate(stocks=stocks, months=48).bars)
    task, windows = study.prepare(study.phases)
    return timing.trainer_timer(
        dataclasses.replace(task, validation_days=1),
        study.settings.train,
        study.panel,
        *windows.values(),
        runs,
    )()


def pytorch_ms(preset, stocks, device):
    """The best of both forms of attention and, for the paper's network, of three batch sizes."""
    import speed
    import timing
    import torch

    torch.set_default_device(device)
    torch.set_float32_matmul_precision("high")
    compiled, best = device == "cuda" and "reduce-overhead", float("inf")
    for fused in (True, False):
        for batch in (
            (speed.BLOCK_DAYS,) if preset == "levyhyper" else (16, 64, 256) if compiled else (2,)
        ):
            torch.compiler.reset()
            if preset == "levyhyper":
                model, losses, days = speed.torch_sliding(stocks, fused, compiled)
            else:
                model, losses, days = speed.torch_levyhyper(stocks, fused, compiled, batch)
            train = timing.torch_trainer(model, losses)
            for _ in range(3):  # compiles, then records the CUDA graphs
                train()
            best = min(best, 1e3 * timing.median_seconds(train) / days)
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="default: a simulated market")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--platform", default="cuda", choices=("cuda", "cpu"))
    parser.add_argument(
        "--quick", action="store_true", help="tiny sizes, whose figures mean nothing"
    )
    parser.add_argument("--time", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    stocks, runs = (16, 1) if options.quick else (463, RUNS)
    if options.time:
        library, preset = options.time
        print(
            jaxstock_ms(preset, stocks, runs)
            if library == "jaxstock"
            else pytorch_ms(preset, stocks, options.platform)
        )
        return

    with tempfile.TemporaryDirectory() as name:
        results = {"platform": options.platform} | studies(Path(name), options)
        for preset in ("levyhyper_paper", "levyhyper"):
            ours, theirs = (
                float(
                    process(Path(name), options.platform, *sys.argv, "--time", library, preset)[1]
                )
                for library in ("jaxstock", "pytorch")
            )
            results[preset] = {"jaxstock_ms": ours, "pytorch_ms": theirs, "ratio": theirs / ours}
    print(text := json.dumps(results, indent=1))
    if options.json:
        options.json.write_text(text)


if __name__ == "__main__":
    main()
