"""Keeps Ray on 127.0.0.1, in this process and in every process that a test starts."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest


def _confine_ray_to_loopback():
    """Ray reads these settings on import, so they are made before any test module is collected.

    By default a node finds its own address by way of a public DNS server, and asks cloud metadata
    addresses where it runs, even with usage statistics off, unless HOME holds a bootstrap file.
    """
    if "ray" in sys.modules:
        raise pytest.UsageError("A plugin imported Ray before it could be confined to loopback.")
    home = Path(tempfile.mkdtemp(prefix="lc-pruners-home-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    # Other tools, such as pip and matplotlib, still find their settings and caches.
    os.environ.setdefault("XDG_CONFIG_HOME", str(Path.home() / ".config"))
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    os.environ.update(
        HOME=str(home), RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"
    )


_confine_ray_to_loopback()


@pytest.fixture(scope="session")
def ray_node():
    """One local Ray node for the whole run; gives its address.

    A child process joins it if RAY_ADDRESS is set to that. Its four CPUs are only slots for trials.
    """
    ray = pytest.importorskip("ray")
    context = ray.init(
        address="local",
        include_dashboard=False,
        num_cpus=4,
        num_gpus=0,
        object_store_memory=100 * 2**20,
        log_to_driver=False,
    )
    yield context.address_info["gcs_address"]
    ray.shutdown()
