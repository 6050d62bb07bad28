"""The report on a search. Each of `SECTIONS` puts some findings into words, if there are any."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from statistics import fmean

import pandas as pd

from lc_pruners.analysis import front_sections, pictures
from lc_pruners.analysis.findings import Findings
from lc_pruners.analysis.hindsight import stored_checks
from lc_pruners.analysis.next_steps import next_steps
from lc_pruners.analysis.page import Draw, Section, skipped_line
from lc_pruners.analysis.parameter_picture import draw_parameter
from lc_pruners.analysis.redaction import HIDDEN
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
    file_size,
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
# The pictures of fewer trials show nothing, and are folded away.
FEWEST_DRAWN = 6
MOST_FILES = 8
# A parameter with less than this share of the effect hardly matters.
SLIGHT = 0.05
PARAMETERS_KEY = (
    "Blue dots finished, and the star is the recommended trial. Grey rings were stopped, and are "
    "drawn at their forecasts. At the edge, triangles are off the scale and crosses have no usable "
    "result. Dashed lines are the ends of a declared range, and shading shows how far to widen it."
)


def what_next(found: Findings) -> Section:
    first, *lines = next_steps(found)
    answer, *more = re.split(r"(?<=\.) (?=[A-Z])", first, maxsplit=1)
    return Section("What to do next", "\n".join([*more, *lines, *_warnings(found)]), answer=answer)


def _warnings(found: Findings) -> list[str]:
    return [f"Warning: {line}" for line in found.warnings]


def winner(found: Findings) -> Section | None:
    known = found.notes.winner
    if known is None:
        return None
    lines, table = [], None
    if known.files:
        files = list(known.files.items())[:MOST_FILES]
        rows = [[name, file_size(size)] for name, size in files]
        table = pd.DataFrame(rows, columns=["It left", "size"])
    if len(known.files) > MOST_FILES:
        lines.append(f"It left {counted(len(known.files) - MOST_FILES, 'more file')}.")
    if known.remark:
        lines.append(known.remark)
    if HIDDEN in known.command:
        lines.append(f"{HIDDEN} stands for a value that may be a token or a password.")
    heading = f"To train trial {known.trial} again"
    return Section(heading, "\n".join(lines), table, code=known.command)


def repeats(found: Findings) -> Section | None:
    """The runs on which a measured answer rests, beside those of its rivals."""
    if not (found.recommendation and found.recommendation.basis == "measured" and found.chosen):
        return None
    rows = []
    for first, *others in found.repeated[:MOST_BEST]:
        values = [found.trials.value(trial) for trial in others]
        best = min(first, *others, key=lambda trial: trial.loss)
        name = f"{best.name} (recommended)" if best is found.chosen else best.name
        spread = f"{min(values):.4g} to {max(values):.4g}" if len(values) > 1 else "-"
        figures = f"{found.trials.value(first):.4g}", len(values), f"{fmean(values):.4g}", spread
        rows.append([name, *map(str, figures)])
    header = ["best trial", "first run", "repeats", "their mean", "their range"]
    text = (
        "Each row is one configuration. Its first run was picked for its score, so the measurement "
        "leaves that out. The value to expect also allows for the luck of having won."
    )
    return Section("The leaders, run again", text, pd.DataFrame(rows, columns=header))


def summary(found: Findings) -> Section:
    trials = found.trials
    states = ", ".join(f"{count:,} {state}" for state, count in found.counts.items())
    lines = [f"{counted(len(trials), 'trial')} to {trials.goal}: {states}.{_costs(found)}"]
    n_silent = len(trials) - len(trials.reported)
    if n_silent:
        lines.append(f"{counted(n_silent, 'trial')} made no report along the way.")
    n_unsure = sum(not trial.curve.status_known for trial in trials)
    if n_unsure:
        lines.append(
            f"For {counted(n_unsure, 'unfinished trial')}, the logs do not tell a pruner's stop "
            "from an error or other cause."
        )
    chosen = found.chosen
    if chosen and chosen.place:
        reports = counted(len(chosen.curve), "report")
        lines.append(f"Trial {chosen.name} made {reports}, the last at its {chosen.place}.")
    lines += _savings(found)
    if trials.curves.skipped:
        lines.append(skipped_line(trials.curves.skipped))
    return Section("The search", "\n".join(lines))


def _costs(found: Findings) -> str:
    costs = []
    if found.trials.reported:
        costs.append(counted(found.spending.steps_spent, found.trials.unit))
    if found.spending.seconds_spent:
        costs.append(f"{duration(found.spending.seconds_spent)} of training")
    return f" It took {' and '.join(costs)}." if costs else ""


def _savings(found: Findings) -> list[str]:
    trials, spent = found.trials, found.spending
    if spent.dry_stops:
        return _dry_savings(found)
    if spent.steps_saved:
        share = spent.steps_saved / (spent.steps_spent + spent.steps_saved)
        time = f", and {duration(spent.seconds_saved)} of training" if spent.seconds_saved else ""
        lines = [
            f"Ending {counted(len(trials.stopped), 'trial')} early saved about "
            f"{counted(spent.steps_saved, trials.unit)} ({share:.0%}){time}."
        ]
        if trials.curves.from_database:
            lines += quick_steps(seconds_a_report(trials, spent.setup_seconds))
        return lines
    if len(trials.reported) < 2 or {"stopped", "unfinished", "running"} & set(found.counts):
        return []
    return ["The source records no stop. `lc-pruners replay` shows what pruning would have saved."]


def _dry_savings(found: Findings) -> list[str]:
    spent = found.spending
    line = (
        f"This was a dry run. It would have stopped {counted(spent.dry_stops, 'trial')}, and "
        f"saved {counted(spent.dry_steps_saved, 'step')} "
        f"({spent.dry_steps_saved / spent.steps_spent:.0%})."
    )
    if found.front:
        return [line, front_sections.fate(found.front)]
    if spent.dry_best_kept is None:
        return [line]
    fate = "finished" if spent.dry_best_kept else "been STOPPED"
    return [f"{line} Its best trial would have {fate}."]


def parameters(found: Findings) -> Section | None:
    panels = _panels(found)
    if not panels:
        return None
    return Section(
        "Which parameters matter",
        _shares(found.importances),
        key=PARAMETERS_KEY,
        panels=panels[:MOST_COLUMNS],
        folded=len(found.endings) < FEWEST_DRAWN,
    )


def _shares(shares: dict[str, float]) -> str:
    if not shares:
        return "The trials do not yet show which parameters matter."
    names = [name for name in shares if shares[name] >= SLIGHT][:MOST_NAMED] or list(shares)[:1]
    text = ", ".join(f"{shorten(name, 60)} {shares[name]:.0%}" for name in names)
    rest = [share for name, share in shares.items() if name not in names]
    if rest:
        text += f"; {counted(len(rest), 'other parameter')} {sum(rest):.0%}"
    return f"Shares of the effect on the objective: {text}."


def other_parameters(found: Findings) -> Section | None:
    rest = _panels(found)[MOST_COLUMNS:]
    if not rest:
        return None
    drawn, heading = rest[: MOST_DRAWN - MOST_COLUMNS], "The other parameters"
    if len(drawn) < len(rest):
        heading = f"{len(drawn)} of the other {len(rest):,} parameters"
    return Section(heading, panels=drawn, folded=True)


def _panels(found: Findings) -> list[tuple[str, Draw]]:
    if not found.best:
        return []
    dimensions = {str(dimension.name): dimension for dimension in found.dimensions}
    panels: list[tuple[str, Draw]] = []
    for name in found.varied_params:
        if name not in dimensions:
            continue
        caption = shorten(name, 200)
        if name in found.importances:
            caption += f" ({found.importances[name]:.0%})"
        panels.append((caption, partial(draw_parameter, found, dimensions[name])))
    return panels


def best_trials(found: Findings) -> Section | None:
    if not found.best:
        return None
    used = {name for best in found.best for name in best.params}
    names, lines = [name for name in found.varied_params if name in used], []
    if found.chosen and len(names) > MOST_COLUMNS:
        lines += _in_full(found, found.chosen)
    if found.chosen and found.ties:
        ties = ", ".join(found.ties[:MOST_BEST])
        if len(found.ties) > MOST_BEST:
            ties += f" and {len(found.ties) - MOST_BEST:,} more"
        lines.append(
            f"Scores include luck. These trials cannot be told from trial {found.chosen.name}, "
            f"which is recommended: {ties}."
        )
    if any(trial.curve.objective is None for trial in found.trials.ranked):
        lines.append("With no objective to go by, each trial is scored by its last report.")
    table = _best_table(found, names[:MOST_COLUMNS])
    return Section("Best trials", "\n".join(lines), table)


def _best_table(found: Findings, names: list[str]) -> pd.DataFrame:
    trials, metric, unit = found.best, found.trials.curves.metric, found.trials.unit
    header = ["trial", shorten(metric or "objective", 40), *names]
    has_steps = len({best.steps for best in trials}) > 1
    has_times = any(best.seconds is not None for best in trials)
    if has_steps:
        header.append(f"{unit}s")
    if has_times:
        header.append("time")
    rows = []
    for best in trials:
        row = [best.trial, f"{best.value:.6g}"]
        row += [shorten(setting(best.params.get(name, "-")), 40) for name in names]
        if has_steps:
            row.append(amount(best.steps) if best.steps else "-")
        if has_times:
            row.append("-" if best.seconds is None else duration(best.seconds))
        rows.append(row)
    return pd.DataFrame(rows, columns=header)


def progress(found: Findings) -> Section | None:
    records = [finish for finish in found.progress.finishes if finish.record]
    if not records or len(found.trials) < 2:
        return None
    noun = {"steps": found.trials.unit, "trials": "trial"}.get(found.progress.clock)
    said = partial(counted, noun=noun) if noun else duration
    key = f"The best value was reached after {said(records[-1].at)}, of {said(found.progress.end)}."
    return Section("Best value against time", key=key, draw=partial(pictures.progress, found))


def curves(found: Findings) -> Section | None:
    if found.front or not pictures.has_curves(found):
        return None
    return Section("Curves", draw=partial(pictures.curves, found))


def closest(found: Findings) -> Section | None:
    bar, rows = found.trials.bar, []
    trials = {trial.name: trial for trial in found.trials}
    for stop in found.stops[:MOST_CLOSEST]:
        if bar is None or stop.interval is None or stop.chance is None or stop.diverged:
            continue
        digits, steps = digits_for(bar, *stop.interval), trials[stop.trial].steps
        at = f"{amount(steps)} of {amount(steps + (stop.horizon or 0) - stop.step)}"
        forecast = ranged(stop.forecast, stop.interval, digits)
        report = setting(stop.last_report, digits)
        rows.append([stop.trial, forecast, chance(stop.chance), at, report])
    if not rows:
        return None
    lines = [
        f"The chance is that of beating trial {found.best[0].trial}'s {bar:.6g}, with a whole run."
    ]
    lines += _in_full(found, trials[rows[0][0]])
    header = ["trial", "forecast [90%]", "chance", f"{found.trials.unit}s run", "last report"]
    table = pd.DataFrame(rows, columns=header)
    return Section("Stopped trials that came closest", "\n".join(lines), table)


def decisions(found: Findings) -> Section | None:
    stops = [(trial.name, trial.record.stop) for trial in found.trials if trial.record.stop]
    if not stops:
        return None
    heading = "Each stop, as it was decided"
    if found.front:
        table = front_sections.stops_table(found.front)
        return Section(heading, front_sections.KEY, table, folded=True)
    text, tally = STOPS_KEY, stored_checks(found.trials)
    if tally.checked:
        text += (
            f"\nIn audits or a dry run, {counted(tally.checked, 'trial')} ran on past a stop: "
            f"{tally.held:,} ended within the 90% interval, {tally.better:,} better and "
            f"{tally.worse:,} worse."
        )
    table = stops_table(stops).rename(columns={"step": found.trials.unit})
    places = [trial.place for trial in found.trials if trial.record.stop]
    if any(places):
        table.insert(1, "at", [place or "-" for place in places])
    return Section(heading, text, table, folded=True)


def fixed(found: Findings) -> Section | None:
    if not found.fixed_params:
        return None
    shown = dict(found.fixed_params)
    for name in found.trials.secret_params.intersection(shown):
        shown[name] = HIDDEN
    return Section("The same in every trial", f"{settings(shown)}.", folded=True)


SECTIONS: list[Callable[[Findings], Section | None]] = [
    best_trials,
    parameters,
    other_parameters,
    progress,
    curves,
    closest,
    decisions,
    fixed,
]


def sections_of(found: Findings) -> list[Section]:
    sections = [what_next(found), winner(found), repeats(found), summary(found), *_front(found)]
    sections += [make(found) for make in SECTIONS]
    return [section for section in sections if section]


def interim_sections(found: Findings, when: str) -> list[Section]:
    """For a page that reloads, where a folded section would close again each time."""
    first = Section(f"The findings at {when}", "\n".join([*next_steps(found), *_warnings(found)]))
    sections = [first, repeats(found), *_front(found)]
    sections += [best_trials(found), parameters(found), progress(found)]
    return [section for section in sections if section and not section.folded]


def _front(found: Findings) -> list[Section]:
    return front_sections.sections_of(found.front, found.varied_params)


def _in_full(found: Findings, trial: Trial) -> list[str]:
    own = found.own_params(trial)
    return [f"Trial {trial.name} in full: {settings(own)}."] if own else []
