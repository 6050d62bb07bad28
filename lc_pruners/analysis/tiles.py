"""The few figures at the top of a page."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import datetime

from lc_pruners.analysis.activity import was_interrupted
from lc_pruners.analysis.findings import Findings
from lc_pruners.analysis.front import front_of
from lc_pruners.analysis.notes import Notes
from lc_pruners.analysis.page import Tile
from lc_pruners.analysis.results import counts_of, progress_of
from lc_pruners.analysis.trials import Trial, Trials
from lc_pruners.analysis.words import counted, duration, rough_duration
from lc_pruners.decision import digits_for
from lc_pruners.plot import shorten

# From this many trials on, the later half gives their pace. The first ones are seldom stopped.
FEWEST_TO_HALVE = 8


def final_tiles(found: Findings) -> list[Tile]:
    trials, spent = found.trials, found.spending
    tiles = [_answer(found), Tile("Trials", f"{len(trials):,}", _listed(found.counts))]
    steps = counted(spent.steps_spent, trials.unit) if trials.reported else ""
    if spent.seconds_spent:
        tiles.append(Tile("Training", duration(spent.seconds_spent), steps))
    elif steps:
        tiles.append(Tile("Training", steps))
    if spent.steps_saved:
        share = spent.steps_saved / (spent.steps_spent + spent.steps_saved)
        detail = f"about {counted(spent.steps_saved, trials.unit)}"
        tiles.append(Tile("Saved by stopping", f"{share:.0%}", detail))
    return tiles


def live_tiles(trials: Trials, n_live: int, notes: Notes, now: float) -> list[Tile]:
    ended = [t for t in trials if t.state != "running" and not was_interrupted(t.curve)]
    counts = counts_of(trials)
    n_silent = counts.pop("running", 0) - n_live
    if n_silent > 0:
        counts["silent"] = n_silent
    return [
        _best(trials),
        _spent(trials, len(ended), notes, now),
        _ends(ended, n_live, notes, now),
        Tile("Trials", f"{n_live:,} running", _listed(counts)),
    ]


def time_of_day(moment: float, now: float) -> str:
    """With its date, if that is not today's."""
    then = datetime.fromtimestamp(moment)
    if then.date() == datetime.fromtimestamp(now).date():
        return f"{then:%H:%M}"
    return f"{then:%b} {then.day}, {then:%H:%M}"


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in counts.items())


def _answer(found: Findings) -> Tile:
    """Once the answer has been measured, the best single score is only the luckiest."""
    answer = found.recommendation
    if answer is None or answer.basis != "measured":
        return _best(found.trials)
    label = f"Measured {shorten(found.trials.curves.metric or 'objective', 60)}"
    detail = f"trial {shorten(answer.name, 60)}, on {answer.runs - 1} repeats"
    return Tile(label, f"{answer.expected:.{digits_for(*answer.interval)}g}", detail)


def _best(trials: Trials) -> Tile:
    if trials.curves.objectives:
        return Tile("Pareto front", counted(len(front_of(trials).members), "trial"))
    label = f"Best {shorten(trials.curves.metric or 'objective', 60)}"
    if not trials.ranked:
        return Tile(label, "None yet", "no trial has finished")
    best = trials.ranked[0]
    return Tile(label, f"{trials.value(best):.6g}", f"trial {shorten(best.name, 60)}")


def _spent(trials: Trials, n_ended: int, notes: Notes, now: float) -> Tile:
    shares, parts = [], []
    if notes.trials:
        shares.append(n_ended / notes.trials)
        parts.append(f"{n_ended:,} of {counted(notes.trials, 'trial')}")
    if notes.seconds and notes.began is not None:
        elapsed = min(max(0.0, now - notes.began), notes.seconds)
        shares.append(elapsed / notes.seconds)
        parts.append(f"{rough_duration(elapsed)} of {rough_duration(notes.seconds)}")
    if shares:
        share = min(1.0, max(shares))
        return Tile("Budget spent", f"{math.floor(100 * share)}%", "; ".join(parts), share)
    if trials.reported:
        parts.append(counted(sum(trial.steps for trial in trials), trials.unit))
    progress = progress_of(trials)
    if progress.clock == "elapsed":
        parts.append(rough_duration(progress.end))
    return Tile("Spent", counted(len(trials), "trial"), " in ".join(parts))


def _ends(ended: list[Trial], n_live: int, notes: Notes, now: float) -> Tile:
    if notes.began is None:
        return Tile("Ends", "Not known", "the source records no budget")
    if not (notes.trials or notes.seconds):
        return Tile("Ends", "When stopped", "it has no budget")
    by_trials = _seconds_for_the_rest(ended, n_live, notes, now - notes.began)
    if notes.seconds:
        left = max(0.0, notes.began + notes.seconds - now)
        if by_trials is None or left <= by_trials:
            return Tile("Ends", f"By {time_of_day(now + left, now)}", f"in {rough_duration(left)}")
    if by_trials is None:
        return Tile("Ends", "Not known yet", "too few trials have ended")
    detail = f"in {rough_duration(by_trials)}, at the present pace"
    return Tile("Ends", f"About {time_of_day(now + by_trials, now)}", detail)


def _seconds_for_the_rest(
    ended: list[Trial], n_live: int, notes: Notes, elapsed: float
) -> float | None:
    """Those that end first among many workers are the short ones, so they are no guide."""
    count = len(ended) - notes.trials_before
    if not notes.trials or count < max(1, n_live):
        return None
    each = elapsed / count
    ends = sorted((t.curve.started or 0.0) + (t.span or 0.0) for t in ended)
    if count >= max(FEWEST_TO_HALVE, 2 * n_live):
        each = (ends[-1] - ends[-1 - count // 2]) / (count // 2)
    n_left = max(0, notes.trials - len(ended))
    # However few are left, they take as long as a trial does.
    return each * max(n_left, n_live)
