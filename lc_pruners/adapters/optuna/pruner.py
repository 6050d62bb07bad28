"""The Optuna pruner."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal
from weakref import WeakKeyDictionary

import optuna
from optuna import Study
from optuna.trial import BaseTrial, FrozenTrial, Trial, TrialState

from lc_pruners._checks import check_integer
from lc_pruners.adapters.history import read_history
from lc_pruners.adapters.optuna import private
from lc_pruners.adapters.optuna.feed import STORAGE_FAILED, OptunaFeed
from lc_pruners.adapters.optuna.space import declared_space
from lc_pruners.adapters.optuna.training import LeftoverReports, as_values
from lc_pruners.advice.advice import lead_of
from lc_pruners.curves import Direction, History
from lc_pruners.decision import Decision
from lc_pruners.predictors.base import Predictor
from lc_pruners.sampling.proposer import trust_in_history
from lc_pruners.stopping.summary import summarise
from lc_pruners.study.ledger import Ledger
from lc_pruners.study.settings import MaxStep, Settings

# A study with this many finished trials and no stop is unusual.
EXPECT_STOPS_AFTER = 5
# The version of what is pickled: the arguments, and nothing that was learned.
FORMAT = 1


class RolloutPruner(optuna.pruners.BasePruner):
    """Stops a trial whose learning curve is unlikely to end better than the best so far.

    >>> study = optuna.create_study(pruner=RolloutPruner())

    Args:
        risk: The study's best trial is stopped about this often, with the default predictor.
            Higher saves more steps.
        predictor: "pretrained", "forest", "vrnn", or a predictor object. A fitted object is used
            as it is; an unfitted one is copied and fitted on the study.
        max_step: A trial's last step: a number, or a function of its params. None learns it from
            finished trials.
        judge_by: Whether a trial scores its "last" report or its "best". "auto" takes the one that
            the objective follows, or recognises that it is a mean over folds.
        direction: Of the reports, where it is not the study's.
        top_k: Keep trials that may reach the best k.
        min_delta: The least gain worth finishing a trial for, in the reports' units.
        exempt: A function of the `FrozenTrial`: true if it must finish.
        ignore: The numbers of trials that must neither set the bar nor inform forecasts.
        n_startup_trials: Stop nothing until this many trials have finished.
        n_warmup_steps: Stop no trial before this step.
        history: Earlier studies: `Curve`s, what `read_curves` takes, or a list of such. They
            inform forecasts and never set the bar.
        dry_run: Record decisions and stop nothing.
        seed: For audits, and for the predictor where it is given by name.
    """

    def __init__(
        self,
        *,
        risk: float = 0.1,
        predictor: str | Predictor = "pretrained",
        max_step: MaxStep = None,
        judge_by: Literal["auto", "last", "best"] = "auto",
        direction: Direction | None = None,
        top_k: int = 1,
        min_delta: float = 0.0,
        exempt: Callable[[FrozenTrial], bool] | None = None,
        ignore: Collection[int] = (),
        n_startup_trials: int = 0,
        n_warmup_steps: int = 0,
        history: Any = None,
        dry_run: bool = False,
        seed: int = 0,
    ) -> None:
        self._settings = Settings.among(locals() | {"history": read_history(history)})
        self._feeds: WeakKeyDictionary[Study, OptunaFeed] = WeakKeyDictionary()
        # By the study's name, since a wrapper may make a new stand-in for it at every call.
        self._warned: dict[str, set[str]] = {}

    def __getstate__(self) -> dict[str, Any]:
        own = ("_settings", "_lock", "_feeds", "_warned")
        others = {name: value for name, value in vars(self).items() if name not in own}
        return {"format": FORMAT, "arguments": self._settings.arguments, "attributes": others}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_settings" in state:
            # Version 0.1 pickled its attributes as they were.
            state = {"format": 0, "arguments": state["_settings"].arguments, "attributes": state}
        if state["format"] > FORMAT:
            raise ValueError(f"This pruner has format {state['format']}; upgrade lc_pruners.")
        vars(self).update(state["attributes"])
        RolloutPruner.__init__(self, **state["arguments"])

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        """Called by `trial.should_prune()`. It never raises."""
        return self._feed(study).prune(study, trial)

    def report(self, trial: Trial, values: float | Sequence[float], step: int) -> bool:
        """Report one value for each objective, and learn whether the trial should stop.

        It stands in for `trial.report` and `trial.should_prune`, which refuse several objectives.
        If it gives True, raise `optuna.TrialPruned`.
        """
        study = trial.study
        numbers = as_values(values, len(study.directions))
        check_integer("step", step, 0)
        feed = self._feed(study)
        if isinstance(trial.report, LeftoverReports):
            trial.report(numbers[0], step)
        else:
            with feed.controller.guard(STORAGE_FAILED):
                feed.report(trial, int(step), numbers)
        return feed.prune(study, trial)

    def explain(self, study: Study, trial: BaseTrial | int) -> Decision:
        """Why a trial was stopped; for any other, the decision as it would be now."""
        check_study(study)
        number: Any = getattr(trial, "number", trial)
        check_integer("A trial's number", number, 0)
        with (feed := self._feed(study)).lock:
            trials = feed.sync(study)
            if number >= len(trials):
                raise ValueError(f"The study has {len(trials)} trials; there is no trial {number}.")
            run = feed.controller.ledger.open(int(number), int(number), trials[number].params)
            return feed.controller.explain(run, trials[number])

    def summary(self, study: Study) -> str:
        """What to use and do next, then the stops, the steps saved, and any trials unjudged."""
        check_study(study)
        with (feed := self._feed(study)).lock:
            trials, controller = feed.sync(study), feed.controller
            lines = summarise(controller.forecaster, controller.front)
            trust = []
            if (history := _samplers_history(study)) is not None:
                trust = trust_in_history(controller, history or controller.settings.history)
            lead = lead_of(controller, declared_space(trials))
            return "\n".join([*lead, lines, *trust, *_hints(trials, controller.ledger)])

    def _feed(self, study: Study) -> OptunaFeed:
        return self._feeds.get(study) or self._feeds.setdefault(study, self._new_feed(study))

    def _new_feed(self, study: Study, **changes: Any) -> OptunaFeed:
        if not self._settings.history and (history := _samplers_history(study)):
            changes["history"] = history
        settings = Settings(**self._settings.arguments | changes) if changes else self._settings
        feed = OptunaFeed(study, settings)
        feed.controller.warned = self._warned.setdefault(getattr(study, "study_name", ""), set())
        return feed


# Each holds the state of a study whose own pruner is not ours.
_stand_ins: WeakKeyDictionary[Study, RolloutPruner] = WeakKeyDictionary()


def own_pruner(study: Study) -> RolloutPruner | None:
    """The study's pruner if it is ours, looking inside a `PatientPruner`."""
    pruner = private.inner_pruner(study)
    return pruner if isinstance(pruner, RolloutPruner) else None


def _samplers_history(study: Study) -> History | None:
    """None if the study's sampler is not ours. It looks inside a `PartialFixedSampler`."""
    history = getattr(private.inner_sampler(study), "history", None)
    return history if isinstance(history, History) else None


def feed_of(study: Study) -> OptunaFeed:
    """The study's one state. It has its pruner's settings, or the defaults if that is not ours."""
    return _holder(study)._feed(study)


@contextmanager
def feed_with(study: Study, max_step: MaxStep) -> Iterator[OptunaFeed]:
    """The study's one state, in which `max_step`, if given, holds for the time being."""
    pruner = _holder(study)
    if changed := max_step not in (None, pruner._settings.max_step):
        pruner._feeds[study] = pruner._new_feed(study, max_step=max_step)
    try:
        yield pruner._feed(study)
    finally:
        if changed:
            pruner._feeds.pop(study, None)


def _holder(study: Study) -> RolloutPruner:
    pruner = own_pruner(study) or _stand_ins.get(study)
    return pruner or _stand_ins.setdefault(study, RolloutPruner())


def check_study(study: object) -> None:
    if not isinstance(study, Study):
        raise TypeError(f"Expected a study, such as optuna.load_study returns; got {study!r:.80}.")


def _hints(trials: list[FrozenTrial], ledger: Ledger) -> list[str]:
    """What the objective may have left out, where that shows in the study."""
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    if complete and not any(run.steps for run in ledger.runs.values()):
        return ["No trial has reported: the objective must call trial.report(value, step)."]
    if ignored := sum(run.state.ignored_stop for run in ledger.runs.values()):
        return [
            f"{ignored} told to stop ran on: raise optuna.TrialPruned when should_prune() is true."
        ]
    judged = any(run.stop or run.state.first_fold for run in ledger.runs.values())
    if len(complete) >= EXPECT_STOPS_AFTER and not judged:
        return ["If you expected stops, check that the objective calls trial.should_prune()."]
    return []
