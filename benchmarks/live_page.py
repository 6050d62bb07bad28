"""What a live page costs: its share of one core, and the time that decisions take beside it.

python benchmarks/live_page.py --trials 3000 --workers 32 --storage sqlite
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import optuna
import psutil
from optuna.storages.journal import JournalFileBackend, JournalStorage

from lc_pruners import RolloutPruner
from lc_pruners.analysis.background_page import BackgroundPage
from lc_pruners.analysis.notes import Notes
from lc_pruners.bench.race.jobs import JOBS

SECONDS_A_REPORT = 0.5


class Workers:
    """They train the `factors` job, and take turns to report."""

    def __init__(self, study, count):
        self.study, self.turn = study, 0
        self.slots = [None] * count

    def step(self):
        """Gives the seconds that storing and judging the report took."""
        self.turn = (self.turn + 1) % len(self.slots)
        if self.slots[self.turn] is None:
            trial = self.study.ask()
            self.slots[self.turn] = trial, enumerate(JOBS["factors"](trial, 0), 1)
        trial, losses = self.slots[self.turn]
        step, loss = next(losses)
        began = time.perf_counter()
        trial.report(loss, step)
        stops = trial.should_prune()
        seconds = time.perf_counter() - began
        if stops or step == JOBS["factors"].steps:
            if stops or not np.isfinite(loss):
                self.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            else:
                self.study.tell(trial, loss)
            self.slots[self.turn] = None
        return seconds


def new_study(seed, storage=None):
    sampler = optuna.samplers.RandomSampler(seed)
    return optuna.create_study(storage=storage, sampler=sampler, pruner=RolloutPruner())


def grown_study(path, kind, n_trials):
    earlier = new_study(0)
    worker = Workers(earlier, 1)
    while len(earlier.get_trials(deepcopy=False)) < n_trials or worker.slots[0]:
        worker.step()
    storage = f"sqlite:///{path}"
    if kind == "journal":
        storage = JournalStorage(JournalFileBackend(str(path)))
    study = new_study(1, storage)
    study.add_trials(earlier.trials)
    return study


def search_for(seconds, workers, page, drawer):
    """The decisions' times by what the other process was doing, and when the page was new."""
    times, updates = {"sleeps": [], "draws": []}, set()
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        doing = "sleeps" if drawer.status() == psutil.STATUS_SLEEPING else "draws"
        times[doing].append(workers.step())
        if page.exists():
            updates.add(page.stat().st_mtime)
        time.sleep(SECONDS_A_REPORT)
    return times, sorted(updates)


def processor_seconds(process):
    times = process.cpu_times()
    return times.user + times.system


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=30, help="how many the study begins with")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--storage", choices=["journal", "sqlite"], default="journal")
    parser.add_argument("--seconds", type=float, default=900)
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study")
        workers = Workers(grown_study(path, args.storage, args.trials), args.workers)
        for _ in range(3 * args.workers):
            workers.step()
        page = BackgroundPage(Path(folder), str(path))
        page.start(Notes(began=time.time()))
        (drawer,) = psutil.Process().children()
        times, updates = search_for(args.seconds, workers, page.path, drawer)
        share = processor_seconds(drawer) / args.seconds
        began = time.process_time()
        page.finish()
        last_page = time.process_time() - began
    print(f"Drawing took {share:.1%} of one core, its start included.")
    print(f"The page was new every {np.median(np.diff(updates)):.0f} s.")
    print(f"The last page took {last_page:.1f} s.")
    for doing, seconds in times.items():
        median, tail, longest = 1000 * np.quantile(seconds, [0.5, 0.9, 1])
        print(
            f"Storing and judging {len(seconds)} reports while it {doing}: "
            f"median {median:.0f} ms, 90% {tail:.0f} ms, longest {longest:.0f} ms."
        )


if __name__ == "__main__":
    main()
