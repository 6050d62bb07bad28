"""What the simulated searches of `parallel_clock.py` achieved."""

import json

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from lc_pruners.bench.measures import _steps_to_reach

FORMAT = 1


def saved(folder, key, play):
    """The search that `play()` gives, kept in the folder so that it is played only once."""
    path = folder / f"v{FORMAT}" / ("-".join(map(str, key)) + ".json")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(play()))
    return json.loads(path.read_text())


def score(table, searches, unpruned):
    """Compare searches with those of the same seeds and workers in which every trial finished."""
    own, full = (
        {key: np.array([one[key] for one in group]) for key in group[0]}
        for group in (searches, unpruned)
    )
    log_ranks = np.log(rankdata(table.losses))
    best = np.where(own["finished"], log_ranks[own["rows"]], log_ranks.max()).min(axis=1)
    # The result and the duration of the unpruned search, had it been of 1, 2, 3, ... trials.
    reached = np.minimum.accumulate(log_ranks[full["rows"]], axis=1).mean(axis=0)
    lasted = np.maximum.accumulate(full["ends"], axis=1).mean(axis=0)
    took = own["ends"].max(axis=1).mean()
    return {
        "family": table.family,
        "speed_up": _steps_to_reach(best.mean(), reached, lasted) / took,
        "rank": np.exp(best.mean()),
        "time": took / lasted[-1],
        "steps": own["spent"].sum() / full["spent"].sum(),
        "kept": np.mean(best == log_ranks[own["rows"]].min(axis=1)),
        "ms_per_trial": 1e3 * own["seconds"].sum() / own["rows"].size,
        "slowest_hook_ms": 1e3 * own["slowest"].max(),
    }


def show(scores, by, ratios=("speed_up", "rank")):
    """Families weigh equally. Speed-ups and ranks are averaged geometrically."""
    frame, ratios = pd.DataFrame(scores), list(ratios)
    frame[ratios] = np.log(frame[ratios])
    families = frame.groupby([*by, "family"], sort=False).mean()
    overall = families.groupby(by, sort=False).mean()
    overall[ratios] = np.exp(overall[ratios])
    overall["slowest_hook_ms"] = frame.groupby(by).slowest_hook_ms.max()
    print(np.exp(families.speed_up).unstack().loc[overall.index].round(1).to_string(), end="\n\n")
    print(overall.round(2).to_string())
