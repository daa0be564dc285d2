import json
import logging
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from jaxstock.cli import main
from jaxstock.commands import evening, research
from jaxstock.errors import caution, require
from jaxstock.report.tables import Page, TextTable
from jaxstock.report.terminal import print_page

ROOT = Path(__file__).parents[1]


def python(*arguments, cwd=ROOT):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def test_train_then_predict_on_the_simulated_market(small, tmp_path):
    settings = small | {"simulation.stocks": 32, "simulation.months": 24}
    flags = [f"--config.{name}={value}" for name, value in settings.items()]
    config = ROOT / "configs" / "levyhyper.py"
    trained = python(ROOT / "bin" / "train", "--config", config, *flags, cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    assert "SIMULATED" in trained.stdout
    assert "left" in trained.stderr
    [folder] = (tmp_path / "runs").iterdir()
    assert json.loads((folder / "metrics.json").read_text())["simulated"]
    assert "This market is simulated" in (folder / "report.html").read_text("utf-8")

    predicted = python("-m", "jaxstock", "predict", folder, "--out", tmp_path / "scores.csv")
    assert predicted.returncode == 0, predicted.stderr
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert set(scores["date"]) == {"2024-12-31"}
    assert scores["simulated"].all()
    assert scores["ticker"][0] in predicted.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--data", "nowhere.csv"], "nowhere.csv: no such file"),
        (["train", "--config.train.epocs", "3"], "Did you mean train.epochs?"),
        (["train", "--config.simulation.months=20"], "one phase needs 36"),
        (["train", "--seeds=3"], "no option --seeds"),
        (["predict", "docs"], "docs is not a run folder"),
    ],
)
def test_a_mistake_gives_one_line_and_status_2(arguments, message):
    result = python("-m", "jaxstock", *arguments)
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert message in line


def test_help_does_not_import_jax():
    result = python("-X", "importtime", "-m", "jaxstock", "train", "--help")
    assert "--config" in result.stdout
    assert "jax" not in {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def test_importing_the_api_changes_no_jax_setting_and_starts_no_device():
    script = (
        "import jax; before = dict(jax.config.values); import jaxstock.api\n"
        "assert all(jax.config.values[name] == value for name, value in before.items())\n"
        "jaxstock.configure_devices(3); print(jax.device_count('cpu'))"
    )
    assert python("-c", script).stdout.strip() == "3"


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        ("predict", ["result", "Note: routine", "", "Warning: grave"]),
        ("train", ["Warning: grave", "Note: routine", "result", "", "Warning: grave"]),
    ],
)
def test_warnings_come_last_and_apart(command, lines, monkeypatch, capsys):
    def act(options):
        for note in (caution("grave"), "routine", "routine"):
            logging.getLogger("jaxstock.runs").warning(note)
        print("result", file=sys.stderr)

    monkeypatch.setattr(evening if command == "predict" else research, command, act)
    assert main([command, "run"] if command == "predict" else [command]) == 0
    assert capsys.readouterr().err.splitlines() == lines


def test_no_control_code_reaches_the_terminal(monkeypatch, capsys):
    name = "A\x1b[2J\x9b\r\x07\u202e\udcffé"

    def act(options):
        print_page(Page(name, name, {"": TextTable(name, [name], [[name]])}), Path(name) / name)
        logging.getLogger("jaxstock.runs").warning(caution(name))
        require(False, name)

    monkeypatch.setattr(research, "train", act)
    assert main(["train"]) == 2
    with pytest.raises(SystemExit):
        main(["predict", "run", name])
    printed = "".join(capsys.readouterr())
    assert printed.replace("\n", "").isprintable()
    assert printed.count(r"A\x1b[2J\x9b\r\x07\u202e\udcffé") == 12
