"""One trial: its values and folder, its reports to the study, and how it ends."""

from __future__ import annotations

import math
import re
import secrets
import signal
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import optuna
from optuna.trial import FrozenTrial, Trial

from lc_pruners.analysis.words import stop_at
from lc_pruners.readers.printed.choice import Unclear
from lc_pruners.readers.tune_folder import ERROR, RETRY_HISTORY
from lc_pruners.tune import halt, records
from lc_pruners.tune.command import Slot
from lc_pruners.tune.context import Context
from lc_pruners.tune.errors import Failed, Interrupted, SearchError
from lc_pruners.tune.hints import note_lateness, note_source
from lc_pruners.tune.models import AskedPruner
from lc_pruners.tune.owner import this_process
from lc_pruners.tune.reports import Reading, score_of
from lc_pruners.tune.script_run import ScriptRun, describe_exit
from lc_pruners.tune.space import suggest

KILLING_SIGNALS = (*halt.SIGNALS, signal.SIGKILL)
# A shell adds this to the number of the signal that ended its command.
SHELL_OFFSET = 128
MACHINE_FAULT = re.compile(
    "No space left on device|Disk quota exceeded|Input/output error|Stale file handle"
    "|[Aa]ddress already in use|uncorrectable ECC"
)
# Where runs differ in length anyway, one waits for a signal for at most this share of its time.
WAITING_SHARE = 0.1
# The script's own step is stored for the page at most this often, in seconds.
PLACE_EVERY = 1.0


class ScriptTrial:
    """`train` is the generator that `optimize` runs, once.

    Attributes:
        number: The trial's number, once it has begun.
        ending: A sentence on how it ended.
        failure: Set if it failed, and its values are blamed.
        n_reports: How many reports the study has been told.
    """

    def __init__(
        self, context: Context, gpus: list[str], port: int, on_begin: Callable[[], object]
    ) -> None:
        self._context, self._gpus, self._port, self._on_begin = context, gpus, port, on_begin
        self.number: int | None = None
        self.ending = ""
        self.failure: Failed | None = None
        self.n_reports = 0
        self._first_batch = 0
        self._placed_at = -math.inf
        self._is_left_out = self._must_finish = False
        self._reading: Reading | None = None

    def train(self, trial: Trial) -> Generator[float, None, float]:
        self.number, self._trial = trial.number, trial
        self._context.running[trial.number] = ""
        try:
            self._begin()
            return (yield from self._run())
        except optuna.TrialPruned:
            raise
        except Failed as failure:
            self.failure, self.ending = failure, f"Failed: {failure}. See {self.run.log}"
            trial.set_user_attr(ERROR, self.ending)
            raise
        except Interrupted as interruption:
            self._leave_out(f"Interrupted {interruption}. It will carry on in its folder.")
            raise
        except Exception as error:
            if not self.was_given_up():
                self._context.halt.fail(error)
            self._leave_out("")
            raise Interrupted from error

    def was_given_up(self) -> bool:
        """Whether another copy of the command has taken it for dead."""
        if self.number is None or self._is_left_out:
            return False
        return records.LEFT_OUT in self._stored().user_attrs

    def details(self) -> list[str]:
        """The end of what its script printed."""
        lines = [f"    {line}" for line in self.run.reports.last_lines()]
        return [f"The last lines of {self.run.log}:", *lines] if lines else []

    def _stored(self) -> FrozenTrial:
        return self._context.records.now().trials[self._trial.number]

    def _leave_out(self, ending: str) -> None:
        self.ending = ending
        self._is_left_out = self._context.records.set_attr(
            self._trial.number, records.LEFT_OUT, True
        )

    def _begin(self) -> None:
        context, trial, mark = self._context, self._trial, secrets.token_hex(16)
        trial.set_user_attr(records.WORKER, list(this_process()))
        trial.set_user_attr(records.MARK, mark)
        params: dict[str, Any] = {}
        for name, parameter in context.settings.space.items():
            if parameter.applies(params):
                params[name] = suggest(trial, name, context.distributions[name])
        stored = self._stored()
        # Stopping a configuration's unlucky runs would flatter its mean.
        self._must_finish = records.is_confirmation(stored)
        number = records.first_number(stored)
        folder = context.records.folder_of(stored) or unused_folder(context.settings.out, number)
        folder.mkdir(exist_ok=True)
        trial.set_user_attr(records.FOLDER, str(folder))
        self._on_begin()
        self.run = ScriptRun(context, params, Slot(folder, number, self._port), self._gpus, mark)

    def _run(self) -> Generator[float, None, float]:
        try:
            with self.run:
                yield from self._follow()
            self._check_exit()
            self._reading = self.run.reports.in_the_end()
            self._wait_for_signal()
        except Unclear as error:
            raise self._no_reading(str(error)) from None
        except (Failed, Interrupted):
            yield from self._tell_the_rest()
            raise
        if self._reading is None:
            raise self._no_reading(
                f"the script ended with no report of {self._context.settings.metric}"
            )
        self._keep_source(self._reading)
        yield from self._tell(self._reading)
        return self._result(self._reading)

    def _follow(self) -> Iterator[float]:
        """Judges the newest report of a script that still runs. The others it is too late for."""
        pruner = cast(AskedPruner, self._trial.study.pruner)
        for reading in self.run.readings():
            self._check_not_given_up()
            if reading is None:
                continue
            note_source(self._context, reading, self.run)
            if not reading.is_sure or len(reading.values) <= self.n_reports:
                continue
            if not self.n_reports:
                self._keep_source(reading)
            yield from self._tell(reading, is_last=False)
            if self._must_finish:
                continue
            # Judging takes time, in which the script may finish.
            if self._is_running() and pruner.should_stop(self._trial) and self._is_running():
                self._note_stop(pruner, reading)
                raise optuna.TrialPruned

    def _is_running(self) -> bool:
        return self.run.exit_code is None

    def _check_not_given_up(self) -> None:
        trials, number = self._context.recent().trials, self._trial.number
        if number < len(trials) and trials[number].state.is_finished():
            raise Interrupted("by another copy of the command, which took it for dead")

    def _tell(self, reading: Reading, is_last: bool = True) -> Iterator[float]:
        news = reading.values[self.n_reports :]
        self._first_batch = self._first_batch or len(news)
        self._context.running[self._trial.number] = _where(reading)
        for value in news:
            self.n_reports += 1
            yield value
        self._keep_place(reading, is_last)

    def _keep_place(self, reading: Reading, is_last: bool) -> None:
        place = reading.place(self.n_reports - 1)
        if place and (is_last or time.monotonic() >= self._placed_at + PLACE_EVERY):
            self._placed_at = time.monotonic()
            number, stored = self._trial.number, [self.n_reports, place]
            self._context.records.set_attr(number, records.PLACE, stored)

    def _tell_the_rest(self) -> Iterator[float]:
        with suppress(ValueError):
            reading = self.run.reports.in_the_end()
            if reading:
                yield from self._tell(reading)

    def _keep_source(self, reading: Reading) -> None:
        note_source(self._context, reading, self.run)
        if self.run.reports.is_first:
            self._context.records.study.set_user_attr(records.SOURCE, reading.source)

    def _note_stop(self, pruner: AskedPruner, reading: Reading) -> None:
        self._trial.set_user_attr(records.SILENCE, self.run.stopwatch.longest)
        self._keep_place(reading, is_last=True)
        self._context.late_trials = 0
        decision = pruner.explain(self._trial.study, self._trial.number)
        self.ending = stop_at(decision, reading.place(self.n_reports - 1))

    def _check_exit(self) -> None:
        code = self.run.exit_code
        if not code:
            return
        if self._context.halt.signal:
            raise Interrupted(self._context.halt.cause)
        fault = MACHINE_FAULT.search("\n".join(self.run.reports.last_lines()))
        is_killed = -code in KILLING_SIGNALS or code - SHELL_OFFSET in KILLING_SIGNALS
        how = describe_exit(code)
        if (fault or is_killed) and self._gets_another_try():
            raise Interrupted(f"by the machine ({fault[0] if fault else how})")
        raise Failed(how)

    def _gets_another_try(self) -> bool:
        """A run that is killed again, and no further on, probably needs too much memory."""
        n_reports = self.n_reports
        with suppress(ValueError):
            reading = self.run.reports.in_the_end()
            n_reports = len(reading.values) if reading else 0
        trials = self._context.records.now().trials
        history = trials[self._trial.number].system_attrs.get(RETRY_HISTORY, [])
        before = trials[history[-1]].user_attrs.get(records.KILLED_AFTER, -1) if history else -1
        self._trial.set_user_attr(records.KILLED_AFTER, n_reports)
        return n_reports > before

    def _wait_for_signal(self) -> None:
        """A script that a batch system has signalled may exit with 0, moments before we are."""
        lengths = {len(trial.intermediate_values) for trial in self._context.records.now().finished}
        shortest = min(lengths, default=self._context.settings.options.max_step or math.inf)
        seconds = halt.SIGNAL_LAG
        if self._reading and len(self._reading.values) >= shortest:
            if len(lengths) <= 1:
                return
            seconds = min(seconds, WAITING_SHARE * self.run.stopwatch.elapsed)
        if self._context.halt.signal_follows(seconds):
            raise Interrupted(self._context.halt.cause)

    def _no_reading(self, cause: str) -> Exception:
        """Once other trials have reported, it is this one's fault, and no longer the metric's."""
        if self._context.records.study.user_attrs.get(records.SOURCE):
            return Failed(cause)
        choices = self.run.reports.choices()
        if not choices:
            advice = (
                "It printed no named number, and logged none into {dir}; see --logs and --pattern."
            )
            return SearchError(f"Cannot search: {cause}. {advice}", self.details())
        details = [*self.details(), "These can be read:", *(f"    {line}" for line in choices)]
        return SearchError(f"Cannot search: {cause}. Choose one of those above.", details)

    def _result(self, reading: Reading) -> float:
        settings = self._context.settings
        value = score_of(reading.values, settings.options.judge_by, settings.direction)
        if math.isnan(value):
            raise Failed("its last report is nan")
        self._trial.set_user_attr(records.SILENCE, self.run.stopwatch.longest)
        is_retry = RETRY_HISTORY in self._stored().system_attrs
        if not (self.run.reports.is_first or is_retry or self._must_finish):
            note_lateness(self._context, reading, self._first_batch)
        self.ending = f"Finished with {settings.metric} {value:.5g}, at {_where(reading)}."
        return value


def unused_folder(out: Path, number: int) -> Path:
    """A study that was replaced may have left a folder with this number."""
    folder, copies = out / f"trial-{number}", 0
    while folder.exists():
        copies += 1
        folder = out / f"trial-{number}.{copies}"
    return folder


def _where(reading: Reading) -> str:
    return reading.place(len(reading.values) - 1) or f"step {len(reading.values)}"
