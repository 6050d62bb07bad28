"""What is searched and how, from the command line's options and perhaps a sweep file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lc_pruners.curves import Direction, JudgeBy
from lc_pruners.readers.metric_names import direction_of
from lc_pruners.tune.command import ARGUMENT_MACROS, Command
from lc_pruners.tune.config_file import ConfigFile
from lc_pruners.tune.devices import own_gpus, share_out
from lc_pruners.tune.grid import is_countable
from lc_pruners.tune.space import Space, parse_guess, parse_params
from lc_pruners.tune.sweep import Sweep, read_sweep

# A script that is given the file of its values needs no flags for them.
OWN_PARAMS = "{dir}/params."


@dataclass(frozen=True)
class Options:
    """As the command line gives them; docs/reference/cli.md says what each means."""

    words: Sequence[str] = ()
    sweep: Path | None = None
    param: Sequence[str] = ()
    metric: str | None = None
    direction: Direction | None = None
    pattern: str | None = None
    logs: Path | None = None
    config: Path | None = None
    hydra: bool = False
    judge_by: JudgeBy = "last"
    timeout: float | None = None
    trial_timeout: float | None = None
    trials: int | None = None
    confirm: int | None = None
    max_step: int | None = None
    risk: float = 0.1
    guess: Sequence[str] = ()
    history: Sequence[str] = ()
    workers: int | None = None
    gpus: str = ""
    keep: int | None = None
    out: Path = Path("lc-pruners-tune")
    storage: str | None = None
    grace: float = 10.0
    seed: int = 0


@dataclass(frozen=True)
class Settings:
    """The options, checked, and with what they leave open filled in.

    Attributes:
        target: Once a trial has reached this, no further one starts.
        shares: Each worker's GPUs.
        notes: What the user should know before the search starts.
    """

    options: Options
    command: Command
    metric: str
    direction: Direction
    out: Path
    trials: int | None
    target: float | None
    is_grid: bool
    guesses: list[dict[str, Any]]
    shares: list[list[str]]
    notes: list[str] = field(default_factory=list)

    @property
    def space(self) -> Space:
        return self.command.space


def settle(options: Options) -> Settings:
    sweep = read_sweep(options.sweep) if options.sweep else Sweep()
    space = parse_params(options.param, sweep.space)
    metric = options.metric or sweep.metric
    _refuse_gaps(options, sweep, space, metric)
    assert metric
    command = Command(
        template=tuple(options.words or sweep.command),
        space=space,
        appends=bool(options.words) and not any(OWN_PARAMS in word for word in options.words),
        hydra=options.hydra,
        config=ConfigFile(options.config) if options.config else None,
        is_sweep=options.sweep is not None,
    )
    if options.hydra and not options.words:
        command = _as_hydra(command)
    command.check()
    if options.confirm:
        _check_confirm(options, sweep, command)
    gpus = own_gpus(options.gpus) if options.gpus else []
    shares = share_out(gpus, options.workers)
    if options.logs and len(shares) > 1:
        raise ValueError("Workers cannot share --logs; let the script log into {dir}.")
    return Settings(
        options=options,
        command=command,
        metric=metric,
        direction=_direction(options, sweep, metric),
        out=options.out.resolve(),
        trials=options.trials or sweep.trials,
        target=sweep.target if metric == sweep.metric else None,
        is_grid=sweep.is_grid,
        guesses=[parse_guess(text, space) for text in options.guess],
        shares=shares,
        notes=_notes(options, sweep, command, gpus, shares),
    )


def _refuse_gaps(options: Options, sweep: Sweep, space: Space, metric: str | None) -> None:
    problems = list(sweep.problems)
    if not metric:
        problems.append("there is no metric: give one, as in --metric val_loss")
    if not space and not any(problem.startswith("parameter") for problem in problems):
        problems.append("there is no parameter: give one, as in --param depth=1..4")
    if not (options.words or sweep.command or any("command" in one for one in problems)):
        problems.append("there is no program: give its command, as in -- python train.py")
    for name, parameter in space.items():
        if sweep.is_grid and not is_countable(parameter):
            problems.append(f"parameter {name} is any number in a range, and a grid needs values")
    if problems:
        what = f"use {options.sweep}" if options.sweep else "search"
        raise ValueError(f"Cannot {what}: {'; '.join(one.rstrip('.') for one in problems)}.")


def _check_confirm(options: Options, sweep: Sweep, command: Command) -> None:
    if not command.takes_seed():
        cause = "the command takes none"
        if "seed" in command.space:
            cause = "the parameter seed has values of its own"
        raise ValueError(
            f"--confirm runs the best configurations again with new seeds, but {cause}. Put "
            "{seed} in the command, as in --seed {seed}, or give --param 'seed={seed}'."
        )
    if not (options.trials or options.timeout or sweep.trials or sweep.is_grid or sweep.target):
        raise ValueError("--confirm comes at the end of the search, so give --trials or --timeout.")


def _as_hydra(command: Command) -> Command:
    """With Hydra's overrides in place of the sweep's own form of arguments."""
    template = tuple(word for word in command.template if word not in ARGUMENT_MACROS)
    return replace(command, template=template, appends=True)


def _direction(options: Options, sweep: Sweep, metric: str) -> Direction:
    is_sweeps = metric == sweep.metric
    if options.direction:
        return options.direction
    if is_sweeps and sweep.direction:
        return sweep.direction
    by_name = direction_of(metric.partition("#")[0])
    if by_name:
        return by_name
    if is_sweeps:
        return "minimize"  # It is W&B's default.
    raise ValueError(f"Say which way {metric} improves, with --direction min or max.")


def _notes(
    options: Options, sweep: Sweep, command: Command, gpus: list[str], shares: list[list[str]]
) -> list[str]:
    notes = [f"In {options.sweep}, {note}." for note in sweep.notes]
    if options.config:
        merged = ", ".join(command.in_config()) or "nothing"
        notes.append(f"Each trial gets a copy of {options.config}, with its own {merged}.")
    idle = gpus[sum(map(len, shares)) :]
    if idle:
        notes.append(f"So that all workers have an equal share, GPU {','.join(idle)} stays idle.")
    return notes
