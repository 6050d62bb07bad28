"""What to do next, in the few sentences that a report begins with."""

from __future__ import annotations

from dataclasses import replace

from lc_pruners.advice.ranges import Widening
from lc_pruners.analysis import front_sections
from lc_pruners.analysis.findings import Findings
from lc_pruners.analysis.prospects import trend_of
from lc_pruners.analysis.trials import Trial, Trials
from lc_pruners.analysis.words import MOST_COLUMNS, counted, rough, settings

ONE_RUN = "This is one run, and no search. To see where it will end, use `lc-pruners forecast`."
NO_RESULT = "No trial finished with a score, so there is none to recommend yet."
NO_MODEL = (
    "It takes more results, from trials whose parameters differ, to say what more would gain."
)


def next_steps(found: Findings) -> list[str]:
    """What to use, whether to search on, which ranges to widen, and how long to train."""
    trials, chosen = found.trials, found.chosen
    if found.front:
        line = front_sections.size(found.front)
        if len(found.front.members) > 1:
            line += " Choose the one whose trade-off suits you."
        return [line]
    is_one_run = len(trials) == len(trials.reported) == 1
    if chosen is None or found.recommendation is None:
        return [NO_RESULT, ONE_RUN] if is_one_run else [NO_RESULT]
    # Only the parameters that varied are given here, and the ties come with the best trials.
    lines = [str(replace(found.recommendation, params={}, ties=[]))]
    own = found.own_params(chosen)
    if 0 < len(own) <= MOST_COLUMNS:
        lines.append(f"Its parameters are {settings(own)}.")
    lines.append(ONE_RUN if is_one_run else str(found.prospect or NO_MODEL))
    return [*lines, *_widen(found.ranges), *_length(trials, chosen)]


def _widen(ranges: list[Widening]) -> list[str]:
    if len(ranges) < 2:
        return list(map(str, ranges))
    tries = (f"{one.name} from {one.proposed[0]:g} to {one.proposed[1]:g}" for one in ranges)
    return [f"The best trials sit on the ends of {len(ranges)} ranges: try {', and '.join(tries)}."]


def _length(trials: Trials, trial: Trial) -> list[str]:
    """A level end is no reason not to train longer: a rate that decays to zero levels any curve."""
    trend = trend_of(trials, trial)
    advice = {"improving": "Train longer", "worsening": "Train for fewer steps"}.get(trend.verdict)
    # An objective that is the best report loses nothing by the steps after it.
    if advice is None or trend.gain is None or (trend.gain < 0 and trials.judge_by == "best"):
        return []
    length = counted(trial.steps, trials.unit)
    return [
        f"{advice}: trial {trial.name} {'still improved' if trend.gain > 0 else 'got worse'} by "
        f"{rough(abs(trend.gain))} in the last third of its {length}."
    ]
