"""The search's page, with what only `tune` knows of it."""

from __future__ import annotations

import time

from optuna.trial import TrialState

from lc_pruners.analysis.background_page import BackgroundPage
from lc_pruners.analysis.notes import Notes, Winner
from lc_pruners.tune.agenda import Agenda
from lc_pruners.tune.context import Context
from lc_pruners.tune.handover import Handover
from lc_pruners.tune.liveness import may_be_alive
from lc_pruners.tune.storage import storage_file


def start_page(context: Context, agenda: Agenda) -> BackgroundPage:
    settings, options = context.settings, context.settings.options
    page = BackgroundPage(settings.out)
    if storage_file(settings.out, options.storage) is None:
        page = BackgroundPage(settings.out, options.storage, context.records.name)
    study = context.records.now()
    notes = Notes(
        began=time.time(),
        seconds=options.timeout,
        trials=agenda.n_planned(study),
        trials_before=sum(trial.state.is_finished() for trial in study.counted),
        max_step=options.max_step,
        judge_by=options.judge_by,
    )
    page.start(notes)
    return page


def finish_page(page: BackgroundPage, context: Context, handover: Handover | None) -> None:
    winner = _winner(handover, context) if handover else None
    others = False
    try:
        others = any(map(may_be_alive, context.records.now().in_state(TrialState.RUNNING)))
    finally:
        page.finish(winner, goes_on_elsewhere=others)


def _winner(handover: Handover, context: Context) -> Winner:
    files = handover.files
    models, remark = files.models or handover.elsewhere, ""
    if files.were_deleted:
        models, remark = {}, "--keep has deleted its large files."
    elif not models:
        remark = f"It left no model in {files.folder.name}."
    return Winner.of(files.number, handover.words, models, context.settings.out, remark)
