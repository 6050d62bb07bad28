"""The report counts at which a trial is looked at."""

from bisect import bisect_right

# After the first few reports, a checkpoint comes each time their count has grown by this factor.
# Nearer to 1 stops a trial a little sooner, and takes more forecasts.
GROWTH = 1.25

CHECKPOINTS = [1]
while CHECKPOINTS[-1] < 1e12:
    CHECKPOINTS.append(max(CHECKPOINTS[-1] + 1, round(CHECKPOINTS[-1] * GROWTH)))


def latest_checkpoint(count: int) -> int:
    return CHECKPOINTS[bisect_right(CHECKPOINTS, count) - 1]
