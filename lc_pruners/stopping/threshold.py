"""The chance under which a trial stops."""

from __future__ import annotations

import numpy as np

from lc_pruners.study.forecaster import LATEST, Forecaster, Prospect
from lc_pruners.study.ledger import Run

# With this, studies lose their best trial about as often as `risk` says.
HEIGHT = 25.0
# The first trials are judged as if this many had come before. Each is likely to be the best of a
# short study, and little is known when they run.
HEAD_START = 10
# Even a bold setting keeps a trial that is as likely to win as not.
CEILING = 0.5
# Lowers the threshold until a trial has finished, as no one has yet seen how these curves end.
UNPROVEN = 0.3
# The threshold is halved for a trial with this lag, and is 0 for one with none.
SLIGHT_LAG = 0.1
# Where trainers stop themselves, a whole run counts as at most this many reports, and as at most
# this many times the usual length.
WHOLE_RUN, LONGEST = 12, 3.0
# The more their log lengths vary, the less surely curves are aligned. These weigh the variance
# that is foreseen, and the rest.
VARIED, UNFORESEEN = 2.0, 6.0


def threshold(risk: float, trials: int, top_k: int, spent: float, reports: float) -> float:
    """The threshold for one of `trials` that has made `reports` in the share `spent` of its steps.

    Trial n reaches the top k with chance k/n before it reports, so the threshold falls likewise.
    It is low at first, when a report may be a fluke, and near the end, where little is saved.
    """
    patience = (1 - spent) * (reports - 0.75) / (reports + 2)
    return min(CEILING, HEIGHT * risk * patience * top_k / (trials + HEAD_START * top_k))


def threshold_for(
    run: Run, study: Forecaster, prospect: Prospect, spent: float, reports: float
) -> float:
    """With one objective, the threshold also falls for a run that is level with the bar's trial.

    Until the two curves part, its low chance rests on little but its hyperparameters.
    """
    risk = study.settings.risk * (1 - SLIGHT_LAG / (prospect.lag + SLIGHT_LAG))
    if (model := study.horizons.model) and study.horizons.stop_themselves:
        # Stopping a short run saves little, and waiting at the start of a long one costs little.
        ends = np.array([study.horizon(r) or 1.0 for r in (*study.ledger.ended[-LATEST:], run)])
        risk *= min(LONGEST, float(ends[-1] / ends.mean()))
        risk /= 1 + VARIED * float(np.log(ends.clip(1)).var()) + UNFORESEEN * model.noise
        reports = min(reports, 0.75 + WHOLE_RUN * spent)
    limit = threshold(risk, study.ledger.n_reporting(), study.settings.top_k, spent, reports)
    return limit if study.state.ranking.ranked else UNPROVEN * limit
