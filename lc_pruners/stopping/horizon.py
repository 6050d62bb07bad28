"""Where a trial will end, learned from the trials that finished."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from lc_pruners._checks import as_number
from lc_pruners.curves import origin_of
from lc_pruners.stopping.run import Run

# Lengths within this ratio count as one: batches round up, and clocks jitter.
TOLERANCE = 1.1

Rule = Callable[[Run], float]


class Horizons:
    """Keeps every account of a run's length that fits all the finished runs.

    Runs may all end at one step, or after one number of reports (epochs counted in batches or in
    seconds), or in proportion to a parameter (tuned epochs) or to its inverse (tuned batch size).
    Where several fit, the latest end is taken, as a trial with more time left is harder to stop.
    Where none does, trainers are stopping themselves, and a run may go as far as the longest.
    """

    def __init__(self, finished: Sequence[Run]) -> None:
        ends = [run.steps[-1] for run in finished]
        counts = {len(run.steps) for run in finished}
        self._longest = max(ends)
        self._rules: list[Rule] = []
        self._same_end = self._longest <= TOLERANCE * min(ends)
        self._count = max(counts) if len(counts) == 1 and max(counts) > 1 else None
        self._first_step = finished[0].steps[0]
        # One value for every run, if all report at the same steps and no parameter can matter.
        grids = {(run.steps[0], run.steps[-1]) for run in finished}
        self._grid = finished[0].steps if len(grids) == 1 and self._count else None
        if self._count and not (self._same_end and len(finished) > 2):
            self._rules.append(self._after_count)
        for name in finished[0].params:
            self._rules += _param_rules(name, finished, self._same_end)
        if self._same_end or not self._rules:
            self._rules.append(self._at_longest)

    def end_of(self, run: Run) -> float:
        """The step at which the run will probably end."""
        if run.status == "finished" and self._rules != [self._at_longest]:
            return run.steps[-1]
        return max(
            (end for rule in self._rules if not math.isnan(end := rule(run))),
            default=self._longest,
        )

    def may_end(self, run: Run) -> bool:
        """Whether the run's latest report is its last, by any account that fits."""
        step = run.steps[-1]
        gap = step - run.steps[-2] if len(run.steps) > 1 else 0.0
        return any(step <= rule(run) < step + gap or step == rule(run) for rule in self._rules)

    def _at_longest(self, run: Run) -> float:
        return self._longest

    def _after_count(self, run: Run) -> float:
        seen = run.checkpoint()
        if self._grid and seen <= len(self._grid) and run.steps[seen - 1] == self._grid[seen - 1]:
            return self._longest
        count = self._count or 0
        if len(run.steps) >= count:
            return run.steps[count - 1]
        origin = origin_of(run.steps[:seen])
        return origin + (run.steps[seen - 1] - origin) * count / seen


def _param_rules(name: str, finished: Sequence[Run], same_end: bool) -> list[Rule]:
    """The rules by which this parameter may set the length of every finished run."""
    values = [as_number(run.params.get(name)) for run in finished]
    if not all(1 <= value < math.inf for value in values):
        return []
    origin = origin_of(finished[0].steps[:2])
    lengths = [run.steps[-1] - origin for run in finished]
    if same_end:
        # Nothing has varied yet, so only a parameter that equals the length is believed.
        pairs = zip(values, finished, lengths, strict=True)
        powers = [1] if all(v in (len(run.steps), n) for v, run, n in pairs) else []
    else:
        powers = [1, -1]
    rules: list[Rule] = []
    for power in powers:
        ratios = [length / value**power for length, value in zip(lengths, values, strict=True)]
        if max(ratios) <= TOLERANCE * min(ratios):
            rules.append(_Proportional(name, power, max(ratios), origin))
    return rules


class _Proportional:
    def __init__(self, name: str, power: int, ratio: float, origin: float) -> None:
        self.name, self.power, self.ratio, self.origin = name, power, ratio, origin

    def __call__(self, run: Run) -> float:
        value = as_number(run.params.get(self.name))
        if not 0 < value < math.inf:
            return math.nan
        return round(self.origin + self.ratio * value**self.power, 6)
