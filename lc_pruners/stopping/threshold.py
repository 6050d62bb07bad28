"""The chance below which a trial stops."""

# Sets the threshold's height for a given risk.
HEIGHT = 30.0
# The first trials are judged as if this many had come before. Each is likely to be the best of a
# short study, and little is known when they run.
HEAD_START = 10
# Even a bold setting keeps a trial that is as likely to win as not.
CEILING = 0.5


def threshold(risk: float, trials: int, top_k: int, spent: float) -> float:
    """The threshold for one of `trials` that has used the share `spent` of its steps.

    Trial n reaches the top k with chance k/n before it reports, so the threshold falls likewise.
    It is low at the very start, where waiting is cheap, and near the end, where little is saved.
    """
    patience = (1 - spent) * spent**0.6
    return min(CEILING, HEIGHT * risk * patience * top_k / (trials + HEAD_START * top_k))
