"""Configs: ml-collections for users to edit, checked into typed settings for the code."""

import dataclasses
import difflib
import math
import runpy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from ml_collections import ConfigDict

from jaxstock.data.news import NewsSettings
from jaxstock.data.panel import DataSettings
from jaxstock.data.phases import PhaseSettings
from jaxstock.data.sessions import SessionSettings
from jaxstock.data.simulator import SimulationSettings
from jaxstock.data.volume.slots import VolumeSettings
from jaxstock.errors import InputError, require, require_choice
from jaxstock.evaluation.backtest import BacktestSettings
from jaxstock.models import MODELS
from jaxstock.models.forecaster import Estimator, Forecaster
from jaxstock.models.ranker import Ranker
from jaxstock.training.trainer import TrainSettings

ConfigSource: TypeAlias = str | Path | ConfigDict | Mapping[str, Any]

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclasses.dataclass(frozen=True)
class Settings:
    """A checked config. A setting that it leaves out, as an older run's may, takes its default."""

    config: dict[str, Any]
    name: str
    phases: PhaseSettings
    train: TrainSettings
    sessions: SessionSettings
    simulation: SimulationSettings
    task: ClassVar[str]

    @classmethod
    def of(
        cls, config: Mapping[str, Any], overrides: Mapping[str, Any] | None = None
    ) -> "Settings":
        given = _flatten(config) | _flatten(overrides or {})
        values = default_config(given.get("model.name", "levyhyper")).to_dict()
        defaults = _flatten(values)
        for key, value in given.items():
            require(key in defaults, f"There is no setting {key}.{_suggestion(key, defaults)}")
            section, _, name = key.rpartition(".")
            (values[section] if section else values)[name] = _convert(key, value, defaults[key])
        fields = dict(values["model"])
        model = MODELS[fields.pop("name")](**fields)
        kind = _kind_of(type(model))
        sections = {name: section(**values[name]) for name, section in _sections(kind).items()}
        return kind(config=values, name=values["name"], model=model, **sections)

    @property
    def seeds(self) -> range:
        return range(self.train.first_seed, self.train.first_seed + self.train.seeds)


@dataclasses.dataclass(frozen=True)
class RankingSettings(Settings):
    task: ClassVar[str] = "ranking"
    model: Ranker
    data: DataSettings
    backtest: BacktestSettings


@dataclasses.dataclass(frozen=True)
class VolumeStudySettings(Settings):
    task: ClassVar[str] = "volume"
    model: Forecaster | Estimator
    volume: VolumeSettings
    news: NewsSettings


def _kind_of(model: type) -> Any:
    return RankingSettings if issubclass(model, Ranker) else VolumeStudySettings


def _sections(kind: Any) -> dict[str, Any]:
    fields = dataclasses.fields(kind)
    return {f.name: f.type for f in fields if f.name not in ("config", "name", "model")}


def default_config(model: str) -> ConfigDict:
    """Every setting at its default: where a config file starts from."""
    require_choice("model.name", model, MODELS)
    sections = {name: _defaults(kind) for name, kind in _sections(_kind_of(MODELS[model])).items()}
    return ConfigDict(
        {"name": model, "model": {"name": model} | _defaults(MODELS[model])} | sections
    )


def volume_config(model: str) -> ConfigDict:
    """The split, seeds, relations and training that the volume presets share."""
    config = default_config(model)
    config.phases.update(count=1, expanding=True)
    config.volume.update(relations="residuals", min_correlation=0.1, neighbours=5)
    config.train.update(seeds=5, epochs=10, steps_per_epoch=500, selection="averaging")
    return config


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """A preset by name, or a Python file with `get_config()`, changed by dotted `overrides`."""
    config = _run_config_file(str(source)) if isinstance(source, str | Path) else ConfigDict(source)
    return ConfigDict(Settings.of(config.to_dict(), overrides).config)


def _presets() -> dict[str, Path]:
    package = Path(__file__).parent
    folder = package / "presets"  # where the wheel puts the checkout's configs/
    folder = folder if folder.is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def _run_config_file(name: str) -> ConfigDict:
    presets = _presets()
    path = presets.get(name, Path(name).expanduser())
    require(
        path.is_file(),
        f"{name} is neither a config file nor a preset ({', '.join(presets)})."
        + _suggestion(path.stem, presets),
    )
    try:
        return ConfigDict(runpy.run_path(str(path))["get_config"]())
    except Exception as error:
        raise InputError(f"{path}: get_config() failed: {error!r}") from error


def _defaults(kind: type) -> dict[str, Any]:
    flax_own = ("parent", "name")
    return {f.name: f.default for f in dataclasses.fields(kind) if f.name not in flax_own}


def _flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, Mapping)
        flat |= _flatten(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def _suggestion(wrong: str, known: Iterable[str]) -> str:
    known = list(known)
    misplaced = [name for name in known if name.endswith("." + wrong.split(".")[-1])]
    misspelt = difflib.get_close_matches(wrong, known, cutoff=0.9)
    close = misspelt or misplaced or difflib.get_close_matches(wrong, known)
    return f" Did you mean {close[0]}?" if close else ""


def _convert(key: str, value: Any, default: Any) -> Any:
    """Values arrive as text from the command line, so all are read through their text."""
    text, kind = str(value), type(default)
    try:
        if kind is bool:
            return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
        converted = kind(text)
        if kind is str or math.isfinite(converted):
            return converted
    except (KeyError, ValueError):
        pass
    raise InputError(f"{key} must be {_KINDS[kind]}, not {value!r}.")
