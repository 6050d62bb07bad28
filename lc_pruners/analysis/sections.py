"""The report on a search. Each of `SECTIONS` puts some findings into words, if there are any."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from lc_pruners.analysis import front_sections, pictures
from lc_pruners.analysis.hindsight import Tally
from lc_pruners.analysis.page import Section, skipped_line
from lc_pruners.analysis.spending import seconds_a_report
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
    rough,
    setting,
    stops_table,
)
from lc_pruners.decision import digits_for
from lc_pruners.plot import shorten

if TYPE_CHECKING:
    from lc_pruners.analysis.findings import Analysis

CLOCKS = {
    "elapsed": "Time is the clock's, less any pause in which no trial ran.",
    "training": "The trials' times are added up, as if they ran one after another.",
    "steps": "The source does not time every trial, so their steps are added up.",
    "trials": "The source does not time every trial, so they are counted.",
}


def summary(found: Analysis) -> Section:
    trials, spent = found.trials, found.spending
    states = ", ".join(f"{count:,} {state}" for state, count in found.counts.items())
    goal = f"{trials.direction} {trials.curves.metric or 'the objective'}"
    goal = found.front.goal if found.front else goal
    lines = [f"{counted(len(trials), 'trial')} to {goal}: {states}."]
    answer = "No trial finished with a score, so there is no best trial."
    if found.best:
        answer = f"The best is trial {found.best[0].trial}, at {found.best[0].value:.6g}."
    elif found.front:
        answer = front_sections.size(found.front)
    costs = [counted(spent.steps_spent, "step")] * bool(trials.reported)
    costs += [f"{duration(spent.seconds_spent)} of training"] if spent.seconds_spent else []
    cost = f"It took {' and '.join(costs)}"
    if spent.steps_saved:
        share = spent.steps_saved / (spent.steps_spent + spent.steps_saved)
        cause = "ending trials early" if "unfinished" in found.counts else "stopping trials"
        cost += f"; {cause} saved about {share:.0%} of the steps"
    lines += [cost + "."] * bool(costs)
    if silent := len(trials) - len(trials.reported):
        lines.append(
            f"{counted(silent, 'trial')} made no report along the way, so there is no curve to "
            "draw, forecast or prune."
        )
    if found.trends and found.trends[0].verdict == "improving":
        lines.append("The best trial was still improving when it ended.")
    if found.another:
        lines.append(
            f"The chance that as many trials again would find a better one is about "
            f"{found.another.chance:.0%}."
        )
    if len(trials) == len(trials.reported) == 1:
        lines.append(ONE_RUN)
    lines += [f"Warning: {line}" for line in found.warnings]
    return Section("In short", "\n".join(lines), answer=answer)


ONE_RUN = "This is one run, and no search. To see where it will end, use `lc-pruners forecast`."


def best_trials(found: Analysis) -> Section | None:
    if not found.best:
        return None
    names = [n for best in found.best for n in best.params if n not in found.fixed_params]
    names = [name for name, _ in Counter(names).most_common()]
    stepped = bool(found.trials.reported)
    timed = any(best.seconds is not None for best in found.best)
    rows = [
        [best.trial, f"{best.value:.6g}"]
        + [amount(best.steps) if best.steps else "-"] * stepped
        + ["-" if best.seconds is None else duration(best.seconds)] * timed
        + [shorten(setting(best.params.get(name, "-")), 40) for name in names[:MOST_COLUMNS]]
        for best in found.best
    ]
    header = ["trial", "value", *["steps"] * stepped, *["time"] * timed, *names[:MOST_COLUMNS]]
    own = {name: value for name, value in found.best[0].params.items() if name in names}
    lines = [f"Trial {found.best[0].trial} in full: {_listed(own)}."] if own else []
    if not any(trial.curve.params for trial in found.trials):
        lines.append("The source has no hyperparameters.")
    if any(trial.curve.objective is None for trial in found.trials.ranked):
        lines.append("With no objective to go by, each trial is scored by its last report.")
    return Section("Best trials", "\n".join(lines), pd.DataFrame(rows, columns=header))


def progress(found: Analysis) -> Section | None:
    records = [finish for finish in found.progress.finishes if finish.record]
    if not records or len(found.trials) < 2:
        return None
    noun = {"steps": "step", "trials": "trial"}.get(found.progress.clock)
    said = partial(counted, noun=noun) if noun else duration
    text = (
        f"The best value was reached after {said(records[-1].at)}, of {said(found.progress.end)}. "
        + CLOCKS[found.progress.clock]
    )
    return Section("Best value against time", text, draw=partial(pictures.progress, found))


def curves(found: Analysis) -> Section | None:
    if found.front or not pictures.has_curves(found):
        return None
    return Section("Curves", draw=partial(pictures.curves, found))


def spending(found: Analysis) -> Section | None:
    if not found.trials.reported:
        return None
    spent, stopped = found.spending, found.trials.stopped
    rows = [["steps", *_split(spent.steps_spent, spent.steps_saved, amount)]]
    if spent.seconds_spent is not None:
        rows.append(["time", *_split(spent.seconds_spent, spent.seconds_saved, duration)])
    ours = sum(trial.record.stop is not None for trial in stopped)
    lines = [f"lc_pruners stopped {counted(ours, 'trial')}."] if ours else []
    if others := len(stopped) - ours:
        lines.append(f"{counted(others, 'trial')} ended early with no decision of ours on record.")
    if unsure := found.counts.get("unfinished"):
        lines.append(
            f"For {counted(unsure, 'unfinished trial')}, the logs do not tell a pruner's stop from "
            "an error or other cause."
        )
    if spent.steps_saved is None:
        lines.append("No trial finished to show how long one runs, so the savings are unknown.")
    elif stopped:
        setup = spent.setup_seconds or 0.0
        lines.append(
            "Savings are estimates: each stopped trial is taken on to a full run's length."
            + f" A trial takes about {duration(setup)} besides its steps, which no stop saves."
            * (setup >= 0.001)
        )
    if spent.seconds_spent and spent.seconds_saved:
        lines.append("The time saved is what those steps would have taken, before pruning's cost.")
    if stopped:
        lines += quick_steps(seconds_a_report(found.trials, spent.setup_seconds))
    if paused := sum(trial.record.paused for trial in found.trials):
        lines.append(f"The time of {counted(paused, 'paused trial')} is estimated, less the wait.")
    if spent.dry_stops:
        fate = {True: " Its best trial would have finished.", None: ""}
        lines.append(
            f"This was a dry run. It would have stopped {counted(spent.dry_stops, 'trial')}, and "
            f"saved {counted(spent.dry_steps_saved, 'step')} "
            f"({spent.dry_steps_saved / spent.steps_spent:.0%})."
            + fate.get(spent.dry_best_kept, " Its best trial would have been STOPPED.")
        )
        lines += [front_sections.fate(found.front)] if found.front else []
    elif not (stopped or unsure) and len(found.trials) > 1:
        lines.append(
            "The source records no stop. `lc-pruners replay` shows what pruning would have saved."
        )
    lines += ["The source has no times."] * (spent.seconds_spent is None)
    table = pd.DataFrame(rows, columns=["", "spent", "saved", "share"])
    return Section("Spent and saved", "\n".join(lines), table)


def checks(found: Analysis) -> Section | None:
    stored, backtest = found.checks.stored, found.checks.backtest
    lines = []
    if stored.checked:
        lines.append(
            f"During the search, {counted(stored.checked, 'trial')} that would have been stopped "
            f"ran on, in audits or a dry run. {_held(stored)}"
        )
    if backtest.checked:
        lines.append(
            f"In a test made now, {counted(backtest.checked, 'finished trial')} got a forecast "
            f"from a third of the run and the earlier trials. {_held(backtest)}"
        )
        if found.trials.stopped:
            lines.append(
                "The trials that finished are those that kept looking good, so no fair sample."
            )
    return Section("How often forecasts held", "\n".join(lines)) if lines else None


def closest(found: Analysis) -> Section | None:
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
    first = found.stops[0]
    params = trials[first.trial].curve.params
    own = {name: value for name, value in params.items() if name not in found.fixed_params}
    lines = [
        f"The chance is that of beating trial {found.best[0].trial}'s {bar:.6g}, had the trial run "
        "on. These forecasts are made now, from the other trials."
    ]
    lines += [f"Trial {first.trial} in full: {_listed(own)}."] if own else []
    header = ["trial", "chance", "forecast [90%]", "steps run", "last report"]
    table = pd.DataFrame(rows, columns=header)
    return Section("Stopped trials that came closest", "\n".join(lines), table)


def more_steps(found: Analysis) -> Section | None:
    trends = [trend for trend in found.trends if trend.gain is not None]
    if not trends:
        return None
    rows = [[trend.trial, trend.verdict, rough(trend.gain or 0.0)] for trend in trends]
    best, improving = found.trends[0], sum(trend.verdict == "improving" for trend in trends)
    if best.verdict == "improving":
        text = "Probably: the best trial was still improving when it ended."
    elif 2 * improving > len(trends):
        text = "Perhaps: the best trial showed no clear gain, but most of those behind it did."
    elif best.verdict == "worsening":
        text = "No: the best trial was getting worse when it ended. Fewer steps may do better."
    else:
        text = "There is no sign of it: the best trial's last reports show no clear gain."
    caveat = (
        "A learning rate that decays to zero levels any curve, so a longer schedule may gain "
        "even where these show nothing."
    ) * (best.verdict not in ("improving", "worsening"))
    table = pd.DataFrame(rows, columns=["trial", "at its end", "gain in its last third"])
    return Section("Would more steps help?", caveat, table, answer=text)


def more_trials(found: Analysis) -> Section | None:
    if (another := found.another) is None:
        return None
    count = len(found.trials)
    lines = [
        f"The chance that {count:,} more would find a better one is about {another.chance:.0%}."
    ]
    if another.perfect:
        lines = [f"No: {found.best[0].value:g} looks like the best value that there can be."]
    elif another.adaptive:
        lines.append(
            "The trials gathered near the best ones, as when a sampler learns. Such a search "
            "usually goes on improving, in ever smaller steps."
        )
    else:
        lines.append(
            "The trials show no sign of a sampler that learns. If they are drawn at random, the "
            "best of twice as many is as likely to be in either half; a sampler that starts to "
            "learn would do better"
            + ", and a pruner that stops winners worse" * bool(found.trials.stopped)
            + "."
        )
    if another.ties > 1 and not another.perfect:
        lines.append(f"{another.ties:,} trials tie for the best value, which lowers the chance.")
    if another.late_gain is not None:
        gain = f"improved on the first by {rough(another.late_gain)}"
        gain = gain if another.late_gain else "did not improve on the first"
        lines.append(f"For scale, the second half of this search {gain}.")
    return Section("Would more trials help?", "\n".join(lines[1:]), answer=lines[0])


def decisions(found: Analysis) -> Section | None:
    stops = [(trial.name, trial.record.stop) for trial in found.trials if trial.record.stop]
    if not stops:
        return None
    heading = "Each stop, as it was decided"
    if found.front:
        return Section(
            heading, front_sections.KEY, front_sections.stops_table(found.front), folded=True
        )
    return Section(heading, STOPS_KEY, stops_table(stops), folded=True)


def fixed(found: Analysis) -> Section | None:
    if not found.fixed_params:
        return None
    return Section("The same in every trial", f"{_listed(found.fixed_params)}.", folded=True)


def skipped(found: Analysis) -> Section | None:
    lines = found.trials.curves.skipped
    return Section("Left out", skipped_line(lines)) if lines else None


SECTIONS: list[Callable[[Analysis], Section | None]] = [
    summary,
    best_trials,
    progress,
    curves,
    spending,
    checks,
    closest,
    more_steps,
    more_trials,
    skipped,
    decisions,
    fixed,
]


def sections_of(found: Analysis) -> list[Section]:
    first, *rest = [section for make in SECTIONS if (section := make(found))]
    return [first, *front_sections.sections_of(found.front, found.fixed_params), *rest]


def _listed(params: Mapping[str, Any]) -> str:
    return ", ".join(shorten(f"{k}={setting(value, 6)}", 200) for k, value in params.items())


def _split(spent: float, saved: float | None, say: Callable[[float], str]) -> list[str]:
    if saved is None:
        return [say(spent), "-", "-"]
    return [say(spent), say(saved), f"{saved / ((spent + saved) or 1):.0%}"]


def _held(tally: Tally) -> str:
    return (
        f"{tally.held:,} ended within the 90% interval ({tally.held / tally.checked:.0%}), "
        f"{tally.better:,} better and {tally.worse:,} worse."
    )
