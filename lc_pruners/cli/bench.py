"""`lc-pruners bench`: pruners side by side, on tables of recorded runs."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from lc_pruners.analysis.page import Section, write_report
from lc_pruners.analysis.replay.pruners import DEFAULT_RISK, NAMES, Contender, default_names
from lc_pruners.bench.compare import Comparison, Plan, Score, compare
from lc_pruners.bench.tables import Table
from lc_pruners.cli import options
from lc_pruners.cli.pictures import result_against_steps
from lc_pruners.predictors.registry import CLASSES

DIGITS = {"speed_up": 2, "cost": 2, "kept": 2, "regret": 3}
MEANINGS = """\
speed_up: the steps that an unpruned search needs to reach the same result, over the steps spent.
cost: the steps spent, over those of the same search unpruned.
kept: the share of searches whose best trial finished.
regret: the loss against the unpruned search; 1 is the gap from a table's best run to its median.
foresight knows every outcome in advance, and shows the limit."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table_arguments(parser)
    parser.add_argument(
        "--pruners",
        nargs="+",
        choices=NAMES,
        metavar="NAME",
        help=f"any of {', '.join(NAMES)} (default: all but vrnn; ray-asha if Ray is installed)",
    )
    parser.add_argument(
        "--risk",
        nargs="+",
        type=options.risk,
        default=[DEFAULT_RISK],
        help=f"run our pruners at each of these (default: {DEFAULT_RISK})",
    )
    parser.add_argument(
        "--sampler",
        choices=["random", "tpe"],
        default=Plan.sampler,
        help="try runs in random order (the default), or those nearest to TPE's suggestions",
    )
    for name, meaning in {
        "trials": "trials in a search, at most 3/4 of a table's runs",
        "seeds": "searches of each table under each pruner",
        "workers": "trials that run at once in a search",
    }.items():
        default = getattr(Plan, name)
        text = f"{meaning} (default: {default})"
        parser.add_argument(
            f"--{name}", type=options.count, default=default, metavar="N", help=text
        )
    parser.add_argument(
        "--jobs", type=options.count, metavar="N", help="processes to use (default: every core)"
    )
    options.add_output_arguments(parser)
    options.add_plot_argument(parser, "the result against the steps spent")


def run(args: argparse.Namespace) -> None:
    plan = Plan(args.sampler, args.trials, args.seeds, args.workers)
    tables = options.read_tables(args)
    if plan.sampler == "tpe" and not (tables := [table for table in tables if table.tpe]):
        raise ValueError('The index marks each of these tables "tpe": false; use --sampler random.')
    contenders = [
        Contender(name, risk)
        for name in dict.fromkeys(args.pruners or default_names())
        for risk in (dict.fromkeys(args.risk) if name in CLASSES else [DEFAULT_RISK])
    ]
    comparison = compare(tables, contenders, plan, args.jobs)
    for warning in comparison.warnings:
        print(f"Warning: {warning}", file=sys.stderr)

    sections = _sections(comparison, tables, plan)
    options.show(args, sections, _fields(comparison, tables, plan))
    if args.plot or args.report:
        figure = result_against_steps(comparison.overall)
        if args.plot:
            figure.savefig(args.plot, dpi=110)
        if args.report:
            sections.insert(1, Section("Result against steps spent", figure=figure))
            sections.append(Section("Tables", table=pd.DataFrame(_describe(tables, plan))))
            write_report(args.report, "Pruners compared on recorded runs", sections)
    elif not args.json:
        print("\nFor the picture, add --plot FILE.png or --report FILE.html.")


def _sections(comparison: Comparison, tables: Sequence[Table], plan: Plan) -> list[Section]:
    least, most = min(map(plan.trials_on, tables)), max(map(plan.trials_on, tables))
    heading = (
        f"Tables: {len(tables)}; seeds: {plan.seeds}; "
        f"trials: {most if least == most else f'{least} to {most}'}; "
        f"sampler: {plan.sampler}; workers: {plan.workers}"
    )
    rows = [
        {"pruner": name}
        | {measure: _with_interval(score, measure) for measure in DIGITS}
        | {"ms/trial": f"{score.values['ms_per_trial']:.1f}"}
        for name, score in comparison.overall.items()
    ]
    text = ("In brackets: 95% intervals over seeds.\n" if plan.seeds > 1 else "") + MEANINGS
    sections = [Section(heading, text, pd.DataFrame(rows))]
    if len({table.family for table in tables}) > 1:
        families = comparison.families
        cells = [
            [name, *(f"{s.values['speed_up']:.1f}, {s.values['kept']:.2f}" for s in by.values())]
            for name, by in families.items()
        ]
        table = pd.DataFrame(cells, columns=["pruner", *families["none"]])
        sections.append(Section("By family of tables: speed_up, kept", table=table))
    return sections


def _with_interval(score: Score, measure: str) -> str:
    numbers = [score.values[measure], *score.intervals.get(measure, [])]
    value, *bounds = (f"{number:.{DIGITS[measure]}f}" for number in numbers)
    return f"{value} [{', '.join(bounds)}]" if bounds else value


def _describe(tables: Sequence[Table], plan: Plan) -> list[dict[str, Any]]:
    return [
        {
            "name": table.name,
            "family": table.family,
            "metric": table.curves.metric or "",
            "direction": table.direction,
            "judge_by": table.judge_by,
            "runs": len(table.curves),
            "trials": plan.trials_on(table),
        }
        for table in tables
    ]


def _fields(comparison: Comparison, tables: Sequence[Table], plan: Plan) -> dict[str, Any]:
    def figures(score: Score) -> dict[str, Any]:
        return {**score.values, "intervals": score.intervals}

    pruners = {
        name: figures(score)
        | {"families": {f: figures(s) for f, s in comparison.families[name].items()}}
        for name, score in comparison.overall.items()
    }
    return {
        **asdict(plan),
        "tables": _describe(tables, plan),
        "pruners": pruners,
        "warnings": comparison.warnings,
    }
