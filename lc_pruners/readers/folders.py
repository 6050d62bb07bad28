"""Finds the search in a folder."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path

from lc_pruners.curves import CurveSet
from lc_pruners.readers import lightning_folder, ray_folder
from lc_pruners.readers.choices import NoSuchChoice, Wanted, choose, listed, refuse_study
from lc_pruners.readers.database import read_sqlite
from lc_pruners.readers.mlflow_folder import META, read_mlruns
from lc_pruners.readers.tensorboard_events import is_events
from lc_pruners.readers.tensorboard_folder import read_tensorboard
from lc_pruners.readers.trainer_state import STATE, read_states
from lc_pruners.readers.walk import name_within, walk
from lc_pruners.readers.wandb_folder import read_wandb

Reader = Callable[[Path, list[Path], Wanted], CurveSet]
MLFLOW_RUN = re.compile(r"[0-9a-f]{32}")
MLFLOW_DATABASE = re.compile(r"(mlflow|mlruns).*\.(db|sqlite3?)")
# A Lightning run lies in save_dir/name/version, and the folder may be the one above these.
LIGHTNING_DEPTH = 3


def read_folder(folder: Path, wanted: Wanted) -> CurveSet:
    folder = folder.resolve()
    if (folder / ray_folder.LOG).is_file() and (folder / ray_folder.PARAMS).is_file():
        refuse_study(wanted.study)
        return ray_folder.read_experiment(folder.parent, wanted, only=folder.name)
    found = _find(folder)
    if not found:
        raise ValueError(
            "it holds no Ray Tune experiment, and no logs of Lightning, TensorBoard, MLflow, "
            "transformers or W&B; for a table, a database or a journal, give the file."
        )
    failures, refusals = [], []
    for kind, paths in found.items():
        others = [f"{k} logs in {os.path.commonpath(p)}" for k, p in found.items() if k != kind]
        try:
            curves = READERS[kind](folder, paths, wanted)
        except ValueError as error:
            also = f" That is of its {kind} logs; it also has {'; '.join(others)}."
            refusals.append(f"{error}{also if others else ''}")
            if isinstance(error, NoSuchChoice):
                continue
            break
        if curves:
            curves.skipped += [f"{other}: the {kind} logs were read" for other in others]
            return curves
        failures += curves.skipped
    if refusals:
        raise ValueError(refusals[0])
    return CurveSet([], skipped=failures)


def _find(root: Path) -> dict[str, list[Path]]:
    """The files or folders of each kind that is there, in the order of `READERS`."""
    found: dict[str, list[Path]] = {kind: [] for kind in READERS}
    lightning = dict[Path, bool]()
    for folder, subfolders, files in walk(root):
        if ray_folder.is_experiment(folder, subfolders, files):
            found["Ray Tune"].append(folder)
        elif subfolders == ["artifacts"] and MLFLOW_RUN.fullmatch(folder.name):
            pass
        elif META in files and "metrics" in subfolders:
            # A logged model has metrics too.
            found["MLflow"] += [] if folder.parent.name == "models" else [folder]
        elif logs := [name for name in files if name.endswith(".wandb")]:
            found["W&B"] += [folder / name for name in logs]
        else:
            found["MLflow database"] += [folder / n for n in files if MLFLOW_DATABASE.fullmatch(n)]
            found["transformers"] += [folder / STATE] if STATE in files else []
            found["TensorBoard"] += [folder / name for name in files if is_events(name)]
            near = len(folder.parts) - len(root.parts) <= LIGHTNING_DEPTH
            has_log = lightning_folder.LOG in files
            is_run = near and (has_log or lightning_folder.is_run(folder))
            if is_run and not any(parent in lightning for parent in folder.parents):
                lightning[folder] = has_log
            continue
        # What such a folder holds besides is its artifacts.
        subfolders.clear()
    if any(lightning.values()) or not any(found.values()):
        found["Lightning"] = list(lightning)
    if root.name == "mlruns" and not any(found.values()):
        # With a database, MLflow keeps only artifacts here.
        beside = sorted(path for path in root.parent.iterdir() if path.is_file())
        found["MLflow database"] = [p for p in beside if MLFLOW_DATABASE.fullmatch(p.name)]
    return {kind: paths for kind, paths in found.items() if paths}


def _read_ray(root: Path, paths: list[Path], wanted: Wanted) -> CurveSet:
    experiments = {name_within(root, path): path for path in paths}
    if wanted.study is None and len(paths) > 1:
        latest = max(paths, key=lambda path: path.stat().st_mtime)
        raise ValueError(
            f"it holds {len(paths)} Ray Tune experiments; give the folder of one, such as "
            f"{latest}, or choose with --study, or read_curves(..., study=...): "
            f"{listed(experiments)}."
        )
    return ray_folder.read_experiment(
        experiments[choose("study", wanted.study, experiments)], wanted
    )


def _read_database(root: Path, paths: list[Path], wanted: Wanted) -> CurveSet:
    if len(paths) > 1:
        names = listed(name_within(root, path) for path in paths)
        raise ValueError(f"it holds several MLflow databases; give one of them: {names}.")
    return read_sqlite(paths[0], wanted)


# A run is often logged in several ways. The first kind that has reports is read: the earlier ones
# know more of the runs' parameters and endings.
READERS: dict[str, Reader] = {
    "Ray Tune": _read_ray,
    "Lightning": lightning_folder.read_lightning,
    "MLflow database": _read_database,
    "MLflow": read_mlruns,
    "W&B": read_wandb,
    "transformers": read_states,
    "TensorBoard": read_tensorboard,
}
