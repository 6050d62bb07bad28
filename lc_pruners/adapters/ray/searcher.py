"""The Ray Tune searcher."""

from __future__ import annotations

import json
import math
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from lc_pruners._checks import as_number, check_choice, check_integer
from lc_pruners.adapters.ray.feed import replay
from lc_pruners.adapters.ray.objectives import Metric, Mode, Objectives
from lc_pruners.adapters.ray.results import PREFIX
from lc_pruners.decision import from_fields, to_fields
from lc_pruners.sampling.proposer import Proposer
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.horizon import TOLERANCE
from lc_pruners.study.ledger import Run
from lc_pruners.study.settings import Settings

_import_error: ImportError | None = None
try:
    from ray.tune.search import Searcher

    from lc_pruners.adapters.ray.space import RaySpace
except ImportError as error:
    # The class must still exist, for `from lc_pruners import *`.
    _import_error, Searcher = error, object  # type: ignore[misc,assignment]

# The version of what Ray pickles and saves.
FORMAT = 1


class RolloutSearcher(Searcher):
    """Proposes trials from a model of all earlier ones, with stopped trials at their forecasts.

    >>> from ray import tune
    >>> from lc_pruners import RolloutScheduler
    >>> config = tune.TuneConfig(
    ...     metric="loss", mode="min", search_alg=RolloutSearcher(), scheduler=RolloutScheduler()
    ... )

    It searches the `Tuner`'s `param_space`. Under another scheduler, a trial that Tune ended well
    before the longest is taken to have been stopped.

    Args:
        metric: The key of the result to judge by, or a list of two to four. One may be given to
            `TuneConfig` instead.
        mode: "min" or "max", or a list with one for each metric.
        points_to_evaluate: Configs to try first. What one leaves out is proposed.
        time_attr: The key of the result that counts steps.
        judge_by: Whether a trial scores its "last" report or its "best".
        seed: With one worker, the same seed repeats a search exactly.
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
        self._arguments = {k: v for k, v in locals().items() if k not in ("self", "__class__")}
        super().__init__()
        self._aim(None, None)
        self._longest: float
        self._config: dict[str, Any] = {}
        self._space: RaySpace | None = None
        self._rebuild([])

    def __getstate__(self) -> dict[str, Any]:
        properties = *self._tune_gave, self._config
        return {
            "format": FORMAT,
            "arguments": self._arguments,
            "properties": properties,
            "trials": self._records(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        _check_format(state)
        RolloutSearcher.__init__(self, **state["arguments"])
        self.set_search_properties(*state["properties"])
        self._rebuild(state["trials"])

    def set_search_properties(
        self, metric: str | None, mode: str | None, config: dict[str, Any], **spec: Any
    ) -> bool:
        """Called as an experiment begins, so whatever an earlier one taught is forgotten."""
        self._aim(metric, mode)
        self._config, self._space = config, RaySpace(config)
        self._given = [
            self._space.params(p) for p in self._arguments["points_to_evaluate"] or () if config
        ]
        self._rebuild([])
        return True

    def suggest(self, trial_id: str) -> dict[str, Any]:
        if not (self._objectives.modes and self._space and self._space.dimensions):
            raise ValueError(
                "RolloutSearcher needs a metric and a mode, as in TuneConfig(metric='loss', "
                "mode='min'), and a param_space with something to search."
            )
        if self._longest > TOLERANCE * self._longest_known:
            self._rebuild(self._records())
        ledger = self._controller.ledger
        run = ledger.open(trial_id, number := len(ledger.runs), {})
        self._proposer.plan(
            run, self._space.dimensions, self._given[number] if number < len(self._given) else {}
        )
        return self._space.config(ledger.open(trial_id, number, run.planned).params)

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        run = self._controller.ledger.running.get(trial_id)
        step = as_number(result.get(self._arguments["time_attr"]))
        if run and math.isfinite(step) and self._objectives.reported_in(result):
            with self._controller.guard("a result could not be used"):
                run.report_all(step, self._objectives.values(result))
                self._longest = max(self._longest, step)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if (run := self._controller.ledger.running.get(trial_id)) is None:
            return
        # A trial that ends by itself has sent its last result already. One that Tune ends has not.
        sent = len(run.steps)
        self.on_trial_result(trial_id, result or {})
        flag = (result or {}).get(PREFIX + "stopped")
        if error or not run.steps:
            ending = "failed"
        elif flag or not result:
            ending = "stopped"
            with self._controller.guard("a stop could not be read"):
                run.stop = from_fields(result or {}, PREFIX)
        else:
            ending = "finished" if flag is not None or len(run.steps) == sent else "ended by Tune"
        self._close(run, ending, len(self._endings))

    def save(self, checkpoint_path: str) -> None:
        state = {"format": FORMAT, "seed": int(self._arguments["seed"]), "trials": self._records()}
        Path(checkpoint_path).write_text(json.dumps(state), encoding="utf-8")

    def restore(self, checkpoint_path: str) -> None:
        state = json.loads(Path(checkpoint_path).read_bytes())
        _check_format(state)
        self._arguments["seed"] = state["seed"]
        self._rebuild(state["trials"])

    def _aim(self, metric: str | None, mode: str | None) -> None:
        own = self._arguments["metric"], self._arguments["mode"]
        if (objectives := Objectives.of(*own).given(metric, mode)) is None:
            raise ValueError(
                "RolloutSearcher has metric={!r} and mode={!r}, but TuneConfig has ".format(*own)
                + f"{metric!r} and {mode!r}."
            )
        self._objectives, self._tune_gave = objectives, (metric, mode)
        if objectives.modes:
            self._metric, self._mode = objectives.metrics[0], objectives.modes[0]

    def _close(self, run: Run, ending: str, at: float) -> None:
        self._endings[run.name] = ending
        status: Any = ending
        if ending == "ended by Tune":
            status = "stopped" if TOLERANCE * run.steps[-1] < self._longest else "finished"
        self._controller.ledger.close(run, status, at, None)

    def _records(self) -> list[dict[str, Any]]:
        return [
            {
                "name": run.name,
                "params": run.params,
                "steps": run.steps,
                "values": run.values,
                "others": [part.values for part in run.others],
                "stop": to_fields(run.stop, "") if run.stop else {},
                "ending": self._endings.get(run.name),
                "ended_at": run.ended_at,
            }
            for run in self._controller.ledger.runs.values()
        ]

    def _rebuild(self, records: list[dict[str, Any]]) -> None:
        """Also when a longer trial has shown that some which seemed whole were cut short."""
        settings = Settings(judge_by=self._arguments["judge_by"])
        self._controller = Controller(settings, self._objectives.directions)
        self._proposer = Proposer(self._controller, int(self._arguments["seed"]))
        self._endings: dict[int | str, str] = {}
        self._longest = self._longest_known = max(
            (max(r["steps"], default=0) for r in records), default=0
        )
        for number, record in enumerate(records):
            run = self._controller.ledger.open(record["name"], number, record["params"])
            replay(run, record)
            run.stop = from_fields(record["stop"], "")
            if record["ending"]:
                self._close(run, record["ending"], record["ended_at"])


def _check_format(state: Mapping[str, Any]) -> None:
    if state["format"] > FORMAT:
        raise ValueError(f"This searcher has format {state['format']}; upgrade lc_pruners.")
