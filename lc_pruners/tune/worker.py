"""Runs trials one after another on its own GPUs, and retires if those are broken."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from lc_pruners import optimize
from lc_pruners.tune.agenda import Agenda
from lc_pruners.tune.context import Context
from lc_pruners.tune.errors import Failed, Hung, Interrupted, SearchError
from lc_pruners.tune.machine_check import Failure, check_machine, known_to_work
from lc_pruners.tune.models import load_study
from lc_pruners.tune.records import CONFIRMS, SOURCE, Snapshot, first_number, varied_params
from lc_pruners.tune.trial import ScriptTrial

# After this many failures in a row, a worker checks its machine. Each time that the machine proves
# sound, it takes twice as many.
SUSPICIOUS = 3
# While no values are known to work, the search ends after this many failures.
HOPELESS = 5
PAUSE = 0.2
# With a time limit the sampler prefers cheap trials. The limit itself is kept from `optimize`,
# which would give up a trial that the next job could finish.
ENDLESS = 1e9


class Worker:
    """
    Attributes:
        failures: Its trials that have failed in a row.
        fault: The end of the output that showed its machine to be broken. It has then retired.
        is_idle: Whether it found nothing to do when it last looked.
        has_trial: Whether it is running one.
    """

    def __init__(
        self,
        context: Context,
        agenda: Agenda,
        crew: Sequence[Worker],
        index: int,
        after_trial: Callable[[], object],
    ) -> None:
        self._context, self._agenda, self._crew = context, agenda, crew
        self._index, self._after_trial = index, after_trial
        self._gpus = context.settings.shares[index]
        self.failures: list[Failure] = []
        self.fault: list[str] | None = None
        self.is_idle = self.has_trial = False
        self._suspicious = SUSPICIOUS
        self._study: tuple[set[int], Study] | None = None

    @property
    def name(self) -> str:
        on_gpus = f" (GPU {','.join(self._gpus)})" if self._gpus else ""
        return f"Worker {self._index + 1}{on_gpus}"

    def work(self) -> None:
        """Until the search ends. An error ends it."""
        try:
            while not (self._context.halt.is_due or self.fault):
                if not self._take_step():
                    time.sleep(PAUSE)
        except BaseException as error:
            self._context.halt.fail(error)
        self.is_idle = True

    def _take_step(self) -> bool:
        """False if there is nothing to do but wait."""
        others_are_busy = any(worker.has_trial for worker in self._crew)
        study = self._context.records.now()
        has_work = self._agenda.has_work(study)
        if self._doubts_machine(has_work):
            sound = known_to_work(study, self.failures)
            if sound:
                self.is_idle = False
                self._check_machine(sound)
                return True
            if others_are_busy:
                self.is_idle = False
                return False  # One of them may yet show what works.
            self._give_up_if_hopeless()
        self.is_idle = not has_work
        if has_work:
            self._run_trial()
        return has_work

    def _doubts_machine(self, has_work: bool) -> bool:
        if has_work or not self.failures:
            return len(self.failures) >= self._suspicious
        # Its failures may have used up the last of the trials. A check of one that failed late
        # would cost a whole run.
        return len(self.failures) > 1 or self.failures[0].n_reports == 0

    def _give_up_if_hopeless(self) -> None:
        n_failures = sum(len(worker.failures) for worker in self._crew)
        if n_failures >= HOPELESS:
            raise SearchError(
                f"The first {n_failures} trials all failed.", self.failures[-1].details
            )

    def _check_machine(self, sound: FrozenTrial) -> None:
        context = self._context
        context.say(f"{self.name} checks its machine, with the values of trial {sound.number}.")
        port = context.ports.take(self._index)
        with suppress(Interrupted):
            fault = check_machine(context, sound, self.failures, self._gpus, port)
            if fault:
                self._retire(fault)
            else:
                context.say(f"{self.name} is sound, so the failures count against their values.")
                self.failures, self._suspicious = [], 2 * self._suspicious

    def _retire(self, fault: list[str]) -> None:
        context = self._context
        with context.turn:
            trials = context.records.now().trials
            for failure in self.failures:
                context.records.add_retry(trials[failure.number])
        numbers = ", ".join(str(failure.number) for failure in self.failures)
        context.say(
            f"{self.name} retires, since values that work elsewhere or worked before fail on it. "
            f"Its failures (trial {numbers}) count for nothing, and will run again."
        )
        self.failures, self.fault = [], fault

    def _run_trial(self) -> None:
        context = self._context
        self.has_trial = True
        try:
            with ExitStack() as turn:
                turn.enter_context(context.turn)
                study = context.records.now()
                if context.halt.is_due or not self._agenda.has_work(study):
                    return
                self._agenda.prepare(study)
                port = context.ports.take(self._index)
                trial = ScriptTrial(context, self._gpus, port, on_begin=turn.close)
                self._optimize(study, trial)
            self._note_ending(trial)
        finally:
            self.has_trial = False
        self._after_trial()

    def _optimize(self, study: Snapshot, trial: ScriptTrial) -> None:
        # The first run's reports and a retry's come in a heap, which says nothing of their cost.
        is_timed = study.attrs.get(SOURCE) and not self._agenda.unfinished(study)
        timeout = ENDLESS if is_timed and self._context.settings.options.timeout else None
        loaded = self._loaded(study.void)
        try:
            optimize(loaded, trial.train, n_trials=1, timeout=timeout, catch=(Failed, Interrupted))
        except Exception:
            if not trial.was_given_up():
                raise
            trial.ending = "Given up, since another copy of the command took it for dead."

    def _loaded(self, void: set[int]) -> Study:
        if self._study is None or self._study[0] != void:
            self._study = void, load_study(self._context, void)
        return self._study[1]

    def _note_ending(self, trial: ScriptTrial) -> None:
        assert trial.number is not None
        stored = self._context.records.now().trials[trial.number]
        if trial.failure:
            hung = isinstance(trial.failure, Hung)
            failure = Failure(
                trial.number, trial.n_reports, time.monotonic(), hung, trial.details()
            )
            self.failures.append(failure)
        elif stored.state != TrialState.FAIL:
            self.failures = []
        del self._context.running[trial.number]
        if trial.ending:
            self._context.say(f"{_title(stored)}{_shown(stored)}: {trial.ending}")


def _title(trial: FrozenTrial) -> str:
    title = f"Trial {trial.number}"
    if first_number(trial) != trial.number:
        title += f", carrying on trial {first_number(trial)}"
    if CONFIRMS in trial.user_attrs:
        title += f", a repeat of trial {trial.user_attrs[CONFIRMS]}"
    return title


def _shown(trial: FrozenTrial) -> str:
    pairs = []
    for name, value in varied_params(trial).items():
        pairs.append(f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}")
    return f" ({', '.join(pairs)})" if pairs else ""
