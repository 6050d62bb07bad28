"""`tune --confirm`, on a script whose level is drawn from its seed."""

import signal
import subprocess
from pathlib import Path

import pytest
from cli_runs import cli as cli
from tune_runs import (
    OUT,
    SCRIPT,
    TUNE,
    curve_of,
    guesses,
    start,
    states,
    trials,
    wait_until,
    write_script,
)
from tune_runs import own_folder as own_folder

from lc_pruners import recommend

SEEDED = [*SCRIPT, "{seed}"]
# Seed 0 is very lucky. The others add about 0, 0.01 or 0.02, and no two the same.
NOISY = """echo "$3" >> seeds
x=$(awk -v x="$x" -v s="$3" 'BEGIN { print x + (s == 0 ? -0.15 : s % 3 / 100 + s / 5000) }')
"""
LEADERS = guesses(0.3, 0.2, 0.9)


def seeds():
    return list(map(int, Path("seeds").read_text().split()))


@pytest.mark.parametrize("workers", [1, 3])
def test_a_lucky_leader_loses_and_all_tell_one_story(cli, workers):
    write_script(NOISY + 'curve 1 8; head -c 1000000 /dev/zero > "$dir/model.pt"')
    words = [*TUNE, *LEADERS, "--trials=3", "--confirm=8", f"--workers={workers}", "--keep=1"]
    out = cli(*words, *SEEDED)
    assert sorted(seeds()) == list(range(11)) and states()[3:] == ["COMPLETE"] * 8
    assert min(trials(), key=lambda trial: trial.value).params == {"x": 0.3}
    answer = recommend(OUT)
    assert (answer.params, answer.basis) == ({"x": 0.2}, "measured")
    assert answer.interval[0] < 0.2 + 0.01 + 1 / 8 < answer.interval[1] < 0.4
    assert str(answer) in out and "a repeat of trial 1 (x=0.2)" in out
    measured = str(answer).split(". ")[1]
    page = (OUT / "report.html").read_text()
    assert measured.startswith("Measured on") and measured in page
    assert "Measured val_loss" in page and f"{answer.name} (recommended)" in page
    assert any(trials()[n].params == answer.params for n in kept_models())
    assert len(kept_models()) <= 4 and "/model.pt (1.00MB)" in out

    cli(*words, *SEEDED)
    assert len(trials()) == 11


def kept_models():
    return [int(path.parent.name.split("-")[1]) for path in OUT.glob("*/model.pt")]


def test_an_interrupted_run_carries_on_with_its_seed_and_is_never_stopped(cli):
    write_script(
        NOISY + '[ "$3" = 2 ] || { curve 1 8; exit; }\n'
        "x=9; curve 1 5; touch halfway; await resumed; curve 6 7; sleep 0.5; curve 8 8"
    )
    words = [*TUNE, *guesses(0.3, 0.9), "--trials=2", "--confirm=2", *SEEDED]
    with start(*words, stdout=subprocess.PIPE, text=True) as first:
        wait_until(Path("halfway").exists)
        first.send_signal(signal.SIGTERM)
        assert "2 confirmation runs are left" in first.stdout.read()
    Path("resumed").touch()
    assert "Trial 3, carrying on trial 2, a repeat of trial 0" in cli(*words)
    assert seeds() == [0, 1, 2, 2, 4]
    assert states()[2:] == ["FAIL", "COMPLETE", "COMPLETE"] and len(curve_of(trials()[3])) == 8


def test_more_trials_are_confirmed_anew_and_more_runs_add_to_the_last(cli):
    write_script(NOISY + "curve 1 8")
    for n_trials, n_runs in (1, 2), (1, 3), (2, 2):
        cli(*TUNE, f"--trials={n_trials}", f"--confirm={n_runs}", *SEEDED)
    assert [t.number for t in trials() if "tune.confirms" not in t.user_attrs] == [0, 4]
    assert len(trials()) == 7


def test_the_end_of_the_timeout_is_kept_for_it_and_the_next_command_only_finishes_it(cli):
    write_script(NOISY + "curve 1 8")

    cli(*TUNE, "--trials=1", *SEEDED)
    cli(*TUNE, "--timeout=6s", "--confirm=2", *SEEDED)
    assert "tune.confirms" in trials()[-1].user_attrs
    n_searched = sum("tune.confirms" not in trial.user_attrs for trial in trials())
    cli(*TUNE, "--timeout=2m", "--confirm=3", *SEEDED)
    assert states()[n_searched:].count("COMPLETE") == 3


def test_a_seed_reaches_a_config_file_through_a_constant(cli):
    Path("config.yaml").write_text("seed: 7\n")
    write_script('set -- "$1" "$2" "$(cut -d" " -f2 "$3")"\n' + NOISY + "curve 1 8")
    words = ["--config=config.yaml", "--param=seed={seed}", "--trials=1", "--confirm=2"]
    assert "Measured on 2 repeats" in cli(*TUNE, *words, *SCRIPT, "{config}")
    assert seeds() == [0, 1, 2]


def test_a_script_that_ignores_its_seed_costs_one_run(cli):
    out = cli(*TUNE, "--trials=2", "--confirm=8", *SEEDED)
    assert len(trials()) == 3 and "check that the script uses {seed}" in out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--trials=2", *SCRIPT], "the command takes none. Put {seed} in the command"),
        (["--trials=2", "--param=seed=1,2", *SEEDED], "the parameter seed has values of its own"),
        (SEEDED, "give --trials or --timeout"),
    ],
)
def test_it_refuses_before_any_trial(cli, words, cause):
    assert cause in cli.refusal(*TUNE, "--confirm=4", *words)
    assert not OUT.exists()
