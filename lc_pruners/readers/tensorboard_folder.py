"""A TensorBoard log folder. One run's event files may lie in several of its subfolders."""

from __future__ import annotations

import math
from collections import defaultdict
from itertools import combinations
from pathlib import Path

from lc_pruners.curves import CurveSet
from lc_pruners.readers import metric_names
from lc_pruners.readers.choices import Wanted
from lc_pruners.readers.columns import plain
from lc_pruners.readers.hparams_file import read_hparams
from lc_pruners.readers.limits import check_records
from lc_pruners.readers.logged_runs import LoggedRun, as_curves, of_study
from lc_pruners.readers.tensorboard_events import Events, purge, read_events, records
from lc_pruners.readers.walk import fault, name_within


def read_tensorboard(root: Path, files: list[Path], wanted: Wanted) -> CurveSet:
    check_records(files, records)
    folders, skipped = defaultdict[Path, list[Events]](list), []
    for path in files:
        events = read_events(path)
        folders[path.parent].append(events)
        if events.broken_at is not None:
            damage = f"cut short or damaged from byte {events.broken_at:,}"
            skipped.append(f"{name_within(root, path)}: {fault(path, damage)}")
    for folder, logs in folders.items():
        logs.sort(key=lambda events: events.start)
        pairs = (pair for pair in combinations(logs, 2) if pair[1].purge_from < math.inf)
        if count := sum(purge(earlier.scalars, later.purge_from) for earlier, later in pairs):
            skipped.append(f"run {name_within(root, folder)}: {count:,} scalars past a purge_step")
    if not any(events.scalars for logs in folders.values() for events in logs):
        # With no curves, the final scores are all that there is. Lightning's is a placeholder.
        for events in (events for logs in folders.values() for events in logs):
            events.scalars = {tag: own for tag, own in events.scores.items() if tag != "hp_metric"}

    runs = defaultdict[Path, list[tuple[str, Events]]](list)
    for folder, logs in folders.items():
        home, pattern = _home(folder, logs, folders) if folder != root else (folder, "{}")
        runs[home] += [(pattern, events) for events in logs]
    scored = {folder for folder, parts in runs.items() if any(e.scalars for _, e in parts)}
    for folder in sorted(runs.keys() - scored):
        # `add_hparams` makes a subfolder of the run. Other folders hold only pictures or graphs.
        parts = runs.pop(folder)
        if folder.parent in scored:
            runs[folder.parent] += parts
        elif any(events.params for _, events in parts):
            skipped.append(f"run {name_within(root, folder)}: no scalars beyond its final scores")
    found = [_run(root, folder, parts, skipped) for folder, parts in runs.items()]
    return as_curves(of_study(found, wanted.study), wanted, skipped)


def _home(folder: Path, logs: list[Events], folders: dict[Path, list[Events]]) -> tuple[Path, str]:
    """The run that this folder is part of, and what its tags, "{}", are called there."""
    tags = {tag for events in logs for tag in events.scalars}
    if len(tags) == 1:
        # `add_scalars("a/b", {"c": 1})` logs "a/b" in "a_b_c" (torch) or "a/b/c" (tensorboardX).
        (tag,) = tags
        for home in folder.parents:
            inner = folder.relative_to(home).as_posix()
            for prefix in (tag.replace("/", "_") + "_", tag + "/"):
                if home in folders and inner.startswith(prefix):
                    return home, "{}/" + inner.removeprefix(prefix)
    if plain(folder.name) in metric_names.SPLITS:
        return folder.parent, folder.name + "/{}"
    return folder, "{}"


def _run(
    root: Path, folder: Path, parts: list[tuple[str, Events]], skipped: list[str]
) -> LoggedRun:
    name = name_within(root, folder)
    run = LoggedRun(name, name, groups={parent.as_posix() for parent in Path(name).parents[:-1]})
    parts = sorted(parts, key=lambda part: part[1].start)
    for pattern, events in parts:
        run.params |= events.params
        if events.scalars:
            run.sessions.append({pattern.replace("{}", t, 1): s for t, s in events.scalars.items()})
            run.spans.append((events.start, events.end))
    # Only the latest file of each subfolder can still be open.
    if any(events.broken_at is not None for events in dict(parts).values()):
        run.status = "running"
    # Lightning's own record is fuller than what it gives TensorBoard.
    run.params = read_hparams(folder, name, skipped) or run.params
    return run
