"""What a search ends with: the winner, its command, the files that it left, and the page."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lc_pruners import recommend
from lc_pruners.tune.command import Slot
from lc_pruners.tune.context import Context
from lc_pruners.tune.devices import free_port
from lc_pruners.tune.left_files import Files, Stray, files_of, is_ours, stray_models
from lc_pruners.tune.models import load_study
from lc_pruners.tune.records import first_number, varied_params

RERUN = "rerun"


@dataclass(frozen=True)
class Handover:
    """
    Attributes:
        recommendation: What `recommend` says, without the constants among its parameters.
        words: The command that trains it again, in another folder.
        elsewhere: If its folder has no model, those that it saved outside, with their sizes.
        foreign: And those outside that are, or may be, another trial's.
        fallback: If its model has been deleted, the files of the best trial that still has them:
            one with its values, if there is one.
        twins: The numbers of the finished trials with its values.
        used_wandb: Whether its script logged to W&B.
    """

    recommendation: Any
    words: list[str]
    files: Files
    elsewhere: dict[Path, int]
    foreign: list[Stray]
    fallback: Files | None
    twins: list[int]
    used_wandb: bool


def hand_over(context: Context) -> Handover | None:
    """None if no trial has finished."""
    study, out = context.records.now(), context.settings.out
    if not study.finished:
        return None
    folders = {}
    for trial in study.trials:
        # A retry takes over the folder of the trial that it carries on.
        folders[context.records.folder_of(trial) or out / f"trial-{trial.number}"] = trial.number
    by_number = {number: folder for folder, number in folders.items()}

    recommendation = recommend(load_study(context, study.void))
    winner = recommendation.trial
    twins = [trial.number for trial in study.finished if trial.params == winner.params]
    files, fallback, strays = files_of(winner.number, by_number[winner.number]), None, []
    if files.were_deleted:
        others = [files_of(n, by_number[n]) for n in (*twins, study.finished[0].number)]
        fallback = next((other for other in others if not other.were_deleted), None)
    if not (files.models or files.were_deleted):
        strays = stray_models(out, by_number)
    used_wandb = (files.folder / "wandb").is_dir()
    slot = Slot(_rerun_folder(out), first_number(winner), free_port())
    return Handover(
        recommendation=replace(recommendation, params=varied_params(winner)),
        words=context.settings.command.write(winner.params, slot, for_wandb=used_wandb),
        files=files,
        elsewhere={one.path: one.size for one in strays if one.trials == [winner.number]},
        foreign=[one for one in strays if one.trials != [winner.number]],
        fallback=fallback,
        twins=twins,
        used_wandb=used_wandb,
    )


def _rerun_folder(out: Path) -> Path:
    """One in which nothing has been trained, or the script might resume another's checkpoint."""
    folder, count = out / RERUN, 1
    while any(not is_ours(path.name) for path in folder.glob("*")):
        count += 1
        folder = out / f"{RERUN}-{count}"
    return folder
