"""What pruning would have done to one saved search, in words and figures."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from lc_pruners.analysis import front_sections, sections
from lc_pruners.analysis.next_steps import ONE_RUN
from lc_pruners.analysis.page import Section, skipped_line
from lc_pruners.analysis.replay.outcomes import Outcome, replay
from lc_pruners.analysis.replay.pruners import OPTUNA, Contender
from lc_pruners.analysis.replay.search import Attempt
from lc_pruners.analysis.report import Analysis
from lc_pruners.analysis.results import varied_params
from lc_pruners.analysis.sources import direction_warning
from lc_pruners.analysis.spending import spending_of
from lc_pruners.analysis.trials import Trial, Trials
from lc_pruners.analysis.words import STOPS_KEY, counted, duration, quick_steps, stops_table
from lc_pruners.curves import Curve, CurveSet, Direction
from lc_pruners.decision import to_fields
from lc_pruners.readers.choices import listed

RISKS = [0.02, 0.1, 0.3]
# So few trials may be the metrics of one run.
FEW = 4
NO_PEERS = "Optuna's own pruners cannot run with several objectives, so none is compared."


class Replayed:
    """Replays a search under `ours`, at other risks, and under Optuna's pruners.

    With several objectives, the Pareto front takes the place of the best trial.
    """

    def __init__(self, curves: CurveSet, way: Direction, ours: Contender) -> None:
        self.curves, self.trials, self.ours = curves, Trials(curves, way), ours
        contenders = [replace(ours, risk=risk) for risk in sorted({*RISKS, ours.risk})]
        contenders += [] if curves.objectives else map(Contender, OPTUNA)
        self.outcomes = replay(self.trials, contenders)
        self.chosen = self.outcomes[contenders.index(ours)]
        self.front, self.warnings = self.chosen.front, list(self.chosen.search.warnings)
        doubt = None if self.front else direction_warning(curves, way)
        # The pruner has its own warning for reports that oppose the objective.
        if doubt and "direction=" not in str(self.warnings):
            self.warnings.insert(0, doubt)
        self.steps, self.before = sum(map(len, curves)), spending_of(self.trials)
        self.cut_short = sum(curve.cut_short for curve in curves)
        self.infeasible = sum(curve.infeasible for curve in curves)

    def summary(self) -> Section:
        arguments = f"risk={self.ours.risk:g}"
        if self.ours.top_k > 1:
            arguments += f", top_k={self.ours.top_k}"
        if self.ours.min_delta:
            arguments += f", min_delta={self.ours.min_delta:g}"
        lines = [ONE_RUN]
        if len(self.curves) > 1:
            lines = [*self._savings(), *self._times(), *self._fate(), *self._caveats()]
        if self.curves.skipped:
            lines.append(skipped_line(self.curves.skipped))
        lines += [f"Warning: {line}" for line in self.warnings]
        return Section(f"RolloutPruner({arguments}), to {self.trials.goal}", "\n".join(lines))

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
                f"Trials that ended early in the search had saved about {share:.0%} of its steps"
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
        seconds = self.before.seconds_spent
        if seconds is None or self.chosen.seconds_saved is None:
            yield "The source has no times, so the hours saved are unknown."
            return
        yield (
            f"It saves about {duration(self.chosen.seconds_saved)} of {duration(seconds)} of "
            f"training. Deciding takes {duration(self.chosen.search.seconds)}, in memory: that "
            "leaves out the time that a storage takes."
        )
        yield from quick_steps(seconds / self.steps)

    def _fate(self) -> Iterator[str]:
        chosen, ranked, top_k = self.chosen, self.trials.ranked, self.ours.top_k
        if self.front:
            yield front_sections.fate(self.front)
        elif not ranked:
            yield "No trial of this search finished with a score, so it has no best trial."
        elif chosen.best_kept:
            yield f"The best trial survives: {self._scored(chosen.best)}."
        else:
            near = chosen.best and chosen.best.loss - ranked[0].loss <= self.ours.min_delta
            yield (
                f"The best trial is STOPPED: {self._scored(ranked[0])}. The best to finish is "
                f"{self._scored(chosen.best)}{', which is within min_delta' * bool(near)}."
            )
        if ranked and top_k > 1:
            yield f"Of the best {len(ranked[:top_k]):,} trials, {chosen.top_kept(top_k):,} survive."

    def _caveats(self) -> list[str]:
        curves, lines = self.curves, []
        if all(curve.objective is None for curve in curves):
            lines.append("With no objective to go by, each trial is scored by its last report.")
        if len(curves) <= FEW:
            lines.append(
                f"The source has few trials: {listed(t.name for t in self.trials)}. "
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
        if self.front:
            stops = replace(self.stops(), folded=bool(self.chosen.decisions))
            return [self.summary(), *self._front_sections(), self.trade_off(), stops]
        cut = map(_as_replayed, self.curves, self.chosen.search.attempts)
        curves = CurveSet(cut, metric=self.curves.metric)
        found = Analysis("", Trials(curves, self.trials.direction))
        headings = {
            sections.curves: "The search as it would have run",
            sections.best_trials: "The best trials that would have finished",
        }
        shared = [replace(s, heading=text) for make, text in headings.items() if (s := make(found))]
        return [self.summary(), *shared, *reversed(self.tables())]

    def tables(self) -> list[Section]:
        """What a terminal shows before the summary."""
        tables = [self.stops(), *self._front_sections()[:1], self.trade_off()]
        return tables if len(self.curves) > 1 else []

    def _front_sections(self) -> list[Section]:
        return front_sections.sections_of(self.front, varied_params(self.trials, {}))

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
        if self.front:
            return Section("Other values of risk", NO_PEERS, pd.DataFrame(rows))
        return Section("Other values of risk, and Optuna's pruners", table=pd.DataFrame(rows))

    def _kept_cells(self, o: Outcome) -> dict[str, str]:
        if o.front:
            return {"front kept": f"{o.front.kept:,} of {len(o.front.members):,}"}
        top_k = self.ours.top_k
        return {
            "best trial": {True: "kept", False: "stopped", None: "-"}[o.best_kept],
            "best value": f"{self.trials.value(o.best):.6g}" if o.best else "-",
        } | ({f"best {top_k} kept": f"{o.top_kept(top_k):,}"} if top_k > 1 else {})

    def stops(self) -> Section:
        if not (decisions := self.chosen.decisions):
            return Section("Stops", "None.")
        if self.front:
            return Section("Stops", front_sections.KEY, front_sections.stops_table(self.front))
        table = stops_table((trial.name, stop) for trial, stop in decisions.items())
        table["last report"] = [
            f"{trial.curve.values[-1]:.6g}" if trial.loss < math.inf else "-" for trial in decisions
        ]
        key = f"{STOPS_KEY}\nlast report: where the trial really ended, if it finished."
        return Section("Stops", key, table)

    def fields(self) -> dict[str, Any]:
        fields = {
            "metric": self.curves.metric,
            "direction": self.curves.direction,
            "trials": len(self.curves),
            "cut_short": self.cut_short,
            "infeasible": self.infeasible,
            "steps_saved_before": self.before.steps_saved,
            "seconds_saved_before": self.before.seconds_saved,
            "top_k": self.ours.top_k,
            "min_delta": self.ours.min_delta,
            "steps_recorded": self.steps,
            "seconds_recorded": self.before.seconds_spent,
            "best_trial": self.trials.ranked[0].name if self.trials.ranked else None,
            **self._outcome_fields(self.chosen),
            "stops": [
                {"trial": trial.name, **to_fields(decision, "")}
                for trial, decision in self.chosen.decisions.items()
            ],
            "pruners": [self._outcome_fields(outcome) for outcome in self.outcomes],
            "skipped": self.curves.skipped,
            "warnings": self.warnings + [ONE_RUN] * (len(self.curves) == 1),
        }
        if self.front:
            fields |= dict.fromkeys(["metric", "direction", "best_trial"])
            fields["front"] = self.front.to_dict()
        return fields

    def _outcome_fields(self, outcome: Outcome) -> dict[str, Any]:
        kept: dict[str, Any] = {
            "best_kept": outcome.best_kept,
            "top_kept": outcome.top_kept(self.ours.top_k),
            "best_value": outcome.best and self.trials.value(outcome.best),
        }
        return {
            "pruner": outcome.contender.name,
            "risk": outcome.contender.risk if outcome.contender.ours else None,
            "stopped": outcome.stopped,
            "unknown": outcome.unknown,
            "steps_spent": outcome.steps_spent,
            "seconds_saved": outcome.seconds_saved,
        } | (dict.fromkeys(kept) | {"front_kept": outcome.front.kept} if outcome.front else kept)

    def _scored(self, trial: Trial | None) -> str:
        return f"trial {trial.name}, at {self.trials.value(trial):.6g}" if trial else "none"


def _as_replayed(curve: Curve, attempt: Attempt) -> Curve:
    if not attempt.stopped:
        whole = copy.copy(curve)
        whole.stored = {}  # The stops of the search's own dry run are not the replay's.
        return whole
    values, steps = curve.values[: attempt.spent], curve.steps[: attempt.spent]
    return Curve(values, curve.params, steps=steps, status="stopped", name=curve.name)
