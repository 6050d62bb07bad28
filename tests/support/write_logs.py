"""Writes MLflow's and W&B's logs with the real libraries, in a process that reports to no one.

python write_logs.py {mlflow,wandb} FOLDER
"""

import math
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

# Both libraries read these on import.
OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_SILENT": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
}


def write_logs(library, folder):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("WANDB_", "MLFLOW_"))}
    subprocess.run([sys.executable, __file__, library, folder], env=inherited, check=True)
    return folder


def write_mlflow(folder):
    import mlflow
    import optuna
    from sqlalchemy import Engine, event

    # MLflow makes its tables by a long chain of migrations, each of which would wait for the disk.
    event.listen(Engine, "connect", lambda link, _: link.execute("PRAGMA synchronous = OFF"))

    def log(values, first=0):
        for step, value in enumerate(values, first):
            mlflow.log_metrics({"val/loss": value, "train/loss": 9.0}, step=step)

    for place, uri in (("files", "mlruns"), ("sql", "sqlite:///mlflow.db")):
        (folder / place).mkdir()
        os.chdir(folder / place)
        mlflow.set_tracking_uri(uri)
        mlflow.set_experiment("search")
        with mlflow.start_run(run_name="parent"):
            log([7.0, 7.0])
            with mlflow.start_run(run_name="whole", nested=True):
                mlflow.log_params({"lr": 1e-5, "opt/name": "adam", "bias": True, "clip": None})
                log([3.0, 2.0, 1.0])
                mlflow.log_metric("test_score", 0.5)
                mlflow.log_text("step,a\n1,2\n", "metrics.csv")
            with suppress(MemoryError), mlflow.start_run(run_name="diverged", nested=True):
                log([math.nan, math.inf, -math.inf])
                raise MemoryError
        with mlflow.start_run(run_name="resumed") as resumed:
            log([5.0, 8.0, 8.0])
        with mlflow.start_run(resumed.info.run_id):
            log([4.0, 3.0, 2.0], first=1)
        with mlflow.start_run(run_name="deleted") as deleted:
            log([0.0, 0.0])
        mlflow.delete_run(deleted.info.run_id)
        mlflow.start_run(run_name="killed")
        log([6.0])
        mlflow.end_run("KILLED")

        other = mlflow.set_experiment("stepless")
        client = mlflow.MlflowClient()
        for _ in range(2):
            run = client.create_run(other.experiment_id, run_name="twin").info.run_id
            for time, value in enumerate([0.5, 0.7, 0.6]):
                client.log_metric(run, "score", value, timestamp=1000 + time)

        mlflow.set_experiment("pruned")
        for values in ([3.0, 2.0, 1.0], [4.0, 3.5], [5.0]):
            with suppress(optuna.TrialPruned), mlflow.start_run():
                log(values)
                if len(values) < 3:
                    raise optuna.TrialPruned

        mlflow.set_experiment("boosting")
        boost(mlflow)


def boost(mlflow):
    """Both libraries overfit at once, and stop three rounds after their best."""
    import lightgbm
    import numpy as np
    import xgboost

    x, y = np.random.default_rng(0).random((2, 200, 1))
    quiet = {"log_models": False, "log_datasets": False, "silent": True}
    mlflow.xgboost.autolog(importance_types=[], **quiet)
    with mlflow.start_run(run_name="xgboost"):
        train, valid = xgboost.DMatrix(x[:100], y[:100]), xgboost.DMatrix(x[100:], y[100:])
        evals = [(valid, "valid")]
        xgboost.train({"nthread": 1}, train, 50, evals=evals, early_stopping_rounds=3)
    mlflow.lightgbm.autolog(**quiet)
    with mlflow.start_run(run_name="lightgbm"):
        train, valid = (lightgbm.Dataset(x[p], y[p, 0]) for p in (slice(100), slice(100, None)))
        params = {"metric": "rmse", "num_threads": 1, "verbose": -1, "learning_rate": 0.5}
        lightgbm.train(
            params, train, 50, [valid], ["valid"], callbacks=[lightgbm.early_stopping(3)]
        )


def write_wandb(folder):
    import optuna
    import wandb

    settings = wandb.Settings(
        x_disable_stats=True, x_disable_meta=True, x_disable_machine_info=True, disable_git=True
    )

    def start(project="search", **options):
        return wandb.init(dir=folder, project=project, mode="offline", settings=settings, **options)

    def log(run, values, first=0):
        for epoch, value in enumerate(values, first):
            run.log({"train_loss": 9.0})
            run.log({"val": {"loss": value}, "epoch": epoch})

    # A config that is longer than a block of the file.
    config = {"lr": 0.1, "opt": {"name": "adam"}, "notes": "x" * 70_000}
    with start(name="whole", group="grid", config=config) as run:
        run.config.update({"depth": 2})
        run.log({"table": wandb.Table(["a"], [[1]])})
        log(run, [3.0, 2.0, 1.0])
    with suppress(MemoryError), start(name="diverged", group="grid") as run:
        log(run, [math.nan, math.inf])
        raise MemoryError
    with start(name="resumed", id="again") as run:
        log(run, [5.0, 8.0, 8.0])
    # The name of a run's folder tells only the second in which it began.
    (earlier,) = folder.glob("wandb/*-again")
    earlier.rename(earlier.with_name("offline-run-20200101_000000-again"))
    with start(id="again", resume="allow") as run:
        log(run, [4.0, 3.0, 2.0], first=1)
    for length, error in ((3, None), (2, optuna.TrialPruned), (2, KeyError), (1, None)):
        with suppress(optuna.TrialPruned, KeyError), start("axes") as run:
            run.define_metric("val/*", step_metric="tokens")
            for k in range(1, length + 1):
                run.log({"train_loss": 9.0, "tokens": 1.5 * k, "hours": 7 * k})
                run.log({"val/loss": 1 / k})
            if error:
                raise error
            if length == 1:
                run.finish(exit_code=1)
    with start("long", name="long") as run:
        run.define_metric("score", summary="max")
        for step in range(600):
            run.log({"score": step / 2, "other": 1}, step=10 * step)


if __name__ == "__main__":
    target = Path(sys.argv[2]).resolve()
    os.environ.update(OFFLINE)
    os.environ.update(
        {f"WANDB_{kind}_DIR": str(target / ".home") for kind in ("CONFIG", "CACHE", "DATA")}
    )
    {"mlflow": write_mlflow, "wandb": write_wandb}[sys.argv[1]](target)
