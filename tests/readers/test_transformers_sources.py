import json
import os
import shutil
from pathlib import Path

import optuna
import pytest
from sources import read_untouched, refusal, reports

from lc_pruners import analyze, read_curves

transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")
pytest.importorskip("tensorboard")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


class Line(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def forward(self, x, labels):
        return {"loss": ((self.weight * x - labels) ** 2).mean(), "logits": self.weight * x}


def train(folder, **options):
    trainer = trainer_for(folder, **options)
    trainer.train()
    return trainer


def trainer_for(folder, **options):
    rows = [{"x": 1.0, "labels": 1.0}] * 8
    arguments = transformers.TrainingArguments(
        str(folder),
        eval_strategy="epoch",
        save_strategy="epoch",
        logging_steps=1,
        use_cpu=True,
        disable_tqdm=True,
        **{"num_train_epochs": 3, "report_to": "none", "learning_rate": 0.1, **options},
    )
    return transformers.Trainer(
        model_init=lambda: Line(),
        args=arguments,
        train_dataset=rows,
        eval_dataset=rows,
        compute_metrics=lambda result: {"height": float(result.predictions.mean())},
    )


def losses(trainer):
    return [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    first = train(folder / "run-9", per_device_train_batch_size=2, report_to="tensorboard")
    second = train(folder / "run-10", per_device_train_batch_size=4)
    expected = [("run-9", [1, 2, 3], losses(first)), ("run-10", [1, 2, 3], losses(second))]
    first.evaluate([{"x": 1.0, "labels": 5.0}])
    first.save_state()
    return folder, expected


def test_each_output_folder_is_a_run_placed_by_epoch(written):
    folder, expected = written
    curves = read_untouched(folder, folder)
    assert (curves.metric, curves.direction, reports(curves)) == ("eval_loss", "minimize", expected)
    assert [curve.status for curve in curves] == ["finished", "finished"]
    params = {"train_batch_size": 2, "num_train_epochs": 3, "peak_learning_rate": 0.1}
    assert curves[0].params == params
    assert curves[0].seconds > 0
    assert "TensorBoard logs in" in curves.skipped[-1]
    assert "it also has TensorBoard logs in" in refusal(folder, metric="f1")
    assert read_curves(folder, "train/loss").metric == "train/loss"


def test_reports_within_an_epoch_are_placed_by_step(written):
    assert read_curves(written[0], "loss")[1].steps.tolist() == [1, 2, 3, 4, 5, 6]


def test_one_checkpoint_or_its_file_is_a_run_so_far(written):
    folder, (_, (_, _, values)) = written
    checkpoint = folder / "run-10/checkpoint-4"
    for source in (checkpoint, checkpoint / "trainer_state.json"):
        (curve,) = read_curves(source)
        assert (curve.name, curve.values.tolist(), curve.status) == (
            "run-10",
            values[:2],
            "running",
        )


def test_a_lone_run_is_placed_by_step_and_names_its_last(written):
    (curve,) = read_curves(written[0] / "run-10/checkpoint-4")
    assert (curve.steps.tolist(), curve.params["max_steps"]) == ([2, 4], 6)


def test_its_event_files_give_the_same_curve_and_the_arguments(written):
    folder, ((_, steps, values), _) = written
    (curve,) = read_curves(folder / "run-9/runs")
    assert (curve.steps.tolist(), curve.values.tolist()) == (steps, pytest.approx(values))
    assert curve.params["learning_rate"] == 0.1


def test_the_metric_for_the_best_model_is_the_default(tmp_path):
    train(tmp_path, metric_for_best_model="height", load_best_model_at_end=True)
    curves = read_curves(tmp_path)
    assert (curves.metric, curves.direction) == ("eval_height", "maximize")


def test_a_half_written_state_gives_its_whole_entries_or_the_state_before(written, tmp_path):
    run = Path(shutil.copytree(written[0] / "run-10", tmp_path / "run"))
    state = run / "checkpoint-6/trainer_state.json"
    text = state.read_text()
    for end, length in ((text.index("max_steps"), 3), (text.rindex("eval_loss"), 2), (0, 2)):
        state.write_text(text[:end])
        curves = read_curves(run)
        assert (len(curves[0]), curves[0].status) == (length, "running")
        assert "cut short" in curves.skipped[0]
        assert (curves[0].steps.tolist(), curves[0].params["max_steps"]) == ([2, 4, 6][:length], 6)
    state.write_text(text[: text.index("max_steps")])
    assert read_curves(state)[0].steps.tolist() == [2, 4, 6]
    state.write_text(json.dumps({"name": "another file"}))
    assert "no log_history" in refusal(state)


def test_a_half_written_state_leaves_a_search_in_epochs(written, tmp_path):
    folder = Path(shutil.copytree(written[0], tmp_path / "out"))
    for state in folder.glob("run-10/*/trainer_state.json"):
        state.write_text(state.read_text().partition("max_steps")[0])
    assert reports(read_curves(folder)) == written[1]


def test_a_shorter_second_run_in_one_folder_counts(tmp_path):
    train(tmp_path, num_train_epochs=4)
    second = train(tmp_path, num_train_epochs=2, learning_rate=0.3)
    curves = read_curves(tmp_path)
    assert (curves[0].values.tolist(), curves[0].status) == (losses(second), "finished")
    assert "of an earlier run" in curves.skipped[0]


def test_a_copy_that_lost_its_times_gives_the_whole_run(written, tmp_path):
    run = Path(shutil.copytree(written[0] / "run-10", tmp_path / "run"))
    for time, state in enumerate(sorted(run.glob("*/trainer_state.json"), reverse=True)):
        os.utime(state, (time, time))
    assert (len(read_curves(run)[0]), read_curves(run).skipped) == (3, [])


def test_the_pruned_trials_of_a_search_are_not_said_to_be_running(tmp_path):
    class OddOnes(optuna.pruners.BasePruner):
        def prune(self, study, trial):
            return trial.number % 2 == 1 and len(trial.intermediate_values) == 2

    trainer_for(tmp_path).hyperparameter_search(
        lambda trial: {"learning_rate": trial.suggest_float("learning_rate", 0.1, 0.2)},
        lambda metrics: metrics["eval_loss"],
        n_trials=4,
        backend="optuna",
        pruner=OddOnes(),
    )
    assert [curve.status for curve in read_curves(tmp_path)][:3] == [
        "finished",
        "stopped",
        "finished",
    ]
    found = analyze(tmp_path)
    assert found.counts == {"finished": 2, "unfinished": 2} and "no stop." not in str(found)
