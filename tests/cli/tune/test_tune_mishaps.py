"""Hangs, crashes, broken workers and torn journals cost only the trials that they hit."""

import shutil
import subprocess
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
    start,
    states,
    survivors,
    trials,
    write_script,
)
from tune_runs import own_folder as own_folder

from lc_pruners import read_curves
from lc_pruners.tune import silence

JOURNAL = OUT / "study.journal"


def finished():
    return [trial for trial in trials() if trial.state.name in ("COMPLETE", "PRUNED")]


@pytest.mark.parametrize("appended_to", [False, True])
def test_a_torn_journal_carries_on_with_nothing_lost(cli, appended_to):
    cli(*TUNE, "--trials=2", *SCRIPT)
    before, lines = trials(), JOURNAL.read_bytes().splitlines(keepends=True)
    with JOURNAL.open("ab") as file:
        file.write(lines[-3][:70])
        if appended_to:  # As plain Optuna does when it tries to open the study again.
            file.write(lines[0] * 2)
    assert len(read_curves(OUT)) == 2
    cli(*TUNE, "--trials=3", *SCRIPT)
    assert trials()[:2] == before and len(finished()) == 3


@pytest.mark.slow
def test_a_disk_that_fills_in_mid_write_ends_the_search_and_no_later_one(cli):
    write_script("curve 1 40")
    words = [*TUNE, *guesses(0.5, 0.2)]
    cli(*words, "--trials=1", *SCRIPT)
    # No file may grow past this, so one of the next trial's reports is written in part.
    limit = JOURNAL.stat().st_size + 4000
    setup = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with start(*words, "--trials=2", *SCRIPT, setup=setup, **pipes) as search:
        error = search.communicate()[1]
    assert search.returncode == 1 and JOURNAL.stat().st_size == limit
    assert "File too large. Once that is mended" in error.splitlines()[-1]
    cli(*words, "--trials=2", *SCRIPT)
    assert states() == ["COMPLETE", "FAIL", "COMPLETE"]
    assert curve_of(trials()[2]) == expected_curve(0.2, 40)


def test_a_file_that_is_no_journal_is_left_alone(cli):
    Path("results.csv").write_text(text := "lr,loss\n0.1,0.5")
    assert "not a journal" in cli.refusal(*TUNE, "--storage=results.csv", *SCRIPT)
    assert Path("results.csv").read_text() == text


def test_a_lost_line_that_later_ones_depend_on_is_refused_and_left_alone(cli):
    cli(*TUNE, "--trials=2", *SCRIPT)
    lines = JOURNAL.read_bytes().splitlines(keepends=True)
    index = next(i for i, line in enumerate(lines) if line.startswith(b'{"op_code":4'))
    lines[index] = lines[index][:50] + b"\n"
    JOURNAL.write_bytes(b"".join(lines))
    assert f"Line {index + 1} of" in cli.refusal(*TUNE, "--trials=3", *SCRIPT)
    assert JOURNAL.read_bytes() == b"".join(lines)


def test_a_hang_is_ended_and_named_and_not_proposed_again(cli, monkeypatch):
    monkeypatch.setattr(silence, "SHORTEST_HANG", 0.5)
    monkeypatch.setattr(silence, "TIMES_WHILE_FEW", 3)
    # The bar goes on being redrawn, with nothing new in it but the time.
    bar = 'while :; do printf "\\rEpoch 3 0:00:%02d" $((s = (s + 1) % 60)); sleep 0.05; done'
    write_script(f"echo $$ >> pids; [ $x = 0.1 ] && {bar}\ncurve 1 8")
    words = [*TUNE, *guesses(0.5, 0.1), "--trials=2", *SCRIPT]
    out = cli(*words)
    assert "Trial 1 (x=0.1): Failed: it hung: it was silent for" in out
    assert states() == ["COMPLETE", "FAIL"] and not survivors()
    assert "lc_pruners.left_out" not in trials()[1].user_attrs
    monkeypatch.setattr(silence, "SHORTEST_HANG", 600)
    cli(*words[:-5], "--trials=3", *SCRIPT)
    assert len(trials()) == 3 and trials()[2].params["x"] != 0.1


def test_no_silence_is_a_hang_until_a_trial_has_finished(cli, monkeypatch):
    monkeypatch.setattr(silence, "SHORTEST_HANG", 0.0)
    monkeypatch.setattr(silence, "NOTEWORTHY", 0.0)
    write_script("curve 1 4; sleep 1; curve 5 8")
    assert "only --trial-timeout ends one that hangs" in cli(*TUNE, "--trials=1", *SCRIPT)
    assert states() == ["COMPLETE"]


def test_a_trial_timeout_holds_for_the_first_trial_too(capsys):
    write_script("echo $$ > pids; while :; do echo still loading; sleep 0.05; done")
    error = fails(capsys, *TUNE, "--trial-timeout=3s", "--trials=1", *SCRIPT)
    assert "No trial has finished" in error and "still loading" in error
    assert "reached --trial-timeout" in trials()[0].user_attrs["error"] and not survivors()


def test_a_crash_fails_only_its_trial(cli):
    write_script("curve 1 8; [ $x != 0.5 ]")
    out = cli(*TUNE, *guesses(0.5), "--trials=2", *SCRIPT)
    assert states() == ["FAIL", "COMPLETE"] and "exited with code 1" in out


def test_values_that_crash_are_blamed_once_the_machine_has_proved_sound(cli):
    write_script("case $x in 0.9*) echo out of memory; exit 1; esac; curve 1 8")
    out = cli(*TUNE, *guesses(0.1, 0.91, 0.92, 0.93, 0.2), "--trials=5", *SCRIPT)
    assert states() == ["COMPLETE", "FAIL", "FAIL", "FAIL", "COMPLETE"]
    assert "is sound, so the failures count against their values" in out
    assert not list(OUT.glob("check-*"))


def test_a_broken_gpu_retires_and_its_failures_count_for_nothing(cli):
    # The sound GPU is slow to start, so that the broken one could use up all the trials.
    write_script(
        "if [ $CUDA_VISIBLE_DEVICES = 1 ]; then echo $x >> failed; echo CUDA error; exit 1; fi\n"
        'await failed; until [ "$(wc -l < failed)" -ge 3 ]; do sleep 0.05; done; curve 1 8'
    )
    out = cli(*TUNE, "--gpus=0,1", "--trials=4", *SCRIPT)
    failed = [trial for trial in trials() if trial.state.name == "FAIL"]
    assert len(finished()) == 4 and len(failed) == 3
    assert all(trial.params in [other.params for other in finished()] for trial in failed)
    assert "Worker 2 (GPU 1) retired" in out.splitlines()[-1]
    assert len(read_curves(OUT)) == 4 and not read_curves(OUT).skipped


def test_data_that_vanishes_ends_the_search_with_an_error_and_costs_no_trial(cli, capsys):
    Path("data").touch()
    write_script("cat data || exit 1; curve 1 8; [ $x != 0.2 ] || [ -e back ] || rm data")
    words = [*TUNE, *guesses(0.5, 0.2), "--trials=4", *SCRIPT]
    error = fails(capsys, *words)
    assert "Every worker has retired" in error.splitlines()[-1] and "data: No such file" in error
    assert (OUT / "report.html").exists()
    for name in ("data", "back"):
        Path(name).touch()
    cli(*words)
    assert len(finished()) == 4


def test_the_search_ends_if_its_first_trials_all_crash_and_they_cost_nothing(cli, capsys):
    write_script("echo out of memory >&2; exit 3")
    words = [*TUNE, *guesses(0.5), "--trials=5", *SCRIPT]
    error = fails(capsys, *words)
    assert states() == ["FAIL"] * 5
    assert "out of memory" in error and "The first 5 trials all failed" in error
    write_script("curve 1 8")
    cli(*words)
    assert len(finished()) == 5 and finished()[0].params == {"x": 0.5}


def test_a_missing_program_is_named(capsys):
    assert "Cannot run no-such-program" in fails(capsys, *TUNE, "--", "no-such-program")


def test_a_killed_script_runs_again_and_is_blamed_if_it_gets_no_further(cli):
    write_script(
        '[ $x = 0.9 ] && kill -9 $$\n[ -e "$dir/once" ] && curve 1 8 && exit\n'
        'touch "$dir/once"; curve 1 3; kill -9 $$'
    )
    out = cli(*TUNE, *guesses(0.9, 0.5), "--trials=2", *SCRIPT)
    assert [trial.params["x"] for trial in trials()] == [0.9, 0.9, 0.5, 0.5]
    assert ["error" in trial.user_attrs for trial in trials()] == [False, True, False, False]
    assert curve_of(trials()[3]) == expected_curve(0.5)
    assert "Trial 3, carrying on trial 2 (x=0.5): Finished" in out


def test_a_failure_of_the_machine_changes_no_later_proposal(cli):
    """Wherever it struck, the sampler goes on as if the trial had only its second run."""
    proposals = []
    for failing in ("0.05", "0.95"):
        once = f"[ $x = {failing} ] && [ ! -e {failing} ] && touch {failing}"
        write_script(f"{once} && echo No space left on device && exit 1\ncurve 1 8")
        cli(*TUNE, *guesses(0.3, 0.6, 0.05, 0.95), "--trials=6", *SCRIPT)
        assert states().count("FAIL") == 1
        proposals.append([trial.params["x"] for trial in trials()[-2:]])
        shutil.rmtree(OUT)
    assert proposals[0] == pytest.approx(proposals[1], abs=1e-3)
