"""`lc-pruners race`: whole searches against each other, under one budget of steps."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lc_pruners._checks import check_integer
from lc_pruners.analysis.page import Section
from lc_pruners.bench.race.entrants import DEFAULTS, ENTRANTS
from lc_pruners.bench.race.job import Benchmark, Job
from lc_pruners.bench.race.jobs import JOBS
from lc_pruners.bench.race.run import Race
from lc_pruners.bench.race.scores import OVERALL, REGRET_FLOOR, Score, geometric_mean, scores_of
from lc_pruners.bench.race.sources import find_jobs
from lc_pruners.cli import options
from lc_pruners.cli.race_picture import result_against_budget
from lc_pruners.curves import Array


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="a clone of slds-lmu/yahpo_data or machinelearningnuremberg/DPL, or your own "
        f"generator as module:function (default: the live jobs {', '.join(JOBS)})",
    )
    parser.add_argument("--jobs", nargs="+", metavar="NAME", help="only these jobs")
    parser.add_argument(
        "--entrants",
        nargs="+",
        type=_entrant,
        metavar="NAME[:SEEDS]",
        help=f"among {', '.join(ENTRANTS)}; the defaults always run (default: those installed, "
        "the slow ones on few seeds or none)",
    )
    for name, default, meaning in (
        ("--budget", 20, "the steps of each search, in full runs"),
        ("--seeds", 12, "searches by each entrant on each job"),
        ("--workers", 1, "simulated trials at once in a search"),
    ):
        text = f"{meaning} (default: {default})"
        parser.add_argument(name, type=options.count, default=default, metavar="N", help=text)
    parser.add_argument("--first-seed", type=int, default=0, metavar="N", help="(default: 0)")
    parser.add_argument(
        "--steps", type=options.count, metavar="N", help="in a full run of your own generator"
    )
    parser.add_argument(
        "--processes", type=options.count, metavar="N", help="(default: one for each core)"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("lc-pruners-race"),
        metavar="FOLDER",
        help="for race.png, and the cache that a race resumes from (default: %(default)s)",
    )
    options.add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    check_integer("--first-seed", args.first_seed, 0)
    jobs, (counts, absences) = _jobs(args), _seed_counts(args)
    seeds = {x: range(args.first_seed, args.first_seed + n) for x, n in counts.items()}
    race = Race(jobs, seeds, args.budget, args.workers, args.out / "cache")
    cached = len(race.files) - len(race.waiting())
    print(
        f"Racing on {', '.join(_described(name, job) for name, job in jobs.items())}.",
        *absences,
        f"{len(race.files)} searches, of which {cached} are in {race.cache} already.\n",
        sep="\n",
        file=sys.stderr,
    )
    race.run(args.processes)
    scores, picture = scores_of(race), args.out / "race.png"
    units = {name: "regret" if isinstance(job, Benchmark) else "loss" for name, job in jobs.items()}
    units[OVERALL] = " or ".join(sorted(set(units.values())))
    result_against_budget(scores, units).savefig(picture, dpi=110)

    sections = [_section(name, units[name], rows) for name, rows in scores.items()]
    notes = [
        f"Each search had the steps of {args.budget} full runs. Figures are geometric means over "
        f"seeds from {args.first_seed}, with 90% intervals; lower is better. A ratio compares the "
        "same seeds, so use it for entrants that ran on fewer. Trials and processor seconds are "
        "for one search."
    ]
    if "regret" in units.values():
        notes.append(
            f"Regret is {REGRET_FLOOR} at the best known configuration, and 1 more at the median "
            "one. Kept is the share of searches that did not stop their best trial."
        )
    sections.append(Section("Notes", "\n".join([*notes, f"The picture is {picture}."])))
    results = {
        name: {entrant: _fields(score) for entrant, score in rows.items()}
        for name, rows in scores.items()
    }
    settings = {key: vars(args)[key] for key in ("budget", "workers", "first_seed")}
    options.show(args, sections, {**settings, "jobs": results})


def _entrant(text: str) -> tuple[str, int | None]:
    name, colon, seeds = text.partition(":")
    if name not in ENTRANTS:
        raise argparse.ArgumentTypeError(f"must be among {', '.join(ENTRANTS)}; got {name!r}")
    return name, options.count(seeds) if colon else None


def _jobs(args: argparse.Namespace) -> dict[str, Job]:
    jobs: dict[str, Job] = {} if args.sources else {**JOBS}
    for source in args.sources:
        jobs |= find_jobs(source, args.steps)
    if unknown := set(args.jobs or ()) - set(jobs):
        raise ValueError(f"No job is named {min(unknown)}. There are: {', '.join(jobs)}.")
    return {name: jobs[name] for name in args.jobs or jobs}


def _seed_counts(args: argparse.Namespace) -> tuple[dict[str, int], list[str]]:
    """How many seeds each entrant runs on, and why any other does not run."""
    counts, absences, asked = {}, [], dict(args.entrants or ())
    for name, entrant in ENTRANTS.items():
        if asked and name not in (*asked, DEFAULTS):
            continue
        if missing := entrant.missing():
            absences.append(f"{entrant.label} needs: pip install {' '.join(missing)}")
            if asked:
                raise ImportError(absences[-1])
        elif asked or entrant.most_seeds is None:
            counts[name] = asked.get(name) or args.seeds
        elif entrant.most_seeds:
            counts[name] = min(args.seeds, entrant.most_seeds)
        else:
            absences.append(f"{entrant.label} takes minutes a search, so needs: --entrants {name}")
    return counts | {DEFAULTS: max(counts.values())}, absences


def _described(name: str, job: Job) -> str:
    return f"{name} ({len(job.tasks)} tasks, a seed each)" if isinstance(job, Benchmark) else name


def _section(name: str, unit: str, scores: Mapping[str, Score]) -> Section:
    rows, notes = [], []
    for entrant, score in scores.items():
        label, kept = ENTRANTS[entrant].label, score.kept.mean()
        rows.append(
            {
                "search": label,
                "seeds": len(score.logs),
                unit: _with_interval(score.logs[:, -1], "#.3g"),
                "over defaults": "" if entrant == DEFAULTS else _with_interval(score.log_ratios),
                "trials": f"{score.trials.mean():.0f}",
                "seconds": f"{score.seconds.mean():.1f}",
            }
            | ({} if np.isnan(kept) else {"kept": f"{kept:.0%}"})
        )
        if name != OVERALL and (empty := score.empty.sum()):
            notes.append(f"{label} finished no trial in {empty} of its searches, counted as worst.")
    return Section(name, "\n".join(notes), pd.DataFrame(rows))


def _with_interval(logs: Array, form: str = ".2f") -> str:
    mean, low, high = geometric_mean(logs)
    return f"{mean:{form}}" + f" ({low:{form}} to {high:{form}})" * int(np.isfinite(low))


def _fields(score: Score) -> dict[str, Any]:
    fields = {
        "by_seed": np.exp(score.logs[:, -1]),
        "by_budget": geometric_mean(score.logs).T,
        "over_defaults": geometric_mean(score.log_ratios),
        **{key: vars(score)[key].mean() for key in ("trials", "seconds", "kept", "empty")},
    }
    return {key: np.where(np.isfinite(x), x, np.array(None)).tolist() for key, x in fields.items()}
