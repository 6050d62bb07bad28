"""Now and then a trial that would be stopped is left to finish, to test the forecasts."""

from __future__ import annotations

from itertools import pairwise, takewhile
from random import Random
from typing import NamedTuple

from lc_pruners.curves import share
from lc_pruners.decision import Decision
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.horizon import SMOKE_TEST
from lc_pruners.study.ledger import Run

# A whole run is first spent on an audit after about twice as many stops in a row as there were
# trials before them, counting this many more.
PATIENCE = 8
# The wait is this share as long for a likely runner-up. Samplers learn most from good results.
RUNNER_UP = 0.05
# After a pause of this many seconds, the objective may have been edited.
PAUSE = 20.0
# A trial that would stop is audited if it earlier had this chance: its curve took an odd turn.
FAVOURITE = 0.2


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
                low, high = sorted(forecaster.sign * end for end in audit.interval)
                done, held = done + 1, held + (low <= score <= high)
                bar = forecaster.sign * audit.bar
                surprised += score < max(low, bar) and score != bar
        return cls(done, held, surprised)


def audit_due(
    run: Run, forecaster: Forecaster, stop: Decision, earlier_probability: float = 0.0
) -> bool:
    """Whether to finish this run in spite of the decision to stop it.

    Args:
        earlier_probability: Its chance earlier on.
    """
    ledger, settings = forecaster.ledger, forecaster.settings
    if settings.dry_run or not ledger.finished:
        return False
    under_way = max((r.number for r in ledger.running.values() if r.state.audit), default=-1)
    since = list(takewhile(lambda other: other.status != "finished", reversed(ledger.ended)))
    audits = Audits.of(forecaster)
    # Each audit that brought no surprise makes the next one rarer.
    trust = 1 + audits.done - audits.surprised
    favourite = earlier_probability >= FAVOURITE * trust
    if under_way < 0 and (favourite or _length_in_doubt(run, forecaster)):
        return True
    stops = sum(other.stop is not None and other.number > under_way for other in since)
    # One draw for each spell without a finish, the same in every process.
    luck = Random(f"{settings.seed} {len(ledger.finished)}").uniform(0.5, 1.5)
    left = 1 - share(run.steps, -1, stop.horizon or 0.0)
    wait = 2 * left * luck * trust * (PATIENCE + len(ledger.ended) - len(since))
    if _likely_runner_up(stop, forecaster):
        wait *= RUNNER_UP
    return stops >= 2 and stops * (1 + audits.surprised) ** 2 >= wait


def _likely_runner_up(stop: Decision, forecaster: Forecaster) -> bool:
    """Whether its median forecast beats the finished trial that comes next after the incumbent."""
    ranking, top_k = forecaster.state.ranking, forecaster.settings.top_k
    if stop.forecast is None or len(ranking.ranked) <= top_k:
        return False
    return forecaster.sign * stop.forecast < ranking.score(ranking.ranked[top_k])


def _length_in_doubt(run: Run, forecaster: Forecaster) -> bool:
    """While all may be smoke tests, the first PATIENCE trials finish."""
    ledger = forecaster.ledger
    if forecaster.settings.max_step is not None:
        return False
    if len(ledger.ended) < PATIENCE and all(len(r.steps) < SMOKE_TEST for r in ledger.finished):
        return True
    pause = run.began_at - ledger.ended[-1].ended_at
    # Only a pause far longer than any before counts, as trials may always wait in a queue.
    earlier = (b.began_at - a.ended_at for a, b in pairwise(ledger.ended))
    return pause > PAUSE and pause > 2 * max(earlier, default=0.0)
