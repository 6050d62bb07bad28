"""Brings a study of the first format up to date.

Its reports were found by other rules, which took the training loss from some trainers and counted
every rank's lines. So that old and new trials compare, each trial's output is read again.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import optuna
from optuna.trial import FrozenTrial, TrialState

from lc_pruners.readers.printed.choice import Choice, Unclear, read_curve
from lc_pruners.readers.printed.log_file import OUTPUT, feed_file
from lc_pruners.readers.printed.metric import Metric
from lc_pruners.readers.printed.output import PrintedOutput
from lc_pruners.tune.command import SCRIPT
from lc_pruners.tune.private_files import OWNER_ONLY
from lc_pruners.tune.records import FOLDER, SOURCE, Records, retry_attrs
from lc_pruners.tune.reports import LOGS, score_of
from lc_pruners.tune.settings import Settings
from lc_pruners.tune.storage import storage_file

SWEEP_PREFIX = [
    *("env", "WANDB_MODE=offline", "WANDB_DIR={dir}", "WANDB_SWEEP_PARAM_PATH={dir}/params.yaml")
]
SWEEP_WORDS = {
    "${env}": "env",
    "${interpreter}": "python",
    "${args_json_file}": "{dir}/params.json",
}


def command_of(settings: Settings) -> list[str]:
    """As that format stored it."""
    template = settings.command.template
    if not settings.command.is_sweep:
        return list(template)
    return SWEEP_PREFIX + [SWEEP_WORDS.get(word, word) for word in template]


def migrate(settings: Settings, records: Records, say: Callable[[str], None]) -> None:
    """It can be cut short and run again."""
    _make_private(settings)
    study = records.now()
    if study.attrs.get(SOURCE) == LOGS:
        return
    ended = [t for t in study.counted if t.state in (TrialState.COMPLETE, TrialState.PRUNED)]
    logs = {trial.number: _log_of(records, trial) for trial in ended}
    sample = next((trial for trial in study.finished if logs[trial.number]), None)
    if sample is None:
        records.study.set_user_attr(SOURCE, None)
        return
    choice = _choice(settings, sample, logs[sample.number])
    n_changed = 0
    for trial in ended:
        if logs[trial.number]:
            values = _values(settings, logs[trial.number], choice)
            if not _agrees(trial, values):
                _replace(settings, records, trial, values)
                n_changed += 1
    records.study.set_user_attr(SOURCE, choice.to_stored())
    if n_changed:
        say(
            f"An earlier version read other numbers as {settings.metric}. The output of "
            f"{n_changed} of the study's trials has been read again, and they have new numbers."
        )


def _make_private(settings: Settings) -> None:
    paths = [*settings.out.glob(f"*/{SCRIPT}"), *settings.out.glob(f"*/{OUTPUT}")]
    storage = storage_file(settings.out, settings.options.storage)
    if storage and storage.is_relative_to(settings.out):
        paths.append(storage)
    for path in paths:
        with suppress(OSError):
            path.chmod(OWNER_ONLY)


def _log_of(records: Records, trial: FrozenTrial) -> Path | None:
    folder = records.folder_of(trial)
    return folder / OUTPUT if folder and (folder / OUTPUT).is_file() else None


def _output(settings: Settings, log: Path | None, metric: str) -> PrintedOutput:
    assert log
    output = PrintedOutput(Metric(metric), settings.options.pattern)
    feed_file(output, log)
    output.finish()
    return output


def _choice(settings: Settings, trial: FrozenTrial, log: Path | None) -> Choice:
    """If the metric fits several series, it is the one that the study has followed so far."""
    try:
        found = read_curve(_output(settings, log, settings.metric), ended=True)
    except Unclear as unclear:
        for rival in unclear.rivals:
            if _agrees(trial, [report.value for report in rival.reports]):
                return Choice(rival.key, rival.form)
        found = None
    if found is None:
        raise ValueError(
            f"It is not clear which numbers in {log} are {settings.metric}. Say so with --pattern, "
            "or give another --out."
        )
    return found.choice


def _values(settings: Settings, log: Path | None, choice: Choice) -> list[float]:
    with suppress(Unclear):
        found = read_curve(_output(settings, log, settings.metric), ended=True, known=choice)
        if found:
            return found.values
    return []


def _agrees(trial: FrozenTrial, values: list[float]) -> bool:
    """A stopped script may have printed more than it was judged by. As text, NaN equals itself."""
    stored = [trial.intermediate_values[step] for step in sorted(trial.intermediate_values)]
    if trial.state == TrialState.PRUNED:
        values = values[: len(stored)]
    return str(stored) == str(values)


def _replace(settings: Settings, records: Records, trial: FrozenTrial, values: list[float]) -> None:
    value = score_of(values, settings.options.judge_by, settings.direction) if values else math.nan
    if math.isnan(value):
        records.excuse([trial.number])
        return
    replacement = optuna.create_trial(
        state=trial.state,
        value=value,
        params=trial.params,
        distributions=trial.distributions,
        user_attrs={FOLDER: trial.user_attrs[FOLDER]},
        system_attrs=retry_attrs(trial),
        intermediate_values=dict(enumerate(values, 1)),
    )
    replacement.datetime_start = trial.datetime_start
    replacement.datetime_complete = trial.datetime_complete
    records.study.add_trial(replacement)
