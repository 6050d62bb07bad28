"""Tune with Ray Tune, with each trial on several workers of Ray Train.

Needs: pip install "lc-pruners[ray]" torch

Without GPUs, the workers train on the CPU. Ray's `TuneReportCallback` is not used: under it a stop
kills the trial, and the workers' resources stay reserved unless Ray's dashboard is running. Here
the workers are told after each epoch whether to go on, and so end as they would after the last.
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor, wait

import ray
import torch
from ray import train, tune
from ray.train.torch import TorchTrainer, get_device, prepare_model
from ray.tune.search import BasicVariantGenerator
from ray.util.queue import Queue
from sklearn.datasets import load_digits
from torch import nn

from lc_pruners import RolloutScheduler

EPOCHS, WORKERS = 15, 2
# A trial only passes messages, but must ask for something. Ray Train reserves what workers need.
TRIAL_RESOURCES = {"cpu": 0, "memory": 2**20}
images, labels = load_digits(return_X_y=True)


def train_on_each_worker(config):
    rank, device = train.get_context().get_world_rank(), get_device()
    x, y = torch.tensor(images / 16).float().to(device), torch.tensor(labels).to(device)
    x_train, y_train = x[rank:960:WORKERS], y[rank:960:WORKERS]
    torch.manual_seed(0)
    width = config["width"]
    model = prepare_model(nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 10)))
    optimizer = torch.optim.Adam(model.parameters(), lr=config["lr"])
    while config["go_on"].get():
        for batch in torch.randperm(len(x_train)).split(120):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x_train[batch]), y_train[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            loss = nn.functional.cross_entropy(model(x[960:]), y[960:]).item()
        if rank == 0:
            config["reports"].put({"loss": loss})


class Trial(tune.Trainable):
    """Tune calls `step` for each epoch, and `cleanup` when the trial ends or is stopped."""

    def setup(self, config, folder):
        self.go_on = Queue(actor_options={"num_cpus": 0})
        self.reports = Queue(actor_options={"num_cpus": 0})
        trainer = TorchTrainer(
            train_on_each_worker,
            train_loop_config=config | {"go_on": self.go_on, "reports": self.reports},
            scaling_config=train.ScalingConfig(
                num_workers=WORKERS, use_gpu=ray.cluster_resources().get("GPU", 0) >= WORKERS
            ),
            run_config=train.RunConfig(name=f"train-{self.trial_id}", storage_path=folder),
        )
        self.training = ThreadPoolExecutor(1).submit(trainer.fit)
        # If the workers fail, `step` must not wait for their report.
        self.training.add_done_callback(lambda _: self.reports.put(None))

    def step(self):
        self.go_on.put_nowait_batch([True] * WORKERS)
        report = self.reports.get()
        if report is None:
            raise RuntimeError("The workers ended with no report.") from self.training.exception()
        return report

    def cleanup(self):
        self.go_on.put_nowait_batch([False] * WORKERS)
        wait([self.training])


def main(n_trials=10, first=()):
    """`first` holds configurations to try before the random ones."""
    # It also ends each trial after this many epochs.
    scheduler = RolloutScheduler(max_t=EPOCHS)
    with tempfile.TemporaryDirectory() as folder:
        results = tune.Tuner(
            tune.with_resources(tune.with_parameters(Trial, folder=folder), TRIAL_RESOURCES),
            param_space={"lr": tune.loguniform(1e-4, 0.1), "width": tune.lograndint(8, 128)},
            tune_config=tune.TuneConfig(
                metric="loss",
                mode="min",
                scheduler=scheduler,
                # Tune does not see what the workers take, so say how many trials fit at once.
                search_alg=BasicVariantGenerator(list(first), max_concurrent=1),
                num_samples=n_trials,
            ),
            run_config=tune.RunConfig(
                storage_path=folder,
                # Saving checkpoints is for the workers, through `train.report`.
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        ).fit()

    best = results.get_best_result()
    print(scheduler.summary())
    print(f"Best: {best.metrics['loss']:.4f} with {best.config}")
    return results


if __name__ == "__main__":
    # Remove this line to use a cluster that is already running.
    ray.init(address="local", include_dashboard=False)
    main()
