"""Each worker's own GPUs and port."""

from __future__ import annotations

import os
import re
import socket
import subprocess
import threading

VISIBLE = "CUDA_VISIBLE_DEVICES"


def own_gpus(wanted: str) -> list[str]:
    """What CUDA calls the GPUs of `--gpus`, whose numbers count those that this job was given."""
    names = _names(wanted)
    if VISIBLE not in os.environ:
        return _installed_gpus() if names == ["all"] else names
    visible = [name for name in _names(os.environ[VISIBLE]) if name != "-1"]
    if names == ["all"] and visible:
        return visible
    if all(name.isdigit() and int(name) < len(visible) for name in names):
        return [visible[int(name)] for name in names]
    if set(names) <= set(visible):
        return names
    raise ValueError(
        f"--gpus {wanted} counts this job's own GPUs from 0, and it has {len(visible)} "
        f"({VISIBLE}={os.environ[VISIBLE]})."
    )


def share_out(gpus: list[str], workers: int | None) -> list[list[str]]:
    """An equal share for each worker. Where there are more workers than GPUs, they take turns.

    >>> share_out(["4", "5", "6", "7"], 2), share_out(["4", "5"], 3)
    ([['4', '5'], ['6', '7']], [['4'], ['5'], ['4']])
    """
    if not gpus:
        return [[] for _ in range(workers or 1)]
    workers = workers or len(gpus)
    if workers > len(gpus):
        return [[gpus[worker % len(gpus)]] for worker in range(workers)]
    size = len(gpus) // workers
    return [gpus[worker * size : (worker + 1) * size] for worker in range(workers)]


def variables(gpus: list[str], port: int) -> dict[str, str]:
    # torchrun ignores MASTER_PORT, and reads its options from variables that begin with PET_.
    found = {"MASTER_PORT": str(port), "PET_MASTER_PORT": str(port)}
    if gpus:
        found[VISIBLE] = ",".join(gpus)
    return found


class Ports:
    """Gives out ports that are free, and that no other worker is about to use."""

    def __init__(self) -> None:
        self._latest: dict[int, int] = {}
        self._lock = threading.Lock()

    def take(self, worker: int) -> int:
        with self._lock:
            port = free_port()
            while port in self._latest.values():
                port = free_port()
            self._latest[worker] = port
            return port


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _names(text: str) -> list[str]:
    return re.findall(r"[^,\s]+", text)


def _installed_gpus() -> list[str]:
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        return subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()
    except (OSError, subprocess.CalledProcessError) as error:
        raise ValueError(f"--gpus all found no GPU: {error}") from None
