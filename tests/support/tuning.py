"""Small Ray Tune experiments. Trainables are made in functions, so that Ray pickles them whole."""

import math

from ray import tune
from ray.tune.experiment import Trial

STEPS = 30
# How bad each trial is. The best is neither first nor last.
XS = [(7 * n + 10) % 24 / 24 for n in range(24)]


def loss_function():
    def loss(x, step):
        level = 0.2 + 0.8 * x
        noise = 0.002 * math.sin(1000 * x + 37 * step * step)
        return level + (1.5 - level) * math.exp(-step / 6) + noise

    return loss


def function_trainable(steps=STEPS):
    loss = loss_function()

    def train(config):
        for step in range(1, steps + 1):
            tune.report({"loss": loss(config["x"], step)})

    return train


def class_trainable(done_at=None):
    loss = loss_function()

    class Model(tune.Trainable):
        def step(self):
            step = self.iteration + 1
            return {"loss": loss(self.config["x"], step), "done": step == done_at}

        def save_checkpoint(self, folder):
            return {"iteration": self.iteration}

        def load_checkpoint(self, checkpoint):
            assert checkpoint == {"iteration": self.iteration}

        def reset_config(self, config):
            return True

    return Model


def tuner(folder, trainable, scheduler, space=None, *, workers=1, run=None, **config):
    """Minimises "loss", over `XS` unless a space is given."""
    config = {"metric": "loss", "mode": "min", "reuse_actors": True} | config
    return tune.Tuner(
        trainable,
        param_space=space or {"x": tune.grid_search(XS)},
        tune_config=tune.TuneConfig(scheduler=scheduler, max_concurrent_trials=workers, **config),
        run_config=tune.RunConfig(name="search", storage_path=str(folder), verbose=0, **run or {}),
    )


def spent(results, steps=STEPS):
    """The share of all possible iterations that were run."""
    return sum(r.metrics["training_iteration"] for r in results) / (steps * len(results))


def runs(adapter):
    """What a scheduler or searcher knows of each trial, in the order in which they began."""
    return sorted(adapter._feed.ledger.runs.values(), key=lambda run: run.number)


def new_trial(x, trial_id=None):
    """One of Ray's own trial objects, for calling the hooks without a node."""
    return Trial("train", config={"x": x}, trial_id=trial_id, stub=True)


def report(scheduler, trial, step, value, last=False, **more):
    """Give the scheduler one result, as Tune does, and say whether the trial goes on."""
    if step == 1:
        scheduler.on_trial_add(None, trial)
    result = trial.run_metadata.last_result = {"training_iteration": step, "loss": value} | more
    if scheduler.on_trial_result(None, trial, result) == scheduler.STOP or last:
        scheduler.on_trial_complete(None, trial, result)
        return False
    return True


def feed(scheduler, trial, values=None):
    """Run a trial through the hooks until it is stopped or ends."""
    if values is None:
        values = [loss_function()(trial.config["x"], step) for step in range(1, STEPS + 1)]
    for step, value in enumerate(values, 1):
        if not report(scheduler, trial, step, value, last=step == len(values)):
            break
    return trial
