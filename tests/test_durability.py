"""Real processes, stopped as users' are. The same command must then give the same result."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import jaxstock

ROOT = Path(__file__).parents[1]
# A limit on the size of files makes writes fail as a full disk does.
LAUNCH = """
import resource, signal, sys
from jaxstock.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))
sys.exit(main())
"""


@pytest.fixture(scope="module")
def study(simulation, protocol, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    simulation.bars.to_parquet(folder / "bars.parquet")
    settings = protocol | {
        "train.seeds": 6,
        "train.steps_per_epoch": 40,
        "model.window": 4,
        "model.width": 4,
    }
    flags = [f"--config.{name}={value}" for name, value in settings.items()]

    def start(out, largest_file=-1):
        command = [
            sys.executable,
            "-c",
            LAUNCH.format(largest_file),
            "train",
            "--config=rsr_i",
            f"--data={folder / 'bars.parquet'}",
        ]
        return subprocess.Popen(
            [*command, f"--out={out}", *flags],
            cwd=ROOT,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    assert finish(start(folder / "whole"))[0] == 0
    return start, jaxstock.load_run(folder / "whole")


def finish(process):
    errors = process.communicate(timeout=300)[1]
    assert "Traceback" not in errors, errors
    return process.returncode, errors


def wait_for(process, folder, pattern, count):
    while len(list(folder.glob(pattern))) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def test_ctrl_c_kill_and_a_full_disk_lose_nothing(study, tmp_path):
    (start, whole), saved = study, "checkpoints/*/seed_?"
    process = start(tmp_path)
    wait_for(process, tmp_path, saved, 1)
    process.send_signal(signal.SIGINT)
    assert finish(process)[0] == 130

    process = start(tmp_path)
    wait_for(
        process, tmp_path, "checkpoints/*/*", len(list(tmp_path.glob("checkpoints/*/*"))) + 2
    )  # amid a save
    os.kill(process.pid, signal.SIGSTOP)
    status, errors = finish(start(tmp_path))
    assert (status, "in use by another process" in errors) == (2, True)
    process.kill()
    assert finish(process)[0] == -signal.SIGKILL
    assert 1 < len(list(tmp_path.glob(saved))) < 12

    status, errors = finish(start(tmp_path, largest_file=500))
    assert (status, "could not be written" in errors, "checkpoints" in errors) == (2, True, True), (
        errors
    )
    status, errors = finish(start(tmp_path, largest_file=1_000_000))
    assert (status, "report.html could not be written" in errors) == (2, True)
    assert not [*tmp_path.glob("*report.html*"), *tmp_path.glob("metrics.json")]

    assert finish(start(tmp_path))[0] == 0
    resumed = jaxstock.load_run(tmp_path)
    pd.testing.assert_frame_equal(resumed.predictions, whole.predictions, check_exact=True)
    assert resumed.metrics == whole.metrics
