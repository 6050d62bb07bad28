"""Tune a small neural network with Ray Tune. Needs: pip install "lc-pruners[ray]" """

import tempfile

import ray
from ray import tune
from ray.tune.search import BasicVariantGenerator
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from lc_pruners import RolloutScheduler

EPOCHS = 30


def train(config):
    images, labels = load_digits(return_X_y=True)
    x_train, x_valid, y_train, y_valid = train_test_split(images / 16, labels, random_state=0)
    model = MLPClassifier([config["width"]], learning_rate_init=config["lr"], random_state=0)
    for _ in range(EPOCHS):
        model.partial_fit(x_train, y_train, classes=range(10))
        tune.report({"loss": log_loss(y_valid, model.predict_proba(x_valid))})


def main(n_trials=40):
    # With max_t, three or more trials side by side are judged before any has finished.
    scheduler = RolloutScheduler(max_t=EPOCHS)
    with tempfile.TemporaryDirectory() as folder:
        results = tune.Tuner(
            train,
            param_space={"lr": tune.loguniform(1e-4, 0.1), "width": tune.lograndint(4, 128)},
            tune_config=tune.TuneConfig(
                metric="loss",
                mode="min",
                scheduler=scheduler,
                search_alg=BasicVariantGenerator(random_state=0, max_concurrent=2),
                num_samples=n_trials,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(storage_path=folder, verbose=0),
        ).fit()

    finished = [r for r in results if not r.error and not r.metrics["lc_pruners/stopped"]]
    best = min(finished, key=lambda result: result.metrics["loss"])
    print(scheduler.debug_string())
    print(f"Best: {best.metrics['loss']:.4f} with {best.config}")
    return results


if __name__ == "__main__":
    # Remove this line to use a cluster that is already running.
    ray.init(address="local", include_dashboard=False)
    main()
