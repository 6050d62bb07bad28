"""What pruning would have done to one saved search, in words and figures."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import pandas as pd

from lc_pruners.bench.pruners import OPTUNA, Contender
from lc_pruners.bench.replay import Outcome, replay
from lc_pruners.bench.scoring import objective_losses
from lc_pruners.bench.search import Recording
from lc_pruners.curves import SIGNS, CurveSet, Direction
from lc_pruners.decision import Decision, digits_for, percents, to_fields
from lc_pruners.readers.choices import listed
from lc_pruners.report import Section, skipped_line

RISKS = [0.02, 0.1, 0.3]
# So few trials may be the metrics of one run.
FEW = 4
STOPS_COLUMNS = [
    "trial",
    "step",
    "reason",
    "forecast [90%]",
    "bar (trial)",
    "chance",
    "threshold",
    "last report",
]
STOPS_KEY = """\
unlikely: the chance of beating the bar is under the threshold. diverged: three non-finite reports.
last report: where the trial really ended, if it finished."""


class Replayed:
    """Replays a search at several risks and under Optuna's pruners.

    Args:
        told: The `direction` argument of our pruner.
    """

    def __init__(
        self, curves: CurveSet, way: Direction, risk: float, told: Direction | None
    ) -> None:
        self.curves, self.losses, self.sign = curves, objective_losses(curves, way), SIGNS[way]
        risks = sorted({*RISKS, risk})
        contenders = [*(Contender("pretrained", r, told) for r in risks), *map(Contender, OPTUNA)]
        self.outcomes = replay(Recording(curves, way, self.losses), contenders)
        self.chosen = self.outcomes[risks.index(risk)]
        self.steps = sum(map(len, self.curves))
        times = [curve.seconds for curve in self.curves if curve.seconds is not None]
        self.seconds = sum(times) if times else None
        self.cut_short = sum(curve.status != "finished" for curve in self.curves)
        self.best = int(self.losses.argmin()) if self.losses.min() < math.inf else None
        self.decisions = {
            a.row: self._renamed(a.decision) for a in self.chosen.search.attempts if a.decision
        }

    def summary(self) -> Section:
        chosen, curves = self.chosen, self.curves
        saved = self.steps - chosen.steps_spent
        lines = [
            f"Stops {chosen.stopped:,} of {len(curves):,} trials, and saves {saved:,} of "
            f"{self.steps:,} steps ({saved / self.steps:.0%})."
        ]
        if self.cut_short:
            lines.append(
                f"That is on top of what had been saved: {self.cut_short:,} trials were already "
                "cut short, and are unknown beyond that point."
            )
        if chosen.unknown:
            lines.append(
                f"We had not stopped {chosen.unknown:,} of those by then: live, we would have "
                "spent more steps on them, and any of them might have won."
            )
        if self.seconds is not None and chosen.seconds_saved is not None:
            lines.append(
                f"It saves about {_duration(chosen.seconds_saved)} of {_duration(self.seconds)} "
                f"of training. Deciding takes {_duration(chosen.search.seconds)}."
            )
        else:
            lines.append("The source has no times, so the hours saved are unknown.")
        if self.best is None:
            lines.append("No trial of this search finished with a score, so it has no best trial.")
        elif chosen.best_kept:
            lines.append(f"The best trial survives: {self._scored(chosen.best_row)}.")
        else:
            lines.append(
                f"The best trial is STOPPED: {self._scored(self.best)}. "
                f"The best to finish is {self._scored(chosen.best_row)}."
            )
        if all(curve.objective is None for curve in curves):
            lines.append("With no objective to go by, each trial is scored by its last report.")
        if len(curves) <= FEW:
            lines.append(
                f"The source has few trials: {listed(map(self._name, range(len(curves))))}. "
                "In a table with no 'trial' column, each column is read as one."
            )
        lengths = [len(curve) for curve in curves if curve.status == "finished"]
        if short := len(lengths) - lengths.count(max(lengths, default=0)):
            lines.append(
                f"{short:,} of the finished trials made fewer reports than the longest. They count "
                "as whole runs, as the source does not say that they were cut short."
            )
        lines += [skipped_line(curves.skipped)] if curves.skipped else []
        lines += [f"Warning: {line}" for line in chosen.search.warnings]
        goal = f"{curves.direction} {curves.metric or 'the reports'}"
        return Section(
            f"RolloutPruner(risk={chosen.contender.risk:g}), to {goal}", "\n".join(lines)
        )

    def trade_off(self) -> Section:
        rows = [
            {
                "pruner": f"risk={o.contender.risk:g}" if o.contender.ours else o.contender.name,
                "stopped": f"{o.stopped:,}",
                "steps spent": f"{o.steps_spent:,}",
                "steps saved": f"{1 - o.steps_spent / self.steps:.0%}",
                "time saved": "-" if o.seconds_saved is None else _duration(o.seconds_saved),
                "best trial": {True: "kept", False: "stopped", None: "-"}[o.best_kept],
                "best value": "-" if o.best_row is None else f"{self._value(o.best_row):.6g}",
            }
            | ({"unknown": f"{o.unknown:,}"} if self.cut_short else {})
            for o in self.outcomes
        ]
        return Section("Other values of risk, and Optuna's pruners", table=pd.DataFrame(rows))

    def stops(self) -> Section:
        if not self.decisions:
            return Section("Stops", "None.")
        rows = [
            [
                self._name(row),
                f"{stop.step:.12g}",
                stop.reason,
                *_grounds(stop),
                f"{self.curves[row].values[-1]:.6g}" if self.losses[row] < math.inf else "-",
            ]
            for row, stop in self.decisions.items()
        ]
        return Section("Stops", STOPS_KEY, pd.DataFrame(rows, columns=STOPS_COLUMNS))

    def fields(self) -> dict[str, Any]:
        return {
            "metric": self.curves.metric,
            "direction": self.curves.direction,
            "trials": len(self.curves),
            "cut_short": self.cut_short,
            "steps_recorded": self.steps,
            "seconds_recorded": self.seconds,
            "best_trial": None if self.best is None else self._name(self.best),
            **self._outcome_fields(self.chosen),
            "stops": [
                {"trial": self._name(row), **to_fields(decision, "")}
                for row, decision in self.decisions.items()
            ],
            "pruners": [self._outcome_fields(outcome) for outcome in self.outcomes],
            "skipped": self.curves.skipped,
            "warnings": self.chosen.search.warnings,
        }

    def _outcome_fields(self, outcome: Outcome) -> dict[str, Any]:
        return {
            "pruner": outcome.contender.name,
            "risk": outcome.contender.risk if outcome.contender.ours else None,
            "stopped": outcome.stopped,
            "unknown": outcome.unknown,
            "steps_spent": outcome.steps_spent,
            "seconds_saved": outcome.seconds_saved,
            "best_kept": outcome.best_kept,
            "best_value": None if outcome.best_row is None else self._value(outcome.best_row),
        }

    def _renamed(self, decision: Decision) -> Decision:
        """The replay numbers its trials afresh; the user knows them by the source's names."""
        row = decision.bar_trial
        return decision if row is None else replace(decision, bar_trial=self._name(int(row)))

    def _name(self, row: int) -> str:
        return str(row if self.curves[row].name is None else self.curves[row].name)

    def _value(self, row: int) -> float:
        return self.sign * float(self.losses[row])

    def _scored(self, row: int | None) -> str:
        return "none" if row is None else f"trial {self._name(row)}, at {self._value(row):.6g}"


def _grounds(stop: Decision) -> list[str]:
    if stop.bar is None or stop.interval is None or stop.chance is None or stop.threshold is None:
        return ["-"] * 4
    form = f".{digits_for(stop.bar, *stop.interval)}g"
    forecast, low, high, bar = (format(v, form) for v in (stop.forecast, *stop.interval, stop.bar))
    return [
        f"{forecast} [{low}, {high}]",
        f"{bar} ({stop.bar_trial})",
        *percents(stop.chance, stop.threshold),
    ]


def _duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.1f} hours"
    return f"{seconds / 60:.1f} minutes" if seconds >= 60 else f"{seconds:.3g} seconds"
