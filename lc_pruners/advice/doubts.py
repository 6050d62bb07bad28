"""What the safeguards have to say of the recommended trial. They do not change which it is."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from lc_pruners.stopping.safeguards.diagnoses import is_rescaled
from lc_pruners.stopping.safeguards.doubts import Doubts, DoubtTracker
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.run import Run


def doubts_of(forecaster: Forecaster) -> Doubts:
    """Those that are firm enough to tell the user of."""
    if forecaster.state.ranking.folds:
        return Doubts()
    doubts = DoubtTracker(forecaster).current()
    suspect = doubts.suspect if doubts.suspect and doubts.suspect.certain else None
    return Doubts(doubts.change if is_rescaled(forecaster, doubts) else None, suspect)


def comparable(runs: Sequence[Run], doubts: Doubts) -> list[list[Run]]:
    """The runs before a change of scale, and those after. A repeat across it is no repeat."""
    first = doubts.change.since.number if doubts.change else -math.inf
    return [[r for r in runs if r.number < first], [r for r in runs if r.number >= first]]


def sentences_on(
    best: Run, losses: Mapping[Run, float], doubts: Doubts, value: Callable[[float], float]
) -> list[str]:
    """Each names the trial to use if the doubt is right. `losses` are the finished runs'."""
    sentences = []
    if doubts.suspect and doubts.suspect.run is best:
        others = [run for run in losses if run is not best]
        sentence = "It is so far ahead of the others that it may be a fluke or a leak, so check it."
        if others:
            sentence += f" The runner-up is {_best_of(others, losses, value)}."
        sentences.append(sentence)
    if doubts.change:
        since = doubts.change.since
        sentence = f"The scale of the reports seems to have changed at trial {since.name}."
        later = [run for run in losses if run.number >= since.number]
        if later and best not in later:
            sentence += f" The best since then is {_best_of(later, losses, value)}."
        sentences.append(sentence)
    return sentences


def _best_of(
    runs: Iterable[Run], losses: Mapping[Run, float], value: Callable[[float], float]
) -> str:
    run = min(runs, key=losses.__getitem__)
    return f"trial {run.name}, with {value(losses[run]):.4g}"
