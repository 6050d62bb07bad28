"""Trials that should not set the bar alone: those before a change of scale, and a lone leader."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

import numpy as np
from scipy.special import comb

from lc_pruners.curves import Array

# A change of scale shows only after this many trials.
LEAST_BEFORE = 4
# Trials in random order must be less likely than one in this to split into the two parts.
ODDS = 50
# That is multiplied by these if one part is widely spread, and if exploded trials are overlooked.
LOOSE_ODDS, OUTLIER_ODDS = 5, 60
# A leader stands far off if its lead is this many times the way from the runner-up to the median.
# Lower catches subtler leaks, and finishes more runners-up.
FAR = 1.0
# A report is a fluke if it beats the rest of its curve by this many usual moves.
FLUKE = 6.0
# The trials that it takes to doubt a lead that was there from the start, and one that grew.
FEW, MANY = 3, 8


def change_of_scale(firsts: Array, bests: Array) -> int:
    """The index from which all trials are unlike those before it, or 0.

    Args:
        firsts: Each trial's first loss, in the order in which they began.
        bests: Each one's lowest loss.
    """
    if len(firsts) < LEAST_BEFORE + 2:
        return 0
    middles = np.sort([firsts[:-2], firsts[1:-1], firsts[2:]], axis=0)[1]
    steady = np.concatenate([middles[:1], middles, middles[-1:]])
    # Entry i compares the trials up to i with those after it.
    new_low, new_high = (f.accumulate(firsts[:0:-1])[::-1] for f in (np.minimum, np.maximum))
    n_new = np.arange(len(new_low), 0, -1)
    for old, least, odds in ((firsts, 2, ODDS), (steady, 5, ODDS * OUTLIER_ODDS)):
        old_low, old_high = np.minimum.accumulate(old)[:-1], np.maximum.accumulate(old)[:-1]
        if (old_high >= new_low).all() and (old_low <= new_high).all():
            continue
        worse = new_low - old_high
        # Samplers do improve, so better trials must begin below where any old one ended.
        better = np.where(new_high < np.minimum.accumulate(bests)[:-1], old_low - new_high, 0)
        gap, rarity = np.maximum(worse, better), comb(len(firsts), n_new) / odds
        clear, width = gap > old_high - old_low, new_high - new_low
        apart = clear & (gap > width) & (n_new >= least) & (rarity >= 1)
        # A few trials may lie close together by chance.
        clear &= (len(firsts) - n_new > 6) | (gap > 5 * (old_high - old_low))
        apart |= (clear | (worse > width)) & (n_new > least) & (rarity >= LOOSE_ODDS)
        if len(found := np.flatnonzero(apart[LEAST_BEFORE - 1 :])):
            return int(found[-1]) + LEAST_BEFORE
    return 0


def isolation(losses: Array, score: float, firsts: Sequence[float], ends: Sequence[float]) -> float:
    """How far a leader stands from all else. Above 1, it is not believed alone.

    The less of its lead it gained by learning, the fewer other trials it takes to doubt it.

    Args:
        losses: The leader's curve, which gave it `score`.
        firsts: The other trials' first losses.
        ends: Their scores, real or forecast.
    """
    lead = min(ends, default=np.inf) - score
    if lead <= 0 or not firsts:
        return 0.0
    move = float(np.sort(np.abs(np.diff(losses)))[len(losses) // 2 - 1]) if len(losses) > 2 else 0.0
    jump = np.partition(losses, 1)[1] - score if len(losses) > 2 else 0.0
    if FLUKE * move < jump < 2 * lead:
        return np.inf
    learned, head_start = max(0.0, losses[0] - score - 3 * move), min(firsts) - losses[0]
    if head_start > learned * (1 if len(firsts) > 1 else 20):
        return _lead_over_spread(losses[0], firsts)
    if len(ends) < FEW:
        return 0.0
    # Medians on both sides, since the trial that began best may be missing from `ends`.
    unearned = head_start > 0 and median(firsts) - losses[0] > 0.75 * (median(ends) - score)
    # Where the others hardly learn, a leader far ahead of them is no surprise.
    all_learn = len(ends) >= MANY and median(firsts) - median(ends) > 0.4 * learned
    return _lead_over_spread(score, ends) if unearned or all_learn else 0.0


def _lead_over_spread(value: float, others: Sequence[float]) -> float:
    ordered = sorted(others)
    spread = FAR * (ordered[len(ordered) // 2] - ordered[0])
    return float((ordered[0] - value) / spread) if spread > 0 else np.inf
