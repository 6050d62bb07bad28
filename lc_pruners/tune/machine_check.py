"""Tells a broken machine from bad values, by running values that are known to work."""

from __future__ import annotations

import secrets
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from optuna.trial import FrozenTrial, TrialState

from lc_pruners.readers.tune_folder import ERROR
from lc_pruners.tune.command import Slot
from lc_pruners.tune.context import Context
from lc_pruners.tune.errors import Failed
from lc_pruners.tune.records import Snapshot
from lc_pruners.tune.script_run import ScriptRun, describe_exit


@dataclass(frozen=True)
class Failure:
    """A trial that failed, before it is known whether its values or its machine is to blame."""

    number: int
    n_reports: int
    ended_at: float
    hung: bool
    details: list[str]


def known_to_work(study: Snapshot, failures: list[Failure]) -> FrozenTrial | None:
    """The best finished trial, or else one that has come further than any of these failures."""
    if study.finished:
        return study.finished[0]
    furthest = max(failure.n_reports for failure in failures)
    for trial in study.trials:
        is_sound = ERROR not in trial.user_attrs and trial.state != TrialState.WAITING
        if is_sound and len(trial.intermediate_values) > furthest:
            return trial
    return None


def check_machine(
    context: Context, sound: FrozenTrial, failures: list[Failure], gpus: list[str], port: int
) -> list[str] | None:
    """Runs a sound trial's values until they are past where the others failed. It is no trial.

    Returns:
        None if they get there, and otherwise lines that say how they failed.

    Raises:
        Interrupted: The search is ending.
    """
    furthest = max(failure.n_reports for failure in failures)
    folder = Path(tempfile.mkdtemp(prefix="check-", dir=context.settings.out))
    # With the sound trial's number, a script could overwrite that one's files.
    slot = Slot(folder, failures[-1].number, port)
    run = ScriptRun(context, sound.params, slot, gpus, secrets.token_hex(16))
    try:
        _run_past(run, furthest)
    except Failed as failure:
        lines = [f"    {line}" for line in run.reports.last_lines()]
        heading = f"With the values of trial {sound.number}, {failure}. See {run.log}"
        return [heading, *lines]
    shutil.rmtree(folder, ignore_errors=True)
    return None


def _run_past(run: ScriptRun, n_reports: int) -> None:
    with run:
        for reading in run.readings():
            if reading and len(reading.values) > n_reports:
                return
    if run.exit_code:
        raise Failed(describe_exit(run.exit_code))
    if run.reports.in_the_end() is None:
        raise Failed("the script ended with no report")
