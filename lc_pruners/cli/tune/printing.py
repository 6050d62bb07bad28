"""What `lc-pruners tune` prints."""

from __future__ import annotations

import logging
import os
import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tqdm import tqdm

from lc_pruners.analysis.words import file_size
from lc_pruners.tune.confirmation import Confirmation
from lc_pruners.tune.handover import Handover
from lc_pruners.tune.records import Snapshot
from lc_pruners.tune.search import Progress, Search
from lc_pruners.tune.settings import Settings

MOST_FILES, MOST_FOREIGN = 8, 3


def say(text: str) -> None:
    with suppress(OSError):  # A closed terminal or a full disk under its log ends no search.
        tqdm.write(text)
        sys.stdout.flush()


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Every worker has a pruner of its own, and each would give the same warning."""
    seen = set()

    def is_new(record: logging.LogRecord) -> bool:
        is_repeat = record.getMessage() in seen
        seen.add(record.getMessage())
        return not is_repeat

    logger = logging.getLogger("lc_pruners")
    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


def opening(settings: Settings) -> None:
    for note in settings.notes:
        say(note)
    say(f"Searching in {settings.out}. Ctrl-C ends it, and the same command carries on.")


@contextmanager
def progress_bar(metric: str) -> Iterator[Callable[[Progress], None]]:
    shape = "{percentage:3.0f}%|{bar:20}| {elapsed} {desc}"
    with tqdm(total=1, bar_format=shape, disable=None, leave=False) as bar:

        def show(progress: Progress) -> None:
            text = f"{progress.n_ended} ended"
            if progress.best is not None:
                text += f", best {metric} {progress.best:.5g}"
            for number, place in progress.running.items():
                text += f"; trial {number} at {place or 'its start'}"
            bar.n = progress.share
            bar.set_description_str(text)

        yield show


def answer(handover: Handover) -> None:
    say(f"\n{handover.recommendation}")
    _files(handover)
    if handover.fallback and handover.fallback.models:
        is_twin = handover.fallback.number in handover.twins
        merit = "ran the same values" if is_twin else "scored best"
        say(f"Trial {handover.fallback.number} {merit}, and it left:")
        _listing(handover.fallback.models)
    has_model = handover.elsewhere or (handover.files.models and not handover.files.were_deleted)
    purpose = "To train it again" if has_model else "To get its model, train it again"
    say(f"{purpose}:\n\n{shlex.join(handover.words)}\n")
    if handover.used_wandb and "WANDB_MODE" not in os.environ:
        say("W&B ran offline. `wandb sync` uploads a run from a trial's folder.")


def closing(search: Search) -> None:
    """Why the search has ended, and what is left."""
    context, study = search.context, search.context.records.now()
    for worker in search.workers:
        if worker.fault and not context.halt.error:
            say(f"Warning: {worker.name} retired. {worker.fault[0]}")
    if context.halt.signal:
        say(f"The search was ended by {signal.Signals(context.halt.signal).name}.")
    elif search.agenda.has_reached_target(study):
        say(f"The sweep's target of {context.settings.target:g} has been reached.")
    if search.agenda.is_confirming(study):
        _confirmation(search.agenda.confirmation, study)
        return
    unfinished = search.agenda.unfinished(study)
    if unfinished and study.has_reports and search.agenda.has_work(study):
        trials = "1 trial is" if len(unfinished) == 1 else f"{len(unfinished)} trials are"
        say(f"{trials} unfinished. The same command carries on from there.")


def _confirmation(confirmation: Confirmation, study: Snapshot) -> None:
    n_left = confirmation.n_left(study)
    if confirmation.is_pointless(study):
        say(
            "A repeat with a new seed gave the very same reports, so there was no more to confirm. "
            "If runs should differ, check that the script uses {seed}."
        )
    elif n_left:
        runs = "1 confirmation run is" if n_left == 1 else f"{n_left} confirmation runs are"
        say(f"{runs} left. The same command carries on from there.")


def _files(handover: Handover) -> None:
    files = handover.files
    if files.were_deleted:
        say(f"--keep has deleted its large files in {files.folder}.")
    elif files.models:
        say("It left:")
        _listing(files.models)
    elif handover.elsewhere:
        say("These were last written while it alone ran:")
        _listing(handover.elsewhere)
    else:
        say(f"It left no model in {files.folder}.")
        for stray in handover.foreign[:MOST_FOREIGN]:
            trials = " or ".join(map(str, stray.trials))
            alike = ", with the same values" if set(stray.trials) <= set(handover.twins) else ""
            say(f"{stray.path} was last written by trial {trials}{alike}.")
        say("For each trial to keep its own, let the script save into {dir}.")
        if files.others:
            say("Its folder has:")
            _listing(files.others)


def _listing(sizes: dict[Path, int]) -> None:
    for path, size in list(sizes.items())[:MOST_FILES]:
        say(f"    {path} ({file_size(size)})")
    if len(sizes) > MOST_FILES:
        say(f"    and {len(sizes) - MOST_FILES} more")
