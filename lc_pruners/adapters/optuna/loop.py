"""`optimize`: `study.optimize` for a generator, within a budget."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Generator, Iterable
from typing import Any

import optuna
from optuna import Study
from optuna.trial import FrozenTrial, Trial
from tqdm import tqdm

from lc_pruners._checks import check_number
from lc_pruners.adapters.optuna.feed import OptunaFeed, logger
from lc_pruners.adapters.optuna.pruner import check_study, feed_with, own_pruner
from lc_pruners.adapters.optuna.training import (
    LeftoverReports,
    Misuse,
    Training,
    has_code_after_yield,
)
from lc_pruners.stopping.budget import can_start, stop_if_late
from lc_pruners.study.budget import Budget
from lc_pruners.study.run import Run
from lc_pruners.study.settings import MaxStep, blaming

Train = Callable[[Trial], Generator[Any, None, Any]]
Callback = Callable[[Study, FrozenTrial], Any]
# Models often hold cycles of references. Collecting them takes at most this share of the time.
COLLECTING = 0.03
LEFTOVER = (
    "train reports another value than it yields. Under optimize, only what it yields is recorded "
    "and judged. Yield the value to prune by, and return the objective if that differs."
)


def optimize(
    study: Study,
    train: Train,
    *,
    max_step: MaxStep = None,
    n_trials: int | None = None,
    timeout: float | None = None,
    budget_steps: float | None = None,
    catch: type[Exception] | Iterable[type[Exception]] = (),
    callbacks: Iterable[Callback] | None = None,
    show_progress_bar: bool = False,
) -> None:
    """Run trials until the first of the budgets is spent. It calls `study.optimize`.

    >>> def train(trial):
    ...     x = trial.suggest_float("x", -1, 1)
    ...     for epoch in range(1, 11):
    ...         yield x * x + 1 / epoch
    >>> from lc_pruners import RolloutPruner
    >>> study = optuna.create_study(pruner=RolloutPruner())
    >>> optimize(study, train, budget_steps=100)
    >>> study.best_trial.last_step
    10

    The study's own sampler proposes, and its own pruner decides.

    Args:
        study: With one to four objectives.
        train: A generator function. After each step it yields its metric, or one value for each
            objective. The objective is what it returns, or else its last yield.
        max_step: A trial is ended after this many steps: a number, or a function of its params.
            None learns the length from trials that end by themselves.
        n_trials: How many trials to start.
        timeout: Seconds to spend. Then cheap trials are preferred, and a seed no longer repeats.
        budget_steps: Steps to spend, over all trials.
        catch: Errors that fail only their trial.
        callbacks: Each is called with the study and the trial whenever one ends.
        show_progress_bar: Show how much of the budget is spent.
    """
    check_study(study)
    limits = {"n_trials": n_trials, "timeout": timeout, "budget_steps": budget_steps}
    for name, value in limits.items():
        check_number(name, value or 0, 0)
    if not (max_step is None or callable(max_step)):
        check_number("max_step", max_step, 1)
    errors = tuple(catch) if isinstance(catch, Iterable) else (catch,)
    if not all(isinstance(e, type) and issubclass(e, BaseException) for e in errors):
        raise TypeError(f"catch must be classes of exceptions; got {catch!r}.")
    if not callable(train):
        raise TypeError(f"train must be a generator function; got {train!r:.60}.")

    shape = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with (
        feed_with(study, max_step) as feed,
        tqdm(total=1, disable=not show_progress_bar, bar_format=shape) as bar,
    ):
        feed.controller.ledger.budget = budget = Budget(budget_steps, timeout)
        loop = _Loop(train, feed, budget, max_step, n_trials, bar)
        try:
            if loop.can_start(study):
                after = [*(callbacks or ()), loop.after_trial]
                study.optimize(loop.objective, n_trials, catch=errors, callbacks=after)
            elif budget.share_left:
                logger.warning("No trial was started, as the budget is less than one run.")
            if loop.misuse:
                raise loop.misuse
            bar.update(1 - bar.n)
        finally:
            feed.controller.ledger.budget = Budget()


class _Loop:
    """An objective and a callback for `study.optimize`."""

    def __init__(
        self,
        train: Train,
        feed: OptunaFeed,
        budget: Budget,
        max_step: MaxStep,
        n_trials: int | None,
        bar: tqdm,
    ) -> None:
        self._train, self._feed, self._max_step = train, feed, max_step
        self._n_trials, self._bar = n_trials, bar
        self._controller, self._budget = feed.controller, budget
        self.misuse: BaseException | None = None
        self._n_ended, self._collect_at = 0, time.monotonic() + 1
        # Whether the generator has been seen to yield past `max_step`.
        self._outruns = False

    def can_start(self, study: Study) -> bool:
        with self._feed.lock:
            self._feed.sync(study)
            return can_start(self._controller, self._budget)

    def after_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._n_ended += 1
        if self.misuse or not self.can_start(study):
            study.stop()
        if (began := time.monotonic()) >= self._collect_at:
            gc.collect()
            self._collect_at = began + (time.monotonic() - began) / COLLECTING

    def objective(self, trial: Trial) -> float | list[float]:
        with self._feed.lock:
            run = self._controller.ledger.open(trial.number, trial.number, {})
        before, training = self._budget.steps_left, None
        try:
            training = Training(self._train(trial), len(run.parts))
            values = self._run(trial, run, training)
            return values if run.others else values[0]
        except Misuse as error:
            self.misuse = error.__cause__ or error
            raise self.misuse from None
        finally:
            # A trial that makes no step costs one, so that every budget runs out.
            self._budget.steps_left = min(self._budget.steps_left, before - 1)
            try:
                if training:
                    training.generator.close()
            except Exception as error:
                logger.warning("Trial %s raised %r as it was closed.", run.name, error)
            with self._feed.lock:
                self._feed.store(trial.study, trial, run, None, ending=True)

    def _run(self, trial: Trial, run: Run, training: Training) -> list[float]:
        """Give the objective's values, or raise `TrialPruned`."""
        # Steps count from 1, unless the study's began at 0.
        earlier = self._controller.ledger.finished or self._controller.ledger.ended
        offset = 1 if earlier and earlier[0].steps[0] == 0 else 0
        trial.report = leftovers = LeftoverReports()  # type: ignore[method-assign]
        last: list[float] = []
        while values := self._advance(training):
            last = values
            self._feed.report(trial, training.step - offset, values)
            if leftovers.differ_from(values[0]):
                self._controller.warn_once("leftover", LEFTOVER)
            run.state.pace = training.pace if self._budget.timed else 0.0
            if self._at_max_step(trial, training.step):
                self._wind_up(trial, training)
                break
            if self._should_stop(trial, run):
                raise optuna.TrialPruned
        if training.returned or self._controller.settings.judge_by != "best":
            return training.returned or last
        parts = zip(self._controller.ledger.parts, run.parts, strict=True)
        return [ledger.reports.value(part.lowest) for ledger, part in parts]

    def _advance(self, training: Training) -> list[float] | None:
        values = training.advance()
        if values is not None:
            self._budget.steps_left -= 1
        spent = max(1 - self._budget.share_left, self._n_ended / (self._n_trials or float("inf")))
        self._bar.update(spent - self._bar.n)
        return values

    def _at_max_step(self, trial: Trial, step: int) -> bool:
        if not callable(self._max_step):
            return self._max_step is not None and step + 1 > self._max_step
        try:
            with blaming("max_step"):
                return step + 1 > self._max_step(trial.params)
        except ValueError as error:
            raise Misuse from error

    def _wind_up(self, trial: Trial, training: Training) -> None:
        """Let the code after the generator's loop run, unless the loop is known to go on."""
        if not self._outruns and has_code_after_yield(training.generator):
            self._outruns = self._advance(training) is not None
            if self._outruns:
                logger.warning(
                    "Trial %d was resumed at max_step, to run the code after its yield, and made "
                    "one more step. Later trials are closed at max_step.",
                    trial.number,
                )

    def _should_stop(self, trial: Trial, run: Run) -> bool:
        if self._ask_pruner(trial, run):
            return True
        with self._feed.lock:
            stop = stop_if_late(run, self._controller, self._budget)
            self._feed.store(trial.study, trial, run, stop)
        return run.cut_short

    def _ask_pruner(self, trial: Trial, run: Run) -> bool:
        if not run.others:
            return trial.should_prune()
        if isinstance(pruner := trial.study.pruner, optuna.pruners.NopPruner):
            return False
        if not own_pruner(trial.study):
            self._controller.warn_once(
                "pruner",
                f"{type(pruner).__name__} cannot judge several objectives, so RolloutPruner() "
                "does. To stop nothing, give the study a NopPruner.",
            )
        return self._feed.prune(trial.study, trial)
