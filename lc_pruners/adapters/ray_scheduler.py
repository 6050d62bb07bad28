"""The Ray Tune scheduler."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal

from lc_pruners._checks import as_number, check_choice, check_number
from lc_pruners.adapters.history import read_history
from lc_pruners.adapters.ray_feed import RayFeed
from lc_pruners.adapters.ray_results import PREFIX, mark_results, result_fields
from lc_pruners.curves import Status
from lc_pruners.predictors.base import Predictor
from lc_pruners.readers.nested_params import flat_params
from lc_pruners.stopping.engine import Engine
from lc_pruners.stopping.run import Run
from lc_pruners.stopping.settings import Settings
from lc_pruners.stopping.summary import summarise

if TYPE_CHECKING:
    from ray.tune.experiment import Trial

_import_error: ImportError | None = None
try:
    from ray.tune.result import DEFAULT_METRIC, TRAINING_ITERATION
    from ray.tune.schedulers import FIFOScheduler
except ImportError as error:
    # The class must still exist, for `from lc_pruners import *`.
    _import_error, FIFOScheduler = error, object  # type: ignore[misc,assignment]

# Under Ray's logger, which shows INFO lines by default.
logger = logging.getLogger("ray.tune.lc_pruners")
# The version of what Ray pickles: the arguments, and nothing that was learned.
FORMAT = 1
# The engine knows a trial by its flat parameters, so a `max_t` of the config travels among them.
OWN_MAX_T = PREFIX + "max_t"


class RolloutScheduler(FIFOScheduler):
    """Stops a trial whose learning curve is unlikely to end better than the best so far.

    >>> tune.TuneConfig(metric="loss", mode="min", scheduler=RolloutScheduler(max_t=100))

    Each result gains the flag "lc_pruners/stopped", and a stopped trial's last one the reason.

    Args:
        metric: The key of the result to judge by, such as "loss" or "eval/loss". It may be given
            to `TuneConfig` instead.
        mode: "min" or "max". It may be given to `TuneConfig` instead.
        time_attr: The key of the result that counts steps, such as "time_total_s".
        max_t: A trial that reaches this step is ended, and counts as finished: a number, or a
            function of its config. None ends no trial, and learns their length from finished ones.
        grace_period: Stop no trial before this step.
        risk: The search's best trial is stopped at most about this often. Higher saves more steps.
        predictor: "pretrained", "forest", "vrnn", or a predictor object. A fitted object is used
            as it is; an unfitted one is copied and fitted on the search.
        judge_by: Whether a trial scores its "last" report or its "best".
        top_k: Keep trials that may reach the best k.
        min_delta: The least gain worth finishing a trial for, in the metric's units.
        exempt: A function of Ray's `Trial`: true if it must finish.
        n_startup_trials: Stop nothing until this many trials have finished.
        history: Curves of earlier searches: `Curve`s, or anything that `read_curves` takes. They
            inform forecasts and never set the bar.
        dry_run: Record decisions and stop nothing. `max_t` still ends trials.
        seed: For the predictor, where it is given by name.
    """

    def __init__(
        self,
        *,
        metric: str | None = None,
        mode: Literal["min", "max"] | None = None,
        time_attr: str = "training_iteration",
        max_t: float | Callable[[dict[str, Any]], float] | None = None,
        grace_period: float = 0,
        risk: float = 0.1,
        predictor: str | Predictor = "pretrained",
        judge_by: Literal["last", "best"] = "last",
        top_k: int = 1,
        min_delta: float = 0.0,
        exempt: Callable[[Trial], bool] | None = None,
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
        if not isinstance(metric, str | None):
            raise ValueError(f"metric must be one key of the results; got {metric!r}.")
        if not isinstance(time_attr, str):
            raise ValueError(f"time_attr must be a key of the results; got {time_attr!r}.")
        check_choice("mode", mode, ["min", "max", None])
        check_choice("judge_by", judge_by, ["last", "best"])
        check_number("grace_period", grace_period, 0)
        if not (max_t is None or callable(max_t)) and _checked_max_t(max_t) < grace_period:
            raise ValueError(f"grace_period, {grace_period}, must not exceed max_t, {max_t}.")
        shared: dict[str, Any] = {
            "risk": risk,
            "predictor": predictor,
            "judge_by": judge_by,
            "top_k": top_k,
            "min_delta": min_delta,
            "exempt": exempt,
            "n_startup_trials": n_startup_trials,
            "history": read_history(history),
            "dry_run": dry_run,
            "seed": seed,
        }
        self._settings = Settings(
            max_step=itemgetter(OWN_MAX_T) if callable(max_t) else max_t,
            n_warmup_steps=grace_period,
            **shared,
        )
        self._arguments = shared | {
            "metric": metric,
            "mode": mode,
            "time_attr": time_attr,
            "max_t": max_t,
            "grace_period": grace_period,
        }
        self._time_attr, self._max_t = time_attr, max_t
        self.set_search_properties(None, None)

    def __getstate__(self) -> dict[str, Any]:
        return {"format": FORMAT, "arguments": self._arguments}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT:
            raise ValueError(f"This scheduler has format {state['format']}; upgrade lc_pruners.")
        RolloutScheduler.__init__(self, **state["arguments"])

    def set_search_properties(self, metric: str | None, mode: str | None, **spec: Any) -> bool:
        """Called as an experiment begins, so whatever an earlier one taught is forgotten."""
        own_metric, own_mode = self._arguments["metric"], self._arguments["mode"]
        if any(a and b and a != b for a, b in [(metric, own_metric), (mode, own_mode)]):
            return False
        self._mode = mode or own_mode
        self._metric: Any = metric or own_metric or (DEFAULT_METRIC if self._mode else None)
        direction: Any = "maximize" if self._mode == "max" else "minimize"
        self._engine = Engine(self._settings, direction, horizon_argument="max_t")
        self._runs = self._engine.ledger.runs
        self._feed = RayFeed(self._engine.ledger)
        self._marking = False
        return True

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        if not self._mode:
            raise ValueError(
                "RolloutScheduler needs a metric and a mode. Pass them to it or to "
                "tune.TuneConfig, as in metric='loss', mode='min'."
            )
        with self._guard("a trial's earlier reports could not be restored"):
            self._feed.add(trial)
        run = self._engine.ledger.running.get(trial.trial_id)
        if run and _cut_short(run) and trial.status != trial.ERROR:
            # It was interrupted before the stop took effect, and will be judged afresh.
            run.stop = None
        if not self._marking:
            self._marking = True
            with self._guard("reasons will be missing from dataframes and logs"):
                mark_results(tune_controller, self._fields)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        if not self._is_report(result):
            return self.CONTINUE
        stop = False
        with self._guard("a result could not be used, so its trial carries on"):
            # First, so that a trial ends on time whatever else fails.
            stop = ended = float(result[self._time_attr]) >= self._last_step(trial)
            run = self._read(trial, result)
            # A dry run keeps the first stop, unless a retry has gone back to before it.
            if not (run.stop and run.stop.dry_run and (run.stop.step or 0.0) < run.steps[-1]):
                run.stop = None if ended else self._engine.should_stop(run, trial)
                if run.stop:
                    logger.info("Trial %s: %s", run.name, run.stop)
            stop = ended or _cut_short(run)
            self._save(trial, run)
        return self.STOP if stop else self.CONTINUE

    def on_trial_complete(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> None:
        with self._guard("a result could not be used, so its trial carries on"):
            # With `stop={...}` or `done=True`, this is the only sight of the last result.
            if self._is_report(result):
                self._read(trial, result)
            elif not self._runs:
                self._warn_of_no_report(result)
        self._end(trial, "finished")

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        self._feed.note_error(trial.trial_id)

    def on_trial_remove(self, tune_controller: Any, trial: Trial) -> None:
        self._end(trial, "stopped")

    def debug_string(self) -> str:
        """How many trials were stopped, and the steps that it saved (in a dry run, would have)."""
        summary = ""
        with self._guard("the stops could not be counted"):
            stops = {name: run.stop for name, run in self._runs.items() if run.stop}
            summary = summarise(self._engine.ledger, stops)
        return f"Using RolloutScheduler. {summary}"

    def _is_report(self, result: Mapping[str, Any]) -> bool:
        return result.get(self._metric) is not None and result.get(self._time_attr) is not None

    def _last_step(self, trial: Trial) -> float:
        if callable(self._max_t):
            run = self._runs.get(trial.trial_id)
            return run.params[OWN_MAX_T] if run else _checked_max_t(self._max_t(trial.config))
        return self._max_t or math.inf

    def _read(self, trial: Trial, result: Mapping[str, Any]) -> Run:
        step, value = float(result[self._time_attr]), float(result[self._metric])
        if not math.isfinite(step):
            raise ValueError(f"{self._time_attr} is {step}")
        # A run begins at its first report, as Ray adds trials long before they have a worker.
        run = self._runs.get(trial.trial_id)
        if run is None:
            own = {OWN_MAX_T: self._last_step(trial)} if callable(self._max_t) else {}
            run = self._feed.begin(trial.trial_id, flat_params(trial.config) | own)
        self._feed.report(run, result.get(TRAINING_ITERATION, step), step, value)
        return run

    def _end(self, trial: Trial, status: Status) -> None:
        if run := self._runs.get(trial.trial_id):
            with self._guard("a trial's ending could not be recorded"):
                self._feed.end(run, "stopped" if _cut_short(run) else status)
                self._save(trial, run)

    def _save(self, trial: Trial, run: Run) -> None:
        with self._guard("a restored experiment will not know the earlier curves"):
            self._feed.save(trial, run)

    def _fields(self, name: str) -> dict[str, Any]:
        run = self._runs.get(name)
        with self._guard("a reason could not be recorded"):
            return result_fields(run.stop if run else None)
        return {}

    def _warn_of_no_report(self, result: Mapping[str, Any]) -> None:
        keys = sorted(str(key) for key in result if not str(key).startswith(("config/", PREFIX)))
        self._engine.warn_once(
            "metric",
            f"a trial ended with no result that held both {self._metric!r} and "
            f"{self._time_attr!r}, so it could not be judged. Its last had: {', '.join(keys)}.",
        )

    @contextmanager
    def _guard(self, consequence: str) -> Iterator[None]:
        """An exception in a hook would abort the whole experiment."""
        try:
            yield
        except Exception as error:
            self._engine.warn_once(consequence, f"{consequence}. {type(error).__name__}: {error}")


def _cut_short(run: Run) -> bool:
    return run.stop is not None and not run.stop.dry_run


def _checked_max_t(max_t: object) -> float:
    if not 0 < as_number(max_t) < math.inf:
        raise ValueError(
            "max_t must be a positive number, a function of the config that gives one, or None; "
            f"got {max_t!r}."
        )
    return as_number(max_t)
