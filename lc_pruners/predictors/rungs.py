"""The report counts at which a trial is looked at."""

from bisect import bisect_right

# After the first few reports, a rung comes each time their count has grown by this factor.
# Nearer to 1 stops a trial a little sooner, and takes more forecasts.
GROWTH = 1.25

RUNGS = [1]
while RUNGS[-1] < 1e12:
    RUNGS.append(max(RUNGS[-1] + 1, round(RUNGS[-1] * GROWTH)))


def latest_rung(count: int) -> int:
    return RUNGS[bisect_right(RUNGS, count) - 1]
