"""The chance below which a trial stops."""

# With this, simulated studies lose their best trial about as often as `risk` says, or less:
# see benchmarks/risk.py.
HEIGHT = 15.0
# The first trials are judged as if this many had come before. Each is likely to be the best of a
# short study, and little is known when they run.
HEAD_START = 10
# Even a bold setting keeps a trial that is as likely to win as not.
CEILING = 0.5


def threshold(risk: float, trials: int, top_k: int, spent: float, reports: int) -> float:
    """The threshold for one of `trials` that has made `reports` in the share `spent` of its steps.

    Trial n reaches the top k with chance k/n before it reports, so the threshold falls likewise.
    It is low at the very start, where waiting is cheap and a report may be a fluke, and near the
    end, where little is saved.
    """
    patience = (1 - spent) * spent**0.3 * reports / (reports + 2)
    return min(CEILING, HEIGHT * risk * patience * top_k / (trials + HEAD_START * top_k))
