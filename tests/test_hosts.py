"""Two real processes on the loopback interface, with one device each."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import jaxstock

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def study(simulation, protocol, tmp_path_factory):
    """Nine runs, which two devices do not divide."""
    folder = tmp_path_factory.mktemp("hosts")
    simulation.bars.to_parquet(folder / "bars.parquet")
    settings = protocol | {
        "phases.count": 3,
        "train.seeds": 3,
        "train.steps_per_epoch": 40,
        "model.window": 4,
        "model.width": 4,
    }
    started = []

    def start(out, slurm=False, **changes):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        flags = [f"--config.{name}={value}" for name, value in (settings | changes).items()]
        for number in range(2):
            joining, variables = (
                [f"--coordinator=127.0.0.1:{port}", "--processes=2", f"--process-id={number}"],
                {},
            )
            if slurm:
                joining = ["--slurm"]
                variables = {
                    "SLURM_JOB_ID": "1",
                    "SLURM_STEP_NODELIST": "127.0.0.1",
                    "SLURM_NTASKS": "2",
                }
                variables |= {"SLURM_PROCID": str(number), "SLURM_LOCALID": str(number)}
                variables |= {
                    "JAX_COORDINATOR_PORT": str(port),
                    "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}",
                }
            command = [
                sys.executable,
                "-m",
                "jaxstock",
                "train",
                "--config=rsr_i",
                "--cores=1",
                f"--data={folder / 'bars.parquet'}",
                f"--out={out}",
            ]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            started.append(
                subprocess.Popen(
                    [*command, *flags, *joining], cwd=ROOT, env=os.environ | variables, **pipes
                )
            )
        return started[-2:]

    yield start, jaxstock.train("rsr_i", simulation.bars, folder / "alone", overrides=settings)
    for process in started:
        process.kill()


def finish(pair):
    outputs = [process.communicate(timeout=300)[0] for process in pair]
    return [process.returncode for process in pair], outputs


def test_two_processes_give_what_one_does_even_if_one_is_killed(study, tmp_path):
    start, alone = study
    leader, other = start(tmp_path)
    while len(list(tmp_path.glob("checkpoints/*/seed_?"))) < 3:
        assert leader.poll() is None, leader.stdout.read()
        time.sleep(0.005)
    other.kill()
    assert finish([leader, other])[0][0] != 0
    assert 3 <= len(list(tmp_path.glob("checkpoints/*/seed_?"))) < 9

    statuses, (told, silent) = finish(start(tmp_path, slurm=True))
    assert statuses == [0, 0], told + silent
    assert "already holds" in told
    assert "Report:" in told and "Report:" not in silent
    pd.testing.assert_frame_equal(
        jaxstock.load_run(tmp_path).predictions, alone.predictions, rtol=0, atol=1e-4
    )

    statuses, (told, _) = finish(start(tmp_path, **{"train.epochs": 1}))
    assert (statuses, "other settings or data" in told) == ([2, 2], True)
