"""`lc-pruners tune` reads the right number, and judges only what can still be saved."""

import json
import re
import shlex
from pathlib import Path

import pytest
from cli_runs import cli as cli
from tune_runs import (
    OUT,
    SCRIPT,
    TUNE,
    curve_of,
    expected_curve,
    fails,
    guesses,
    states,
    study_in,
    survivors,
    trials,
    write_script,
)
from tune_runs import own_folder as own_folder

from lc_pruners.tune.search import Search
from lc_pruners.tune.settings import Options, settle

SAMPLES = Path(__file__).parents[2] / "readers" / "trainer_output"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("name", EXPECTED)
def test_a_trainers_output_gives_its_curve_in_the_first_trial_and_the_next(name):
    options = Options(
        words=["sh", "-c", 'cat "$0"', str(SAMPLES / name)],
        param=["x=1"],  # A repeat of a finished trial is never stopped.
        metric=EXPECTED[name]["metric"],
        direction="minimize",
        trials=2,
    )
    search = Search(settle(options), say=print)
    search.run()
    assert search.context.halt.error is None
    assert [curve_of(trial) for trial in trials()] == [EXPECTED[name]["values"]] * 2


def test_the_validation_loss_decides_though_the_training_loss_comes_first(cli):
    write_script(
        'for e in 1 2 3 4; do echo "iter ${e}00: loss -$x$e"; done\n'
        'for e in 1 2 3; do echo "epoch $e | Val loss $x$e"; done\n'
        'echo "Test set: loss: -$x"'
    )
    out = cli(*TUNE, "--metric=loss", *guesses(0.8, 0.2), "--trials=2", *SCRIPT)
    assert [curve_of(trial) for trial in trials()] == [[0.81, 0.82, 0.83], [0.21, 0.22, 0.23]]
    assert "Its first report, 0.81, is from this line: epoch 1 | Val loss 0.81" in out
    assert "Use trial 1" in out


PRINTS_BOTH = 'for e in 1 2 3; do echo "epoch $e - loss: 0.$e - val_loss: 1.$e"; done'
LOGS_BOTH = """echo epoch,loss,val_loss > "$dir/log.csv"
for e in 1 2 3; do echo "$e,0.$e," >> "$dir/log.csv"; done; sleep 0.3
for e in 1 2 3; do echo "$((e + 3)),,1.$e" >> "$dir/log.csv"; done"""


@pytest.mark.parametrize("script", [PRINTS_BOTH, LOGS_BOTH], ids=["printed", "logged"])
def test_loss_means_val_loss_where_there_are_both(cli, script):
    write_script(script)
    out = cli(*TUNE, "--metric=loss", "--trials=2", *SCRIPT)
    assert [curve_of(trial) for trial in trials()] == [[1.1, 1.2, 1.3]] * 2
    assert "Reading validation loss. Its first report, 1.1," in out.replace("Now r", "R")
    out = cli(*TUNE, "--metric=train_loss", "--trials=1", "--out=second", *SCRIPT)
    assert curve_of(trials("second")[0]) == [0.1, 0.2, 0.3]
    assert "Finished with train_loss 0.3, at epoch 3." in out


def test_a_loss_that_may_be_the_training_loss_is_pointed_out(cli):
    write_script('for e in 1 2 3; do echo "epoch $e - loss: 0.$e"; done; echo val_loss: 1.5')
    out = cli(*TUNE, "--metric=loss", "--trials=1", *SCRIPT)
    assert curve_of(trials()[0]) == [0.1, 0.2, 0.3]
    assert "The script also prints val_loss" in out


def test_an_unclear_metric_ends_the_first_trial_with_names_that_work(cli, capsys):
    line = 'echo "epoch $e [cifar] val acc 0.$e"; echo "epoch $e [svhn] val acc 0.9$e"'
    write_script(f"echo $$ > pids; for e in 1 2 3 4; do {line}; done; await mended")
    error = fails(capsys, *TUNE, "--metric=val_acc", "--trials=9", *SCRIPT)
    assert "'val_acc' fits 2 series" in error.splitlines()[-1]
    assert len(states()) == 1 and not survivors()
    offers = re.findall(r"(--metric .*)  \(4 reports\)\n +(.*)", error)
    assert [line for _, line in offers] == [
        "epoch 1 [cifar] val acc 0.1",
        "epoch 1 [svhn] val acc 0.91",
    ]
    Path("mended").touch()
    cli(*TUNE, *shlex.split(offers[1][0]), "--param=x=1", "--trials=2", *SCRIPT)
    assert [curve_of(trial) for trial in trials()] == [[0.91, 0.92, 0.93, 0.94]] * 2


def test_no_report_ends_the_search_and_the_command_can_be_mended(cli, capsys):
    error = fails(capsys, *TUNE, "--metric=val_acc", "--trials=9", *SCRIPT)
    assert "--metric val_loss  (8 reports)" in error and "no report of val_acc" in error
    assert states() == ["FAIL"]
    cli(*TUNE, "--trials=1", *SCRIPT)
    assert states() == ["COMPLETE"]


def test_a_pattern_finds_anything_else(cli):
    write_script("for n in 7 8 9; do echo got $n right; echo got none right; done")
    cli(*TUNE, r"--pattern=got (\w+) right", "--direction=max", "--trials=1", *SCRIPT)
    assert curve_of(trials()[0]) == [7, 8, 9]


def test_a_script_that_has_exited_is_never_stopped(cli):
    # The later trials begin far behind the first, and one of them ends ahead.
    write_script(
        "[ $x = 0.5 ] && curve 1 8 && exit\nx=50; curve 1 7\n[ $1 = 0.1 ] && x=0; curve 8 8"
    )
    Path("at-once.sh").write_text('sh train.sh "$@" > "$2/all"; exec cat "$2/all"')
    command = ["--", "sh", "at-once.sh", "{x}", "{dir}"]
    out = cli(*TUNE, *guesses(0.5, 0.9, 0.1), "--trials=3", *command)
    assert states() == ["COMPLETE"] * 3
    assert "Use trial 2" in out
    assert out.count("arrive too late for a stop to save anything") == 1


def test_a_batch_of_reports_is_judged_at_its_newest_and_named_by_the_scripts_step(cli):
    steps = 'awk \'{ print "step", 250 * $2 ":", $3 }\' | at_once'
    write_script(f"[ $x = 0.01 ] && curve 1 20 | {steps} && exit\ncurve 1 14 | {steps}; sleep 600")
    out = cli(*TUNE, *guesses(0.01, 0.9), "--trials=2", *SCRIPT)
    assert states() == ["COMPLETE", "PRUNED"]
    assert curve_of(trials()[1]) == expected_curve(0.9, 14)
    assert "Finished with val_loss 0.06, at step 5000." in out
    assert "Stopped at step 3500 (report 14 of 20): it is heading for" in out
    page = (OUT / "report.html").read_text()
    assert "Trial 0 made 20 reports, the last at its step 5000." in page
    assert "It took 34 reports" in page and ">step 3500<" in page


def test_a_log_that_is_flushed_at_the_end_costs_no_result(cli):
    rows = "sed 's/epoch //; s/ val_loss=/,/'"
    write_script(f'(echo epoch,val_loss; curve 1 8 | {rows}) > "$dir/a"; mv "$dir/a" "$dir/a.csv"')
    out = cli(*TUNE, *guesses(0.1, 0.9, 0.8), "--trials=3", *SCRIPT)
    assert [curve_of(trial) for trial in trials()] == [expected_curve(x) for x in (0.1, 0.9, 0.8)]
    assert states() == ["COMPLETE"] * 3
    assert "its logger buffers them" in out and f"is from {OUT.resolve()}/trial-0/a.csv" in out


def test_of_two_logs_with_one_column_name_that_of_validation_is_read(cli):
    write_script(
        'printf "step,loss\\n1,7\\n2,6\\n3,5\\n4,4\\n" > "$dir/train.csv"; sleep 0.5\n'
        'printf "step,loss\\n2,${x}2\\n4,${x}1\\n" > "$dir/a"; mv "$dir/a" "$dir/val.csv"'
    )
    cli(*TUNE, "--metric=loss", *guesses(0.2, 0.1), "--trials=2", *SCRIPT)
    assert [curve_of(trial) for trial in trials()] == [[0.22, 0.21], [0.12, 0.11]]


def test_a_table_without_the_metric_is_not_taken_for_it(capsys):
    write_script('printf "epoch,train_loss\\n1,0.3\\n2,0.2\\n3,0.1\\n" > "$dir/log.csv"')
    assert "no report of val_loss" in fails(capsys, *TUNE, "--trials=1", *SCRIPT)


def test_in_a_shared_log_folder_only_the_trials_own_files_are_read(cli):
    rows = "sed 's/epoch //; s/ val_loss=/,/'"
    write_script(f'mkdir -p logs; (echo epoch,val_loss; curve 1 8 | {rows}) > "logs/$x.csv"')
    Path("logs").mkdir()
    Path("logs/old.csv").write_text("epoch,val_loss\n" + "".join(f"{e},7\n" for e in range(20)))
    cli(*TUNE, "--logs=logs", *guesses(0.2, 0.1), "--trials=2", *SCRIPT)
    assert [curve_of(trial) for trial in trials()] == [expected_curve(0.2), expected_curve(0.1)]


def test_the_best_report_can_be_the_score(cli):
    write_script("curve 1 4; x=5; curve 5 5")
    cli(*TUNE, "--judge-by=best", *guesses(0.5), "--trials=1", *SCRIPT)
    assert study_in().best_value == 0.75


def test_a_last_report_of_nan_is_no_result(cli):
    write_script("curve 1 7; if [ $x = 0.9 ]; then echo epoch 8 val_loss=nan; else curve 8 8; fi")
    out = cli(*TUNE, *guesses(0.9, 0.5), "--trials=2", *SCRIPT)
    assert states() == ["FAIL", "COMPLETE"] and "its last report is nan" in out


def test_forecast_says_that_it_took_the_validation_loss(cli):
    lines = [f"epoch {e} - loss: {1 / e:.3f} - val_loss: {1 + 1 / e:.3f}\n" for e in range(1, 9)]
    Path("run.log").write_text("".join(lines))
    out = cli("forecast", "run.log", "--metric=loss")
    assert "Forecast of validation loss, to minimize" in out and " 1.125 " in out
