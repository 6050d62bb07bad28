"""Where a trial will end: as the user says, or as the trials that finished show."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import permutations
from typing import Any

from lc_pruners._checks import as_number
from lc_pruners.curves import origin_of
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.study.early_stopping import LengthModel, stalled_alike
from lc_pruners.study.ledger import Run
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


class Horizons:
    """The ends of runs, given `max_step` and the runs that finished, in order.

    Attributes:
        seen: What the finished runs show, if there are any.
        given_too_small: Whether most went well past `max_step`, so their scores are not its own.
    """

    def __init__(self, max_step: MaxStep, finished: Sequence[Run]) -> None:
        whole = [run for run in finished if any(map(math.isfinite, run.values[-2:]))]
        self._max_step, self._first = max_step, whole[0] if whole else None
        self.seen = Lengths(whole) if whole else None
        checked = [run for run in whole[:CHECKED] if len(run.steps) > 1 and max_step is not None]
        # One report past the end is usual where steps are seconds.
        outran = sum(run.steps[-2] > TOLERANCE * self._given(run) for run in checked)
        self.given_too_small = 2 * outran > len(checked)
        self.inferred = max_step is None or self.given_too_small
        self.model, self.stop_themselves, self._cap = None, False, math.inf
        short = sum(TOLERANCE * run.steps[-1] + 1 < self._given(run) for run in whole)
        if self.seen and (self.inferred or 3 * short >= len(whole)):
            self.model = self.seen.model
            self.stop_themselves = self.seen.stop_themselves or bool(self.model and short)
            ends = sorted(run.steps[-1] for run in whole)
            self._cap = ends[-1] if ends[-2:-1] == ends[-1:] else math.inf

    def end_of(self, run: Run) -> float | None:
        if self.model and self.stop_themselves:
            end = min(
                self.model.end_of(run, LIKELY), self._cap if self.inferred else self._given(run)
            )
            return max(end, run.steps[-1]) if run.status == "finished" else end
        if self.inferred:
            return self.seen.end_of(run) if self.seen else None
        # With steps counted from 0, users give the number of steps as often as the last one.
        first = self._first
        counted = first and first.steps[0] == 0 and first.steps[-1] + 1 == self._given(first)
        return self._given(run) - bool(counted)

    def stretched(self, run: Run, horizon: float) -> float:
        """As far as a forecast must look, since a run that is merely slow may go on for longer."""
        return max(horizon, self.model.end_of(run, LONG)) if self.model else horizon

    @property
    def unknown(self) -> bool:
        return self.inferred and not self.seen

    def at_last_step(self, run: Run) -> bool:
        """Whether the latest report is known to be the run's last."""
        if self._max_step is None:
            return self.seen is not None and self.seen.may_end(run)
        # No further report fits; or steps count from 0, and `max_step` is how many there are.
        step, horizon = run.steps[-1], self._given(run)
        gap = step - run.steps[-2] if len(run.steps) > 1 else 0.0
        return step + gap > horizon or step + (run.steps[0] == 0) >= horizon

    def _given(self, run: Run) -> float:
        if not callable(self._max_step):
            return float(self._max_step or 0)
        with blaming("max_step"):
            return float(self._max_step(run.params))


class Lengths:
    """Keeps every account of a run's length that fits all the finished runs.

    Runs may all end at one step, or after one number of reports (epochs counted in batches or in
    seconds), or in proportion to parameters (tuned epochs, a tuned batch size, or both).
    Where several fit, the latest end is taken, as a trial with more time left is harder to stop.
    Where none does, trainers are stopping themselves, and a run may go as far as the longest.
    """

    def __init__(self, finished: Sequence[Run]) -> None:
        first = finished[0]
        if len(finished) > SAMPLE:
            finished = [first, *finished[-SAMPLE:], max(finished, key=lambda run: run.steps[-1])]
        ends = [run.steps[-1] for run in finished]
        counts = {len(run.steps) for run in finished}
        self._longest = max(ends)
        same_end = self._longest <= TOLERANCE * min(ends)
        self._cadence = first.steps if len(set(ends)) == 1 else []
        self._rules = _param_rules(finished, same_end)
        if len(counts) == 1 and len(first.steps) > 1 and not (same_end and len(finished) > 2):
            self._rules.append(partial(self._after_count, len(first.steps)))
        self._lengths_vary = bool(self._rules)
        # One run that stalled may have stopped itself; several that stalled alike did.
        stalled = stalled_alike(finished)
        scattered = not (same_end or self._rules) and len(set(ends)) > max(2, len(ends) / 2)
        self.stop_themselves = scattered or (stalled and len(ends) > 1)
        self.model = LengthModel(finished) if stalled or scattered else None
        if self.stop_themselves:
            self._rules = []
        if same_end or not self._rules:
            self._rules.append(lambda run: self._longest)
        # Stopping every trial with another batch size would hide for good that it runs longer.
        self._untested = {}
        if first.steps[-1] > len(first.steps) or len(first.steps) > MOST_EPOCHS:
            self._untested = {
                name: value
                for name, value in _length_params(first.params).items()
                if all(run.params.get(name) == value for run in finished)
            }

    def end_of(self, run: Run) -> float | None:
        """The step at which the run will probably end; None if no finished run is a guide."""
        if run.status == "finished" and self._lengths_vary:
            return run.steps[-1]
        if any(run.params.get(name, value) != value for name, value in self._untested.items()):
            return None
        ends = [end for rule in self._rules if not math.isnan(end := rule(run))]
        return max(ends) if ends else self._longest

    def may_end(self, run: Run) -> bool:
        """Whether the run's latest report is its last, by any account that fits."""
        step = run.steps[-1]
        gap = step - run.steps[-2] if len(run.steps) > 1 else 1e-9
        return any(step <= rule(run) < step + gap for rule in self._rules)

    def _after_count(self, count: int, run: Run) -> float:
        if len(run.steps) >= count:
            return run.steps[count - 1]
        seen = latest_rung(len(run.steps))
        if self._cadence and run.steps[seen - 1] == self._cadence[seen - 1]:
            return self._longest
        origin = origin_of(run.steps[: min(seen, 2)])
        return origin + (run.steps[seen - 1] - origin) * count / seen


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
