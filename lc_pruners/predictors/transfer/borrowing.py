"""Which earlier runs a study borrows, and how far it trusts them."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from lc_pruners.curves import (
    LARGEST,
    Direction,
    History,
    Trace,
    TrainingSet,
    direction_of_reports,
)
from lc_pruners.predictors.timeline import Timeline
from lc_pruners.predictors.transfer.sketch import KNOTS, Warp, sketch
from lc_pruners.predictors.transfer.task import Task, thin

# Earlier studies are aligned with the best run and this many of the first, finished and not.
# They seldom change, so neither does the alignment.
GUIDES = 6
# The most runs that are borrowed from all studies together.
BORROWED = 64
# Tempers the evidence by which studies share those places, as its model is rough.
TEMPER = 0.5
# Whatever its merit, history counts for half once a study has this many runs of its own.
HALF_LIFE = 40
# With less trust than this, nothing is borrowed.
LEAST_TRUST = 0.1
# What a borrowed run counts for, where a predictor's doubt falls as runs are seen.
OLD_RUN = 0.1
# How much of an alignment's `head` is left at each knot.
FADE = np.linspace(1, 0, len(KNOTS))


def with_history(data: TrainingSet, history: History, direction: Direction) -> TrainingSet:
    """`data`, with the runs that it borrows from earlier studies."""
    if not (history and data.traces):
        return data
    runs = list(zip(data.traces, data.horizons, strict=True))
    finished = [run for run in runs if run[0].finished]
    best = min(finished or runs, key=lambda run: run[0].score(data.judge_by))
    guides = dict([best, *finished[:GUIDES], *[r for r in runs if not r[0].finished][:GUIDES]])
    warp = Warp.of(list(guides), direction)
    tasks = data.cache(_tasks, history, direction, warp.logarithmic)
    borrowed, trust = data.cache(_borrow, tasks, warp, *guides.items())
    trust /= 1 + (len(runs) / HALF_LIFE) ** 2
    if trust < LEAST_TRUST:
        return data
    borrowed = thin(borrowed, math.ceil(trust * len(borrowed)))
    return replace(data, history=borrowed, history_horizon=best[1], trust=trust)


def _tasks(history: History, direction: Direction, logarithmic: bool) -> tuple[Task, ...]:
    """The earlier studies that have curves, and some range to compare."""
    tasks = []
    for study in history.tasks:
        way = direction_of_reports(study, direction)
        traces = study.as_training_set(way).traces
        if any(len(trace.steps) > 1 for trace in traces):
            tasks.append(Task(traces, Warp.of(traces, way) if logarithmic else Warp()))
    return tuple(task for task in tasks if task.size > 0)


def _borrow(
    tasks: tuple[Task, ...], own_warp: Warp, *guides: tuple[Trace, float]
) -> tuple[list[Trace], float]:
    traces, horizons = zip(*guides, strict=True)
    origin = Timeline.of(traces, horizons).origin
    table = sketch(traces, [(trace.steps - origin) / (end - origin) for trace, end in guides])
    warps = [own_warp if task.warp.logarithmic else Warp() for task in tasks]
    compared = [task.compare(warp.level(table)) for task, warp in zip(tasks, warps, strict=True)]
    trusts = np.array([trust for _, trust in compared])
    if trusts.max(initial=0) < LEAST_TRUST:
        return [], 0.0
    weights = trusts * softmax([TEMPER * line.evidence for line, _ in compared]) + 1e-300
    weights /= weights.sum()
    quotas = np.diff(np.round(BORROWED * np.cumsum([0, *weights]))).astype(int)

    borrowed = []
    for task, warp, (line, _), quota in zip(tasks, warps, compared, quotas, strict=True):
        for old, shares in thin(list(zip(task.traces, task.shares, strict=True)), quota):
            shifts = line.shift + line.head * np.interp(shares, KNOTS, FADE)
            losses = warp.loss(line.slope * task.warp.level(old.losses) + shifts)
            steps = (origin + shares * (horizons[0] - origin)).round(9)
            borrowed.append(replace(old, steps=steps, losses=losses.clip(-LARGEST, LARGEST)))
    return borrowed, float(weights @ trusts)
