"""`lc-pruners tune`: search the flags of any training script, unchanged."""

from __future__ import annotations

import logging
import signal
import sys
import warnings
from argparse import Namespace

import optuna

from lc_pruners.analysis.background_page import BackgroundPage
from lc_pruners.cli.tune import printing
from lc_pruners.cli.tune.arguments import add_arguments, options_of
from lc_pruners.tune.errors import SearchError
from lc_pruners.tune.handover import hand_over
from lc_pruners.tune.page import finish_page, start_page
from lc_pruners.tune.search import Search
from lc_pruners.tune.settings import settle

__all__ = ["add_arguments", "run"]


def run(args: Namespace) -> None:
    settings = settle(options_of(args))
    optuna.logging.set_verbosity(logging.WARNING)
    logging.getLogger("optuna.study._optimize").setLevel(logging.ERROR)  # We print each failure.
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    search = Search(settings, printing.say)
    page = start_page(search.context, search.agenda)
    printing.opening(settings)
    printing.say(f"Watch it in {page.path}")
    with printing.each_warning_once(), printing.progress_bar(settings.metric) as show:
        search.run(show)
    halt = search.context.halt
    try:
        _conclude(search, page)
    except Exception as error:  # What ended the search, such as a full disk, may stop this too.
        halt.fail(error)
    if isinstance(halt.error, SearchError) and halt.error.details:
        print(*halt.error.details, sep="\n", file=sys.stderr)
    if halt.error:
        raise halt.error
    if halt.signal == signal.SIGINT:
        raise KeyboardInterrupt
    if halt.signal:
        raise SystemExit(128 + halt.signal)


def _conclude(search: Search, page: BackgroundPage) -> None:
    handover = None
    try:
        handover = hand_over(search.context)
        if handover:
            printing.answer(handover)
    finally:
        finish_page(page, search.context, handover)
    if handover:
        printing.say(f"The page is {page.path}")
    printing.closing(search)
