"""`lc-pruners tune` under fire: scripts, workers and commands are killed, and the journal is torn.

    python benchmarks/tune_soak.py [--trials 200] [--seed 0]

Two copies of the command run two workers each, and one that is killed is started again. It checks
that no finished trial is lost or run twice, that no process is left, and that the answer is the
best trial. It exits with 1 if a check fails. It signals only processes that it has started.
"""

import argparse
import os
import random
import re
import secrets
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna
import psutil
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial

from lc_pruners import read_curves
from lc_pruners.tune.lock import FileLock
from lc_pruners.tune.records import Snapshot

COPIES, WORKERS, EPOCHS = 2, 2, 12
# The mean time from one blow to the next, in seconds.
INTERVAL = 1.0
# Every process of the soak inherits this variable.
MARK = "TUNE_SOAK"
# It resumes from its checkpoint, and has a helper that leaves its session, as data loaders may.
SCRIPT = f"""
import os, subprocess, sys, time

x, y, folder = float(sys.argv[1]), float(sys.argv[2]), sys.argv[3]
def note(event):
    with open("events", "a") as file:
        file.write(f"{{event}} {{os.path.basename(folder)}} {{time.time()}}\\n")

note("start")
subprocess.Popen(["sleep", "600"], start_new_session=True)
checkpoint = os.path.join(folder, "checkpoint")
done = len(open(checkpoint).read()) if os.path.exists(checkpoint) else 0
for epoch in range(done + 1, {EPOCHS + 1}):
    time.sleep(0.2)
    print(f"epoch {{epoch}} val_loss={{abs(x - 0.3) + abs(y - 0.6) + 1 / epoch:.8f}}")
    with open(checkpoint, "a") as file:
        file.write(".")
note("end")
"""


def true_curve(params: dict[str, float]) -> list[float]:
    level = abs(params["x"] - 0.3) + abs(params["y"] - 0.6)
    return [level + 1 / epoch for epoch in range(1, EPOCHS + 1)]


class Soak:
    def __init__(self, folder: Path, trials: int, seed: int) -> None:
        self.folder, self.trials, self.seed = folder, trials, seed
        self.journal = folder / "out" / "study.journal"
        self.rng, self.mark = random.Random(seed), secrets.token_hex(8)
        self.blows: Counter[str] = Counter()
        # Every result that the journal has ever shown.
        self.seen: dict[str, float | None] = {}
        self.errors: list[int] = []
        (folder / "train.py").write_text(SCRIPT)
        self.copies = [self.start() for _ in range(COPIES)]

    def start(self) -> subprocess.Popen:
        words = [sys.executable, "-m", "lc_pruners.cli", "tune", "--metric=val_loss", "--out=out"]
        words += ["--param=x=0.0..1.0", "--param=y=0.0..1.0", f"--trials={self.trials}"]
        words += [f"--workers={WORKERS}", f"--max-step={EPOCHS}", f"--seed={self.seed}"]
        words += ["--grace=1", "--", sys.executable, "-S", "train.py", "{x}", "{y}", "{dir}"]
        with (self.folder / "printed").open("a") as log:
            env = os.environ | {MARK: self.mark, "OMP_NUM_THREADS": "1"}
            return subprocess.Popen(words, cwd=self.folder, env=env, stdout=log, stderr=log)

    def run(self) -> None:
        blows = [self.kill_script, self.tear, self.kill_copy, self.kill_guard, self.kill_all]
        while not all(copy.poll() == 0 for copy in self.copies):
            time.sleep(self.rng.expovariate(1 / INTERVAL))
            if self.journal.exists():
                self.look()
                self.rng.choices(blows, weights=[10, 5, 2, 1, 1])[0]()
            for index, copy in enumerate(self.copies):
                if copy.poll():
                    if copy.returncode == 1:
                        self.errors.append(copy.pid)
                    self.copies[index] = self.start()

    def look(self) -> None:
        with suppress(ValueError):  # Nothing has reported yet.
            for curve in read_curves(self.journal):
                if curve.status == "finished":
                    self.seen[curve.name] = curve.objective

    def processes(self, word: str = "") -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ours = process.environ().get(MARK) == self.mark
                if is_ours and (not word or any(w.endswith(word) for w in process.cmdline()[:3])):
                    found.append(process)
        return found

    def signal_one(self, name: str, processes: list, numbers: list[int]) -> None:
        if processes:
            with suppress(psutil.Error):
                self.rng.choice(processes).send_signal(self.rng.choice(numbers))
                self.blows[name] += 1

    def kill_script(self) -> None:
        self.signal_one("scripts", self.processes("train.py"), [signal.SIGKILL, signal.SIGTERM])

    def kill_guard(self) -> None:
        self.signal_one("guards", self.processes("guard.py"), [signal.SIGKILL])

    def kill_copy(self) -> None:
        running = [copy for copy in self.copies if copy.poll() is None]
        self.signal_one("pairs of workers", running, [signal.SIGKILL, signal.SIGTERM])

    def kill_all(self) -> None:
        """As when a node dies: nothing is left to clean up."""
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
        self.blows["whole jobs"] += 1

    def tear(self) -> None:
        """As a writer does whose disk is full."""
        with FileLock(self.journal.with_name("study.journal.lock"), patience=20):
            lines = self.journal.read_bytes().splitlines()
            if lines:
                line = self.rng.choice(lines)
                with self.journal.open("ab") as file:
                    file.write(line[: self.rng.randrange(len(line))])
                self.blows["torn lines"] += 1


def check(soak: Soak) -> dict[str, bool]:
    # Once more, undisturbed, since the last blows may have hit the last trials or the answer.
    is_clean = soak.start().wait() == 0
    storage = JournalStorage(JournalFileBackend(str(soak.journal)))
    study = optuna.load_study(study_name="out", storage=storage)
    counted = Snapshot(study.trials, study.user_attrs, 1.0).counted
    finished = {str(t.number): t for t in counted if t.state.name == "COMPLETE"}
    events = [line.split() for line in (soak.folder / "events").read_text().splitlines()]
    latest_start = {folder: float(at) for event, folder, at in events if event == "start"}
    ends = Counter(folder for event, folder, _ in events if event == "end")
    answer = re.findall(r"Use trial (\d+)", (soak.folder / "printed").read_text())[-1]
    best = min(counted, key=lambda trial: true_curve(trial.params)[-1])

    print("Blows:", ", ".join(f"{count} {name}" for name, count in soak.blows.most_common()))
    print("Trials:", dict(Counter(trial.state.name for trial in counted)))
    print("Runs that were interrupted and carried on:", len(study.trials) - len(counted))
    print("Scripts that were started again between their exit and its record:", _twice(ends))
    n_missing = sum(EPOCHS - len(trial.intermediate_values) for trial in finished.values())
    print("Reports that finished curves lack:", n_missing)
    print(f"The answer is trial {answer}; the best values of any trial are trial {best.number}'s.")
    return {
        "no command ended with an error": is_clean and not soak.errors,
        "the study has the trials asked for": len(counted) == soak.trials,
        "each has a folder of its own": len(set(map(_folder, counted))) == len(counted),
        "no finished trial was lost": all(
            name in finished and finished[name].value == value for name, value in soak.seen.items()
        ),
        "no trial ran after its end": all(
            latest_start[_folder(trial)] < trial.datetime_complete.timestamp() for trial in counted
        ),
        "every result is true": all(map(_has_true_result, finished.values())),
        "no process is left": not soak.processes(),
        "the answer is the best trial": int(answer) == study.best_trial.number,
    }


def _folder(trial: FrozenTrial) -> str:
    return Path(trial.user_attrs["dir"]).name


def _twice(ends: Counter[str]) -> int:
    return sum(count > 1 for count in ends.values())


def _has_true_result(trial: FrozenTrial) -> bool:
    return abs(trial.values[0] - true_curve(trial.params)[-1]) < 1e-7


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="an empty folder in which to keep the search")
    args = parser.parse_args()
    with TemporaryDirectory() as temporary:
        began = time.monotonic()
        soak = Soak((args.folder or Path(temporary)).resolve(), args.trials, args.seed)
        try:
            soak.run()
            checks = check(soak)
        finally:
            soak.kill_all()
    for name, holds in checks.items():
        print("ok    " if holds else "FAILED", name)
    print(f"It took {time.monotonic() - began:.0f} s.")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
