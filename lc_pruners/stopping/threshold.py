"""The probability of improvement under which a trial stops."""

from __future__ import annotations

import numpy as np

from lc_pruners.study.forecaster import LATEST, Forecaster
from lc_pruners.study.goals.goal import Improvement
from lc_pruners.study.run import Run

# With this, studies lose their best trial about as often as `risk` says.
HEIGHT = 25.0
# The first trials are judged as if this many had come before. Each is likely to be the best of a
# short study, and little is known when they run.
HEAD_START = 5
# Even a bold setting keeps a trial that is as likely to win as not.
CEILING = 0.5
# Lowers the threshold until a trial has finished, as no one has yet seen how these curves end.
UNPROVEN = 0.3
# Lowers it with several objectives, since a front is read from few like trials.
ON_A_FRONT = 0.3
# The threshold is halved for a trial with this lag, and is 0 for one with none.
SLIGHT_LAG = 0.1
# A run counts as at least this many reports, since one of a few is no fluke. More loses the best
# trial where a few reports are noisy.
SHORT_RUN = 4
# A run of folds counts as this many. So does one whose trainer stops itself, and that counts as at
# most this many times the usual length.
WHOLE_RUN, LONGEST = 12, 3.0
# The more their log lengths vary, the less surely curves are aligned. These weigh the variance
# that is foreseen, and the square of the rest.
VARIED, UNFORESEEN = 2.5, 14.0


def threshold(risk: float, trials: int, top_k: int, spent: float, reports: float) -> float:
    """The threshold for one of `trials` that has made `reports` in the share `spent` of its steps.

    Trial n reaches the top k with chance k/n before it reports, so the threshold falls likewise.
    It is low at first, when a report may be a fluke, and near the end, where little is saved.
    """
    patience = (1 - spent) * (reports - 0.75) / (reports + 2)
    return min(CEILING, HEIGHT * risk * patience * top_k / (trials + HEAD_START * top_k))


def threshold_for(run: Run, forecaster: Forecaster, improvement: Improvement) -> float:
    """The threshold for this probability of improvement, lowered where that is less sure."""
    state, risk = forecaster.state, forecaster.settings.risk
    by_share = 0.75 + WHOLE_RUN * improvement.spent
    reports = max(improvement.reports, 0.75 + SHORT_RUN * improvement.spent)
    if state.ranking.folds:
        reports = by_share
    if run.others:
        risk *= ON_A_FRONT
    if not state.ranking.ranked:
        risk *= UNPROVEN
    # Until its curve parts from the incumbent's, a low probability rests on the parameters alone.
    risk *= 1 - SLIGHT_LAG / (improvement.lag + SLIGHT_LAG)
    if (model := state.horizons.model) and state.horizons.stop_themselves:
        # Stopping a short run saves little, and waiting at the start of a long one costs little.
        ends = np.array([state.horizons.end_of(r) or 1.0 for r in (*state.ended[-LATEST:], run)])
        risk *= min(LONGEST, float(ends[-1] / ends.mean()))
        risk /= 1 + VARIED * float(np.log(ends.clip(1)).var()) + UNFORESEEN * model.noise**2
        reports = min(reports, by_share)
    trials = forecaster.ledger.n_reporting()
    return threshold(risk, trials, improvement.places, improvement.spent, reports)
