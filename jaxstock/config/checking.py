"""From a config and its overrides to typed settings."""

import dataclasses
import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ml_collections import ConfigDict

from jaxstock.config.typed import (
    OWN,
    RISK,
    OwnModel,
    RankingSettings,
    Settings,
    VolumeStudySettings,
)
from jaxstock.errors import InputError, require, require_choice
from jaxstock.features.expressions import joined
from jaxstock.models import MODELS, Model
from jaxstock.models.forecaster import Estimator, Forecaster
from jaxstock.models.ranker import Ranker
from jaxstock.settings import checked, defaults_of

Flat = dict[str, Any]  # by dotted names

MAX_MEMBERS = 32
_MEMBERS = "members."
# All members of an ensemble forecast the same thing.
_SHARED = ("data.horizon", "data.label_lag", "data.universe")
_OWN_FEATURES = "data.own_features"
_SET_SWITCHES = {"data.year_long_features", "data.residual_features", "data.extra_features"}


def check_config(
    config: Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    model: OwnModel | None = None,
) -> Settings:
    """A user's own `model` takes the place of the config's, or joins its members."""
    given = flatten(config)
    changes = flatten(overrides or {})
    if (given | changes).get("model.name") == "ensemble":
        return _check_ensemble(given, changes, model)
    return _check(given, changes, model)


def is_for_one_member(key: str) -> bool:
    return key.startswith(("model.", "train.", "data.")) and key not in _SHARED


def own_model_name(config: Mapping[str, Any]) -> str | None:
    names = (one["model"]["name"] for one in (config, *config.get("members", {}).values()))
    return next((name for name in names if name.startswith(OWN)), None)


def without_model(config: Mapping[str, Any]) -> dict[str, Any]:
    """A run's data, protocol and portfolio, which need no class of the user's."""
    return {name: part for name, part in config.items() if name not in ("model", "members")}


def default_config(model: str | OwnModel) -> ConfigDict:
    """Every setting at its default: where a config file starts from."""
    kind = _class_of(model)
    name = model if isinstance(model, str) else kind.__name__
    fields = defaults_of(model if isinstance(model, Model) else kind)
    sections = {name: defaults_of(section) for name, section in _sections(_kind_of(kind)).items()}
    own = "" if isinstance(model, str) else OWN
    return ConfigDict({"name": name, "model": {"name": own + name} | fields} | sections)


def flatten(config: Mapping[str, Any], prefix: str = "") -> Flat:
    """A setting that lists things may be given as a list, and features as a dict by name."""
    flat: Flat = {}
    for key, value in config.items():
        if isinstance(value, Mapping) and not key.endswith("features"):
            flat |= flatten(value, f"{prefix}{key}.")
        elif isinstance(value, Mapping | list | tuple):
            flat[prefix + key] = joined(value)
        else:
            flat[prefix + key] = value
    return flat


def nested(flat: Flat) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for key, value in flat.items():
        section, _, field = key.rpartition(".")
        (config.setdefault(section, {}) if section else config)[field] = value
    return config


def suggestion(wrong: str, known: Iterable[str]) -> str:
    known = list(known)
    misplaced = [name for name in known if name.endswith("." + wrong)]
    misplaced += [name for name in known if name.endswith("." + wrong.split(".")[-1])]
    misspelt = difflib.get_close_matches(wrong, known, cutoff=0.9)
    close = misspelt or misplaced or difflib.get_close_matches(wrong, known)
    return f" Did you mean {close[0]}?" if close else ""


def _check(given: Flat, changes: Flat, model: OwnModel | None, others: Iterable[str] = ()) -> Any:
    """`others` are further names to suggest in place of an unknown one."""
    name = (given | changes).get("model.name", "levyhyper")
    defaults = flatten(default_config(name if model is None else model).to_dict())
    if model is not None and name != defaults["model.name"]:
        given = {key: given[key] for key in given if not key.startswith(("model.", "name"))}
    for key in given | changes:
        if key not in defaults:
            raise InputError(f"There is no setting {key}.{suggestion(key, [*defaults, *others])}")
    values = nested(defaults | given | changes)
    values["name"] = str(values["name"])

    model_class = _class_of(name if model is None else model)
    kind = _kind_of(model_class)
    sections = {}
    for name, section in (_sections(kind) | {"model": model_class}).items():
        fields = checked(section, name, values[name])
        values[name] |= fields
        sections[name] = section(**fields)
    for switch in _SET_SWITCHES & changes.keys():
        require(
            not values["data"]["features"],
            f"{switch} has no effect beside data.features, which names all the sets to read.",
        )
    if "portfolio" in sections:
        sections["portfolio"].require_own(nested(changes).get("portfolio", ()))
    return kind(config=values, name=values["name"], **sections)


def _check_ensemble(given: Flat, changes: Flat, model: OwnModel | None) -> RankingSettings:
    """A member states only how it differs, and an override of a shared section reaches them all."""
    common = {key: value for key, value in changes.items() if not key.startswith(_MEMBERS)}
    shared = {key: value for key, value in given.items() if not key.startswith(_MEMBERS)}
    ensemble = _check(shared, common, None, others=given)
    differences = _by_member(given)
    if model is not None:
        own = default_config(model)
        differences.setdefault(own.name, {"model.name": own.model.name})
    require(
        1 <= len(differences) <= MAX_MEMBERS,
        f"An ensemble needs 1 to {MAX_MEMBERS} members. Name them as in --config levyhyper+ridge.",
    )
    own_changes = _by_member(changes)
    for name in own_changes:
        require_choice("A member", name, differences)

    base = flatten(without_model(ensemble.config))
    members = {}
    stated = {}
    for name, kept in sorted(differences.items()):
        keys = {key: kept[key] for key in kept if key.startswith("model.") or key not in common}
        if _OWN_FEATURES in kept and _OWN_FEATURES in common:  # they add up
            keys[_OWN_FEATURES] = f"{kept[_OWN_FEATURES]}\n{common[_OWN_FEATURES]}"
        keys |= own_changes.get(name, {})
        members[name] = _check_member(name, base, keys, model)
        values = flatten(members[name].config)
        stated[name] = nested({k: values[k] for k in values if k in keys or k.startswith("model.")})
    # The first leads: the report shows its training, and the run has as many seeds as it has.
    order = sorted(members.items(), key=lambda item: _precedence(item[1]))
    config = ensemble.config | {"members": stated}
    return dataclasses.replace(ensemble, config=config, blended=dict(order))


def _check_member(name: str, base: Flat, own: Flat, model: OwnModel | None) -> RankingSettings:
    require(
        re.fullmatch(r"\w+", name) and name != RISK,
        f"{name!r} cannot name a member: use letters, digits and underscores, and not `{RISK}`.",
    )
    for key in own:
        require(
            is_for_one_member(key) or key not in base,
            f"members.{name}.{key}: all members share {key}.",
        )
    kind = str(own.setdefault("model.name", name))
    is_given = model is not None and kind == default_config(model).model.name
    require(
        kind != "ensemble"
        and _kind_of(_class_of(model if is_given and model else kind)) is RankingSettings,
        f"The member {name} is no ranker, and only rankers can be blended.",
    )
    try:
        return _check(base | own | {"name": name}, {}, model if is_given else None)
    except InputError as error:
        raise InputError(f"In members.{name}: {error}") from None


def _precedence(member: RankingSettings) -> tuple[bool, int]:
    return not isinstance(member.model, Ranker), -member.train.seeds


def _by_member(flat: Flat) -> dict[str, Flat]:
    members: dict[str, Flat] = {}
    for key, value in flat.items():
        if key.startswith(_MEMBERS):
            name, _, setting = key.removeprefix(_MEMBERS).partition(".")
            require(setting, f"{key} is no setting. Name one, as in {key}.train.seeds.")
            members.setdefault(name, {})[setting] = value
    return members


def _class_of(model: str | OwnModel) -> Any:
    if isinstance(model, str):
        require(
            not model.startswith(OWN),
            f"{model.removeprefix(OWN)} is your own model, and its code is never loaded from a run "
            "folder. Pass its class as `model`, or give --model FILE.py:CLASS.",
        )
        require_choice("model.name", model, MODELS)
        return MODELS[model]
    kind = model if isinstance(model, type) else type(model)
    require(
        issubclass(kind, Model),
        f"{kind.__name__} must subclass jaxstock.Ranker, RankingEstimator, Forecaster or "
        "Estimator.",
    )
    return kind


def _kind_of(model: type) -> Any:
    return VolumeStudySettings if issubclass(model, Forecaster | Estimator) else RankingSettings


def _sections(kind: Any) -> dict[str, Any]:
    fields = dataclasses.fields(kind)
    return {f.name: f.type for f in fields if f.name not in ("config", "name", "model", "blended")}
