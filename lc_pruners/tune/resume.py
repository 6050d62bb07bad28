"""Opens the folder's study, if what is searched now compares with what it holds."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.storages import BaseStorage
from optuna.trial import TrialState

from lc_pruners.readers.tune_folder import FORMAT, SEARCH
from lc_pruners.tune import first_format
from lc_pruners.tune.liveness import may_be_alive
from lc_pruners.tune.records import Records, Snapshot
from lc_pruners.tune.settings import Settings
from lc_pruners.tune.space import HIDDEN, Distribution, Parameter, numbers

PARAMETER = "parameter "


def open_study(
    settings: Settings, storage: BaseStorage, name: str, say: Callable[[str], None]
) -> tuple[Settings, Records]:
    """With the settings as it needs them. A study that has ever reported is never deleted."""
    records = _created(settings, storage, name)
    study = records.now()
    stored = study.attrs.get(SEARCH, {})
    if stored.get("format", FORMAT) > FORMAT:
        raise ValueError(f"The study has format {stored['format']}; upgrade lc_pruners.")
    fitted = _on_stored_scales(settings, stored)
    difference = _difference(fitted, stored)
    if difference is None:
        settings = fitted
    elif _is_disposable(study):
        # Nothing has worked yet, so a mistyped command needs only to be corrected.
        optuna.delete_study(study_name=name, storage=storage)
        records, stored = _created(settings, storage, name), {}
    else:
        raise ValueError(f"{difference} Give another --out, with this study as its --history.")
    if stored.get("format") == 1:
        first_format.migrate(settings, records, say)
    kinds = {key: kind for key, kind in stored.items() if key.startswith(PARAMETER)}
    if stored.get("format") != FORMAT:
        records.study.set_metric_names([settings.metric])
        records.study.set_user_attr(SEARCH, _description(settings) | kinds)
    return settings, records


def distributions_of(settings: Settings, records: Records) -> dict[str, Distribution]:
    """Optuna lets no study's choices change, so a dropped one is still listed."""
    stored, distributions = records.study.user_attrs[SEARCH], {}
    for name, parameter in settings.space.items():
        distributions[name] = parameter.distribution
        if parameter.choices:
            distributions[name] = CategoricalDistribution(stored[PARAMETER + name])
    return distributions


def _created(settings: Settings, storage: BaseStorage, name: str) -> Records:
    if name not in optuna.get_all_study_names(storage):
        optuna.create_study(
            storage=storage, study_name=name, direction=settings.direction, load_if_exists=True
        )
    return Records(storage, name, settings.out)


def _is_disposable(study: Snapshot) -> bool:
    if SEARCH not in study.attrs:
        return not study.trials
    is_in_use = any(map(may_be_alive, study.in_state(TrialState.RUNNING)))
    return not (study.has_reports or study.finished or is_in_use)


def _description(settings: Settings) -> dict[str, Any]:
    """The command may hold a token, so only its digest is kept."""
    command, options = settings.command, settings.options
    parts: list[Any] = [command.template, command.hydra, command.config and command.config.text]
    for name, parameter in sorted(settings.space.items()):
        parts.append([name, parameter.is_switch, repr(parameter.condition)])
    description = {
        "format": FORMAT,
        "metric": settings.metric,
        "direction": settings.direction,
        "judge_by": options.judge_by,
        "pattern": options.pattern,
    }
    for name, parameter in settings.space.items():
        description[PARAMETER + name] = _kind(parameter)
    return description | {"command": hashlib.sha256(json.dumps(parts).encode()).hexdigest()}


def _kind(parameter: Parameter) -> str | list[Any]:
    """Optuna lets only a range's ends change."""
    kind = parameter.distribution
    if isinstance(kind, CategoricalDistribution):
        return list(kind.choices)
    scale = "int" if isinstance(kind.low, int) else "float"
    return f"{scale}:log" if kind.log else scale


def _difference(settings: Settings, stored: dict[str, Any]) -> str | None:
    if not stored:
        return "The storage has a study of this name that `tune` did not make."
    wanted = _description(settings)
    if stored["format"] == 1:
        wanted |= {"format": 1, "pattern": None, "command": first_format.command_of(settings)}
    for key in sorted(wanted | stored, key=lambda key: key == "command"):
        old, new = stored.get(key), wanted.get(key)
        if old == new or (key.startswith(PARAMETER) and _is_narrower(new, old)):
            continue
        if key == "command":
            return (
                "The study's command is another, or its --config file or a parameter's condition "
                "is. Each trial's folder has the command in command.sh."
            )
        return f"The study's {key} is {old}, not {new}."
    return None


def _is_narrower(new: Any, old: Any) -> bool:
    if not (isinstance(new, list) and isinstance(old, list)):
        return False
    return all(choice in old for choice in new) or (new == [HIDDEN] and len(old) == 1)


def _on_stored_scales(settings: Settings, stored: dict[str, Any]) -> Settings:
    """A study that searched a sweep's quantised logarithm on a plain scale must go on doing so."""
    space = dict(settings.space)
    for name, parameter in settings.space.items():
        kind: Any = parameter.distribution
        if parameter.multiple_of and stored.get(PARAMETER + name) in ("int", "float"):
            plain = numbers(name, kind.low, kind.high, step=parameter.multiple_of)
            space[name] = replace(parameter, distribution=plain, multiple_of=None)
    return replace(settings, command=replace(settings.command, space=space))
