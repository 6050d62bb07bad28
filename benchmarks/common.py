"""What the benchmarks share: their options, the ordinary training loop, and intervals."""

import argparse
import warnings

import numpy as np
import optuna
import pandas as pd
from scipy.stats import binomtest

LEVEL = 0.9
RESAMPLES = 2000


def parser_for(doc, seeds, first_seed=0):
    """A parser whose help is the script's docstring, with the options that choose seeds."""
    parser = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=seeds, help="default: %(default)s")
    parser.add_argument("--first-seed", type=int, default=first_seed, help="default: %(default)s")
    return parser


def add_processes(parser):
    parser.add_argument("--processes", type=int, help="default: one for each core")


def seeds_of(args):
    return range(args.first_seed, args.first_seed + args.seeds)


def silence():
    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    warnings.simplefilter("ignore")


def report_losses(trial, losses):
    """The ordinary loop: report each loss, stop if told to, and otherwise return the last."""
    for step, loss in enumerate(losses, 1):
        trial.report(float(loss), step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


def draws(count):
    """Rows of indices into `count` cases: first the cases as they are, then bootstrap draws."""
    rows = np.random.default_rng(0).integers(count, size=(1 + RESAMPLES, count))
    rows[0] = np.arange(count)
    return rows


def with_interval(samples, form=".1%"):
    """The first sample is the figure. The rest, from bootstrap draws, give its interval."""
    low, high = np.quantile(samples[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return f"{samples[0]:{form}} ({low:{form}} to {high:{form}})"


def mean_of(values, form=".1%"):
    """The mean of independent values, with its interval."""
    values = np.asarray(values, dtype=float)
    return with_interval(values[draws(len(values))].mean(axis=1), form)


def share_of(successes):
    """The share that are true, with Wilson's interval, which has a width even if all are."""
    low, high = binomtest(int(sum(successes)), len(successes)).proportion_ci(LEVEL, "wilson")
    return f"{np.mean(successes):.0%} ({low:.0%} to {high:.0%})"


def print_means(rows, keys, *columns):
    """A line for each group of rows. Those with the same "search" are resampled together."""
    for key, group in pd.DataFrame(rows).groupby(keys, sort=False):
        searches = group.groupby("search")
        picks = draws(len(searches))
        sizes = searches.size().to_numpy()[picks].sum(axis=1)
        cells = [f"{len(searches)} searches, {len(group)} cases"]
        for name in columns:
            sums = searches[name].sum().to_numpy()[picks].sum(axis=1)
            cells.append(f"{name} {with_interval(sums / sizes)}")
        print(*key, *cells, sep=" | ", flush=True)
