"""The part of a page that shows the running trials."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from lc_pruners.analysis.notes import Notes
from lc_pruners.analysis.observer import Observer
from lc_pruners.analysis.page import render
from lc_pruners.analysis.results import varied_params
from lc_pruners.analysis.running import AHEAD, Running, running_of
from lc_pruners.analysis.running_cards import cards_of
from lc_pruners.analysis.running_frame import frame_of
from lc_pruners.analysis.running_picture import (
    MOST_FANS,
    chance_label,
    colours_of,
    draw_running,
    featured_of,
)
from lc_pruners.analysis.trials import Trial, Trials
from lc_pruners.analysis.words import counted, setting, stop_at
from lc_pruners.decision import describe
from lc_pruners.plot import shorten


class RunningSection:
    """One object serves each drawing of a search, so that its trials keep their colours."""

    def __init__(self) -> None:
        self._observer = Observer()
        self._colours: dict[str, str] = {}

    def as_html(
        self, trials: Trials, live: Sequence[Trial], notes: Notes, importances: Mapping[str, float]
    ) -> str:
        """It is empty with several objectives, where there is no one trial to beat."""
        if trials.curves.objectives:
            return ""
        running = running_of(trials, live, notes, self._observer)
        colours = self._colours = colours_of(running, self._colours)
        frame = frame_of(running, featured_of(running))
        wide = narrow = None
        if frame:
            wide = draw_running(running, frame, colours)
            narrow = draw_running(running, frame, colours, narrow=True)
        cards = cards_of(running, varied_params(trials, importances), colours)
        remarks = _why_no_chance(running)
        if len(cards) < len(live):
            remarks.append(f"Not shown: {counted(len(live) - len(cards), 'less promising trial')}.")
        return render(
            "running.html",
            answer=_answer(running),
            wide=wide,
            narrow=narrow,
            key=_key(running),
            cards=cards,
            remarks=remarks + _latest_stop(trials),
        )


def _answer(running: Running) -> str:
    if not running.outlooks:
        return "None just now."
    first = running.outlooks[0]
    name = shorten(first.trial.name, 60)
    if running.incumbent is None or running.bar is None:
        if first.decision.chance is None:
            return "No trial has finished yet, so there is no score to beat."
        return (
            f"No trial has finished yet. Trial {name} has the best chance: {chance_label(first)}."
        )
    bar = f"trial {shorten(running.incumbent.name, 60)}'s {setting(running.bar)}"
    if first.decision.reason == AHEAD:
        return f"Trial {name} has already beaten {bar}."
    if first.decision.chance is None:
        return f"The score to beat is {bar}."
    if len(running.outlooks) == 1:
        return f"Trial {name}'s chance of beating {bar} is {chance_label(first)}."
    return f"Trial {name} has the best chance of beating {bar}: {chance_label(first)}."


def _key(running: Running) -> str:
    with_fans = [outlook for outlook in featured_of(running) if outlook.fan]
    sentences = []
    if any(outlook.horizon is None for outlook in with_fans):
        sentences.append(
            "Where a trial's last step is not known, its fan looks twice as far as any has come."
        )
    elif with_fans:
        sentences.append(
            "Each fan is a forecast, and the upright bar beside it holds the trial's final score "
            "with 90% probability."
        )
    if any(outlook.fan and outlook.fan.is_trend for outlook in with_fans):
        sentences.append("With no other run to go by, a fan carries on the trial's own trend.")
    if len(running.outlooks) > MOST_FANS:
        sentences.append("The most promising trials are in colour, and each has its card below.")
    if running.incumbent:
        sentences.append("The value axis is stretched around the best scores.")
    return " ".join(sentences)


def _why_no_chance(running: Running) -> list[str]:
    causes = Counter(outlook.decision.cause for outlook in running.outlooks)
    lines = []
    for cause, count in causes.most_common():
        if cause and cause != "no_reports":
            lines.append(f"No chance is given for {counted(count, 'trial')}: {describe(cause)}.")
    return lines


def _latest_stop(trials: Trials) -> list[str]:
    stopped = [trial for trial in trials.stopped if trial.record.stop]
    if not stopped:
        return []
    latest = max(stopped, key=lambda trial: (trial.curve.started or 0.0) + (trial.span or 0.0))
    assert latest.record.stop
    sentence = stop_at(latest.record.stop, latest.place)
    return [f"The latest stop was of trial {shorten(latest.name, 60)}. {sentence}"]
