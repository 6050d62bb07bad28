"""Finds the search in a folder."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from lc_pruners.curves import CurveSet
from lc_pruners.readers import lightning_folder, ray_folder
from lc_pruners.readers.choices import choose


def read_folder(folder: Path, metric: str | None, study: str | None) -> CurveSet:
    folder = folder.resolve()
    near = [folder] if ray_folder.is_experiment(folder) else _subfolders(folder)
    if experiments := {path.name: path for path in near if ray_folder.is_experiment(path)}:
        return ray_folder.read_experiment(experiments[choose("study", study, experiments)], metric)
    if (folder / ray_folder.LOG).is_file():
        raise ValueError("it is one trial of Ray Tune's; give the experiment's folder, above it.")

    # A run lies in save_dir/name/version, and the folder may be any of these, or the one above.
    runs, level = [], [folder]
    for _ in range(4):
        runs += [path for path in level if _is_run(path)]
        level = [sub for path in level if not _is_run(path) for sub in _subfolders(path)]
    if not runs:
        raise ValueError(
            "it holds no Ray Tune experiment or Lightning CSVLogger runs; "
            "for a table, a database or a journal, give the file."
        )
    groups = {path: _name(path.parent, folder) for path in runs}
    sizes = Counter(groups.values())
    # Names tell searches apart, unless most runs have one to themselves, as with name=trial.number.
    if study is not None or 2 * list(sizes.values()).count(1) <= len(runs):
        study = choose("study", study, sorted(sizes))
        runs = [path for path in runs if groups[path] == study]
    runs.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix()))
    return lightning_folder.read_runs({_name(path, folder): path for path in runs}, metric)


def _is_run(folder: Path) -> bool:
    return lightning_folder.is_run(folder) or (folder / lightning_folder.LOG).is_file()


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.is_dir())


def _name(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix() if root in path.parents else path.name
