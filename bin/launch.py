"""Runs a module from this checkout, setting up .venv first if dependencies are missing."""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("jaxstock needs Python 3.11 or newer.")

import tomllib

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"


def launch(module, *arguments, extra=None):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"].get(extra, [])
    python = VENV / "bin" / "python"
    if not all(map(is_satisfied, requirements)):
        if Path(sys.prefix).resolve() != VENV.resolve():
            if not (VENV / "bin" / "pip").exists():
                set_up("-m", "venv", VENV)
            os.execv(python, [python, *sys.argv])
        print(f"Installing jaxstock's dependencies into {VENV}", file=sys.stderr)
        set_up(
            "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[{extra}]" if extra else ROOT
        )
    paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    os.execv(sys.executable, [sys.executable, "-m", module, *arguments])


def is_satisfied(requirement):
    name, _, minimum = requirement.partition(">=")
    try:
        return numbers(importlib.metadata.version(name)) >= numbers(minimum)
    except importlib.metadata.PackageNotFoundError:
        return False


def numbers(version):
    return [int(part) for part in re.findall(r"\d+", version)]


def set_up(*arguments):
    if subprocess.run([sys.executable, *arguments], stdout=sys.stderr, check=False).returncode:
        sys.exit(f"Setting up {VENV} failed; the messages above say why.")
