import pickle

import optuna
import pandas as pd
import pytest
from scripted import easy, play, stopped
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from lc_pruners import Curve, CurveSet, RolloutPruner
from lc_pruners.adapters.history import read_history
from lc_pruners.curves import direction_of_reports

BY_HAND = """Last week's runs
lr,epochs,optimizer,train_loss,val_loss,notes
0.1,10,sgd,0.2,0.5,too fast
0.01,30,adam,0.1,0.3,
0.001,10,adam,,,crashed
"""


def study_of(direction, reported=1, n_trials=6):
    """The objective improves with x, and the reports are `reported` times its way there."""
    sign = 1 if direction == "maximize" else -1

    def objective(trial):
        x = trial.suggest_float("x", 1, 2)
        trial.suggest_categorical("kind", ["a", "b"])
        for step in range(1, 6) if reported else ():
            trial.report(reported * sign * x * step / 5, step)
        return sign * x

    sampler = optuna.samplers.RandomSampler(0)
    study = optuna.create_study(direction=direction, study_name=direction, sampler=sampler)
    study.optimize(objective, n_trials)
    return study


def test_each_study_is_a_task_with_its_own_direction_and_name():
    bare = [Curve([3, 2]), Curve([2, 1, 0])]
    history = read_history([study_of("minimize"), study_of("maximize"), bare, []])
    assert [(task.name, task.direction, len(task)) for task in history.tasks] == [
        ("the study 'minimize'", "minimize", 6),
        ("the study 'maximize'", "maximize", 6),
        ("earlier study 3", None, 2),
    ]
    assert len(history) == 14
    assert [len(task) for task in read_history(bare).tasks] == [2]
    assert read_history(None).tasks == ()


def test_history_is_read_once_and_left_as_it_was():
    old, curves = study_of("minimize"), CurveSet([Curve([2, 1])])
    history = read_history([old, curves])
    old.optimize(lambda trial: 0.0, 1)
    assert read_history(history) is history
    assert (len(history.tasks[0]), curves.name) == (6, None)


def test_pickle_keeps_the_tasks():
    pruner = RolloutPruner(history=[study_of("minimize"), study_of("maximize")])
    tasks = pickle.loads(pickle.dumps(pruner))._settings.history.tasks
    assert [(task.direction, len(task)) for task in tasks] == [("minimize", 6), ("maximize", 6)]


def test_flat_history_of_an_old_pickle_is_one_task():
    pruner = RolloutPruner()
    state = pruner.__getstate__()
    state["arguments"]["history"] = CurveSet([Curve([1, 2]), Curve([1, 3])], direction="maximize")
    pruner.__setstate__(state)
    assert [(t.direction, len(t)) for t in pruner._settings.history.tasks] == [("maximize", 2)]


@pytest.mark.parametrize("n_trials", [1, 6])
@pytest.mark.parametrize(("reported", "expected"), [(1, "maximize"), (-1, "minimize")])
def test_reports_may_oppose_an_earlier_objective(reported, expected, n_trials):
    (task,) = read_history(study_of("maximize", reported, n_trials)).tasks
    assert task.direction == "maximize"
    assert {direction_of_reports(task, way) for way in ("minimize", "maximize")} == {expected}


def test_study_with_final_values_only():
    study = study_of("maximize", reported=0)
    (task,) = read_history(study).tasks
    assert [(len(c), c.params, c.objective) for c in task] == [
        (0, trial.params, trial.value) for trial in study.trials
    ]


def test_stopped_trials_keep_their_stored_forecasts():
    study = play(easy(n=12, winner=3))
    (task,) = read_history(study).tasks
    forecasts = [trial.user_attrs["lc_pruners.forecast"] for trial in stopped(study)]
    assert [c.stored["forecast"] for c in task if c.status == "stopped"] == forecasts != []


def test_optunas_table_of_trials_gives_parameters_and_results(tmp_path):
    study = study_of("maximize", reported=0)
    study.tell(study.ask(study.trials[0].distributions), state=optuna.trial.TrialState.PRUNED)
    study.trials_dataframe().to_csv(tmp_path / "trials.csv")
    for source in (tmp_path / "trials.csv", study.trials_dataframe()):
        (task,) = read_history(source).tasks
        assert [curve.status for curve in task] == ["finished"] * 6 + ["stopped"]
        for curve, trial in zip(task, study.trials, strict=True):
            assert (len(curve), curve.name) == (0, str(trial.number))
            assert curve.params == pytest.approx(trial.params)
            assert curve.objective == pytest.approx(trial.value)


@pytest.mark.parametrize("word", ["step", "steps", "epoch"])
@pytest.mark.parametrize("result", ["value", "val_loss"])
def test_a_choice_that_is_named_like_a_step_makes_no_header(word, result, tmp_path):
    rows = f"schedule,lr,{result}\n{word},0.1,0.5\ncosine,0.01,0.3\n"
    (path := tmp_path / "runs.csv").write_text(rows)
    (task,) = read_history(path).tasks
    assert [(c.params["schedule"], c.objective) for c in task] == [(word, 0.5), ("cosine", 0.3)]


@pytest.mark.parametrize("result", ["rmse", "val_loss", "valid_l2"])
def test_parameters_that_are_named_like_metrics_stay_parameters(result):
    params = {"l1": [0.1, 0.2], "lambda_l2": [0.3, 0.4], "loss": ["huber", "mse"]}
    (task,) = read_history(pd.DataFrame(params | {result: [0.7, 0.5]})).tasks
    assert (task.metric, task[1].objective) == (result, 0.5)
    assert task[1].params == {"l1": 0.2, "lambda_l2": 0.4, "loss": "mse"}


def test_a_scikit_learn_search_was_maximised():
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 100]}, scoring="neg_mean_squared_error", cv=2)
    search.fit([[x] for x in range(8)], range(8))
    (task,) = read_history(pd.DataFrame(search.cv_results_)).tasks
    assert task.direction == "maximize"
    assert max(task, key=lambda curve: curve.objective).params == search.best_params_


def test_a_table_with_levels_of_columns_is_refused_clearly():
    with pytest.raises(ValueError, match="several levels"):
        read_history(study_of("minimize").trials_dataframe(multi_index=True))


def test_table_made_by_hand(tmp_path):
    (path := tmp_path / "runs.csv").write_text(BY_HAND)
    (task,) = read_history(path).tasks
    assert (task.metric, task.direction) == ("val_loss", "minimize")
    assert task[1].params == {"lr": 0.01, "epochs": 30, "optimizer": "adam"}
    assert [curve.objective for curve in task] == [0.5, 0.3, None]


def test_frame_of_bare_numbers_is_a_table_of_results():
    (task,) = read_history(pd.DataFrame({"lr": [0.1, 0.01], "accuracy": [0.7, 0.9]})).tasks
    assert task.direction == "maximize"
    assert [(c.params, c.objective) for c in task] == [({"lr": 0.1}, 0.7), ({"lr": 0.01}, 0.9)]


@pytest.mark.parametrize(
    ("header", "cause"),
    [("lr,depth,width", "'result' column"), ("lr,values_0,values_1", "'values_0', 'values_1'")],
)
def test_table_without_one_plain_result_is_refused(tmp_path, header, cause):
    (path := tmp_path / "runs.csv").write_text(f"{header}\n0.1,2,3\n0.2,3,4\n")
    with pytest.raises(ValueError, match=cause):
        read_history(path)
