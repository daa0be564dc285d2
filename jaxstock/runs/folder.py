"""The run folder on disk. Everything in it is JSON, Parquet or arrays: nothing is executed."""

import contextlib
import dataclasses
import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
import pandas as pd

from jaxstock.errors import InputError, require
from jaxstock.io import files
from jaxstock.runs.interrupts import uninterrupted
from jaxstock.runs.manifest import FORMAT_VERSION, Manifest
from jaxstock.runs.migrations import migrate_checkpoint, migrate_config, migrate_manifest
from jaxstock.tasks.task import Fit
from jaxstock.training.trainer import Weights

_OVERHEAD_BYTES = 200_000
_MEND = "Delete it and repeat the training command, which makes only what is missing."


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path

    @contextlib.contextmanager
    def claim(self, config: dict[str, Any], manifest: Manifest) -> Iterator[None]:
        """Holds the folder for one study. One that holds the same study keeps its checkpoints."""
        if (self.path / "manifest.json").exists():
            self._read_manifest()
        else:
            ours = {self.path / files.LOCK, *self.path.glob(".manifest.json*.draft")}
            require(
                not self.path.is_file() and set(self.path.glob("*")) <= ours,
                f"{self.path} exists and is not a run folder. Choose another with --out.",
            )
        self.path.mkdir(parents=True, exist_ok=True)
        with files.locked(self.path):
            if any(self.path.glob("checkpoints/*/*")) or self.finished:
                self._require_same_study(config, manifest)
            else:
                self.write_manifest(manifest)
                self.write_json("config.json", config)
            yield

    def write_manifest(self, manifest: Manifest) -> None:
        self.write_json("manifest.json", manifest.model_dump(mode="json"))

    def refit(self, phase: int) -> "RunFolder":
        return RunFolder(self.path / "refits" / f"phase_{phase:02}")

    def refits(self) -> list["RunFolder"]:
        """Oldest first. One gets its name only when it is whole."""
        folders = map(RunFolder, self.path.glob("refits/phase_*/"))
        return sorted(folders, key=lambda folder: folder.manifest.newest_fit.phase)

    @property
    def finished(self) -> bool:
        return (self.path / "metrics.json").exists()

    @functools.cached_property
    def manifest(self) -> Manifest:
        """In today's format, whichever it was written in."""
        return self._read_manifest()

    def read_config(self) -> dict[str, Any]:
        config = self.read_json("config.json")
        require(
            "model" in config and config.keys() & {"data", "volume"},
            f"{self.path / 'config.json'} is damaged: parts of it are missing.",
        )
        return migrate_config(config, self.manifest.format_version)

    def read_json(self, name: str) -> dict[str, Any]:
        return files.read_json(self.path / name)

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        files.write_json(self.path / name, content)

    def has_table(self, name: str) -> bool:
        return (self.path / f"{name}.parquet").exists()

    def read_table(self, name: str) -> pd.DataFrame:
        path = self.path / f"{name}.parquet"
        try:
            return pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise InputError(f"{path} is missing or damaged. {_MEND}") from error

    def read_blend_weights(self) -> pd.DataFrame:
        """With a row for each phase and a column for each member of an ensemble."""
        return self.read_table("weights").pivot(index="phase", columns="member")["weight"]

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        with files.replacing(self.path / f"{name}.parquet") as draft:
            table.to_parquet(draft, index=False, compression="zstd")

    def checkpoint(self, task: str, phase: int, seed: int) -> Path:
        return self.path.resolve() / "checkpoints" / f"phase_{phase:02}" / f"{task}_{seed}"

    def save(self, checkpoint: Path, fit: Fit) -> None:
        tree = fit.weights._asdict() | {"history": fit.history, "prepared": _as_dicts(fit.prepared)}
        size = sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(tree)) + _OVERHEAD_BYTES
        try:
            # On a full disk Orbax's threads print pages of tracebacks, so first test for room.
            with tempfile.TemporaryFile(dir=self.path) as probe:
                probe.write(bytes(size))
            # They do so too if Python exits under them.
            with uninterrupted(), ocp.PyTreeCheckpointer() as checkpointer:
                checkpointer.save(checkpoint, tree)  # renamed when whole
        except (OSError, ValueError) as error:  # TensorStore's for a full disk is a ValueError
            raise OSError(f"{checkpoint} could not be written: {error}") from error

    def restore(self, checkpoint: Path, prepared_type: type) -> Fit:
        version = self.manifest.format_version
        try:
            with ocp.PyTreeCheckpointer() as checkpointer:
                tree = migrate_checkpoint(checkpointer.restore(checkpoint), version)
            weights = Weights(tree["params"], tree["epoch"])
            return Fit(weights, tree["history"] or {}, _as_tuples(prepared_type, tree["prepared"]))
        except Exception as error:  # Orbax and TensorStore raise plain Exceptions too
            message = f"The checkpoint {checkpoint} is missing or damaged. {_MEND}"
            raise InputError(message) from error

    def _read_manifest(self) -> Manifest:
        path = self.path / "manifest.json"
        written = files.read_json(path) if path.is_file() else {}
        require("format_version" in written, f"{self.path} is not a run folder.")
        version = written["format_version"]
        require(
            version in range(1, FORMAT_VERSION + 1),
            f"{self.path} has format version {version}, and this jaxstock reads versions up to "
            f"{FORMAT_VERSION}. Upgrade jaxstock.",
        )
        config = self.read_json("config.json") if self.finished else {}
        try:
            return Manifest.model_validate(migrate_manifest(written, config))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: parts of it are missing or wrong.") from error

    def _require_same_study(self, config: dict[str, Any], manifest: Manifest) -> None:
        earlier = self.manifest
        advice = "It stays as it is: choose another folder with --out."
        require(
            self.read_json("config.json") == config
            and earlier.data.fingerprint == manifest.data.fingerprint
            and earlier.model_code == manifest.model_code
            and earlier.versions["jaxstock"] == manifest.versions["jaxstock"],
            f"{self.path} holds a run with other settings or data, another model, or from another "
            f"version of jaxstock. {advice}",
        )
        changed = sorted({name for name, _ in earlier.sources.items() ^ manifest.sources.items()})
        require(
            not changed,
            f"{self.path} holds a run from before a change to {' and '.join(changed)}. {advice}",
        )


def _as_dicts(tree: Any) -> Any:
    if not hasattr(tree, "_fields"):
        return tree
    return {name: _as_dicts(value) for name, value in tree._asdict().items()}


def _as_tuples(kind: type, tree: Any) -> Any:
    if not hasattr(kind, "_fields"):
        return tree
    parts = kind.__annotations__.items()
    return kind(**{name: _as_tuples(part, tree[name]) for name, part in parts})
