"""What pruning would have done to one saved search, in words and figures."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lc_pruners.analysis import sections
from lc_pruners.analysis.findings import Analysis
from lc_pruners.analysis.page import Section, skipped_line
from lc_pruners.analysis.replay.outcomes import Outcome, replay
from lc_pruners.analysis.replay.pruners import OPTUNA, Contender
from lc_pruners.analysis.replay.search import Recording
from lc_pruners.analysis.sources import direction_warning
from lc_pruners.analysis.spending import spending_of
from lc_pruners.analysis.trials import Record, Trials
from lc_pruners.analysis.words import STOPS_KEY, counted, duration, quick_steps, stops_table
from lc_pruners.curves import SIGNS, Curve, CurveSet, Direction
from lc_pruners.decision import Decision, to_fields
from lc_pruners.readers.choices import listed
from lc_pruners.study.scoring import objective_losses

RISKS = [0.02, 0.1, 0.3]
# So few trials may be the metrics of one run.
FEW = 4


class Replayed:
    """Replays a search at several risks and under Optuna's pruners.

    Args:
        told: The `direction` argument of our pruner. `top_k` and `min_delta` are its others.
    """

    def __init__(
        self,
        curves: CurveSet,
        way: Direction,
        risk: float,
        told: Direction | None,
        *,
        top_k: int = 1,
        min_delta: float = 0.0,
    ) -> None:
        self.curves, self.losses, self.sign = curves, objective_losses(curves, way), SIGNS[way]
        risks = sorted({*RISKS, risk})
        self.way, self.top_k, self.min_delta = way, top_k, min_delta
        ours = [Contender("pretrained", r, told, top_k, min_delta) for r in risks]
        self.outcomes = self._replay(ours)
        self.chosen = self.outcomes[risks.index(risk)]
        self.warnings = list(self.chosen.search.warnings)
        doubt = None if curves.objectives else direction_warning(curves, way)
        # The pruner has its own warning for reports that oppose the objective.
        if doubt and "direction=" not in str(self.warnings):
            self.warnings.insert(0, doubt)
        self.steps = sum(map(len, self.curves))
        times = [curve.seconds for curve in self.curves if curve.seconds is not None]
        self.seconds = sum(times) if times else None
        self.cut_short = sum(curve.cut_short for curve in self.curves)
        self.infeasible = sum(curve.infeasible for curve in self.curves)
        self.before = spending_of(Trials(curves, way, [Record()] * len(curves)))
        self.best = int(self.losses.argmin()) if self.losses.min() < math.inf else None
        self.decisions = {
            a.row: self._renamed(a.decision) for a in self.chosen.search.attempts if a.decision
        }

    def _replay(self, ours: Sequence[Contender]) -> list[Outcome]:
        recording = Recording(self.curves, self.way, self.losses)
        return replay(recording, [*ours, *map(Contender, OPTUNA)])

    def _goal(self) -> str:
        return f"{self.curves.direction} {self.curves.metric or 'the reports'}"

    def summary(self) -> Section:
        given = {"risk": self.chosen.contender.risk}
        given |= {"top_k": self.top_k} if self.top_k > 1 else {}
        given |= {"min_delta": self.min_delta} if self.min_delta else {}
        arguments = ", ".join(f"{name}={value:g}" for name, value in given.items())
        lines = [*self._savings(), *self._times(), *self._fate(), *self._caveats()]
        lines = lines if len(self.curves) > 1 else [sections.ONE_RUN]
        lines += [skipped_line(self.curves.skipped)] if self.curves.skipped else []
        lines += [f"Warning: {line}" for line in self.warnings]
        return Section(f"RolloutPruner({arguments}), to {self._goal()}", "\n".join(lines))

    def _savings(self) -> Iterator[str]:
        chosen, before = self.chosen, self.before
        saved = self.steps - chosen.steps_spent
        yield (
            f"Stops {chosen.stopped:,} of {len(self.curves):,} trials, and saves {saved:,} of "
            f"{self.steps:,} steps ({saved / self.steps:.0%})."
        )
        if before.steps_saved:
            share = before.steps_saved / (before.steps_saved + before.steps_spent)
            time = f", or {duration(before.seconds_saved)}" if before.seconds_saved else ""
            yield (
                f"The search was already pruned, which had saved about {share:.0%} of its steps"
                f"{time}. `lc-pruners report` describes it as it ran."
            )
        if self.cut_short:
            yield (
                f"{self.cut_short:,} trials were already cut short, and are unknown beyond that "
                "point. The replay's savings come on top."
            )
        if chosen.unknown:
            yield (
                f"We had not stopped {chosen.unknown:,} of those by then: live, we would have "
                "spent more steps on them, and any of them might have won."
            )
        if self.infeasible:
            count = counted(self.infeasible, "trial")
            yield f"{count} finished but broke a constraint, and so cannot win."

    def _times(self) -> Iterator[str]:
        if self.seconds is None or self.chosen.seconds_saved is None:
            yield "The source has no times, so the hours saved are unknown."
            return
        yield (
            f"It saves about {duration(self.chosen.seconds_saved)} of {duration(self.seconds)} of "
            f"training. Deciding takes {duration(self.chosen.search.seconds)}, in memory: that "
            "leaves out the time that a storage takes."
        )
        yield from quick_steps(self.seconds / self.steps)

    def _fate(self) -> Iterator[str]:
        chosen = self.chosen
        if self.best is None:
            yield "No trial of this search finished with a score, so it has no best trial."
            return
        if chosen.best_kept:
            yield f"The best trial survives: {self._scored(chosen.best_row)}."
        else:
            lost = math.inf if chosen.best_row is None else self.losses[chosen.best_row]
            allowed = ", which is within min_delta" * bool(
                lost - self.losses.min() <= self.min_delta
            )
            yield (
                f"The best trial is STOPPED: {self._scored(self.best)}. "
                f"The best to finish is {self._scored(chosen.best_row)}{allowed}."
            )
        if self.top_k > 1:
            count = min(self.top_k, int(np.isfinite(self.losses).sum()))
            yield f"Of the best {count:,} trials, {self._top_kept(chosen):,} survive."

    def _top_kept(self, outcome: Outcome) -> int:
        """How many of the best `top_k` finished. Of trials that tie, any will do."""
        top = np.sort(self.losses[np.isfinite(self.losses)])[: self.top_k]
        kept = self.losses[[not attempt.stopped for attempt in outcome.search.attempts]]
        return (Counter(top.tolist()) & Counter(kept.tolist())).total()

    def _caveats(self) -> list[str]:
        curves, lines = self.curves, []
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
        return lines

    def page(self) -> list[Section]:
        """The summary, then the search as it would have run, then the tables."""
        cut = [
            Curve(
                c.values[: a.spent],
                c.params,
                steps=c.steps[: a.spent],
                status="stopped",
                name=c.name,
            )
            if a.stopped
            else c
            for c, a in zip(self.curves, self.chosen.search.attempts, strict=True)
        ]
        curves = CurveSet(cut, metric=self.curves.metric, direction=self.way)
        found = Analysis("", Trials(curves, self.way, [Record()] * len(cut)))
        headings = {
            sections.curves: "The search as it would have run",
            sections.best_trials: "The best trials that would have finished",
        }
        shared = [replace(s, heading=text) for make, text in headings.items() if (s := make(found))]
        tables = [self.trade_off(), self.stops()] if len(cut) > 1 else []
        return [self.summary(), *shared, *tables]

    def tables(self) -> list[Section]:
        """What a terminal shows before the summary."""
        return [self.stops(), self.trade_off()] if len(self.curves) > 1 else []

    def trade_off(self) -> Section:
        rows = [
            {
                "pruner": f"risk={o.contender.risk:g}" if o.contender.ours else o.contender.name,
                "stopped": f"{o.stopped:,}",
                "steps spent": f"{o.steps_spent:,}",
                "steps saved": f"{1 - o.steps_spent / self.steps:.0%}",
                "time saved": "-" if o.seconds_saved is None else duration(o.seconds_saved),
            }
            | self._kept_cells(o)
            | ({"unknown": f"{o.unknown:,}"} if self.cut_short else {})
            for o in self.outcomes
        ]
        return Section("Other values of risk, and Optuna's pruners", table=pd.DataFrame(rows))

    def _kept_cells(self, o: Outcome) -> dict[str, str]:
        return {
            "best trial": {True: "kept", False: "stopped", None: "-"}[o.best_kept],
            "best value": "-" if o.best_row is None else f"{self._value(o.best_row):.6g}",
        } | ({f"best {self.top_k} kept": f"{self._top_kept(o):,}"} if self.top_k > 1 else {})

    def stops(self) -> Section:
        if not self.decisions:
            return Section("Stops", "None.")
        table = stops_table((self._name(row), stop) for row, stop in self.decisions.items())
        table["last report"] = [
            f"{self.curves[row].values[-1]:.6g}" if self.losses[row] < math.inf else "-"
            for row in self.decisions
        ]
        key = f"{STOPS_KEY}\nlast report: where the trial really ended, if it finished."
        return Section("Stops", key, table)

    def fields(self) -> dict[str, Any]:
        return {
            "metric": self.curves.metric,
            "direction": self.curves.direction,
            "trials": len(self.curves),
            "cut_short": self.cut_short,
            "infeasible": self.infeasible,
            "steps_saved_before": self.before.steps_saved,
            "seconds_saved_before": self.before.seconds_saved,
            "top_k": self.top_k,
            "min_delta": self.min_delta,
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
            "warnings": self.warnings + [sections.ONE_RUN] * (len(self.curves) == 1),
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
            "top_kept": self._top_kept(outcome),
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
