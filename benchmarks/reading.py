"""Time and memory of `read_curves` as sources grow, beside the usual way to read each.

    python benchmarks/reading.py [--largest 10000000] [--formats long,wide,...]

Each reading runs in a new process. Times are CPU seconds, and memory is the growth of the peak
resident set; neither counts imports. Linux only. It needs 2 GB of disk.
"""

import argparse
import json
import multiprocessing
import os
import re
import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import optuna
import pandas as pd
from optuna.storages.journal import JournalFileBackend, JournalStorage
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboardX import SummaryWriter

from lc_pruners import read_curves
from lc_pruners.readers.wandb_folder import CHUNK, MAGIC

# MLflow and W&B read these on import, and then contact no one.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true", WANDB_MODE="offline", WANDB_ERROR_REPORTING="false"
)
import wandb
from mlflow import MlflowClient

STEPS = 1000
# The peers that take minutes on more reports than this.
LARGEST_FOR_PEER = {"ray": 1_000_000} | dict.fromkeys(
    ["sqlite", "journal", "tensorboard", "mlflow"], 100_000
)
VALUES = [round(value, 6) for value in np.random.default_rng(0).random(STEPS).tolist()]


def lines(template: str, runs: int) -> Iterator[str]:
    """Each run's reports, a line apiece; RUN, STEP and VALUE in the template are filled in."""
    filled = (
        template.replace("STEP", str(step)).replace("VALUE", str(value)) + "\n"
        for step, value in enumerate(VALUES, 1)
    )
    block = "".join(filled)
    return (block.replace("RUN", str(run)) for run in range(runs))


def write_long(path: Path, runs: int) -> None:
    with path.open("w") as file:
        file.write("trial,step,value,params_lr,params_depth\n")
        file.writelines(lines("RUN,STEP,VALUE,0.0RUN,RUN", runs))


def write_wide(path: Path, runs: int) -> None:
    with path.open("w") as file:
        file.write("step," + ",".join(f"run-{run}" for run in range(runs)) + "\n")
        file.writelines(f"{step}{f',{value}' * runs}\n" for step, value in enumerate(VALUES))


def write_lightning(path: Path, runs: int) -> None:
    for run, block in enumerate(lines("STEP,STEP0,VALUE", runs)):
        folder = path / f"version_{run}"
        folder.mkdir(parents=True)
        (folder / "metrics.csv").write_text("epoch,step,value\n" + block)
        (folder / "hparams.yaml").write_text(f"lr: 0.0{run}\n")


def write_ray(path: Path, runs: int) -> None:
    template = (
        '{"value": VALUE, "timestamp": 1700000000, "done": false, "training_iteration": STEP, '
        '"trial_id": "t_RUN", "time_total_s": STEP.5, "config": {"lr": 0.0RUN}}'
    )
    for run, block in enumerate(lines(template, runs)):
        folder = path / f"train_{run}"
        folder.mkdir(parents=True)
        (folder / "result.json").write_text(block)
        (folder / "params.json").write_text("{}")


def add_one_run(database: sqlite3.Connection) -> None:
    database.execute("CREATE TEMP TABLE one (step, value)")
    database.executemany("INSERT INTO one VALUES (?, ?)", enumerate(VALUES))


def write_sqlite(path: Path, runs: int) -> None:
    optuna.create_study(storage=f"sqlite:///{path}", study_name="s")
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany(
            "INSERT INTO trials (number, study_id, state) VALUES (?, 1, 'PRUNED')", zip(range(runs))
        )
        add_one_run(database)
        database.execute(
            "INSERT INTO trial_intermediate_values "
            "SELECT NULL, trial_id, step, value, 'FINITE' FROM trials CROSS JOIN one"
        )


def write_journal(path: Path, runs: int) -> None:
    optuna.create_study(storage=JournalStorage(JournalFileBackend(str(path))), study_name="s")
    create = json.dumps({"op_code": 4, "worker_id": "w", "study_id": 0, "datetime_start": None})
    report = '{"op_code":7,"worker_id":"w","trial_id":RUN,"step":STEP,"intermediate_value":VALUE}'
    with path.open("a") as file:
        file.writelines(f"{create}\n{block}" for block in lines(report, runs))


def write_tensorboard(path: Path, runs: int) -> None:
    with SummaryWriter(str(path / "0")) as writer:
        for step, value in enumerate(VALUES):
            writer.add_scalar("value", value, step)
    for run in range(1, runs):
        shutil.copytree(path / "0", path / str(run))


def write_mlruns(path: Path, runs: int) -> None:
    for run, block in enumerate(lines("1700000000000 VALUE STEP", runs)):
        folder = path / "1" / f"{run:032x}"
        (folder / "metrics").mkdir(parents=True)
        (folder / "metrics" / "value").write_text(block)
        (folder / "meta.yaml").write_text(f"status: 3\nstart_time: {run}\n")


def write_mlflow(path: Path, runs: int) -> None:
    MlflowClient(f"sqlite:///{path}")
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany(
            "INSERT INTO runs "
            "(run_uuid, experiment_id, user_id, status, lifecycle_stage, start_time) "
            "VALUES (?, 0, '', 'FINISHED', 'active', 1)",
            ([f"{run:032x}"] for run in range(runs)),
        )
        add_one_run(database)
        database.execute(
            "INSERT INTO metrics (key, value, timestamp, step, run_uuid) "
            "SELECT 'value', value, step, step, run_uuid FROM runs CROSS JOIN one"
        )


def write_transformers(path: Path, runs: int) -> None:
    log = [{"epoch": n / 100, "step": n, "value": value} for n, value in enumerate(VALUES, 1)]
    text = json.dumps({"log_history": log}, indent=2)
    for run in range(runs):
        (path / str(run)).mkdir(parents=True)
        (path / str(run) / "trainer_state.json").write_text(text)


def write_wandb(path: Path, runs: int) -> None:
    settings = wandb.Settings(x_disable_stats=True, x_disable_meta=True, silent=True)
    with TemporaryDirectory() as folder:
        with wandb.init(dir=folder, id="original", mode="offline", settings=settings) as run:
            for value in VALUES:
                run.log({"value": value})
        wandb.teardown()
        content = Path(folder, "wandb/latest-run/run-original.wandb").read_bytes()
    # Each copy needs an id of its own, in the record that names the run, and so a new checksum.
    end = len(MAGIC)
    while True:
        start, end = end, end + CHUNK.size + CHUNK.unpack_from(content, end)[1]
        if wandb.proto.wandb_internal_pb2.Record.FromString(content[start + 7 : end]).run.run_id:
            break
    for number in range(runs):
        chunk = content[start + 4 : end].replace(b"original", b"%08d" % number)
        checksum = zlib.crc32(chunk[2:]).to_bytes(4, "little")
        (path / str(number)).mkdir(parents=True)
        (path / f"{number}/run.wandb").write_bytes(
            content[:start] + checksum + chunk + content[end:]
        )


def ours(path: Path) -> int:
    return sum(map(len, read_curves(path, metric="value")))


def pandas_long(path: Path) -> int:
    return sum(map(len, [run.value.to_numpy() for _, run in pd.read_csv(path).groupby("trial")]))


def pandas_wide(path: Path) -> int:
    columns = pd.read_csv(path, index_col="step").items()
    return sum(map(len, [column.dropna().to_numpy() for _, column in columns]))


def pandas_lightning(path: Path) -> int:
    return sum(map(len, [pd.read_csv(log).value.dropna() for log in path.glob("*/metrics.csv")]))


def pandas_ray(path: Path) -> int:
    logs = path.glob("*/result.json")
    return sum(map(len, [pd.read_json(log, lines=True).value.to_numpy(copy=True) for log in logs]))


def accumulator(path: Path) -> int:
    logs = (EventAccumulator(str(run), {"scalars": 0}).Reload() for run in path.iterdir())
    return sum(len(log.Scalars("value")) for log in logs)


def mlflow_client(path: Path) -> int:
    client = MlflowClient(f"sqlite:///{path}")
    runs = client.search_runs(["0"])
    return sum(len(client.get_metric_history(run.info.run_id, "value")) for run in runs)


def optuna_loader(path: Path) -> int:
    journal = path.name == "journal"
    storage = JournalStorage(JournalFileBackend(str(path))) if journal else f"sqlite:///{path}"
    trials = optuna.load_study(study_name="s", storage=storage).get_trials(deepcopy=False)
    return sum(len(trial.intermediate_values) for trial in trials)


FORMATS = {
    "long": (write_long, pandas_long),
    "wide": (write_wide, pandas_wide),
    "lightning": (write_lightning, pandas_lightning),
    "ray": (write_ray, pandas_ray),
    "sqlite": (write_sqlite, optuna_loader),
    "journal": (write_journal, optuna_loader),
    "tensorboard": (write_tensorboard, accumulator),
    "mlruns": (write_mlruns, None),
    "mlflow": (write_mlflow, mlflow_client),
    "transformers": (write_transformers, None),
    "wandb": (write_wandb, None),
}


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(read, path: Path, reports: int) -> str:
    memory, start = peak_megabytes(), time.process_time()
    if read(path) != reports:
        raise RuntimeError(f"{read.__name__} lost reports")
    return f"{time.process_time() - start:.2f} s, {peak_megabytes() - memory:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--largest", type=int, default=10_000_000, help="reports")
    parser.add_argument("--formats", default=",".join(FORMATS))
    args = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print("| Source | Reports | read_curves | Peer |\n|---|---|---|---|")
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name in args.formats.split(","):
            write, peer = FORMATS[name]
            for reports in (args.largest // 100, args.largest // 10, args.largest):
                with TemporaryDirectory() as folder:
                    path = Path(folder, name)
                    pool.apply(write, (path, reports // STEPS))
                    cells = [pool.apply(measure, (ours, path, reports)), "not run"]
                    if peer and reports <= LARGEST_FOR_PEER.get(name, reports):
                        cells[1] = pool.apply(measure, (peer, path, reports))
                print(f"| {name} | {reports:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
