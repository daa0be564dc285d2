"""The run folder on disk. Everything in it is JSON, Parquet or arrays: nothing is executed."""

import contextlib
import dataclasses
import importlib.metadata
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import orbax.checkpoint as ocp

import jaxstock
from jaxstock.errors import InputError, require
from jaxstock.training.trainer import Trained, Weights

FORMAT_VERSION = 1
_PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "pandas")
_LOCK = ".lock"


class Checkpoint(NamedTuple):
    trained: Trained
    fitted: Any  # named tuples of arrays


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path

    @contextlib.contextmanager
    def claim(self, config: dict[str, Any], manifest: dict[str, Any]) -> Iterator[None]:
        """Holds the folder for one study. One that holds the same study keeps its checkpoints."""
        versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
        versions["jaxstock"] = jaxstock.__version__
        if (self.path / "manifest.json").exists():
            self.manifest()
        else:
            own = {_LOCK, ".manifest.json.draft"}
            require(
                not self.path.exists()
                or (self.path.is_dir() and {path.name for path in self.path.iterdir()} <= own),
                f"{self.path} exists and is not a run folder. Choose another with --out.",
            )
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path} is in use by another process.") from None
        with lock:
            if any(self.path.glob("checkpoints/*/*")) or self.finished:
                earlier = self.manifest()
                require(
                    self.read_json("config.json") == config
                    and earlier["data"]["fingerprint"] == manifest["data"]["fingerprint"]
                    and earlier["versions"]["jaxstock"] == jaxstock.__version__,
                    f"{self.path} holds a run with other settings or data, or from another version "
                    "of jaxstock. It stays as it is: choose another folder with --out.",
                )
            else:
                header = {"format_version": FORMAT_VERSION, "versions": versions}
                self.write_json("manifest.json", header | manifest)
                self.write_json("config.json", config)
            yield

    @property
    def finished(self) -> bool:
        return (self.path / "metrics.json").exists()

    def manifest(self) -> dict[str, Any]:
        found = (self.path / "manifest.json").is_file()
        manifest = self.read_json("manifest.json") if found else {}
        require("format_version" in manifest, f"{self.path} is not a run folder.")
        require(
            manifest["format_version"] == FORMAT_VERSION,
            f"{self.path} has format version {manifest['format_version']}, and this jaxstock "
            f"reads version {FORMAT_VERSION}. Upgrade jaxstock.",
        )
        return manifest

    def read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"{self.path / name} is missing or damaged: {error}") from error

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        with replacing(self.path / name) as draft:
            draft.write_text(json.dumps(content, indent=1, allow_nan=False))

    def has_checkpoint(self, phase: int, seed: int) -> bool:
        return self._checkpoint(phase, seed).exists()

    def save(self, phase: int, seed: int, checkpoint: Checkpoint) -> None:
        (weights, history), fitted = checkpoint
        tree = weights._asdict() | {"history": history, "fitted": _as_dicts(fitted)}
        with ocp.PyTreeCheckpointer() as checkpointer:
            checkpointer.save(self._checkpoint(phase, seed), tree)

    def restore(self, phase: int, seed: int, fitted_type: type) -> Checkpoint:
        path = self._checkpoint(phase, seed)
        try:
            with ocp.PyTreeCheckpointer() as checkpointer:
                tree = checkpointer.restore(path)
            weights = Weights(tree["params"], tree["epoch"])
            fitted = _as_tuples(fitted_type, tree["fitted"])
            return Checkpoint(Trained(weights, dict(tree["history"] or {})), fitted)
        except Exception as error:  # Orbax and TensorStore raise plain Exceptions too
            raise InputError(f"The checkpoint {path} is missing or damaged.") from error

    def _checkpoint(self, phase: int, seed: int) -> Path:
        return self.path.resolve() / "checkpoints" / f"phase_{phase:02}" / f"seed_{seed}"


def _as_dicts(tree: Any) -> Any:
    if not hasattr(tree, "_fields"):
        return tree
    return {name: _as_dicts(value) for name, value in tree._asdict().items()}


def _as_tuples(kind: type, tree: Any) -> Any:
    if not hasattr(kind, "_fields"):
        return tree
    return kind(
        **{name: _as_tuples(part, tree[name]) for name, part in kind.__annotations__.items()}
    )


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which then takes the path's place in one step."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
