"""The study on disk, and the workers that run its trials."""

import math
import os
import threading
import time
from argparse import Namespace
from collections.abc import Generator
from contextlib import closing, suppress
from functools import partial
from itertools import count

import optuna
import psutil
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, Trial, TrialState
from sqlalchemy.exc import SQLAlchemyError
from tqdm import tqdm

from lc_pruners import RolloutPruner, RolloutSampler, optimize
from lc_pruners.cli.tune import process
from lc_pruners.cli.tune.reports import Reports
from lc_pruners.cli.tune.space import write_command

JOURNAL, FORMAT, HOST = "study.journal", 1, os.uname().nodename
# The search ends if its first trials, this many, all fail.
FAILURES = 5


class Search:
    def __init__(self, args: Namespace) -> None:
        self.args, self.halt, self._claims = args, threading.Event(), count(1)
        self.last_failure = ""
        args.out.mkdir(parents=True, exist_ok=True)
        # Copies of the command take turns, so that one makes the study and enqueues the guesses.
        (turn := JournalFileOpenLock(str(args.out / "setup"))).acquire()
        try:
            self.study = self._resume(self._open())
        except SQLAlchemyError as error:
            raise ValueError(f"Cannot open the storage: {error}") from None
        finally:
            turn.release()
        self._n_earlier, self.began = len(counted(self.study)), time.monotonic()

    def _open(self) -> optuna.Study:
        args, storage = self.args, self.args.storage or str(self.args.out / JOURNAL)
        if "://" not in storage and storage.endswith((".db", ".sqlite", ".sqlite3")):
            storage = f"sqlite:///{storage}"
        elif "://" not in storage:
            storage = JournalStorage(JournalFileBackend(storage, JournalFileOpenLock(storage)))
        settings = {key: vars(args)[key] for key in ("risk", "max_step", "judge_by", "history")}
        named = {"study_name": args.out.name, "direction": args.direction, "load_if_exists": True}
        study = optuna.create_study(
            storage=storage, sampler=RolloutSampler(seed=args.seed), **named
        )
        # An interruption is no fault of the parameters, so the sampler must not avoid them.
        ignore = [trial.number for trial in study.get_trials(deepcopy=False) if interrupted(trial)]
        study.pruner = RolloutPruner(**settings, ignore=ignore)
        return study

    def _resume(self, study: optuna.Study) -> optuna.Study:
        for trial in study.get_trials(states=[TrialState.RUNNING]):
            host, pid = trial.user_attrs.get("worker", (None, 0))
            if host == HOST and (pid == os.getpid() or not psutil.pid_exists(pid)):
                study.tell(trial.number, state=TrialState.FAIL, skip_if_finished=True)
        new = {k: vars(self.args)[k] for k in ("metric", "direction", "judge_by", "command")}
        for name, kind in self.args.space.items():  # Optuna lets only a range's ends change.
            scale = f"{type(kind.low).__name__}{':log' * kind.log}" if hasattr(kind, "low") else ""
            new[f"parameter {name}"] = scale or list(kind.choices)
        old, states = study.user_attrs.get("tune", {}), {t.state.name for t in study.trials}
        changed = [key for key in new | old if old.get(key) != new.get(key, FORMAT)]
        if old and states <= {"FAIL", "WAITING"} and (changed or "FAIL" in states):
            # Nothing has worked yet, and such failures would only mislead the sampler.
            optuna.delete_study(study_name=study.study_name, storage=study._storage)
            study = self._open()
        elif changed and states:
            what = f"The study's {changed[0]} is {old.get(changed[0])}, not {new.get(changed[0])}."
            raise ValueError(f"{what} Give another --out, with this study as its --history.")
        study.set_user_attr("tune", new | {"format": FORMAT})
        study.set_metric_names([self.args.metric])
        for guess in self.args.guess:
            study.enqueue_trial(guess, skip_if_exists=True)
        return study

    def _claim(self, study: optuna.Study) -> bool:
        number = max(self._n_earlier + next(self._claims), len(counted(study)) + 1)
        return number <= (self.args.trials or math.inf) and self.time_spent() < 1

    def time_spent(self) -> float:
        return (time.monotonic() - self.began) / (self.args.timeout or math.inf)

    def work(self, env: dict[str, str]) -> None:
        """One worker. It shares only the storage, as one on another machine does."""
        train, limit = partial(self._train, env), self.args.timeout
        if self._claim(study := self._open()):
            with suppress(InterruptedError):
                optimize(
                    study, train, timeout=limit, catch=ChildProcessError, callbacks=[self._end]
                )

    def _train(self, env: dict[str, str], trial: Trial) -> Generator[float, None, None]:
        args, n_told, source = self.args, 0, trial.study.user_attrs.get("tune.source")
        trial.set_user_attr("worker", [HOST, os.getpid()])
        params = {name: trial._suggest(name, kind) for name, kind in args.space.items()}
        folders = (args.out / f"trial-{trial.number}{f'.{n}' * bool(n)}" for n in count())
        trial.set_user_attr("dir", str(folder := next(f for f in folders if not f.exists())))
        words = write_command(args.command, params, folder, trial.number)
        reports = Reports(args.metric, args.pattern, args.logs or folder, source)
        try:
            with closing(process.run(words, env, folder / "output.log", args.grace)) as output:
                for stream, chunk in output:
                    if (late := self.time_spent() >= 1) or self.halt.is_set():
                        raise optuna.TrialPruned if late and n_told else InterruptedError
                    reports.feed(stream, chunk)
                    yield from map(float, news := reports.so_far()[n_told:])
                    n_told += len(news)
            if not (values := reports.so_far(ended=True)):
                reported = any(other.intermediate_values for other in counted(trial.study))
                failure = ChildProcessError if reported else ValueError
                raise failure(f"the script ended with no report of {args.metric}")
            trial.study.set_user_attr("tune.source", reports.source or source)
            yield from map(float, values[n_told:])
            if args.judge_by == "last" and math.isnan(float(values[-1])):
                raise ChildProcessError("its last report is nan")
        except ChildProcessError as error:
            trial.set_user_attr("error", f"Failed: {error}. See {folder / 'output.log'}")
            self.last_failure = reports.describe(folder / "output.log")
            raise
        except (ValueError, InterruptedError):
            self.last_failure = self.last_failure or reports.describe(folder / "output.log")
            raise

    def _end(self, study: optuna.Study, trial: FrozenTrial) -> None:
        attrs, steps = trial.user_attrs, len(trial.intermediate_values)
        ending = attrs.get("error") or attrs.get("lc_pruners.explanation", "Out of time.")
        if trial.state == TrialState.COMPLETE:
            ending = f"Finished with {self.args.metric} {trial.value:.5g}, at step {steps}."
        shown = (f"{k}={format(v, '.3g' * isinstance(v, float))}" for k, v in trial.params.items())
        tqdm.write(f"Trial {trial.number} ({', '.join(shown)}): {ending}")
        first = counted(study)[self._n_earlier :][:FAILURES]
        if sum("error" in other.user_attrs for other in first) == FAILURES:
            raise ValueError(f"The first {FAILURES} trials all failed.")
        if self.halt.is_set() or not self._claim(study):
            study.stop()


def interrupted(trial: FrozenTrial) -> bool:
    return trial.state == TrialState.FAIL and "error" not in trial.user_attrs


def counted(study: optuna.Study) -> list[FrozenTrial]:
    """The trials that have started, less those that were interrupted."""
    trials = study.get_trials(deepcopy=False)
    return [t for t in trials if t.state != TrialState.WAITING and not interrupted(t)]
