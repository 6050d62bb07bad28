"""Ends a search that has converged, in Optuna or in Ray Tune."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from optuna import Study

from lc_pruners._checks import check_number
from lc_pruners.adapters.optuna.feed import logger
from lc_pruners.adapters.optuna.pruner import feed_of
from lc_pruners.adapters.optuna.space import declared_space
from lc_pruners.advice.advice import Advice
from lc_pruners.sampling.space import Space
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.forecaster import refit_size

# The version of what is pickled: the arguments, and nothing that was learned.
FORMAT = 1
# A search is reviewed each time its ended trials have grown by this factor, as each takes a fit.
GROWTH = 1.1


class RolloutTerminator:
    """Ends a search when as much budget again is unlikely to gain more than `min_gain`.

    >>> import optuna
    >>> study, terminator = optuna.create_study(), RolloutTerminator(min_gain=0.01)
    >>> def objective(trial):
    ...     return trial.suggest_float("x", -1, 1) ** 2
    >>> study.optimize(objective, n_trials=500, callbacks=[terminator])
    >>> len(study.trials) < 500
    True

    It is a callback for `study.optimize` and `optimize`, with any sampler and pruner. In an
    ask-and-tell loop, `terminator(study, trial)` is true when the search is done. In Ray Tune,
    give it as `RunConfig(stop=...)`, beside a `RolloutScheduler`. Running trials go on to their
    ends. A search in which nothing has learned is not ended.

    Args:
        min_gain: The least gain that is worth as much budget again, in the objective's units. By
            default it is the noise between runs. With no noise, it is 0.2% of what the search has
            gained on its first trials.

    Attributes:
        reason: Why it ended the search, which it also logs. None if it has not.
    """

    def __init__(self, min_gain: float | None = None) -> None:
        if min_gain is not None:
            check_number("min_gain", min_gain, 0)
        self.min_gain = min_gain
        self.reason: str | None = None
        self._reviewed: WeakKeyDictionary[Controller, int] = WeakKeyDictionary()
        self._attached: WeakSet[Controller] = WeakSet()
        register_with_ray()

    def __getstate__(self) -> dict[str, Any]:
        return {"format": FORMAT, "arguments": {"min_gain": self.min_gain}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT:
            raise ValueError(f"This terminator has format {state['format']}; upgrade lc_pruners.")
        RolloutTerminator.__init__(self, **state["arguments"])

    def __call__(self, study: Study | str, trial: Any) -> bool:
        """Optuna gives a study and a trial, and is told whether the search is done.

        Ray gives a trial's id and a result, and is told whether to stop that trial.
        """
        if isinstance(study, Study):
            done = self._is_done(study)
            if done:
                # Outside `optimize`, as in an ask-and-tell loop, there is no loop to stop.
                with suppress(RuntimeError):
                    study.stop()
            return done
        if not self._attached:
            raise ValueError(
                "In Ray Tune, RolloutTerminator reads the trials from a RolloutScheduler. Give "
                "TuneConfig one; RolloutScheduler(dry_run=True) stops no trial."
            )
        return False

    def _is_done(self, study: Study) -> bool:
        feed = feed_of(study)
        with feed.lock:
            self.attach(feed.controller)
            trials = feed.sync(study)
            # Trials that the user has enqueued are run first.
            if any(trial.state.name == "WAITING" for trial in trials):
                return False
            return self.review(feed.controller, lambda: declared_space(trials), logger)

    def stop_all(self) -> bool:
        """Never, as Ray would cut the running trials short. The scheduler starts no more."""
        return False

    def attach(self, controller: Controller) -> None:
        if controller.front:
            raise ValueError(
                f"RolloutTerminator takes one objective; got {len(controller.forecasters)}."
            )
        self._attached.add(controller)

    def review(
        self, controller: Controller, space: Callable[[], Space], log: logging.Logger
    ) -> bool:
        """Whether the search should end. It never raises."""
        n_ended = len(controller.ledger.runs) - len(controller.ledger.running)
        if self._reviewed.get(controller) == (size := refit_size(n_ended, GROWTH)):
            return False
        self._reviewed[controller], self.reason = size, None
        with controller.guard("the terminator's model failed, so the search goes on"):
            advice = Advice(controller.forecaster, space())
            if (prospect := advice.prospect(self.min_gain)) and prospect.stop:
                self.reason = f"{prospect} {advice.recommendation}"
                log.info("The search ends after %d trials. %s", n_ended, self.reason)
                # If the search is started again, it is reviewed at once.
                del self._reviewed[controller]
        return self.reason is not None


def register_with_ray() -> None:
    """Ray asks for its own base class, which Optuna's users should not have to import."""
    if stoppers := sys.modules.get("ray.tune.stopper"):
        stoppers.Stopper.register(RolloutTerminator)
