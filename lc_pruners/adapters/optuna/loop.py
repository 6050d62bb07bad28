"""`optimize`: a loop for Optuna that spends a budget."""

from __future__ import annotations

import gc
import math
import time
from collections.abc import Callable, Generator, Iterable
from typing import Any

import optuna
from optuna import Study
from optuna.trial import FrozenTrial, Trial, TrialState
from tqdm import tqdm

from lc_pruners._checks import check_integer, check_number
from lc_pruners.adapters.optuna.feed import OptunaFeed, logger
from lc_pruners.adapters.optuna.pruner import check_study, settings_of
from lc_pruners.adapters.optuna.training import Misuse, Training
from lc_pruners.decision import Decision
from lc_pruners.stopping.budget import UNPLANNED, Left, can_start, out_of_budget, stop_if_late
from lc_pruners.study.ledger import Run
from lc_pruners.study.settings import Settings

Train = Callable[[Trial], Generator[Any, None, Any]]
Callback = Callable[[Study, FrozenTrial], Any]
# Models often hold cycles of references. Collecting them takes at most this share of the time.
COLLECTING = 0.03


def optimize(
    study: Study,
    train: Train,
    *,
    max_step: int | None = None,
    n_trials: int | None = None,
    timeout: float | None = None,
    budget_steps: int | None = None,
    catch: type[Exception] | Iterable[type[Exception]] = (),
    callbacks: Iterable[Callback] | None = None,
    show_progress_bar: bool = False,
) -> None:
    """Run trials until the first of the budgets is spent, as `study.optimize` does.

    >>> def train(trial):
    ...     x = trial.suggest_float("x", -1, 1)
    ...     for epoch in range(1, 11):
    ...         yield x * x + 1 / epoch
    >>> study = optuna.create_study()
    >>> optimize(study, train, budget_steps=100)
    >>> study.best_trial.last_step
    10

    It uses the study's sampler, and the settings of its `RolloutPruner`. Under `NopPruner` no
    trial is stopped as unlikely, and under any other pruner the default settings apply.

    Args:
        study: With one to four objectives.
        train: A generator function. After each step it yields its metric, or one value for each
            objective. The objective is what it returns, or else its last yield.
        max_step: A trial is ended after this many steps. None learns the length from those that
            end by themselves.
        n_trials: How many trials to start.
        timeout: Seconds to spend. Then cheap trials are preferred, and a seed no longer repeats.
        budget_steps: Steps to spend, over all trials.
        catch: Errors that fail only their trial.
        callbacks: Each is called with the study and the trial whenever one ends.
        show_progress_bar: Show how much of the budget is spent.
    """
    check_study(study)
    counts = {"n_trials": n_trials, "budget_steps": budget_steps}
    for name, value in counts.items():
        check_integer(name, value or 0, 0)
    check_integer("max_step", 1 if max_step is None else max_step, 1)
    check_number("timeout", timeout or 0, 0)
    errors = tuple(catch) if isinstance(catch, Iterable) else (catch,)
    if not all(isinstance(e, type) and issubclass(e, BaseException) for e in errors):
        raise TypeError(f"catch must be classes of exceptions; got {catch!r}.")
    if not callable(train):
        raise TypeError(f"train must be a generator function; got {train!r:.60}.")

    arguments = settings_of(study.pruner).arguments
    arguments["max_step"] = max_step or arguments["max_step"]
    if isinstance(study.pruner, optuna.pruners.NopPruner):
        arguments["exempt"] = lambda trial: True
    feed = OptunaFeed(study, Settings(**arguments))
    budget = Left(*(math.inf if x is None else x for x in (n_trials, budget_steps, timeout)))
    loop = _Loop(study, train, feed, budget, max_step, errors, list(callbacks or ()))
    shape = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    # Without these, `study.stop()` raises.
    study._stop_flag, study._thread_local.in_optimize_loop = False, True
    try:
        with tqdm(total=1, disable=not show_progress_bar, bar_format=shape) as bar:
            loop.run(lambda share: bar.update(min(share, 1) - bar.n))
    except Misuse as error:
        raise error.__cause__ from None  # type: ignore[misc]
    finally:
        study._thread_local.in_optimize_loop = False


class _Loop:
    def __init__(
        self,
        study: Study,
        train: Train,
        feed: OptunaFeed,
        budget: Left,
        max_step: int | None,
        catch: tuple[type[BaseException], ...],
        callbacks: list[Callback],
    ) -> None:
        self._study, self._train, self._feed = study, train, feed
        self._budget, self._max_step = budget, max_step or math.inf
        self._catch, self._callbacks = catch, callbacks
        self._timed = budget.seconds < math.inf
        self._open: dict[Run, Training] = {}
        self._trials = self._steps = 0
        self._began = time.monotonic()
        self._collect_at = self._began + 1

    def run(self, show: Callable[[float], object]) -> None:
        try:
            while not self._study._stop_flag and (run := self._next()):
                self._go_on(run, show)
            show(1)
        finally:
            # After an error or Ctrl-C. A callback could raise again, and leave trials running.
            self._callbacks = []
            for run in list(self._open):
                self._end(run, TrialState.PRUNED if run.cut_short else TrialState.FAIL)
        if not self._trials and min(self._budget) > 0:
            logger.warning("No trial was started, as the budget is less than one run.")

    def _left(self) -> Left:
        trials, steps, seconds = self._budget
        elapsed = time.monotonic() - self._began
        return Left(trials - self._trials, steps - self._steps, seconds - elapsed)

    def _spent(self) -> float:
        """The greatest share of any budget."""
        pairs = zip(self._left(), self._budget, strict=True)
        return max((1 - left / whole for left, whole in pairs if 0 < whole < math.inf), default=0)

    def _sync(self) -> list[FrozenTrial]:
        return self._feed.sync(self._study.get_trials(deepcopy=False))

    def _next(self) -> Run | None:
        self._sync()
        left = self._left()
        if not can_start(self._feed.controller, left):
            return None
        trial = self._study.ask()
        self._trials += 1
        run = self._feed.controller.ledger.open(trial.number, trial.number, {})
        self._open[run] = Training(self._train, trial, len(run.parts))
        if self._timed:
            # For the sampler, which learns of the study only through its storage.
            run.state.seconds_left, run.state.share_left = left.seconds, 1 - self._spent()
            self._feed.store(self._study, trial, run, None)
        return run

    def _go_on(self, run: Run, show: Callable[[float], object]) -> None:
        training = self._open[run]
        while run in self._open:
            try:
                values = training.advance()
            except Misuse:
                raise
            except Exception as error:
                # A trial that makes no step costs one, so that every budget runs out.
                self._steps += 1
                if isinstance(error, optuna.TrialPruned):
                    self._end(run, TrialState.PRUNED)
                else:
                    logger.warning("Trial %s failed: %r", run.name, error, exc_info=True)
                    if not isinstance(error, self._catch):
                        raise
                    self._end(run, TrialState.FAIL)
            else:
                self._steps += values is not None or not training.step
                self._take(run, training, values)
                show(self._spent())
                continue
            # Only now is the error gone, whose traceback held the model.
            self._collect()

    def _take(self, run: Run, training: Training, values: list[float] | None) -> None:
        if values is None or training.step > self._max_step:
            return self._end(run, TrialState.COMPLETE, self._objectives(run, training))
        left, stop = self._left(), None
        self._feed.report(training.trial, run, training.step, values)
        if training.decision_due or not self._timed:
            stop = self._judge(run, training, left)
        spent = left.steps < 0 or (left.seconds <= 0 and not self._at_last_step(run))
        if spent and not run.cut_short:
            run.stop = out_of_budget(run)
        if run.cut_short:
            return self._end(run, TrialState.PRUNED)
        self._feed.store(self._study, training.trial, run, stop)

    def _at_last_step(self, run: Run) -> bool:
        with self._feed.controller.guard(UNPLANNED):
            return self._feed.controller.forecaster.horizons.at_last_step(run)
        return False

    def _judge(self, run: Run, training: Training, left: Left) -> Decision | None:
        began = time.perf_counter()
        frozen = self._sync()[training.trial.number]
        if self._timed:
            run.state.pace = training.pace
        stop = self._feed.controller.judge(run, frozen)
        stop = stop_if_late(run, self._feed.controller, left) or stop
        training.charge(time.perf_counter() - began)
        return stop

    def _objectives(self, run: Run, training: Training) -> list[float]:
        if training.returned is not None:
            return training.numbers(training.returned)
        if self._feed.controller.settings.judge_by != "best":
            return [part.values[-1] for part in run.parts]
        signs = (study.sign for study in self._feed.controller.forecasters)
        return [sign * part.best_loss(sign) for sign, part in zip(signs, run.parts, strict=True)]

    def _end(self, run: Run, state: TrialState, values: list[float] | None = None) -> None:
        training = self._open[run]
        if self._timed and training.pace:
            run.state.pace = training.pace
        try:
            training.close()
        except Exception as error:
            logger.warning("Trial %s raised %r as it was closed.", run.name, error)
        if values and any(map(math.isnan, values)):
            logger.warning("Trial %s failed, as its objective is %s.", run.name, values)
            state, values = TrialState.FAIL, None
        stop = run.stop if run.cut_short else None
        self._feed.store(self._study, training.trial, run, stop, ending=True)
        trial = self._study.tell(training.trial, values, state, skip_if_finished=True)
        del self._open[run]
        if values:
            value = values if run.others else values[0]
            logger.info(
                "Trial %d finished with value %s and %s.", trial.number, value, trial.params
            )
        for callback in self._callbacks:
            callback(self._study, trial)
        self._collect()

    def _collect(self) -> None:
        if (began := time.monotonic()) >= self._collect_at:
            gc.collect()
            self._collect_at = began + (time.monotonic() - began) / COLLECTING
