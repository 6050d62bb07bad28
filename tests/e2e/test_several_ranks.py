"""Trials that train in two processes: a stop ends both, and the search goes on."""

import json
from importlib.metadata import distributions
from pathlib import Path

import pytest
from ranks import run_python, steps_in, torchrun

FOLDER = Path(__file__).parents[2] / "integrations"
# Each example's optimiser makes this many steps between reports, on each of two ranks.
STEPS_A_REPORT = 4

UNDER_TORCHRUN = """
import json, os, runpy, sys
from ranks import log_steps

log_steps(f"steps-{os.environ['RANK']}")
study = runpy.run_path(sys.argv[1])["main"](n_trials=10)
if study:
    trials = [
        (trial.state.name, len(trial.intermediate_values), "lc_pruners.stop" in trial.user_attrs)
        for trial in study.trials
    ]
    with open("trials.json", "w") as file:
        json.dump(trials, file)
"""


def skip_without(*packages):
    """By their metadata, since `find_spec` raises once `optuna_integration` has been imported."""
    for package in packages:
        if not list(distributions(name=package)):
            pytest.skip(f"needs {package}")


@pytest.mark.parametrize("library", ["torch", "lightning", "transformers"])
def test_under_torchrun_a_stop_ends_both_ranks_and_the_search_goes_on(library, tmp_path):
    skip_without("torch", library, "optuna-integration")
    [example] = FOLDER.glob(f"*{library}_ddp.py")
    (tmp_path / "run.py").write_text(UNDER_TORCHRUN)
    output = torchrun("run.py", example, folder=tmp_path)

    states, reports, explained = zip(
        *json.loads((tmp_path / "trials.json").read_text()), strict=True
    )
    assert len(states) == 10 and set(states) == {"COMPLETE", "PRUNED"}
    assert "PRUNED" in states[:-1]
    for state, count, has_reason in zip(states, reports, explained, strict=True):
        assert (state == "PRUNED") == (count < max(reports)) == has_reason
    for rank in (0, 1):
        assert steps_in(tmp_path / f"steps-{rank}") == [STEPS_A_REPORT * n for n in reports]
    assert output.count(f"Stopped {states.count('PRUNED')} of 10 trials") == 1


WITH_OPTUNAS_CALLBACK = """
import json, runpy, sys
import lightning, optuna, torch
from optuna_integration import PyTorchLightningPruningCallback
from lc_pruners import RolloutPruner

example = runpy.run_path(sys.argv[1])

def objective(trial):
    torch.manual_seed(0)
    callback = PyTorchLightningPruningCallback(trial, monitor="val_loss")
    trainer = lightning.Trainer(
        max_epochs=12, callbacks=[callback], strategy="ddp_fork", accelerator="cpu", devices=2,
        logger=False, enable_checkpointing=False, enable_progress_bar=False,
    )
    model = example["Classifier"](32, trial.suggest_float("lr", 1e-5, 0.1, log=True))
    trainer.fit(model, example["train"], example["valid"])
    if trial.user_attrs["checked"]:
        callback.check_pruned()
    return trainer.callback_metrics["val_loss"].item()

study = optuna.create_study(storage="sqlite:///study.db", pruner=RolloutPruner())
for number, lr in enumerate([0.03, 1e-5, 2e-5, 3e-5, 4e-5, 5e-5]):
    study.enqueue_trial({"lr": lr}, user_attrs={"checked": number == 5})
study.optimize(objective, 6)
print(study.pruner.summary(study))
with open("trials.json", "w") as file:
    json.dump([(trial.state.name, len(trial.intermediate_values)) for trial in study.trials], file)
"""


def test_a_stop_that_lightning_swallows_is_read_as_a_stop_and_the_missing_call_is_named(tmp_path):
    skip_without("lightning", "optuna-integration")
    example = FOLDER / "lightning_trainer.py"
    output = run_python("-c", WITH_OPTUNAS_CALLBACK, example, folder=tmp_path)

    *unchecked, checked = json.loads((tmp_path / "trials.json").read_text())
    assert {state for state, _ in unchecked} == {"COMPLETE"}
    swallowed = sum(reports < 12 for _, reports in unchecked)
    assert swallowed >= 2 and checked[0] == "PRUNED"
    assert f"Stopped {swallowed + 1} of 6 trials" in output
    # A process warns of the first such trial alone, though each trial has a new process for rank 0.
    assert len({line for line in output.splitlines() if "check_pruned()" in line}) == 1


ON_RAY = """
import json, os, runpy, sys
import ray
from ranks import log_steps

folder = os.getcwd()
main = runpy.run_path(sys.argv[1])["main"]
train = main.__globals__["train_on_each_worker"]

def logged(config):
    file = f"{folder}/steps-{config['width']}-{ray.train.get_context().get_world_rank()}"
    log_steps(file)
    train(config)
    open(f"{file}-returned", "w").close()

main.__globals__["train_on_each_worker"] = logged
# There is room for one trial's workers, so the second starts only if the first has left.
ray.init(
    address="local", include_dashboard=False, num_cpus=2, num_gpus=0,
    object_store_memory=100 * 2**20,
)
results = main(2, [{"lr": 1e30, "width": 8}, {"lr": 0.03, "width": 64}])
ray.shutdown()
assert not results.errors
trials = [(one.metrics["lc_pruners/stopped"], one.metrics["training_iteration"]) for one in results]
with open("trials.json", "w") as file:
    json.dump(trials, file)
"""


def test_on_ray_train_a_stop_ends_both_workers_and_frees_them_for_the_next_trial(tmp_path):
    """Its node is its own, as workers take their settings from the process that started it.

    Workers are slow to start, so there are two trials, of which the first diverges.
    """
    skip_without("torch", "ray")
    run_python("-c", ON_RAY, FOLDER / "ray_train.py", folder=tmp_path)

    (stopped, short), whole = json.loads((tmp_path / "trials.json").read_text())
    assert stopped and short < 15 and whole == [False, 15]
    for rank in (0, 1):
        assert steps_in(tmp_path / f"steps-8-{rank}") == [STEPS_A_REPORT * short]
        assert steps_in(tmp_path / f"steps-64-{rank}") == [STEPS_A_REPORT * 15]
        assert (tmp_path / f"steps-8-{rank}-returned").exists()
