"""The chance below which a trial stops."""

import math

# Even a bold setting keeps a trial that is as likely to win as not.
CEILING = 0.5


def threshold(risk: float, trials: int, top_k: int, spent: float) -> float:
    """The threshold for one of `trials` that has used the share `spent` of its steps.

    Trial n reaches the top k with chance k/n before it reports, so the threshold falls likewise.
    It is low at the very start, where waiting is cheap, and near the end, where little is saved.
    """
    patience = (1 - spent) * math.sqrt(spent)
    return min(CEILING, 20 * risk * patience * top_k / trials)
