"""A search from its start to its end: the study, the workers, and the watch over both."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from optuna.trial import FrozenTrial, TrialState

from lc_pruners import RolloutSampler
from lc_pruners.tune import halt, liveness
from lc_pruners.tune.agenda import Agenda
from lc_pruners.tune.context import Context
from lc_pruners.tune.disk import Cleaner
from lc_pruners.tune.errors import SearchError
from lc_pruners.tune.guard import end_processes
from lc_pruners.tune.liveness import Liveness, owner_of
from lc_pruners.tune.lock import FileLock
from lc_pruners.tune.machine_check import known_to_work
from lc_pruners.tune.process import Guard
from lc_pruners.tune.records import HEARTBEAT, MARK, Snapshot, value_of
from lc_pruners.tune.resume import distributions_of, open_study
from lc_pruners.tune.settings import Settings
from lc_pruners.tune.storage import open_storage
from lc_pruners.tune.worker import Worker

TURN = "turn.lock"
# A turn includes a proposal, and the first reads the whole study.
TURN_PATIENCE = 120.0
PAUSE, PROGRESS_EVERY = 0.05, 1.0


@dataclass(frozen=True)
class Progress:
    """
    Attributes:
        share: How much of `--trials` and `--confirm`, or of `--timeout`, is spent.
        running: How far each of this process's trials has come.
    """

    share: float
    n_ended: int
    best: float | None
    running: dict[int, str]


class Search:
    """
    Attributes:
        context: It has the study, and once the search has run, how that ended.
    """

    def __init__(self, settings: Settings, say: Callable[[str], None]) -> None:
        options = settings.options
        history = RolloutSampler(history=list(options.history)).history
        settings.out.mkdir(parents=True, exist_ok=True)
        turn = FileLock(settings.out / TURN, TURN_PATIENCE)
        with turn:
            storage, name = open_storage(settings.out, options.storage)
            settings, records = open_study(settings, storage, name, say)
        self.context = Context(
            settings=settings,
            records=records,
            distributions=distributions_of(settings, records),
            history=history,
            turn=turn,
            guard=Guard(options.grace),
            halt=halt.Halt(options.timeout),
            say=say,
        )
        self.agenda = Agenda(self.context)
        self.workers: list[Worker] = []
        for index in range(len(settings.shares)):
            self.workers.append(Worker(self.context, self.agenda, self.workers, index, self._clean))
        self._cleaner = Cleaner(records, options.keep) if options.keep else None
        self._liveness = Liveness()
        self._beaten_at = self._shown_at = -math.inf
        self._idle_since: float | None = None
        self._last_failure: list[str] = []

    def run(self, on_progress: Callable[[Progress], object] = lambda progress: None) -> None:
        """It leaves no process. What went wrong, if anything, is then in `context.halt`."""
        ending = self.context.halt
        threads = [threading.Thread(target=worker.work) for worker in self.workers]
        with ending.on_signals():
            try:
                self._wait_for_other_machines()
                for thread in threads:
                    thread.start()
                while any(thread.is_alive() for thread in threads):
                    self._watch(on_progress)
                    time.sleep(PAUSE)
            except BaseException as error:
                ending.fail(error)
            for thread in threads:
                if thread.ident is not None:
                    thread.join()
            self.context.guard.close()
            try:
                self._settle_failures()
                self._clean()
                self._check_outcome()
            except Exception as error:
                ending.fail(error)

    def _wait_for_other_machines(self) -> None:
        """Their trials may have died with the last job, and then come before any new one."""
        began = time.monotonic()
        while not self.context.halt.is_due:
            running = self._end_dead_trials(self.context.records.now())
            if not self._liveness.unproven(running, began):
                return
            if time.monotonic() > began + 2 * liveness.BEAT:
                self.context.say_once("wait", "Waiting to see if other machines' trials are alive.")
            time.sleep(min(PROGRESS_EVERY, liveness.BEAT / 2))

    def _watch(self, on_progress: Callable[[Progress], object]) -> None:
        self._beat()
        if time.monotonic() >= self._shown_at + PROGRESS_EVERY:
            self._shown_at = time.monotonic()
            study = self.context.records.now()
            self._end_dead_trials(study)
            on_progress(self._progress(study))
        if self._is_over():
            self.context.halt.is_done = True

    def _beat(self, pause: float = 0.0) -> None:
        time.sleep(pause)
        if time.monotonic() >= self._beaten_at + liveness.BEAT:
            self._beaten_at = time.monotonic()
            for number in list(self.context.running):
                self.context.records.set_attr(number, HEARTBEAT, round(time.time(), 2))

    def _end_dead_trials(self, study: Snapshot) -> list[FrozenTrial]:
        """Returns the running trials that are left."""
        context, running = self.context, study.in_state(TrialState.RUNNING)
        dead = self._liveness.dead(running, set(context.running))
        for trial in dead:
            owner = owner_of(trial)
            if owner and owner.is_here() and MARK in trial.user_attrs:
                # Its script must be gone before another starts in the same folder.
                marks = [trial.user_attrs[MARK]]
                end_processes(marks, [], context.settings.options.grace, self._beat)
            context.records.interrupt(trial.number)
        return [trial for trial in running if trial not in dead]

    def _is_over(self) -> bool:
        if not self._all_idle():
            self._idle_since = None
            return False
        self._idle_since = self._idle_since or time.monotonic()
        running = self._end_dead_trials(self.context.records.now())
        if self._liveness.unproven(running, self._idle_since):
            return False
        # A worker may have taken the last trial, or retired and left some, as the study was read.
        study = self.context.records.now()
        if self.agenda.has_work(study) or self.agenda.is_waiting(study):
            return False
        return self._all_idle()

    def _all_idle(self) -> bool:
        return all(worker.is_idle for worker in self.workers)

    def _settle_failures(self) -> None:
        """Those for which the machine could not be checked."""
        context = self.context
        failures = [failure for worker in self.workers for failure in worker.failures]
        if not failures:
            return
        if not context.halt.error:
            # A script that a batch system has signalled may fail moments before we are signalled.
            latest = max(failure.ended_at for failure in failures)
            context.halt.signal_follows(latest + halt.SIGNAL_LAG - time.monotonic())
        with context.turn:
            study = context.records.now()
            for failure in failures:
                if failure.ended_at > context.halt.signalled_at - halt.SIGNAL_LAG:
                    context.records.add_retry(study.trials[failure.number])
            if not (context.halt.signal or known_to_work(study, failures)):
                # The script or its command is at fault, and the user will mend that.
                context.records.excuse(one.number for one in failures if not one.hung)
        self._last_failure = failures[-1].details
        for worker in self.workers:
            worker.failures = []

    def _check_outcome(self) -> None:
        if all(worker.fault for worker in self.workers):
            message = "Every worker has retired, since values that worked before now fail."
            raise SearchError(message, self.workers[-1].fault or ())
        study = self.context.records.now()
        if not (study.finished or study.in_state(TrialState.RUNNING) or self.context.halt.signal):
            raise SearchError("No trial has finished.", self._last_failure)

    def _clean(self) -> None:
        if self._cleaner:
            spared = set(self.context.running)
            for worker in self.workers:
                spared.update(failure.number for failure in worker.failures)
            self._cleaner.clean(spared)

    def _progress(self, study: Snapshot) -> Progress:
        n_ended = sum(trial.state.is_finished() for trial in study.counted)
        of_trials = n_ended / (self.agenda.n_planned(study) or math.inf)
        return Progress(
            share=min(1.0, max(of_trials, self.context.halt.time_spent)),
            n_ended=n_ended,
            best=value_of(study.finished[0]) if study.finished else None,
            running=dict(self.context.running),
        )
