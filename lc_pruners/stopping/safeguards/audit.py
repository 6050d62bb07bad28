"""Now and then a trial that would be stopped is left to finish, to test the forecasts."""

from __future__ import annotations

from itertools import pairwise, takewhile
from random import Random
from typing import NamedTuple

from lc_pruners.decision import Decision
from lc_pruners.predictors.rungs import latest_rung
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.goals.goal import Goal, Improvement
from lc_pruners.study.results import Result
from lc_pruners.study.run import Run

# A hopeless trial is first audited after about twice as many stops in a row as there were trials
# before them, counting this many more.
PATIENCE = 8
# A trial that once had this probability of improvement is audited at once. Its curve took an odd
# turn, as before a second descent. Lower finishes more near misses.
FAVOURITE = 0.2
# It takes this many times as many stops to audit a trial that our sampler proposed.
PROPOSED_PATIENCE = 2
# After a pause of this many seconds, the number of epochs may have been edited.
PAUSE = 20.0


class Audits(NamedTuple):
    """How many audits finished, ended in their 90% interval, and did better than foreseen."""

    done: int
    held: int
    surprised: int

    @classmethod
    def of(cls, forecaster: Forecaster) -> Audits:
        done = held = surprised = 0
        reports = forecaster.ledger.reports
        for run in forecaster.ledger.finished:
            audit = run.state.audit
            if audit is None or audit.interval is None or audit.bar is None:
                continue
            score = forecaster.state.ranking.score(Result.of(run))
            low, high = reports.loss_interval(*audit.interval)
            bar = reports.loss(audit.bar)
            done += 1
            if low <= score <= high:
                held += 1
            if score < max(low, bar) and score != bar:
                surprised += 1
        return cls(done, held, surprised)


def audit_due(run: Run, goal: Goal, stop: Decision) -> bool:
    """Whether to finish this run in spite of the decision to stop it.

    An audit is paid for by stops: more for a run with much left, and fewer the higher its
    probability of improvement has been. Each audit that brought no surprise raises the price.
    """
    ledger, settings = goal.forecaster.ledger, goal.forecaster.settings
    if settings.dry_run or not ledger.finished:
        return False
    under_way = max((r.number for r in ledger.running.values() if r.state.audit), default=-1)
    if under_way < 0 and settings.max_step is None and _after_a_pause(run, ledger.ended):
        return True
    spell = list(takewhile(lambda other: other.status != "finished", reversed(ledger.ended)))
    stops = sum(other.stop is not None and other.number > under_way for other in spell)
    if under_way < 0:
        stops += 1
    rate = 0.5 / (PATIENCE + len(ledger.ended) - len(spell))
    # Our sampler seeks near misses and long shots, so neither is a sign that forecasts are wrong.
    if run.planned:
        rate /= PROPOSED_PATIENCE
    else:
        rate += (max(stop.chance or 0.0, _earlier_chance(run, goal)) / FAVOURITE) ** 2
    audits = Audits.of(goal.forecaster)
    # One draw for each spell without a finish, the same in every process.
    luck = Random(f"{settings.seed} {len(ledger.finished)}").uniform(0.75, 1.25)
    left = 1 - goal.spent(run, len(run.steps))
    return stops * rate >= left * luck * (1 + audits.done - audits.surprised) ** 2


def _earlier_chance(run: Run, goal: Goal) -> float:
    """A third of the way to here. A run that is now worse than it began has merely broken."""
    before, rung = goal.rungs(run)
    if before < 2 or run.losses[-1] > run.first:
        return 0.0
    then = goal.improvement(run, latest_rung(rung // 3))
    return then.probability if isinstance(then, Improvement) else 0.0


def _after_a_pause(run: Run, ended: list[Run]) -> bool:
    """Only a pause far longer than any before counts, as trials may always wait in a queue."""
    pause = run.began_at - ended[-1].ended_at
    earlier = (b.began_at - a.ended_at for a, b in pairwise(ended))
    return pause > PAUSE and pause > 2 * max(earlier, default=0.0)
