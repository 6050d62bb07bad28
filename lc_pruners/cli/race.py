"""`lc-pruners race`: whole searches against each other, under the same conditions."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lc_pruners._checks import check_integer
from lc_pruners.analysis.page import Section
from lc_pruners.bench.race.conditions import CONDITIONS, Condition
from lc_pruners.bench.race.entrants import DEFAULTS, ENTRANTS, OURS
from lc_pruners.bench.race.job import Benchmark, Job
from lc_pruners.bench.race.jobs import JOBS
from lc_pruners.bench.race.run import Race
from lc_pruners.bench.race.scores import OVERALL, REGRET_FLOOR, Scores, overall, scores_of
from lc_pruners.bench.race.sources import find_jobs
from lc_pruners.cli import options
from lc_pruners.cli.race_picture import ratios_by_condition, result_against_budget
from lc_pruners.cli.race_tables import conditions_table, entrants_table, jobs_table, json_fields


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="`transformers` for the bundled grids of transformer training, a clone of "
        "slds-lmu/yahpo_data or machinelearningnuremberg/DPL, or your own generator as "
        f"module:function (default: the live jobs {', '.join(JOBS)})",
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
    parser.add_argument(
        "--under",
        type=_named_conditions,
        metavar="NAME,...",
        help=f"`all`, or some of the conditions {', '.join(CONDITIONS)}",
    )
    parser.add_argument(
        "--budget",
        type=options.count,
        metavar="N",
        help=f"without --under: the time of a search, in full runs (default: {Condition.budget})",
    )
    parser.add_argument(
        "--workers",
        type=options.count,
        metavar="N",
        help=f"without --under: simulated trials at once (default: {Condition.workers})",
    )
    parser.add_argument(
        "--seeds",
        type=options.count,
        default=12,
        metavar="N",
        help="searches by each entrant on each job (default: %(default)s)",
    )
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
    conditions, jobs = _conditions(args), _jobs(args)
    counts, absences = _seed_counts(args)
    seeds = {name: range(args.first_seed, args.first_seed + n) for name, n in counts.items()}
    race = Race(jobs, seeds, conditions, args.out / "cache")
    searches = len(race.cases())
    print(
        f"Racing on {', '.join(_described(name, job) for name, job in jobs.items())}.",
        *absences,
        f"{searches} searches, of which {searches - len(race.waiting())} are in {race.cache} "
        "already.\n",
        sep="\n",
        file=sys.stderr,
    )
    race.run(args.processes)

    results = {name: scores_of(race, condition) for name, condition in conditions.items()}
    units = {name: "regret" if isinstance(job, Benchmark) else "loss" for name, job in jobs.items()}
    units[OVERALL] = " or ".join(sorted(set(units.values())))
    if len(results) == 1:
        [scores] = results.values()
        figure = result_against_budget(scores, units)
    else:
        figure = ratios_by_condition(results, units[OVERALL])
    picture = args.out / "race.png"
    figure.savefig(picture, dpi=110)
    sections = [*_tables(race, results, units), _notes(args.first_seed, units, picture)]
    options.show(args, sections, _fields(args, conditions, results))


def _tables(race: Race, results: Mapping[str, Scores], units: Mapping[str, str]) -> list[Section]:
    """One for each job under a lone condition, and else one for each condition."""
    sections = []
    for name, condition in race.conditions.items():
        if len(results) > 1:
            scores = overall(results[name])
            sections.append(entrants_table(name, units[OVERALL], condition, scores, len(race.jobs)))
            continue
        for job, scores in results[name].items():
            n_jobs = len(race.jobs) if job == OVERALL else 1
            sections.append(entrants_table(job, units[job], condition, scores, n_jobs))
    if OURS in race.seeds:
        if len(results) > 1 and len(race.jobs) > 1:
            sections.append(jobs_table(results, list(race.jobs)))
        sections.append(conditions_table(results))
    return sections


def _notes(first_seed: int, units: Mapping[str, str], picture: Path) -> Section:
    notes = [
        f"Figures are geometric means over seeds from {first_seed}, with 90% intervals; lower is "
        "better. A ratio compares the same seeds, so use it for entrants that ran on fewer. "
        "Trials, runs spent and processor seconds are for one search."
    ]
    if "regret" in units.values():
        notes.append(
            f"Regret is {REGRET_FLOOR} at the best known configuration, and 1 more at the median "
            "one. Kept is the share of searches that did not stop their best trial."
        )
    return Section("Notes", "\n".join([*notes, f"The picture is {picture}."]))


def _fields(
    args: argparse.Namespace, conditions: Mapping[str, Condition], results: Mapping[str, Scores]
) -> dict[str, Any]:
    fields = {}
    for name, condition in conditions.items():
        fields[name] = {**asdict(condition), "jobs": json_fields(results[name])}
    if args.under:
        return {"first_seed": args.first_seed, "conditions": fields}
    [only] = fields.values()
    return {"first_seed": args.first_seed, **only}


def _named_conditions(text: str) -> dict[str, Condition]:
    if text == "all":
        return CONDITIONS
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in CONDITIONS:
            known = ", ".join(CONDITIONS)
            raise argparse.ArgumentTypeError(f"must be all, or among {known}; got {name!r}")
    return {name: CONDITIONS[name] for name in names}


def _conditions(args: argparse.Namespace) -> dict[str, Condition]:
    if args.under and (args.budget or args.workers):
        raise ValueError("--under sets the budget and the workers, so give neither beside it.")
    if args.under:
        return args.under
    budget, workers = args.budget or Condition.budget, args.workers or Condition.workers
    if budget < workers:
        raise ValueError(f"{workers} workers need a --budget of {workers} to finish a run each.")
    return {f"--budget {budget} --workers {workers}": Condition(budget, workers)}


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
