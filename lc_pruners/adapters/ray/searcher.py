"""The Ray Tune searcher."""

from __future__ import annotations

import json
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from lc_pruners._checks import check_choice, check_integer
from lc_pruners.adapters.history import read_history
from lc_pruners.adapters.ray.feed import ITERATION, UNUSABLE, RayFeed
from lc_pruners.adapters.ray.objectives import Metric, Mode, Objectives
from lc_pruners.adapters.ray.results import PREFIX
from lc_pruners.decision import from_fields
from lc_pruners.sampling.proposer import Proposer
from lc_pruners.sampling.space import Dimension
from lc_pruners.study.horizon import TOLERANCE
from lc_pruners.study.run import Run
from lc_pruners.study.settings import Settings

_import_error: ImportError | None = None
try:
    from ray.tune.search import ConcurrencyLimiter, Searcher

    from lc_pruners.adapters.ray.space import RaySpace
except ImportError as error:
    # The class must still exist, for `from lc_pruners import *`.
    _import_error, Searcher = error, object  # type: ignore[misc,assignment]

# The version of what Ray pickles and saves.
FORMAT = 2
# How a trial ended if it may have been stopped by another scheduler, or may have been whole.
ENDED_BY_TUNE = "ended by Tune"


class RolloutSearcher(Searcher):
    """Proposes trials from a model of all earlier ones, with stopped trials at their forecasts.

    >>> from ray import tune
    >>> from lc_pruners import RolloutScheduler
    >>> config = tune.TuneConfig(
    ...     metric="loss", mode="min", search_alg=RolloutSearcher(), scheduler=RolloutScheduler()
    ... )

    It searches the `Tuner`'s `param_space`. Beside a `RolloutScheduler` with the same metrics, it
    shares that one's settings and forecasts. Under another scheduler, a trial that Tune ended well
    before the longest is taken to have been stopped.

    Args:
        metric: The key of the result to judge by, or a list of two to four. One may be given to
            `TuneConfig` instead.
        mode: "min" or "max", or a list with one for each metric.
        points_to_evaluate: Configs to try first. What one leaves out is proposed.
        time_attr: The key of the result that counts steps.
        judge_by: Whether a trial scores its "last" report or its "best".
        seed: With one worker, the same seed repeats a search exactly.
        history: Earlier studies to start from, as `RolloutPruner` takes them. Giving them to the
            searcher or to the scheduler is enough.
    """

    def __init__(
        self,
        *,
        metric: Metric = None,
        mode: Mode = None,
        points_to_evaluate: Sequence[Mapping[str, Any]] | None = None,
        time_attr: str = "training_iteration",
        judge_by: Literal["last", "best"] = "last",
        seed: int | None = None,
        history: Any = None,
    ) -> None:
        if _import_error is not None:
            raise ImportError(
                'RolloutSearcher needs Ray Tune: pip install "lc-pruners[ray]"'
            ) from _import_error
        check_choice("judge_by", judge_by, ["last", "best"])
        seed = secrets.randbits(63) if seed is None else seed
        check_integer("seed", seed, 0)
        if not all(isinstance(point, Mapping) for point in points_to_evaluate or ()):
            raise ValueError(
                f"points_to_evaluate must be a list of configs; got {points_to_evaluate!r}."
            )
        self.history = history = read_history(history)
        self._arguments = {k: v for k, v in locals().items() if k not in ("self", "__class__")}
        super().__init__()
        self._restored, self._longest = False, 0.0
        self.set_search_properties(None, None, {})

    def __getstate__(self) -> dict[str, Any]:
        state = {"format": FORMAT, "arguments": self._arguments, "properties": self._properties}
        return state | {"trials": self._records()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _check_format(state)
        RolloutSearcher.__init__(self, **state["arguments"])
        self.set_search_properties(*state["properties"])
        self._restored = True
        self._rebuild(state["trials"])

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        """Called as an experiment begins. Only a restored searcher keeps its earlier trials."""
        own = self._arguments["metric"], self._arguments["mode"]
        if (objectives := Objectives.of(*own).given(metric, mode)) is None:
            raise ValueError(
                "RolloutSearcher has metric={!r} and mode={!r}, but TuneConfig has ".format(*own)
                + f"{metric!r} and {mode!r}."
            )
        if objectives.modes:
            self._metric, self._mode = objectives.metrics[0], objectives.modes[0]
        self._objectives, self._properties = objectives, (metric, mode, config)
        self._time_attr, self._seconds = self._arguments["time_attr"], spec.get("time_budget_s")
        self._space = RaySpace(config)
        points = self._arguments["points_to_evaluate"] or ()
        self._points = [self._space.params(point) for point in points if config]
        earlier = [
            record
            | {"name": f"earlier {n}", "ending": record["ending"] or "stopped", "seconds_spent": 0}
            for n, record in enumerate(self._records() if self._restored else ())
            if record["ending"] or record["steps"]
        ]
        self._warm = bool(earlier)
        self._rebuild(earlier)
        return True

    @property
    def dimensions(self) -> Sequence[Dimension]:
        return self._space.dimensions

    def share(self, feed: RayFeed) -> None:
        """Called by `RolloutScheduler`, which enters the results from then on.

        The searcher keeps its own state if it was told to judge trials otherwise, or holds trials
        of an earlier experiment, since those must not set this one's bar.
        """
        if (
            self._objectives == feed.objectives
            and self._time_attr in (ITERATION, feed.time_attr)
            and self._arguments["judge_by"] in ("last", feed.controller.settings.judge_by)
            and not self._warm
        ):
            self._rebuild(self._records(), feed)

    def suggest(self, trial_id: str) -> dict[str, Any]:
        if not (self._objectives.modes and self._space.dimensions):
            raise ValueError(
                "RolloutSearcher needs a metric and a mode, as in TuneConfig(metric='loss', "
                "mode='min'), and a param_space with something to search. Tuner.restore needs "
                "the param_space again."
            )
        if not self._shared and self._longest > TOLERANCE * self._longest_known:
            self._rebuild(self._records())
        self._feed.close_errored()
        run = self._feed.open(trial_id, {})
        run.given = self._waiting.pop(0) if self._waiting else {}
        self._proposer.plan(run, self._space.dimensions, run.given)
        return self._space.config(self._feed.open(trial_id, run.planned).params)

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        run = self._feed.ledger.running.get(trial_id)
        if run and not self._shared and self._feed.is_report(result):
            with self._feed.controller.guard(UNUSABLE):
                self._feed.report(run, result)
                self._longest = max(self._longest, run.steps[-1])

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        feed, result = self._feed, result or {}
        if self._shared or (run := feed.ledger.running.get(trial_id)) is None:
            return
        if not self._longest and ITERATION in result and self._time_attr not in result:
            feed.controller.warn_once(
                "time_attr",
                f"no result held time_attr={self._time_attr!r}, so the searcher counts steps by "
                f"{ITERATION!r}.",
            )
            self._time_attr = feed.time_attr = ITERATION
        # A trial that ends by itself has sent its last result already. One that Tune ends has not.
        sent = len(run.steps)
        self.on_trial_result(trial_id, result)
        flag = result.get(PREFIX + "stopped")
        if not run.steps:
            feed.finish(run, result)
        elif error:
            feed.end(run, "failed")
        elif flag or not result:
            with feed.controller.guard("a stop could not be read"):
                run.stop = from_fields(result, PREFIX)
            feed.end(run, "stopped")
        else:
            self._close(
                run, "finished" if flag is not None or len(run.steps) == sent else ENDED_BY_TUNE
            )

    def save(self, checkpoint_path: str) -> None:
        state = {"format": FORMAT, "seed": int(self._arguments["seed"]), "trials": self._records()}
        Path(checkpoint_path).write_text(json.dumps(state), encoding="utf-8")

    def restore(self, checkpoint_path: str) -> None:
        state = json.loads(Path(checkpoint_path).read_bytes())
        _check_format(state)
        self._arguments["seed"], self._restored = state["seed"], True
        self._rebuild(state["trials"])

    def _close(self, run: Run, ending: Any, objectives: Sequence[float] | None = None) -> None:
        if ending == ENDED_BY_TUNE:
            self._in_doubt.add(run)
            ending = "stopped" if TOLERANCE * run.steps[-1] < self._longest else "finished"
        self._feed.end(run, ending, objectives)

    def _records(self) -> list[dict[str, Any]]:
        records = []
        for name, run in self._feed.ledger.runs.items():
            ending: Any = "failed" if name in self._feed.errored else run.status
            ending = (
                ENDED_BY_TUNE if run in self._in_doubt else None if ending == "running" else ending
            )
            records.append(self._feed.record(run) | {"name": name, "ending": ending})
        return records

    def _rebuild(self, records: list[dict[str, Any]], shared: RayFeed | None = None) -> None:
        """Also when a longer trial has shown that some which seemed whole were cut short."""
        settings = Settings(judge_by=self._arguments["judge_by"], history=self.history)
        feed = shared or RayFeed(settings, self._objectives, self._time_attr, self._seconds)
        self._feed, self._shared, self._waiting = feed, bool(shared), list(self._points)
        self._proposer = Proposer(feed.controller, int(self._arguments["seed"]), self.history)
        self._in_doubt: set[Run] = set()
        ends = (record["steps"][-1] for record in records if record["steps"])
        self._longest = self._longest_known = max(ends, default=0.0)
        for record in records:
            params = self._space.renamed(record["params"])
            run = feed.load(record["name"], record | {"params": params})
            if tried := [point for point in self._waiting if point.items() <= params.items()]:
                self._waiting.remove(tried[0])
                run.given = tried[0]
            if record["ending"] == "failed":
                # A restore may run it again.
                feed.errored.add(run.name)
            elif record["ending"]:
                self._close(run, record["ending"], record.get("objectives"))


def searcher_in(search: Any) -> RolloutSearcher | None:
    """Ours, if it is the one that Tune's search algorithm tells of every trial."""
    searcher = getattr(search, "searcher", None)
    while isinstance(searcher, ConcurrencyLimiter):
        searcher = searcher.searcher
    return searcher if isinstance(searcher, RolloutSearcher) else None


def _check_format(state: Mapping[str, Any]) -> None:
    if state["format"] > FORMAT:
        raise ValueError(f"This searcher has format {state['format']}; upgrade lc_pruners.")
