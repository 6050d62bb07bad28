"""A trial's processes. As a program, this ends them when its input closes, as at `kill -9`."""

import os
import select
import signal
import sys
import time
import tty
from collections.abc import Generator
from contextlib import ExitStack, suppress
from subprocess import DEVNULL, PIPE, Popen

import psutil

# Descendants that leave the process group, as under `timeout` or `torchrun`, still inherit this.
MARK = "LC_PRUNERS_TRIAL"
# A wide terminal that cannot redraw several lines, so that no report is wrapped, cut or repeated.
TERMINAL = {"PYTHONUNBUFFERED": "1", "TERM": "dumb", "COLUMNS": "250", "LINES": "50"}
Chunk = tuple[int, bytes]


def run(words: list[str], env: dict, log: os.PathLike, grace: float) -> Generator:
    """Yields output with its stream's number, ten times a second at least. It leaves no process."""
    with ExitStack() as stack, open(log, "wb", buffering=0) as file:
        # Programs in any language flush each line if they write to a terminal.
        (out, terminal), (err, pipe) = os.openpty(), os.pipe()
        for descriptor in (out, terminal, err, pipe):
            stack.callback(os.close, descriptor)
        tty.setraw(terminal)

        def read() -> list[Chunk]:
            ready = select.select([out, err], [], [], 0.1)[0]
            chunks = [(int(stream == err), os.read(stream, 2**16)) for stream in ready]
            file.writelines(chunk for _, chunk in chunks)
            return chunks

        env = os.environ | TERMINAL | env | {MARK: os.urandom(16).hex()}
        script = Popen(
            words, stdin=DEVNULL, stdout=terminal, stderr=pipe, env=env, start_new_session=True
        )
        watch = [sys.executable, __file__, str(script.pid), env[MARK], str(grace)]
        guard = Popen(watch, stdin=PIPE, start_new_session=True)
        try:
            while script.poll() is None:
                yield from read() or [(0, b"")]
            # What is still on its way fits in a few reads. A child left behind may print for ever.
            for _, chunks in zip(range(100), iter(read, []), strict=False):
                yield from chunks
        finally:
            guard.stdin.close()  # type: ignore[union-attr]
            while guard.poll() is None:
                read()
            script.poll()
    if script.returncode:
        raise ChildProcessError(f"the script exited with code {script.returncode}")


def _signal_all(group: int, mark: str, number: int) -> bool:
    """Whether any of the trial's processes was alive."""
    alive = False
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getpgid(process.pid) == group or process.environ().get(MARK) == mark:
                os.kill(process.pid, number)
                alive |= process.status() != psutil.STATUS_ZOMBIE
    return alive


if __name__ == "__main__":
    # A batch system signals every process of a job, and this one must be the last to go.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.stdin.read()
    began, number, grace = time.monotonic(), int(signal.SIGTERM), float(sys.argv[3])
    while _signal_all(int(sys.argv[1]), sys.argv[2], number):
        time.sleep(0.05)
        number = signal.SIGKILL if time.monotonic() > began + grace else 0
