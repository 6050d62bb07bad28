"""`lc-pruners bench-forecast`: predictors side by side, on tables of recorded runs."""

from __future__ import annotations

import argparse
import json
import math
import sys
from collections.abc import Sequence
from typing import Any

import pandas as pd

from lc_pruners._checks import check_integer
from lc_pruners.analysis.page import Section, write_report
from lc_pruners.bench.forecast_measures import by_table, overall
from lc_pruners.bench.forecast_split import Split
from lc_pruners.bench.forecast_transfer import OBSERVED, compare_transfer, summarise
from lc_pruners.bench.forecasts import MAIN_SHARE, NAMES, build, compare_forecasts
from lc_pruners.cli import options
from lc_pruners.cli.forecast_picture import forecast_picture

# Three quarters of these are 200 runs to learn from.
DEFAULT_RUNS = 267
COLUMNS = {
    "squared_error": ("MSE", ".3f"),
    "absolute_error": ("MAE", ".3f"),
    "log_likelihood": ("log-lik", ".2f"),
    "crps": ("CRPS", ".3f"),
    "coverage": ("coverage", ".2f"),
    "roughness": ("roughness", ".2f"),
    "fit_seconds": ("fit s", ".2f"),
    "forecast_ms": ("forecast ms", ".1f"),
}
MEANINGS = """\
Each run's final value is forecast. Runs that end non-finite, then the worst 5%, are left out.
Errors are in units of a table's mean distance from its median run, so guessing that scores MAE 1.
MSE, MAE: the squared error of the rollouts' mean, and the absolute error of their median.
log-lik: of a Gaussian with the rollouts' mean and variance, for the median run. Higher is better.
coverage: how often the 90% interval holds the truth.
roughness: how much a rollout bends from point to point, over how much the real run does.
Times are CPU time on one thread."""
TRANSFER = """\
Each table in turn is a new study, and those that share most of its hyperparameters are its history.
trials: how many of its own have ended. With 0, it has only the first reports of running ones.
ratio: MAE with history over MAE alone, with a 95% interval from resampling the tables."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table_arguments(parser)
    parser.add_argument(
        "--predictors",
        nargs="+",
        choices=NAMES,
        metavar="NAME",
        help=f"any of {', '.join(NAMES)} (default: all; vrnn if torch is installed)",
    )
    parser.add_argument(
        "--runs",
        type=options.count,
        default=DEFAULT_RUNS,
        metavar="N",
        help=f"use at most this many runs of a table, split 75/25 (default: {DEFAULT_RUNS})",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="of the split and the models (default: 0)"
    )
    parser.add_argument(
        "--transfer",
        action="store_true",
        help="also forecast early in a study, with and without related tables as history",
    )
    options.add_output_arguments(parser)
    options.add_plot_argument(parser, "the errors, and rollouts on the first table")


def run(args: argparse.Namespace) -> None:
    check_integer("--runs", args.runs, 4)
    check_integer("--seed", args.seed, 0)
    names = _available(args.predictors)
    splits = [Split.of(table, args.runs, args.seed) for table in options.read_tables(args)]
    table_names = [split.table.name for split in splits]
    if twice := [name for name in table_names if table_names.count(name) > 1]:
        raise ValueError(f"Two tables are called {twice[0]!r}; rename one.")
    transfer = summarise(compare_transfer(splits, names, args.seed)) if args.transfer else None
    results = compare_forecasts(splits, names, args.seed)
    scores = by_table(results.runs)

    sections, fields = _sections(scores, splits), _fields(scores, splits)
    if transfer is not None:
        sections.append(_transfer(transfer))
        fields["transfer"] = _records(transfer)
    options.show(args, sections, fields)
    if args.plot or args.report:
        figure = forecast_picture(results, splits[0].table)
        if args.plot:
            figure.savefig(args.plot, dpi=100)
        if args.report:
            sections.insert(0, Section("Pictures", figure=figure))
            write_report(args.report, "Forecasts compared on recorded runs", sections)
    elif not args.json:
        print("\nFor the pictures, add --plot FILE.png or --report FILE.html.")


def _available(chosen: Sequence[str] | None) -> list[str]:
    """A predictor that was asked for must load; one that was not is skipped with a note."""
    names = []
    for name in dict.fromkeys(chosen or NAMES):
        try:
            build(name)
        except ImportError as error:
            if chosen:
                raise
            print(f"Skipped {name}. {error}", file=sys.stderr)
        else:
            names.append(name)
    return names


def _sections(scores: pd.DataFrame, splits: Sequence[Split]) -> list[Section]:
    sections = []
    for share, means in overall(scores).groupby("observed"):
        cells = {
            title: ["" if math.isnan(value) else format(value, style) for value in means[column]]
            for column, (title, style) in COLUMNS.items()
        }
        table = pd.DataFrame({"predictor": list(means.predictor), **cells})
        sections.append(Section(f"{share:.0%} observed", table=table))
    errors = _errors(scores)
    rows = [
        {"table": s.table.name, "runs": f"{len(s.train)}/{len(s.test)}"}
        | errors.loc[s.table.name].to_dict()
        for s in splits
    ]
    heading = f"MAE by table, with {MAIN_SHARE:.0%} observed (runs learned from/forecast)"
    return [*sections, Section(heading, table=pd.DataFrame(rows)), Section("Measures", MEANINGS)]


def _transfer(summary: pd.DataFrame) -> Section:
    rows = [
        {
            "predictor": row.predictor,
            "trials": row.trials,
            "MAE alone": f"{row.alone:.2f}",
            "with history": f"{row.with_history:.2f}",
            "ratio": f"{row.ratio:.2f} ({row.low:.2f} to {row.high:.2f})",
            "coverage alone": f"{row.coverage_alone:.2f}",
            "coverage with": f"{row.coverage_with_history:.2f}",
        }
        for row in summary.itertuples()
    ]
    return Section(f"Transfer, with {OBSERVED:.0%} observed", TRANSFER, pd.DataFrame(rows))


def _errors(scores: pd.DataFrame) -> pd.DataFrame:
    """As text: a row for each table, and a column for each predictor."""
    main = scores[scores.observed == MAIN_SHARE]
    texts = main.assign(text=main.absolute_error.map("{:.3f}".format))
    table = texts.pivot(index="table", columns="predictor", values="text")
    return table[main.predictor.unique()]


def _fields(scores: pd.DataFrame, splits: Sequence[Split]) -> dict[str, Any]:
    tables = [
        {"name": s.table.name, "train": len(s.train), "test": len(s.test), "unit": s.unit}
        for s in splits
    ]
    return {"tables": tables, "overall": _records(overall(scores)), "by_table": _records(scores)}


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records"))  # NaN becomes null.
