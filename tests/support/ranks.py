"""Runs training in several processes on loopback, and counts the steps that each one makes."""

import os
import socket
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

# Seconds. A rank that is left waiting would wait for half an hour.
TIME_LIMIT = 420
LOOPBACK = {
    "CUDA_VISIBLE_DEVICES": "",
    "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
    # torch's store looks up the name of 127.0.0.1's IPv6 form. With this, no DNS server is asked.
    "RES_OPTIONS": "attempts:0",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
}


def run_python(*words, folder):
    """Its output. At the time limit it is killed, with all that it started."""
    log = folder / "output.log"
    with log.open("w") as output:
        process = psutil.Popen(
            [sys.executable, *map(str, words)],
            cwd=folder,
            env=os.environ | LOOPBACK,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        with suppress(psutil.TimeoutExpired):
            process.wait(TIME_LIMIT)
    finally:
        if process.poll() is None:
            for one in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    one.kill()
    assert process.wait() == 0, log.read_text()[-4000:]
    return log.read_text()


def torchrun(*words, folder):
    """Two ranks."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port
    return run_python("-m", "torch.distributed.run", *options, *words, folder=folder)


def log_steps(file):
    """From now on, each step of an optimiser in this process adds that optimiser's number."""
    from torch.optim.optimizer import register_optimizer_step_post_hook

    numbers = count()

    def log(optimizer, args, kwargs):
        if not hasattr(optimizer, "number_in_log"):
            optimizer.number_in_log = next(numbers)
        with open(file, "a") as lines:
            print(optimizer.number_in_log, file=lines)

    register_optimizer_step_post_hook(log)


def steps_in(file):
    """How many steps each optimiser made, in the order in which they began."""
    return list(Counter(Path(file).read_text().split()).values())
