"""The chance under which a trial stops."""

from __future__ import annotations

from lc_pruners.study.forecaster import Forecaster, Prospect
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


def threshold(risk: float, trials: int, top_k: int, spent: float, reports: int) -> float:
    """The threshold for one of `trials` that has made `reports` in the share `spent` of its steps.

    Trial n reaches the top k with chance k/n before it reports, so the threshold falls likewise.
    It is low at first, when a report may be a fluke, and near the end, where little is saved.
    """
    patience = (1 - spent) * (reports - 0.75) / (reports + 2)
    return min(CEILING, HEIGHT * risk * patience * top_k / (trials + HEAD_START * top_k))


def threshold_for(
    run: Run, study: Forecaster, prospect: Prospect, spent: float, reports: int
) -> float:
    """With one objective, the threshold also falls for a run that is level with the bar's trial.

    Until the two curves part, its low chance rests on little but its hyperparameters.
    """
    risk = study.settings.risk * (1 - SLIGHT_LAG / (prospect.lag + SLIGHT_LAG))
    limit = threshold(risk, study.ledger.n_reporting(), study.settings.top_k, spent, reports)
    return limit if study.state.ranking.ranked else UNPROVEN * limit
