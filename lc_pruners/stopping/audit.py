"""Now and then a trial that would be stopped is left to finish, to test the forecasts."""

from __future__ import annotations

from itertools import pairwise, takewhile
from random import Random
from typing import NamedTuple

from lc_pruners.curves import share
from lc_pruners.decision import Decision
from lc_pruners.stopping.threshold import LONG_SHOTS
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import Run

# A hopeless trial is first audited after about twice as many stops in a row as there were trials
# before them, counting this many more.
PATIENCE = 8
# A trial that once had this probability of improvement is audited at once. Its curve took an odd
# turn, as before a second descent. Lower finishes more near misses.
FAVOURITE = 0.2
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
        for run in forecaster.ledger.finished:
            audit = run.state.audit
            if audit and audit.interval and audit.bar is not None:
                by_best = forecaster.state.ranking.judge_by == "best"
                score = (
                    run.best_loss(forecaster.sign) if by_best else forecaster.sign * run.values[-1]
                )
                if audit.folds and run.objective is not None:
                    score = forecaster.objective_sign * run.objective
                low, high = sorted(forecaster.sign * end for end in audit.interval)
                done, held = done + 1, held + (low <= score <= high)
                incumbent = forecaster.sign * audit.bar
                surprised += score < max(low, incumbent) and score != incumbent
        return cls(done, held, surprised)


def audit_due(run: Run, forecaster: Forecaster, stop: Decision, probability: float) -> bool:
    """Whether to finish this run in spite of the decision to stop it.

    An audit is paid for by stops: more for a run with much left, and fewer the higher its
    `probability` of improvement has been. Each audit that brought no surprise raises the price.
    """
    ledger, settings = forecaster.ledger, forecaster.settings
    if settings.dry_run or not ledger.finished:
        return False
    under_way = max((r.number for r in ledger.running.values() if r.state.audit), default=-1)
    if under_way < 0 and settings.max_step is None and _after_a_pause(run, ledger.ended):
        return True
    since = list(takewhile(lambda other: other.status != "finished", reversed(ledger.ended)))
    stops = (under_way < 0) + sum(r.stop is not None and r.number > under_way for r in since)
    spent = stop.folds[0] / stop.folds[1] if stop.folds else share(run.steps, -1, stop.horizon or 0)
    audits, left = Audits.of(forecaster), 1 - spent
    # One draw for each spell without a finish, the same in every process.
    luck = Random(f"{settings.seed} {len(ledger.finished)}").uniform(0.75, 1.25)
    rate = 0.5 / (PATIENCE + len(ledger.ended) - len(since))
    # Our sampler seeks near misses and long shots, so neither is a sign that forecasts are wrong.
    rate = rate / LONG_SHOTS if run.planned else rate + (probability / FAVOURITE) ** 2
    return stops * rate >= left * luck * (1 + audits.done - audits.surprised) ** 2


def _after_a_pause(run: Run, ended: list[Run]) -> bool:
    """Only a pause far longer than any before counts, as trials may always wait in a queue."""
    pause = run.began_at - ended[-1].ended_at
    earlier = (b.began_at - a.ended_at for a, b in pairwise(ended))
    return pause > PAUSE and pause > 2 * max(earlier, default=0.0)
