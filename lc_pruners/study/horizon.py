"""Where a trial will end: as the user says, or as the trials that finished show."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import permutations
from typing import Any

from lc_pruners._checks import as_number
from lc_pruners.cache import Cache
from lc_pruners.curves import History, origin_of
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.study.early_stopping import LengthModel, stalled_alike
from lc_pruners.study.run import Run
from lc_pruners.study.settings import MaxStep, blaming

# Lengths within this ratio count as one: batches round up, and clocks jitter.
TOLERANCE = 1.1
# Parameters that may well set a run's length, where steps count batches and not epochs.
LENGTH_NAMES = re.compile(
    r"batch|(?<![a-z])bs(?![a-z])|epoch|accum|n(um)?_?(step|iter|round)", re.I
)
# A run with more reports than this, one at every step, is probably counting batches too.
MOST_EPOCHS = 1000
# Runs of fewer reports may be smoke tests.
SMOKE_TEST = 5
# How many of the latest finished runs are read, besides the first and the longest.
SAMPLE = 50
# How many finished runs, the earliest, are compared with `max_step`.
CHECKED = 9
# Where trainers stop themselves, curves are aligned at this many standard deviations past their
# median length, and forecast to the second. More keeps more slow winners, and saves less.
LIKELY, LONG = 0.5, 1.0

Rule = Callable[[Run], float]


def earlier_ends(history: History) -> dict[tuple[float, ...], float]:
    """The latest end of earlier studies' runs, by the steps of their first one or two reports."""
    whole = [curve.steps for curve in history if curve.status == "finished" and len(curve) > 2]
    whole.sort(key=lambda steps: steps[-1])
    return {tuple(steps[:count].tolist()): float(steps[-1]) for steps in whole for count in (1, 2)}


class Horizons:
    """The ends of runs, given `max_step`, sound finished runs in order, and `earlier_ends`.

    Runs may all end at one step, or after one number of reports (epochs counted in batches or in
    seconds), or in proportion to parameters (tuned epochs, a tuned batch size, or both). If several
    rules fit the finished runs, the latest end is used, as that makes a trial harder to stop.

    Attributes:
        given_too_small: Whether most went well past `max_step`, so their scores are not its own.
        inferred: Whether ends come from other runs. They are `unknown` if none has finished.
        model: Of lengths, if trainers may be stopping themselves. `stop_themselves` if they do.
    """

    def __init__(
        self,
        max_step: MaxStep,
        finished: Sequence[Run],
        earlier: Mapping[tuple[float, ...], float] | None = None,
    ) -> None:
        runs = list(finished)
        self._max_step, self._earlier, self._cache = max_step, earlier or {}, Cache()
        checked = [run for run in runs[:CHECKED] if len(run.steps) > 1 and max_step is not None]
        # One report past the end is usual where steps are seconds.
        outran = sum(run.steps[-2] > TOLERANCE * self._given(run) for run in checked)
        self.given_too_small = 2 * outran > len(checked)
        self.inferred = max_step is None or self.given_too_small
        self.unknown = self.inferred and not runs
        if len(runs) > SAMPLE:
            runs = [runs[0], *runs[-SAMPLE:], max(runs, key=lambda run: run.steps[-1])]
        self.finished, self._ends = runs, sorted(run.steps[-1] for run in runs)
        self._same_end = not runs or self._ends[-1] <= TOLERANCE * self._ends[0]
        self._rules = _param_rules(runs, self._same_end) if runs else []
        counts = {len(run.steps) for run in runs}
        if len(counts) == 1 and counts != {1} and not (self._same_end and len(runs) > 2):
            self._rules.append(self._after_count)

        # One run that stalled may have stopped itself; several that stalled alike did.
        stalled = bool(runs) and stalled_alike(runs)
        explained = self._same_end or bool(self._rules)
        scattered = not explained and len(set(self._ends)) > max(2, len(runs) / 2)
        short = sum(TOLERANCE * run.steps[-1] + 1 < self._given(run) for run in runs)
        possible = (stalled or scattered) and (self.inferred or 3 * short >= len(runs))
        self.model = LengthModel(runs) if possible else None
        self.stop_themselves = possible and (len(runs) > 1 or short > 0)

    def end_of(self, run: Run) -> float | None:
        """The step at which the run will probably end; None if no other run is a guide."""
        return self._end_of(run) if run.status == "running" else self._cache(self._end_of, run)

    def stretched(self, run: Run, horizon: float) -> float:
        """As far as a forecast must look, since a run that is merely slow may go on for longer."""
        return max(horizon, self.model.end_of(run, LONG)) if self.model else horizon

    def at_last_step(self, run: Run) -> bool:
        """Whether the latest report is known to be the run's last, by any rule that fits."""
        step = run.steps[-1]
        gap = step - run.steps[-2] if len(run.steps) > 1 else 0.0
        if self._max_step is None:
            return any(step <= end < step + (gap or 1e-9) for end in self._by_rules(run))
        # No further report fits; or steps count from 0, and `max_step` is how many there are.
        return step + gap > self._given(run) or step + (run.steps[0] == 0) >= self._given(run)

    def _end_of(self, run: Run) -> float | None:
        if self.unknown:
            end = self._earlier.get(tuple(run.steps[:2]))
            return end if end is not None and run.steps[-1] < end else None
        if self.model and self.stop_themselves:
            # Two runs that went equally far have met a limit.
            limit = self._ends[-1] if self._ends[-2:-1] == self._ends[-1:] else math.inf
            end = min(self.model.end_of(run, LIKELY), limit if self.inferred else self._given(run))
            return max(end, run.steps[-1]) if run.status == "finished" else end
        if not self.inferred:
            # With steps counted from 0, users give the number of steps as often as the last one.
            return self._given(run) - any(
                first.steps[0] == 0 and first.steps[-1] + 1 == self._given(first)
                for first in self.finished[:1]
            )
        if run.status == "finished" and self._rules:
            return run.steps[-1]
        return None if self._untested(run) else max(self._by_rules(run), default=self._ends[-1])

    def _by_rules(self, run: Run) -> list[float]:
        rules = [] if self.stop_themselves else self._rules
        ends = [end for rule in rules if not math.isnan(end := rule(run))]
        return ends + self._ends[-1:] if self._same_end or not rules else ends

    def _untested(self, run: Run) -> bool:
        """Stopping every trial with another batch size would hide for good that it runs longer."""
        first = self.finished[0]
        if first.steps[-1] <= len(first.steps) <= MOST_EPOCHS:
            return False
        return any(
            run.params.get(name, value) != value
            and all(other.params.get(name) == value for other in self.finished)
            for name, value in _length_params(first.params).items()
        )

    def _after_count(self, run: Run) -> float:
        usual, seen = self.finished[0].steps, latest_rung(len(run.steps))
        if len(run.steps) >= len(usual):
            return run.steps[len(usual) - 1]
        if self._ends[0] == self._ends[-1] and run.steps[seen - 1] == usual[seen - 1]:
            return usual[-1]
        origin = origin_of(run.steps[: min(seen, 2)])
        return origin + (run.steps[seen - 1] - origin) * len(usual) / seen

    def _given(self, run: Run) -> float:
        if not callable(self._max_step):
            return float(self._max_step or 0)
        with blaming("max_step"):
            return float(self._max_step(run.params))


def _length_params(params: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in params.items() if as_number(v) >= 1 and LENGTH_NAMES.search(str(k))}


def _param_rules(finished: Sequence[Run], same_end: bool) -> list[Rule]:
    """The products of parameters to which every finished run's length is proportional."""
    first = finished[0]
    origin = origin_of(first.steps)
    if same_end:
        # Nothing has varied yet, so only a parameter that equals the length is believed.
        lengths = len(first.steps), first.steps[-1] - origin
        products = [{k: 1} for k, v in first.params.items() if as_number(v) in lengths]
    else:
        names = [name for name, value in first.params.items() if as_number(value) >= 1]
        products = [{name: power} for name in names for power in (1, -1)]
        likely = list(_length_params(first.params))[:4]
        products += [{a: 1, b: -1} for a, b in permutations(likely, 2)]
        products += [{a: 1, b: -1, c: -1} for a, b, c in permutations(likely, 3) if b < c]
    rules: list[Rule] = []
    for powers in products:
        ratios = [(run.steps[-1] - origin) / _product(powers, run) for run in finished]
        if all(ratio > 0 for ratio in ratios) and max(ratios) <= TOLERANCE * min(ratios):
            rules.append(partial(_proportional_end, powers, max(ratios), origin))
    return rules


def _product(powers: Mapping[str, int], run: Run) -> float:
    values = {name: as_number(run.params.get(name)) for name in powers}
    return math.prod(v ** powers[k] if 0 < v < math.inf else math.nan for k, v in values.items())


def _proportional_end(powers: Mapping[str, int], ratio: float, origin: float, run: Run) -> float:
    return round(origin + ratio * _product(powers, run), 6)
