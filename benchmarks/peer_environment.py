"""The peers' own virtual environment, which they need since pyqlib does not run on pandas 3."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

import platformdirs

PEERS = ("pyqlib==0.9.7", "pandas<3", "pyarrow", "psutil")  # pyqlib's kept runs are keyed by these
_PACKAGES = (*PEERS, "cvxportfolio==1.5.1", "ecos")

_KEY = hashlib.sha256(repr((_PACKAGES, sys.version_info[:2])).encode()).hexdigest()[:8]
CACHED = platformdirs.user_cache_path("jaxstock") / f"peers-{_KEY}"
_FINISHED = CACHED / "finished"


def python_of(environment):
    return Path(environment).absolute() / "bin" / "python"


def existing():
    """The environment that JAXSTOCK_PEERS names, or else the cached one if it has been made."""
    return os.environ.get("JAXSTOCK_PEERS") or (CACHED if _FINISHED.exists() else None)


def installed():
    if found := existing():
        return found
    print(f"Installing {', '.join(_PACKAGES)} in {CACHED}", file=sys.stderr)
    venv.create(CACHED, clear=True, symlinks=True, with_pip=True)
    subprocess.run([python_of(CACHED), "-m", "pip", "install", "--quiet", *_PACKAGES], check=True)
    _FINISHED.touch()
    return CACHED
