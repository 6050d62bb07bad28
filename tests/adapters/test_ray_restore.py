"""`Tuner.restore`, and the state that the scheduler leaves for it.

Run as a script, this begins an experiment and interrupts it in its 16th trial.
"""

import copy
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("ray.tune")

from pyarrow import fs
from ray import tune
from ray.tune.experiment import Trial
from tuning import STEPS, feed, function_trainable, new_trial, report, runs, tuner

from lc_pruners import RolloutScheduler

# The best trial is among the first 15, so what follows is easy only for one who remembers.
XS = [0.0 if n == 4 else 0.2 + (7 * n + 10) % 30 / 40 for n in range(30)]
SAVED = json.loads((Path(__file__).parents[1] / "compat" / "ray_state_v1.json").read_text())


def remote_storage(folder):
    """A path in it means nothing to the local filesystem."""
    return fs.SubTreeFileSystem(str(folder), fs.LocalFileSystem())


def interrupted_experiment(folder):
    class Interrupt(tune.Callback):
        def on_trial_result(self, iteration, trials, trial, result, **info):
            if "INTERRUPT" in os.environ and len(trials) == 16 and trial.config["x"] == XS[15]:
                del os.environ["INTERRUPT"]
                signal.raise_signal(signal.SIGINT)

    os.environ["INTERRUPT"] = "1"
    run = {"storage_filesystem": remote_storage(folder), "callbacks": [Interrupt()]}
    scheduler = RolloutScheduler(grace_period=3)
    tuner("bucket", function_trainable(), scheduler, {"x": tune.grid_search(XS)}, run=run).fit()


def test_restore_in_a_new_process_loses_nothing_and_counts_nothing_twice(ray_node, tmp_path):
    environment = os.environ | {"RAY_ADDRESS": ray_node}
    subprocess.run([sys.executable, __file__, tmp_path], env=environment, check=True, timeout=600)
    logs = list(tmp_path.glob("bucket/search/*/result.json"))
    assert len(logs) == 16
    # The scheduler must not depend on Ray's logs, which users can turn off.
    for log in logs:
        log.write_text("")

    restored = tune.Tuner.restore(
        "bucket/search", function_trainable(), storage_filesystem=remote_storage(tmp_path)
    )
    results = {result.config["x"]: result.metrics for result in restored.fit()}
    scheduler = restored._local_tuner._tune_config.scheduler

    assert [run.params["x"] for run in runs(scheduler)] == XS
    for run in runs(scheduler):
        metrics = results[run.params["x"]]
        assert run.steps == list(range(1, metrics["training_iteration"] + 1))
        assert run.status == ("stopped" if metrics["lc_pruners/stopped"] else "finished")
    bars = [results[x]["lc_pruners/bar_trial"] for x in XS[15:] if results[x]["lc_pruners/stopped"]]
    # One or two may have been audits.
    assert len(bars) >= len(XS[15:]) - 2 and set(bars) == {results[0.0]["trial_id"]}
    n_stopped = sum(metrics["lc_pruners/stopped"] for metrics in results.values())
    assert f"Stopped {n_stopped} of 30 trials" in scheduler.debug_string()

    uninterrupted = RolloutScheduler(metric="loss", mode="min", grace_period=3)
    lengths = [feed(uninterrupted, new_trial(x)).last_result["training_iteration"] for x in XS]
    assert [results[x]["training_iteration"] for x in XS] == lengths


def restore(saved):
    scheduler = RolloutScheduler.__new__(RolloutScheduler)
    scheduler.__setstate__(saved["scheduler"])
    for entry in saved["trials"]:
        trial = new_trial(0.0, trial_id=entry["trial_id"])
        trial.restore_run_metadata(json.dumps({"lc_pruners": entry["record"]}))
        trial.status = entry["status"]
        scheduler.on_trial_add(None, trial)
    return scheduler


def test_state_of_format_1_is_still_read():
    scheduler = restore(SAVED)
    assert [(run.name, run.status, len(run.steps)) for run in runs(scheduler)] == [
        ("first", "finished", STEPS),
        ("hopeless", "stopped", 3),
        ("interrupted", "running", 2),
    ]
    assert "Stopped 1 of 3 trials (1 unlikely), which saved about 27" in scheduler.debug_string()
    assert feed(scheduler, new_trial(1.0)).last_result["training_iteration"] < STEPS / 2


def test_a_trial_that_a_time_budget_cut_short_is_not_restored_as_finished():
    saved = copy.deepcopy(SAVED)
    for entry in saved["trials"]:
        entry["status"] = Trial.TERMINATED
    assert [run.status for run in runs(restore(saved))] == ["finished", "stopped", "stopped"]


def test_a_restored_scheduler_plans_for_the_time_that_is_left():
    def new_scheduler():
        scheduler = RolloutScheduler(max_t=STEPS, exempt=lambda trial: True)
        scheduler.set_search_properties("loss", "min", time_budget_s=1000)
        return scheduler

    def steps_made(scheduler):
        trial, step = new_trial(0.5), 1
        while report(scheduler, trial, step, 1 / step, time_total_s=10.0 * step):
            step += 1
        return step

    first, restored = new_scheduler(), new_scheduler()
    trial = feed(first, new_trial(0.0))
    assert steps_made(first) == STEPS
    trial.run_metadata.lc_pruners["seconds_spent"] += 900
    trial.status = Trial.TERMINATED
    restored.on_trial_add(None, trial)
    assert steps_made(restored) == 2 and runs(restored)[-1].stop.reason == "out_of_budget"


def test_state_of_a_later_format_is_refused_by_name(caplog):
    saved = copy.deepcopy(SAVED)
    saved["trials"][0]["record"]["format"] = 2
    assert len(runs(restore(saved))) == 2
    assert "format 2; upgrade lc_pruners" in caplog.text
    saved["scheduler"]["format"] = 2
    with pytest.raises(ValueError, match="format 2; upgrade lc_pruners"):
        restore(saved)


if __name__ == "__main__":
    interrupted_experiment(sys.argv[1])
