"""What a search ends with: the winner, its command, the files that it left, and the page."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from optuna.trial import FrozenTrial

from lc_pruners import analyze, recommend
from lc_pruners.readers.choices import Wanted
from lc_pruners.readers.printed.log_file import OUTPUT
from lc_pruners.readers.sources import read_trials
from lc_pruners.tune import command, log_files
from lc_pruners.tune.command import Slot
from lc_pruners.tune.context import Context
from lc_pruners.tune.devices import free_port
from lc_pruners.tune.disk import DELETED, LARGE, files_in
from lc_pruners.tune.models import load_study
from lc_pruners.tune.records import first_number

PAGE, RERUN = "report.html", "rerun"
OURS = (OUTPUT, DELETED, command.SCRIPT, command.PARAMS_JSON, command.PARAMS_YAML)
# The loggers' and Hydra's own folders.
BOOKKEEPING = re.compile(r"\.hydra|wandb")
LOG = re.compile(r".*\.(log|out|err|csv|jsonl|ya?ml|wandb|png|pdf|svg)|.*tfevents.*|mlflow\.db")
MODEL = re.compile(
    r".*\.(pt|pth|ckpt|safetensors|bin|h5|keras|onnx|pb|pkl|pickle|joblib|npz|msgpack|ubj|cbm|gguf"
    r"|pdparams|pth\.tar|distcp)|.*(model|checkpoint|ckpt|weights).*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Files:
    """What a trial's script left in its folder, with the sizes, the largest first.

    Attributes:
        models: Those that are named like a model, or are large, and are no logs.
        were_deleted: Whether `--keep` has deleted some.
    """

    number: int
    folder: Path
    models: dict[Path, int]
    others: dict[Path, int]
    were_deleted: bool


@dataclass(frozen=True)
class Handover:
    """
    Attributes:
        recommendation: What `recommend` says.
        words: The command that trains it again, in another folder.
        fallback: If its model has been deleted, the best trial that still has one.
        used_wandb: Whether its script logged to W&B.
    """

    recommendation: Any
    words: list[str]
    files: Files
    fallback: Files | None
    used_wandb: bool


def hand_over(context: Context) -> Handover | None:
    """None if no trial has finished."""
    study = context.records.now()
    if not study.finished:
        return None
    recommendation = recommend(load_study(context, study.void))
    trial = recommendation.trial
    files, fallback = _files_of(context, trial), None
    if files.were_deleted and study.finished[0].number != trial.number:
        fallback = _files_of(context, study.finished[0])
    used_wandb = (files.folder / "wandb").is_dir()
    slot = Slot(_rerun_folder(context.settings.out), first_number(trial), free_port())
    words = context.settings.command.write(trial.params, slot, for_wandb=used_wandb)
    return Handover(recommendation, words, files, fallback, used_wandb)


def write_page(context: Context) -> Path:
    void = {str(number) for number in context.records.now().void}
    curves = read_trials(context.records.study, Wanted())
    counted = curves.where(lambda curve: curve.name not in void)
    path = context.settings.out / PAGE
    analyze(counted, study=context.records.name).write_html(path)
    return path


def _rerun_folder(out: Path) -> Path:
    """One in which nothing has been trained, or the script might resume another's checkpoint."""
    folder, count = out / RERUN, 1
    while any(not _is_ours(path.name) for path in folder.glob("*")):
        count += 1
        folder = out / f"{RERUN}-{count}"
    return folder


def _is_ours(name: str) -> bool:
    return name in (*OURS, log_files.OTHERS_LOGS) or Path(name).stem == command.CONFIG


def _files_of(context: Context, trial: FrozenTrial) -> Files:
    folder = context.records.folder_of(trial) or context.settings.out / f"trial-{trial.number}"
    sizes = files_in(folder)
    models, others = {}, {}
    for path in sorted(sizes, key=lambda path: (-sizes[path], path)):
        relative = path.relative_to(folder)
        is_model = bool(MODEL.fullmatch(path.name)) and not LOG.fullmatch(path.name)
        if _is_ours(str(relative)) or (BOOKKEEPING.fullmatch(relative.parts[0]) and not is_model):
            continue
        is_large = sizes[path] >= LARGE and not LOG.fullmatch(path.name)
        if sizes[path] and (is_model or is_large):
            models[path] = sizes[path]
        else:
            others[path] = sizes[path]
    return Files(trial.number, folder, models, others, (folder / DELETED).exists())
