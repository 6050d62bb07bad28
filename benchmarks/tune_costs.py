"""How soon a stop by `lc-pruners tune` takes effect, and what reading much output costs.

    python benchmarks/tune_costs.py [--megabytes 1000]

The output's time is beside that of `cat`, which copies the same from a terminal into a file. Memory
is the command's peak resident set. Linux only.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
import tty
from pathlib import Path
from tempfile import TemporaryDirectory

TUNE = [sys.executable, "-m", "lc_pruners.cli", "tune", "--metric=val_loss", "--param=x=0.0..1.0"]
# It reports every 1.5 seconds, so a later signal would be charged to the wrong report. A stop says
# at which report it was decided, and that is checked.
STOPPED = """
import signal, sys, time

def note(*_):
    print(epoch, time.time() - printed, file=open(sys.argv[2] + "/delay", "w"))
    sys.exit()

signal.signal(signal.SIGTERM, note)
for epoch in range(1, 11):
    printed = time.time()
    print(f"epoch {epoch} val_loss={float(sys.argv[1]) + 1 / epoch}")
    time.sleep(1.5)
"""
# Ten reports, with this line between them.
CHATTY = """
import sys

block = (sys.argv[2] + "\\n").encode() * 1000
for epoch in range(1, 11):
    for _ in range(int(float(sys.argv[1]) * 1e5 / len(block))):
        sys.stdout.buffer.write(block)
    sys.stdout.buffer.write(f"epoch {epoch} val_loss={1 / epoch}\\n".encode())
"""
LINES = {
    "lines without the metric's name": "INFO loaded shard 17 of 4096, 0.53 s, grad_norm 1.25",
    "lines with a training loss": "iter 1500: loss 2.1044, time 31.20ms, mfu 4.10%, grad_norm 1.25",
}


def stop_delays(folder: Path) -> list[float]:
    (folder / "train.py").write_text(STOPPED)
    guesses = [f"--guess=x={x}" for x in (0.0, 0.03, *(0.99 - 0.01 * n for n in range(12)))]
    words = [*TUNE, *guesses, f"--trials={len(guesses)}", "--max-step=10", "--workers=2", "--"]
    words += [sys.executable, "-S", "train.py", "{x}", "{dir}"]
    out = subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True).stdout
    delays = []
    for path in folder.glob("*/trial-*/delay"):
        epoch, delay = path.read_text().split()
        number = path.parent.name.removeprefix("trial-")
        [line] = [line for line in out.splitlines() if line.startswith(f"Trial {number} ")]
        assert f"Stopped at epoch {epoch} " in line, line
        delays.append(float(delay))
    return delays


def measured(words: list[str], folder: Path) -> tuple[float, float]:
    """Seconds and megabytes."""
    began = time.monotonic()
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - began, usage.ru_maxrss / 1000


def copied(words: list[str], folder: Path) -> float:
    output, terminal = os.openpty()
    tty.setraw(terminal)
    began = time.monotonic()
    with (folder / "copy").open("wb") as file:
        cat = subprocess.Popen(["cat"], stdin=output, stdout=file, stderr=subprocess.DEVNULL)
        subprocess.run(words, cwd=folder, stdout=terminal, check=True)
        os.close(terminal)
        cat.wait()
    os.close(output)
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=float, default=1000)
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        delays = stop_delays(Path(folder))
    print(
        f"From a report to SIGTERM, in {len(delays)} stops: "
        f"median {statistics.median(delays):.2f} s, longest {max(delays):.2f} s"
    )
    for name, line in LINES.items():
        for megabytes in (1, args.megabytes):
            with TemporaryDirectory() as temporary:
                folder = Path(temporary)
                (folder / "train.py").write_text(CHATTY)
                script = [sys.executable, "-S", "train.py", str(megabytes), line]
                words = [*TUNE, "--trials=1", "--max-step=10", "--", *script]
                seconds, memory = measured(words, folder)
                peer = copied(script, folder)
            print(
                f"{megabytes:g} MB of {name}: {seconds:.0f} s (cat: {peer:.0f} s), {memory:.0f} MB"
            )


if __name__ == "__main__":
    main()
