"""The report on a search. Each of `SECTIONS` puts some findings into words, if there are any."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from lc_pruners.analysis import front_sections, pictures
from lc_pruners.analysis.findings import Findings
from lc_pruners.analysis.hindsight import stored_checks
from lc_pruners.analysis.next_steps import next_steps
from lc_pruners.analysis.page import Section, skipped_line
from lc_pruners.analysis.parameter_picture import draw_parameter
from lc_pruners.analysis.results import MOST_BEST
from lc_pruners.analysis.spending import seconds_a_report
from lc_pruners.analysis.trials import Trial
from lc_pruners.analysis.words import (
    MOST_CLOSEST,
    MOST_COLUMNS,
    STOPS_KEY,
    amount,
    chance,
    counted,
    duration,
    quick_steps,
    ranged,
    setting,
    settings,
    stops_table,
)
from lc_pruners.decision import digits_for
from lc_pruners.plot import shorten

# So many parameters are drawn, and so many are named as mattering.
MOST_DRAWN, MOST_NAMED = 48, 5
# A parameter with less than this share of the effect hardly matters.
SLIGHT = 0.05
PARAMETERS_KEY = (
    "Blue dots finished, and the star is the recommended trial. Grey rings were stopped, and are "
    "drawn at their forecasts. At the edge, triangles are off the scale and crosses have no usable "
    "result. Dashed lines are the ends of a declared range, and shading shows how far to widen it."
)


def what_next(found: Findings) -> Section:
    answer, *lines = next_steps(found)
    lines += [f"Warning: {line}" for line in found.warnings]
    return Section("What to do next", "\n".join(lines), answer=answer)


def summary(found: Findings) -> Section:
    trials, spent = found.trials, found.spending
    states = ", ".join(f"{count:,} {state}" for state, count in found.counts.items())
    goal = f"{trials.direction} {trials.curves.metric or 'the objective'}"
    goal = found.front.goal if found.front else goal
    lines = [f"{counted(len(trials), 'trial')} to {goal}: {states}."]
    costs = [counted(spent.steps_spent, "step")] * bool(trials.reported)
    costs += [f"{duration(spent.seconds_spent)} of training"] if spent.seconds_spent else []
    lines[0] += f" It took {' and '.join(costs)}." * bool(costs)
    if silent := len(trials) - len(trials.reported):
        lines.append(f"{counted(silent, 'trial')} made no report along the way.")
    if unsure := found.counts.get("unfinished"):
        lines.append(
            f"For {counted(unsure, 'unfinished trial')}, the logs do not tell a pruner's stop from "
            "an error or other cause."
        )
    lines += _savings(found)
    lines += [skipped_line(trials.curves.skipped)] if trials.curves.skipped else []
    return Section("The search", "\n".join(lines))


def _savings(found: Findings) -> list[str]:
    trials, spent = found.trials, found.spending
    if spent.dry_stops:
        fate = {True: " Its best trial would have finished.", None: ""}
        return [
            f"This was a dry run. It would have stopped {counted(spent.dry_stops, 'trial')}, and "
            f"saved {counted(spent.dry_steps_saved, 'step')} "
            f"({spent.dry_steps_saved / spent.steps_spent:.0%})."
            + fate.get(spent.dry_best_kept, " Its best trial would have been STOPPED."),
            *([front_sections.fate(found.front)] if found.front else []),
        ]
    if spent.steps_saved:
        share = spent.steps_saved / (spent.steps_spent + spent.steps_saved)
        time = f", and {duration(spent.seconds_saved)} of training" if spent.seconds_saved else ""
        return [
            f"Ending {counted(len(trials.stopped), 'trial')} early saved about "
            f"{counted(spent.steps_saved, 'step')} ({share:.0%}){time}.",
            *quick_steps(seconds_a_report(trials, spent.setup_seconds))
            * trials.curves.from_database,
        ]
    replay = "The source records no stop. `lc-pruners replay` shows what pruning would have saved."
    return [replay] * (len(trials.reported) > 1 and not {"stopped", "unfinished"} & {*found.counts})


def parameters(found: Findings) -> Section | None:
    if not (panels := _panels(found)):
        return None
    text, shares = "The trials do not yet show which parameters matter.", found.importances
    if shares:
        names = [name for name in shares if shares[name] >= SLIGHT][:MOST_NAMED] or [*shares][:1]
        named = ", ".join(f"{shorten(name, 60)} {shares[name]:.0%}" for name in names)
        text = f"Shares of the effect on the objective: {named}"
        if rest := [share for name, share in shares.items() if name not in names]:
            text += f"; {counted(len(rest), 'other parameter')} {sum(rest):.0%}"
        text += "."
    heading = "Which parameters matter"
    return Section(heading, text, key=PARAMETERS_KEY, panels=panels[:MOST_COLUMNS])


def other_parameters(found: Findings) -> Section | None:
    rest = _panels(found)[MOST_COLUMNS:]
    drawn = rest[: MOST_DRAWN - MOST_COLUMNS]
    heading = f"{len(drawn)} of the other {len(rest):,}" if drawn != rest else "The other"
    return Section(f"{heading} parameters", panels=drawn, folded=True) if rest else None


def _panels(found: Findings) -> list[tuple[str, Callable[[Axes], object]]]:
    """Those to widen come first, then those that matter most."""
    if not found.best:
        return []
    shares, wider, panels = found.importances, {one.name for one in found.ranges}, []
    for one in sorted(
        found.dimensions, key=lambda d: (d.name not in wider, -shares.get(str(d.name), 0))
    ):
        share = f" ({shares[one.name]:.0%})" if one.name in shares else ""
        panels.append((shorten(one.name, 200) + share, partial(draw_parameter, found, one)))
    return [*panels]


def best_trials(found: Findings) -> Section | None:
    if not found.best:
        return None
    names = [n for best in found.best for n in best.params if n not in found.fixed_params]
    counts = Counter(names)
    names = sorted(counts, key=lambda name: (-found.importances.get(name, 0), -counts[name]))
    timed = any(best.seconds is not None for best in found.best)
    stepped = len({best.steps for best in found.best}) > 1
    rows = [
        [best.trial, f"{best.value:.6g}"]
        + [shorten(setting(best.params.get(name, "-")), 40) for name in names[:MOST_COLUMNS]]
        + [amount(best.steps) if best.steps else "-"] * stepped
        + ["-" if best.seconds is None else duration(best.seconds)] * timed
        for best in found.best
    ]
    header = ["trial", "value", *names[:MOST_COLUMNS], *["steps"] * stepped, *["time"] * timed]
    lines = _in_full(found, found.chosen) if found.chosen and len(names) > MOST_COLUMNS else []
    if found.chosen and (ties := found.ties):
        more = f" and {len(ties) - MOST_BEST:,} more" * (len(ties) > MOST_BEST)
        lines.append(
            f"Scores include luck. These trials cannot be told from trial {found.chosen.name}, "
            f"which is recommended: {', '.join(ties[:MOST_BEST])}{more}."
        )
    if any(trial.curve.objective is None for trial in found.trials.ranked):
        lines.append("With no objective to go by, each trial is scored by its last report.")
    return Section("Best trials", "\n".join(lines), pd.DataFrame(rows, columns=header))


def progress(found: Findings) -> Section | None:
    records = [finish for finish in found.progress.finishes if finish.record]
    if not records or len(found.trials) < 2:
        return None
    noun = {"steps": "step", "trials": "trial"}.get(found.progress.clock)
    said = partial(counted, noun=noun) if noun else duration
    key = f"The best value was reached after {said(records[-1].at)}, of {said(found.progress.end)}."
    return Section("Best value against time", key=key, draw=partial(pictures.progress, found))


def curves(found: Findings) -> Section | None:
    if found.front or not pictures.has_curves(found):
        return None
    return Section("Curves", draw=partial(pictures.curves, found))


def closest(found: Findings) -> Section | None:
    bar, rows, trials = found.trials.bar, [], {trial.name: trial for trial in found.trials}
    for stop in found.stops[:MOST_CLOSEST]:
        if bar is not None and stop.interval and stop.chance is not None:
            digits = digits_for(bar, *stop.interval)
            run = trials[stop.trial].steps
            at = f"{amount(run)} of {amount(run + (stop.horizon or 0) - stop.step)}"
            forecast = ranged(stop.forecast, stop.interval, digits)
            report = setting(stop.last_report, digits)
            rows.append([stop.trial, chance(stop.chance), forecast, at, report])
    if not rows:
        return None
    lines = [
        f"The chance is that of beating trial {found.best[0].trial}'s {bar:.6g}, with a whole run."
    ]
    lines += _in_full(found, trials[found.stops[0].trial])
    header = ["trial", "chance", "forecast [90%]", "steps run", "last report"]
    table = pd.DataFrame(rows, columns=header)
    return Section("Stopped trials that came closest", "\n".join(lines), table)


def decisions(found: Findings) -> Section | None:
    stops = [(trial.name, trial.record.stop) for trial in found.trials if trial.record.stop]
    if not stops:
        return None
    heading = "Each stop, as it was decided"
    if found.front:
        return Section(
            heading, front_sections.KEY, front_sections.stops_table(found.front), folded=True
        )
    text, tally = STOPS_KEY, stored_checks(found.trials)
    if tally.checked:
        text += (
            f"\nIn audits or a dry run, {counted(tally.checked, 'trial')} ran on past a stop: "
            f"{tally.held:,} ended within the 90% interval, {tally.better:,} better and "
            f"{tally.worse:,} worse."
        )
    return Section(heading, text, stops_table(stops), folded=True)


def fixed(found: Findings) -> Section | None:
    if not found.fixed_params:
        return None
    return Section("The same in every trial", f"{settings(found.fixed_params)}.", folded=True)


SECTIONS: list[Callable[[Findings], Section | None]] = [
    parameters,
    other_parameters,
    best_trials,
    progress,
    curves,
    closest,
    decisions,
    fixed,
]


def sections_of(found: Findings) -> list[Section]:
    front = front_sections.sections_of(found.front, found.fixed_params)
    rest = [section for make in SECTIONS if (section := make(found))]
    return [what_next(found), summary(found), *front, *rest]


def _in_full(found: Findings, trial: Trial) -> list[str]:
    own = {k: value for k, value in trial.curve.params.items() if k not in found.fixed_params}
    return [f"Trial {trial.name} in full: {settings(own)}."] * bool(own)
