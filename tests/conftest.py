"""The servers that tests start: a Ray node and PostgreSQL, both on 127.0.0.1 alone."""

import atexit
import os
import shutil
import socket
import subprocess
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
# Processes that the tests start import the helpers too.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parent / "support"), os.environ.get("PYTHONPATH")])
)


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


@pytest.fixture(scope="module")
def postgresql():
    """The URL of a PostgreSQL server of our own, on loopback."""
    pytest.importorskip("psycopg2")
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if initdb is None:
        pytest.skip("PostgreSQL's server is not installed (Debian: apt-get install postgresql)")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        options = ["--auth=trust", "--username=optuna", "--no-sync", "--no-locale", "-E", "UTF8"]
        subprocess.run([initdb, *options, folder], user=user, cwd=folder, check=True)
        programs = Path(initdb).resolve().parent
        control = [programs / "pg_ctl", "--pgdata", folder, "--wait", "--timeout=600"]
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F"
        subprocess.run([*control, "-o", options, "start"], user=user, cwd=folder, check=True)
        yield f"postgresql+psycopg2://optuna@127.0.0.1:{port}/postgres"
        subprocess.run([*control, "stop"], user=user, cwd=folder, check=True)


def pytest_collection_modifyitems(items):
    """Whatever starts a server, or runs from end to end, is slow."""
    for item in items:
        servers = {"ray_node", "postgresql"} & set(getattr(item, "fixturenames", ()))
        if servers or item.path.parent.name == "e2e":
            item.add_marker(pytest.mark.slow)
