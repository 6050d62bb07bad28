"""The Ray Tune scheduler."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal

from lc_pruners._checks import as_number, check_choice, check_number
from lc_pruners.adapters.history import read_history
from lc_pruners.adapters.ray.feed import UNUSABLE, RayFeed
from lc_pruners.adapters.ray.objectives import Metric, Mode, Objectives
from lc_pruners.adapters.ray.private import stoppers_of
from lc_pruners.adapters.ray.results import (
    PREFIX,
    mark_results,
    pass_over,
    result_fields,
    tell_forecasts,
)
from lc_pruners.adapters.ray.searcher import searcher_in
from lc_pruners.adapters.terminator import RolloutTerminator, register_with_ray
from lc_pruners.advice.advice import lead_of
from lc_pruners.curves import Curve, History
from lc_pruners.predictors.base import Predictor
from lc_pruners.readers.nested_params import flat_params
from lc_pruners.sampling.proposer import trust_in_history
from lc_pruners.sampling.space import Space, space_of
from lc_pruners.stopping.budget import UNPLANNED, can_start, stop_if_late
from lc_pruners.stopping.summary import summarise
from lc_pruners.study.run import Run
from lc_pruners.study.settings import Settings

if TYPE_CHECKING:
    from ray.tune.experiment import Trial

_import_error: ImportError | None = None
try:
    from ray.tune.schedulers import FIFOScheduler
except ImportError as error:
    # The class must still exist, for `from lc_pruners import *`.
    _import_error, FIFOScheduler = error, object  # type: ignore[misc,assignment]

# Under Ray's logger, which shows INFO lines by default.
logger = logging.getLogger("ray.tune.lc_pruners")
# The version of what Ray pickles: the arguments, and nothing that was learned.
FORMAT = 1
# The ledger knows a trial by its flat parameters, so a `max_t` of the config travels among them.
OWN_MAX_T = PREFIX + "max_t"
# The name of a trial's record in its run metadata.
RECORD = "lc_pruners"


class RolloutScheduler(FIFOScheduler):
    """Stops a trial whose learning curve is unlikely to end better than the best so far.

    >>> from ray import tune
    >>> config = tune.TuneConfig(metric="loss", mode="min", scheduler=RolloutScheduler(max_t=100))

    Each result gains the flag "lc_pruners/stopped", and a stopped trial's last one the reason.
    Under `time_budget_s`, the last of the time goes to trials that can finish.
    Arguments that are not listed are those of `RolloutPruner`.

    Args:
        metric: The key of the result to judge by, such as "loss" or "eval/loss". It may be given
            to `TuneConfig` instead. With a list of two to four, a trial stops when it is unlikely
            to reach the Pareto front.
        mode: "min" or "max", or a list with one for each metric.
        time_attr: The key of the result that counts steps, such as "time_total_s".
        max_t: A trial that reaches this step is ended, and counts as finished: a number, or a
            function of its config. None ends no trial, and learns their length from finished ones.
        grace_period: Stop no trial before this step.
        judge_by: Whether a trial scores its "last" report or its "best".
        exempt: A function of Ray's `Trial`: true if it must finish.
        ignore: The ids of trials that must neither set the bar nor inform forecasts.
        dry_run: Record decisions and stop nothing. `max_t` still ends trials.
    """

    def __init__(
        self,
        *,
        metric: Metric = None,
        mode: Mode = None,
        time_attr: str = "training_iteration",
        max_t: float | Callable[[dict[str, Any]], float] | None = None,
        grace_period: float = 0,
        risk: float = 0.1,
        predictor: str | Predictor = "pretrained",
        judge_by: Literal["last", "best"] = "last",
        top_k: int = 1,
        min_delta: float = 0.0,
        exempt: Callable[[Trial], bool] | None = None,
        ignore: Collection[str] = (),
        n_startup_trials: int = 0,
        history: Any = None,
        dry_run: bool = False,
        seed: int = 0,
    ) -> None:
        if _import_error is not None:
            raise ImportError(
                'RolloutScheduler needs Ray Tune: pip install "lc-pruners[ray]"'
            ) from _import_error
        super().__init__()
        register_with_ray()
        if not isinstance(time_attr, str):
            raise ValueError(f"time_attr must be a key of the results; got {time_attr!r}.")
        check_choice("judge_by", judge_by, ["last", "best"])
        check_number("grace_period", grace_period, 0)
        if not (max_t is None or callable(max_t)) and _checked_max_t(max_t) < grace_period:
            raise ValueError(f"grace_period, {grace_period}, must not exceed max_t, {max_t}.")
        history = read_history(history)
        self._arguments = {k: v for k, v in locals().items() if k not in ("self", "__class__")}
        max_step = itemgetter(OWN_MAX_T) if callable(max_t) else max_t
        own = {"max_step": max_step, "n_warmup_steps": grace_period}
        self._settings = Settings.among(self._arguments | own)
        self._time_attr, self._max_t = time_attr, max_t
        self.set_search_properties(None, None)

    def __getstate__(self) -> dict[str, Any]:
        return {"format": FORMAT, "arguments": self._arguments}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT:
            raise ValueError(f"This scheduler has format {state['format']}; upgrade lc_pruners.")
        # Version 0.2 had an argument `pause`.
        arguments = {name: value for name, value in state["arguments"].items() if name != "pause"}
        RolloutScheduler.__init__(self, **arguments)

    def set_search_properties(self, metric: str | None, mode: str | None, **spec: Any) -> bool:
        """Called as an experiment begins, so whatever an earlier one taught is forgotten."""
        own = Objectives.of(self._arguments["metric"], self._arguments["mode"])
        if (objectives := own.given(metric, mode)) is None:
            return False
        self._objectives = objectives
        self._metric: Any = objectives.metrics[0] if objectives.modes else self._arguments["metric"]
        self._seconds, self._attached = spec.get("time_budget_s"), False
        self._begin(self._settings)
        return True

    def _begin(self, settings: Settings) -> None:
        self._feed = RayFeed(settings, self._objectives, self._time_attr, self._seconds)
        self._controller, self._ledger = self._feed.controller, self._feed.ledger
        self._guard, self._guiding = self._controller.guard, History()
        self._declared: Space | None = None
        self._terminator: RolloutTerminator | None = None
        self._converged = False

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        if not self._objectives.modes:
            raise ValueError(
                "RolloutScheduler needs a metric and a mode. Pass them to it or to "
                "tune.TuneConfig, as in metric='loss', mode='min'."
            )
        if not self._attached:
            self._attached = True
            self._attach(tune_controller)
        with self._guard("a trial's earlier reports could not be restored"):
            self._restore(trial)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        if not self._feed.is_report(result):
            return self.CONTINUE
        stop = False
        with self._guard(UNUSABLE):
            # First, so that a trial ends on time whatever else fails.
            stop = float(result[self._time_attr]) >= self._last_step(trial)
            run = self._read(trial, result)
            new_stop = self._controller.judge(run, trial)
            if self._plans_the_end and not stop:
                new_stop = stop_if_late(run, self._controller, self._ledger.budget) or new_stop
            if new_stop:
                logger.info("Trial %s: %s", run.name, run.stop)
            stop = stop or run.cut_short
            self._save(trial)
        return self.STOP if stop else self.CONTINUE

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        with self._guard(UNPLANNED):
            if self._terminator and not self._converged:
                self._converged = self._terminator.review(self._controller, self._space, logger)
            spent = self._plans_the_end and not can_start(self._controller, self._ledger.budget)
            if spent or self._converged:
                tune_controller.search_alg.set_finished()
                for trial in list(tune_controller.get_live_trials()):
                    if trial.status == trial.PENDING and not trial.has_reported_at_least_once():
                        tune_controller.stop_trial(trial)
        return super().choose_trial_to_run(tune_controller)

    def on_trial_complete(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> None:
        with self._guard(UNUSABLE):
            # With `stop={...}` or `done=True`, this is the only sight of the last result.
            if self._feed.is_report(result):
                self._read(trial, result)
            elif not self._ledger.n_reporting():
                self._warn_of_no_report(result)
        if run := self._ledger.runs.get(trial.trial_id):
            with self._guard("a trial's ending could not be recorded"):
                self._feed.finish(run, result)
            self._save(trial)

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        self._feed.errored.add(trial.trial_id)

    def on_trial_remove(self, tune_controller: Any, trial: Trial) -> None:
        if run := self._ledger.runs.get(trial.trial_id):
            self._feed.end(run, "stopped")
            self._save(trial)

    def summary(self) -> str:
        """What to use and do next, then the stops, the steps saved, and any trials unjudged."""
        lines = summarise(self._controller.forecaster, self._controller.front)
        lead = lead_of(self._controller, self._space())
        return "\n".join([*lead, lines, *trust_in_history(self._controller, self._guiding)])

    def debug_string(self) -> str:
        with self._guard("the stops could not be counted"):
            return f"Using RolloutScheduler. {summarise(self._controller.forecaster)}"
        return "Using RolloutScheduler."

    @property
    def _plans_the_end(self) -> bool:
        """Until a trial has finished, `max_t` may be a cap that none is meant to reach."""
        return self._ledger.n_finished > 0 and not self._settings.dry_run

    def _space(self) -> Space:
        """The searcher's if it is ours. Ray tells a scheduler no ranges."""
        runs = self._ledger.runs.values()
        return self._declared or space_of(
            Curve([], {k: v for k, v in run.params.items() if k != OWN_MAX_T}) for run in runs
        )

    def _attach(self, tune_controller: Any) -> None:
        with self._guard("reasons will be missing from dataframes and logs"):
            mark_results(tune_controller, self._fields)
        with self._guard("the searcher will know less of stopped trials"):
            search = getattr(tune_controller, "search_alg", None)
            if searcher := searcher_in(search):
                if (history := searcher.history) and not self._settings.history:
                    self._begin(replace(self._settings, history=history))
                self._guiding = history or self._settings.history
                searcher.share(self._feed)
                self._declared = Space(*searcher.dimensions)
            elif hasattr(search, "searcher"):
                tell_forecasts(search, self._ledger.runs, self._objectives.metrics)
        # Ray has no public way for a stopper to learn the metric, or how a trial ended.
        for stopper in stoppers_of(tune_controller):
            if isinstance(stopper, RolloutTerminator):
                stopper.attach(self._controller)
                self._terminator = stopper

    def _restore(self, trial: Trial) -> None:
        """Take in a trial that is retried, or restored with its record."""
        self._feed.errored.discard(name := trial.trial_id)
        if record := getattr(trial.run_metadata, RECORD, None):
            self._feed.load(name, record)
        if (run := self._ledger.running.get(name)) is None:
            return
        if trial.status == trial.ERROR:
            self._feed.errored.add(name)
        elif trial.status == trial.TERMINATED:
            # A time budget, or a stopper of the whole experiment, ends trials without telling us.
            status: Any = record["status"] if record else "running"
            self._feed.end(run, "stopped" if status == "running" else status)
        else:
            run.ended_at = 0.0
            self._controller.retry(run)

    def _last_step(self, trial: Trial) -> float:
        if not callable(self._max_t):
            return self._max_t or math.inf
        run = self._ledger.runs.get(trial.trial_id)
        return (run and run.params.get(OWN_MAX_T)) or _checked_max_t(self._max_t(trial.config))

    def _read(self, trial: Trial, result: Mapping[str, Any]) -> Run:
        # Ray adds trials long before they have a worker, so a run begins at its first report.
        run = self._ledger.runs.get(trial.trial_id)
        if run is None or not run.steps:
            own = {OWN_MAX_T: self._last_step(trial)} if callable(self._max_t) else {}
            run = self._feed.open(trial.trial_id, flat_params(trial.config) | own)
        self._feed.report(run, result)
        return run

    def _save(self, trial: Trial) -> None:
        with self._guard("a restored experiment will not know the earlier curves"):
            run = self._ledger.runs[trial.trial_id]
            setattr(trial.run_metadata, RECORD, self._feed.record(run))
            if run.status == "stopped":
                pass_over(trial)

    def _fields(self, name: str) -> dict[str, Any]:
        run = self._ledger.runs.get(name)
        with self._guard("a reason could not be recorded"):
            return result_fields(run.stop if run else None)
        return {}

    def _warn_of_no_report(self, result: Mapping[str, Any]) -> None:
        keys = sorted(str(key) for key in result if not str(key).startswith(("config/", PREFIX)))
        metrics = ", ".join(map(repr, self._objectives.metrics))
        self._controller.warn_once(
            "metric",
            f"a trial ended with no result that held both {metrics} and "
            f"{self._time_attr!r}, so it could not be judged. Its last had: {', '.join(keys)}.",
        )


def _checked_max_t(max_t: object) -> float:
    if not 0 < as_number(max_t) < math.inf:
        raise ValueError(
            "max_t must be a positive number, a function of the config that gives one, or None; "
            f"got {max_t!r}."
        )
    return as_number(max_t)
