"""The probability of improvement under which a trial stops."""

from __future__ import annotations

import numpy as np

from lc_pruners.curves import share
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.improvement import Improvement
from lc_pruners.study.ledger import Run
from lc_pruners.study.state import LATEST

# With this, studies lose their best trial about as often as `risk` says.
HEIGHT = 25.0
# The first trials are judged as if this many had come before. Each is likely to be the best of a
# short study, and little is known when they run.
HEAD_START = 10
# Even a bold setting keeps a trial that is as likely to win as not.
CEILING = 0.5
# Lowers the threshold until a trial has finished, as no one has yet seen how these curves end.
UNPROVEN = 0.3
# Lowers it with several objectives, since a front is read from few like trials.
ON_A_FRONT = 0.3
# Our sampler seeks trials that can only just be stopped, so each stop risks more. Its trials are
# judged as if this many times as many had come before.
LONG_SHOTS = 2
# The threshold is halved for a trial with this lag, and is 0 for one with none.
SLIGHT_LAG = 0.1
# Where trainers stop themselves, a whole run counts as at most this many reports, and as at most
# this many times the usual length.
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


def threshold_on_folds(forecaster: Forecaster, spent: float) -> float:
    """A fold is a whole training run and no fluke, so patience goes by the share that is spent."""
    settings, trials = forecaster.settings, forecaster.ledger.n_reporting()
    return threshold(settings.risk, trials, settings.top_k, spent, 0.75 + WHOLE_RUN * spent)


def threshold_for(
    run: Run, forecaster: Forecaster, improvement: Improvement, count: int, horizon: float
) -> float:
    """The threshold at the run's first `count` reports, lowered where the forecast is less sure."""
    state, spent, reports = forecaster.state, share(run.steps, count - 1, horizon), float(count)
    risk = forecaster.settings.risk * (ON_A_FRONT if run.others else 1.0)
    risk *= 1.0 if state.ranking.ranked else UNPROVEN
    # Until its curve parts from the incumbent's, a low probability rests on the parameters alone.
    risk *= 1 - SLIGHT_LAG / (improvement.lag + SLIGHT_LAG)
    if (model := state.horizons.model) and state.horizons.stop_themselves:
        # Stopping a short run saves little, and waiting at the start of a long one costs little.
        ends = np.array([state.horizons.end_of(r) or 1.0 for r in (*state.ended[-LATEST:], run)])
        risk *= min(LONGEST, float(ends[-1] / ends.mean()))
        risk /= 1 + VARIED * float(np.log(ends.clip(1)).var()) + UNFORESEEN * model.noise**2
        reports = min(reports, 0.75 + WHOLE_RUN * spent)
    trials = forecaster.ledger.n_reporting() * (LONG_SHOTS if run.planned else 1)
    return threshold(risk, trials, improvement.places, spent, reports)
