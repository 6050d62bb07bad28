"""A table with a row for each run is no curve, though it has a column of epochs."""

import pandas as pd
import pytest

from lc_pruners import read_curves, recommend

RESULTS = pd.DataFrame({"lr": [0.1, 0.01, 0.001, 0.03], "val_loss": [0.9, 0.3, 0.5, 0.4]})


@pytest.mark.parametrize("header", [str.lower, str.upper])
@pytest.mark.parametrize("epochs", [[9, 9, 9, 9], [4, 19, 30, 7], [10, 20, 10, 30]], ids=str)
def test_a_column_of_epochs_changes_nothing(epochs, header, tmp_path):
    table = RESULTS.assign(epoch=epochs).rename(columns=header)
    table.to_csv(path := tmp_path / "runs.csv", index=False)
    answer = recommend(path)
    assert (answer.params, answer.value) == ({header("lr"): 0.01}, 0.3)


def test_the_export_of_weights_and_biases_is_a_table_of_runs(tmp_path):
    about = {"Name": list("abcd"), "State": "finished", "User": "me", "Runtime": [5, 6, 7, 8]}
    about |= {"Created": [f"2026-03-0{day}" for day in "1234"], "epoch": [1, 2, 3, 4], "_step": 99}
    RESULTS.assign(**about).to_csv(path := tmp_path / "wandb_export.csv", index=False)
    answer = recommend(path)
    assert (answer.name, answer.params) == ("b", {"lr": 0.01})


@pytest.mark.parametrize(
    "epochs", [[1, 2, 3, 4], [4, 3, 2, 1], [2, 4, 1, 3], [1, 2, 5, 9]], ids=str
)
def test_a_log_with_its_learning_rate_is_still_one_curve(epochs, tmp_path):
    RESULTS.assign(epoch=epochs).to_csv(path := tmp_path / "log.csv", index=False)
    (curve,) = read_curves(path)
    assert curve.steps.tolist() == sorted(epochs)
