"""One answer of the stopping rule, as a sentence and as stored fields."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

Reason = Literal[
    "exempt",
    "last_step",
    "record",
    "repeat",
    "warming_up",
    "infeasible",
    "diverged",
    "out_of_budget",
    "audit",
    "no_forecast",
    "unlikely",
    "promising",
]
Cause = str
# Why there may be no forecast: a code that stays the same, and its sentence.
CAUSES = {
    "no_reports": "it has not reported yet",
    "not_finite": "its latest report is not finite, and it may recover",
    "opposed": "the reports seem to improve in the direction opposite to the objective's",
    "objective_unknown": "too few trials have finished to show how the objective follows reports",
    "no_curves": "the reports are no learning curves",
    "maybe_folds": "it is not clear whether the reports are folds or a noisy learning curve",
    "no_horizon": "no trial has finished to show how long one runs",
    "untested_length": "its parameters may give it a length that no finished trial had",
    "past_horizon": "it has run longer than any finished trial",
    "too_early": "the best trial made no report this early in its run",
    "too_few_trials": "there are too few trials to compare it with yet",
    "failed": "forecasting failed ({})",
}
# The version of the stored fields.
FORMAT = 1
# The most reports that a trainer makes after it has been told to stop.
WINDING_DOWN = 2

_REASONS = {
    "exempt": "it is exempt",
    "last_step": "it has reached its last step",
    "out_of_budget": "it could not finish before the search ended",
    "warming_up": "the warm-up is not over",
    "infeasible": "it breaks a constraint",
    "diverged": "it diverged, with three non-finite reports in a row",
}


@dataclass(frozen=True, kw_only=True)
class Decision:
    """Whether a trial stops, and why. It prints as one sentence.

    Values are in the reports' units. A field that played no part is None.

    Attributes:
        stop: Whether the rule stops the trial. A dry run records this and does not act on it.
        reason: "exempt", "last_step", "record", "repeat", "warming_up", "infeasible",
            "diverged", "out_of_budget", "audit", "no_forecast", "unlikely" or "promising".
        step: The trial's latest step.
        forecast: The median forecast of the trial's score.
        interval: The range that holds its score with 90% probability.
        bar: The score to beat, which is the incumbent's.
        bar_trial: The incumbent: a number in Optuna, an id in Ray.
        chance: The probability of improvement, by `min_delta` if that is set.
        threshold: The chance below which the trial stops.
        horizon: The step at which the trial is expected to end.
        horizon_inferred: Whether that comes from finished trials, and not from `max_step`.
        note: What was missing for a forecast, what is special about the bar, or what kept a trial
            that finished.
        cause: For "no_forecast", a stable code for what was missing, such as "no_horizon".
        dry_run: Whether the decision was only recorded.
        recomputed: Whether `explain` worked it out now, and did not find it stored.
        from_zero: Whether the steps are 0, 1, 2 and so on, and so one more than `horizon`.
        objectives: With several, each one's "name", "forecast", "interval" and "bar". Then
            `bar_trial` is the likeliest to dominate, and `chance` is that of reaching the front.
        folds: Where the score is a mean over folds, how many the trial has done, and of how many.
    """

    stop: bool
    reason: Reason
    step: float | None = None
    forecast: float | None = None
    interval: tuple[float, float] | None = None
    bar: float | None = None
    bar_trial: int | str | None = None
    chance: float | None = None
    threshold: float | None = None
    horizon: float | None = None
    note: str | None = None
    horizon_inferred: bool = False
    cause: Cause | None = None
    dry_run: bool = False
    recomputed: bool = False
    from_zero: bool = False
    objectives: list[dict[str, Any]] | None = None
    folds: tuple[int, int] | None = None

    def __str__(self) -> str:
        verb = "Kept" if not self.stop else "Stopped"
        if self.stop and (self.dry_run or self.recomputed):
            verb = "Would be stopped"
        where = "" if self.step is None else f" at step {_step(self.step)}"
        if self.folds:
            where = " after {} of {} folds".format(*self.folds)
        elif self.horizon is not None and self.reason != "last_step":
            end = _step(self.horizon)
            if self.horizon_inferred:
                where += f" (runs like it ended at {end})"
            elif self.from_zero and self.step is not None:
                where += f" ({_step(self.step + 1)} of {_step(self.horizon + 1)} steps)"
            else:
                where += f" of {end}"
        mark = " (worked out now)" if self.recomputed else " (dry run)" if self.dry_run else ""
        return f"{verb}{where}{mark}: {self._cause()}."

    def _cause(self) -> str:
        if self.note and self.bar is None and self.reason != "no_forecast":
            return self.note
        if self.reason in _REASONS:
            return _REASONS[self.reason]
        if self.objectives:
            return self._verdict(_against_front(self.objectives, self.bar_trial, self.stop))
        if self.bar is None:
            return f"there is no forecast, as {self.note}"
        digits = digits_for(self.bar, *(self.interval or ()))
        bar = f"trial {self.bar_trial}'s {self.bar:.{digits}g}"
        if self.chance is None or self.threshold is None or self.interval is None:
            return f"its best report already beats {bar}"
        subject = "its mean" if self.folds else "it"
        ending = _with_interval(self.forecast, self.interval, digits)
        aside = f" ({self.note})" if self.note else ""
        return self._verdict(
            f"{subject} is heading for {ending}, so its chance of beating {bar}{aside}"
        )

    def _verdict(self, grounds: str) -> str:
        chance, threshold = percents(self.chance or 0.0, self.threshold or 0.0)
        if self.reason == "audit":
            return (
                f"{grounds} is {chance}, under the threshold of {threshold}, but it is left to "
                "finish as an audit"
            )
        under = "under" if self.stop else "not under"
        return f"{grounds} is {chance}, {under} the threshold of {threshold}"


def _with_interval(forecast: float | None, interval: Sequence[float], digits: int) -> str:
    """The interval is left out if it has no width, as for a best report that will stand."""
    low, high = (f"{end:.{digits}g}" for end in interval)
    if low == high:
        return f"{forecast:.{digits}g}"
    return f"{forecast:.{digits}g} (90% interval {low} to {high})"


def _against_front(objectives: list[dict[str, Any]], rival: object, dominated: bool) -> str:
    own, bars = [], []
    for one in objectives:
        digits = digits_for(one["bar"], *one["interval"])
        own.append(f"{one['name']} {_with_interval(one['forecast'], one['interval'], digits)}")
        bars.append(f"{one['name']} {one['bar']:.{digits}g}")
    return (
        f"it is heading for {' and '.join(own)}; trial {rival} "
        f"{'dominates that' if dominated else 'is its closest rival'} with {' and '.join(bars)}, "
        "so its chance of reaching the Pareto front"
    )


def took_effect(stop: Decision, steps: Sequence[float]) -> bool:
    """Whether this stop cut short a trial that then returned a value, after these steps.

    A trainer may swallow the stop, and report once or twice more as it winds down.
    """
    if stop.dry_run or stop.step is None or stop.step not in steps:
        return False
    later = [step for step in steps if step > stop.step]
    return not later or (len(later) <= WINDING_DOWN and max(later) < (stop.horizon or 0))


def describe(cause: Cause) -> str:
    """The cause's sentence, where its details are no longer known."""
    return CAUSES[cause].replace(" ({})", "")


def to_fields(decision: Decision, prefix: str) -> dict[str, Any]:
    """The decision as JSON values. `stop` comes last, so that it marks a whole record."""
    values = {**vars(decision), "explanation": str(decision), "format": FORMAT}
    del values["recomputed"]
    values.pop("cause", None)
    for name in ("from_zero", "objectives", "folds"):
        if not values.get(name):
            values.pop(name, None)
    values["interval"] = decision.interval and list(decision.interval)
    if decision.folds:
        values["folds"] = list(decision.folds)
    values["stop"] = values.pop("stop")
    return {prefix + name: value for name, value in values.items()}


def from_fields(stored: Mapping[str, Any], prefix: str) -> Decision | None:
    """The decision that `to_fields` wrote, or None if there is none."""
    if stored.get(prefix + "stop") is None:
        return None
    if (version := stored.get(prefix + "format", FORMAT)) > FORMAT:
        raise ValueError(f"This decision has format {version}; upgrade lc_pruners to read it.")
    values = {
        f.name: stored[prefix + f.name] for f in fields(Decision) if prefix + f.name in stored
    }
    for name in ("interval", "folds"):
        if values.get(name) is not None:
            values[name] = tuple(values[name])
    return Decision(**values)


def _step(step: float) -> str:
    return f"{step:.0f}" if step >= 1000 else f"{step:.4g}"


def digits_for(*values: float) -> int:
    """Enough significant digits to tell the values apart."""
    spread, size = max(values) - min(values), max(map(abs, values))
    return min(10, max(4, 2 + math.ceil(math.log10(size / spread)))) if spread > 0 else 4


def percents(chance: float, threshold: float) -> tuple[str, str]:
    """With more digits where they would otherwise look equal."""
    digits = 4 if _percent(chance, 2) == _percent(threshold, 2) else 2
    return _percent(chance, digits), _percent(threshold, digits)


def _percent(chance: float, digits: int) -> str:
    return "below 0.0001%" if chance < 1e-6 else f"{float(f'{100 * chance:.{digits}g}'):g}%"
