"""The Optuna pruner."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal
from weakref import WeakKeyDictionary

import optuna
from optuna import Study
from optuna.trial import FrozenTrial, Trial, TrialState

from lc_pruners._checks import check_integer
from lc_pruners.adapters.history import read_history
from lc_pruners.adapters.optuna_feed import OptunaFeed
from lc_pruners.curves import Direction
from lc_pruners.optuna_endings import PREFIX
from lc_pruners.predictors.base import Predictor
from lc_pruners.stopping.decision import Decision, from_fields, to_fields
from lc_pruners.stopping.engine import Engine
from lc_pruners.stopping.settings import MaxStep, Settings
from lc_pruners.stopping.summary import summarise

# Under Optuna's logger, so that stops show beside its own lines and obey `set_verbosity`.
logger = optuna.logging.get_logger("optuna.lc_pruners")
# A study with this many finished trials and no stop is unusual.
EXPECT_STOPS_AFTER = 5


class RolloutPruner(optuna.pruners.BasePruner):
    """Stops a trial whose learning curve is unlikely to end better than the best so far.

    >>> study = optuna.create_study(pruner=RolloutPruner())

    Args:
        risk: The study's best trial is stopped at most about this often. Higher saves more steps.
        predictor: "pretrained", "forest", "vrnn", or a predictor object. A fitted object is used
            as it is; an unfitted one is copied and fitted on the study.
        max_step: A trial's last step: a number, or a function of its params. None learns it from
            finished trials.
        judge_by: Whether a trial scores its "last" report or its "best". "auto" takes the one that
            the objective follows.
        direction: Of the reports, where it is not the study's.
        top_k: Keep trials that may reach the best k.
        min_delta: The least gain worth finishing a trial for, in the reports' units.
        exempt: A function of the `FrozenTrial`: true if it must finish.
        n_startup_trials: Stop nothing until this many trials have finished.
        n_warmup_steps: Stop no trial before this step.
        history: Curves of earlier studies: `Curve`s, or anything that `read_curves` takes. They
            inform forecasts and never set the bar.
        dry_run: Record decisions and stop nothing.
        seed: For the predictor, where it is given by name.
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
        n_startup_trials: int = 0,
        n_warmup_steps: int = 0,
        history: Any = None,
        dry_run: bool = False,
        seed: int = 0,
    ) -> None:
        settings = Settings(
            risk=risk,
            predictor=predictor,
            max_step=max_step,
            judge_by=judge_by,
            direction=direction,
            top_k=top_k,
            min_delta=min_delta,
            exempt=exempt,
            n_startup_trials=n_startup_trials,
            n_warmup_steps=n_warmup_steps,
            history=read_history(history),
            dry_run=dry_run,
            seed=seed,
        )
        self.__setstate__({"_settings": settings})

    def __getstate__(self) -> dict[str, Any]:
        # All else is rebuilt from the study.
        return {k: v for k, v in vars(self).items() if k not in ("_lock", "_studies")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._settings: Settings = state["_settings"]
        self._lock = threading.RLock()
        self._studies: WeakKeyDictionary[Study, tuple[Engine, OptunaFeed]] = WeakKeyDictionary()

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        """Called by `trial.should_prune()`. It never raises."""
        dry_run = self._settings.dry_run
        with self._lock:
            engine, feed = self._engine(study)
            try:
                feed.sync(study)
                run = feed.read(trial)
                earlier = run.stop
                if earlier and (dry_run or earlier.step == run.steps[-1]):
                    return not dry_run
                decision = engine.should_stop(run, trial)
                if decision is None:
                    return False
                # A caller that ignores us must not cause a write for every report.
                if earlier is None or len(run.steps) == run.checkpoint():
                    _store(study, trial, decision)
                run.stop = decision
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                engine.warn_once("storage", f"the study's storage failed; trials carry on. {cause}")
                return False
        return not dry_run

    def explain(self, study: Study, trial: FrozenTrial | Trial | int) -> Decision:
        """Why a trial was stopped; for any other, the decision as it would be now."""
        _check_study(study)
        number = trial.number if isinstance(trial, FrozenTrial | Trial) else trial
        check_integer("A trial's number", number, 0)
        with self._lock:
            engine, feed = self._engine(study)
            trials = feed.sync(study)
            if number >= len(trials):
                raise ValueError(f"The study has {len(trials)} trials; there is no trial {number}.")
            frozen = trials[number]
            return _stored(frozen) or replace(
                engine.decide(feed.read(frozen), frozen), recomputed=True
            )

    def summary(self, study: Study) -> str:
        """The stops by reason, and the steps that they saved (in a dry run, would have)."""
        _check_study(study)
        with self._lock:
            engine, feed = self._engine(study)
            trials = feed.sync(study)
            stops = {trial.number: stop for trial in trials if (stop := _stored(trial))}
            return "\n".join([summarise(engine.ledger, stops), *_hints(trials, stops)])

    def _engine(self, study: Study) -> tuple[Engine, OptunaFeed]:
        pair = self._studies.get(study)
        if pair is None:
            maximize = study.direction == optuna.study.StudyDirection.MAXIMIZE
            engine = Engine(self._settings, "maximize" if maximize else "minimize")
            pair = self._studies[study] = engine, OptunaFeed(engine.ledger)
        return pair


def _check_study(study: object) -> None:
    if not isinstance(study, Study):
        raise TypeError(f"Expected a study, such as optuna.load_study returns; got {study!r:.80}.")


def _hints(trials: list[FrozenTrial], stops: dict[int, Decision]) -> list[str]:
    """What the objective may have left out, where that shows in the study."""
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    if complete and not any(trial.intermediate_values for trial in trials):
        return ["No trial has reported: the objective must call trial.report(value, step)."]
    if ignored := sum(t.number not in stops and PREFIX + "stop" in t.user_attrs for t in complete):
        return [
            f"{ignored} told to stop ran on: raise optuna.TrialPruned when should_prune() is true."
        ]
    if len(complete) >= EXPECT_STOPS_AFTER and not stops:
        return ["If you expected stops, check that the objective calls trial.should_prune()."]
    return []


def _store(study: Study, trial: FrozenTrial, decision: Decision) -> None:
    fields = to_fields(decision, PREFIX)
    # Optuna has no public way for a pruner to write to a trial; its own pruners use the storage.
    for key, value in fields.items():
        study._storage.set_trial_user_attr(trial._trial_id, key, value)
    logger.info("Trial %d: %s", trial.number, fields[PREFIX + "explanation"])


def _stored(trial: FrozenTrial) -> Decision | None:
    """The trial's stop, unless the objective ignored it and ran to the end."""
    decision = from_fields(trial.user_attrs, PREFIX)
    if decision is None or decision.dry_run or trial.state != TrialState.COMPLETE:
        return decision
    # Some integrations end the training at a stop and still return a value.
    return decision if trial.last_step == decision.step else None
