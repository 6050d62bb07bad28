"""What pruning would have done to a saved search with several objectives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from lc_pruners.analysis import front_sections
from lc_pruners.analysis.front import ParetoFront, front_of
from lc_pruners.analysis.page import Section
from lc_pruners.analysis.replay.outcomes import Outcome, replay
from lc_pruners.analysis.replay.pruners import Contender
from lc_pruners.analysis.replay.replayed import Replayed
from lc_pruners.analysis.replay.search import Recording
from lc_pruners.analysis.results import fixed_params
from lc_pruners.analysis.trials import Record, Trials
from lc_pruners.decision import Decision
from lc_pruners.study.scoring import objective_losses

NO_PEERS = "Optuna's own pruners cannot run with several objectives, so none is compared."


class FrontReplayed(Replayed):
    """The Pareto front of the whole search takes the place of its best trial."""

    def _replay(self, ours: Sequence[Contender]) -> list[Outcome]:
        first, *others = (
            Recording(part, way, objective_losses(part, way))
            for part in self.curves.objectives
            for way in [part.direction or "minimize"]
        )
        return replay(replace(first, others=others), ours)

    @cached_property
    def front(self) -> ParetoFront:
        return front_of(self._trials(self.chosen))

    def _trials(self, outcome: Outcome) -> Trials:
        """The search as it ran, with the replay's stops on record as a dry run's would be."""
        stops = [a.decision and self._renamed(a.decision) for a in outcome.search.attempts]
        return Trials(self.curves, self.way, list(map(Record, stops)))

    def _renamed(self, decision: Decision) -> Decision:
        pairs = zip(decision.objectives or (), self.curves.objectives, strict=False)
        named = [one | {"name": part.metric} for one, part in pairs]
        return replace(super()._renamed(decision), objectives=named or None)

    def _goal(self) -> str:
        return self.front.goal

    def _fate(self) -> Iterator[str]:
        yield front_sections.fate(self.front)

    def _kept_cells(self, o: Outcome) -> dict[str, str]:
        return {"front kept": f"{front_of(self._trials(o)).kept:,} of {len(self.front.members):,}"}

    def _front_sections(self) -> list[Section]:
        return front_sections.sections_of(self.front, fixed_params(self._trials(self.chosen)))

    def tables(self) -> list[Section]:
        return [self.stops(), *self._front_sections()[:1], self.trade_off()]

    def page(self) -> list[Section]:
        stops = replace(self.stops(), folded=bool(self.decisions))
        return [self.summary(), *self._front_sections(), self.trade_off(), stops]

    def trade_off(self) -> Section:
        return replace(super().trade_off(), heading="Other values of risk", text=NO_PEERS)

    def stops(self) -> Section:
        return front_sections.stops(self.front)

    def fields(self) -> dict[str, Any]:
        unranked = dict.fromkeys(["metric", "direction", "best_trial"])
        return super().fields() | unranked | {"front": self.front.to_dict()}

    def _outcome_fields(self, outcome: Outcome) -> dict[str, Any]:
        unranked = dict.fromkeys(["best_kept", "top_kept", "best_value"])
        kept = front_of(self._trials(outcome)).kept
        return super()._outcome_fields(outcome) | unranked | {"front_kept": kept}
