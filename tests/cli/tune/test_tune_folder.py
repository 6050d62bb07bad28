"""What a search leaves: the model, the folder, and a study that other commands can use."""

import stat
import subprocess
from pathlib import Path

import optuna
import pytest
from cli_runs import cli as cli
from tune_runs import (
    OUT,
    SCRIPT,
    TUNE,
    fails,
    guesses,
    pasted_command,
    states,
    study_in,
    trials,
    write_script,
)
from tune_runs import own_folder as own_folder

from lc_pruners import RolloutSampler, read_curves

SAVE = 'head -c 1000000 /dev/zero > "$dir/model.pt"; echo notes > "$dir/notes.txt"'


def with_models():
    return sorted(path.parent.name for path in OUT.glob("*/model.pt"))


def test_nothing_is_deleted_unasked_and_keep_leaves_the_best(cli):
    Path("data").write_bytes(bytes(10**6))
    write_script(f'{SAVE}; ln -s "$PWD/data" "$dir/data"; ln -s "$PWD" "$dir/all"; curve 1 8')
    words = [*TUNE, *guesses(0.3, 0.1, 0.4, 0.2)]
    out = cli(*words, "--trials=3", *SCRIPT)
    assert with_models() == ["trial-0", "trial-1", "trial-2"]
    assert f"It left:\n    {OUT.resolve()}/trial-1/model.pt (1.00MB)\nTo train it again" in out
    cli(*words, "--trials=4", "--keep=2", *SCRIPT)
    assert with_models() == ["trial-1", "trial-3"]
    assert len(list(OUT.glob("*/notes.txt"))) == 4 and Path("data").exists()


def test_keep_spares_the_checkpoint_of_a_trial_that_will_carry_on(cli):
    write_script(
        f'[ -e "$dir/notes.txt" ] && ls "$dir/model.pt" >> resumed && curve 1 8 && exit\n{SAVE}\n'
        "[ $x = 0.1 ] && curve 1 8 && exit\nkill $$"
    )
    cli(*TUNE, *guesses(0.1, 0.2), "--trials=2", "--keep=1", *SCRIPT)
    assert "trial-1/model.pt" in Path("resumed").read_text()
    assert with_models() == ["trial-0"]


def test_a_model_at_a_fixed_path_is_not_passed_off_as_the_winners(cli):
    write_script("sleep 0.05; mkdir -p out; echo $x > out/ckpt.pt; curve 1 8; sleep 0.05")
    out = cli(*TUNE, *guesses(0.1, 0.2), "--trials=2", "--risk=0.001", *SCRIPT)
    assert f"It left no model in {OUT.resolve()}/trial-0." in out
    assert "out/ckpt.pt was last written by trial 1." in out and "To get its model" in out
    subprocess.run(pasted_command(out), shell=True, check=True)
    assert Path("out/ckpt.pt").read_text() == "0.1\n"


def test_a_model_that_only_the_winner_can_have_saved_elsewhere_is_handed_over(cli):
    write_script('sleep 0.05; mkdir -p "runs/$x"; echo > "runs/$x/last.ckpt"; curve 1 8')
    out = cli(*TUNE, *guesses(0.1, 0.2), "--trials=2", *SCRIPT)
    assert f"while it alone ran:\n    {Path.cwd()}/runs/0.1/last.ckpt (" in out
    assert "runs/0.2" not in out


def test_the_folder_and_a_trials_output_are_sources(cli):
    cli(*TUNE, *guesses(0.2, 0.1), "--trials=2", *SCRIPT)
    log = OUT / "trial-1/output.log"
    assert cli.json("report", OUT)["recommendation"]["trial"] == "1"
    assert cli.json("forecast", OUT)["metric"] == "val_loss"
    assert cli.json("report", log)["metric"] == "val_loss"
    assert "The first is from: epoch 1 val_loss=1.1000" in cli("forecast", log)
    assert [len(task) for task in RolloutSampler(history=[OUT, log]).history.tasks] == [2, 1]


@pytest.mark.parametrize("storage", [[], ["--storage=elsewhere.db"]])
def test_a_renamed_folder_keeps_its_study(cli, storage):
    write_script(f"{SAVE}; curve 1 8")
    words = [*TUNE, *storage, *guesses(0.1, 0.2)]
    cli(*words, "--trials=1", *SCRIPT)
    OUT.rename("renamed")
    out = cli(*words, "--trials=2", "--out=renamed", *SCRIPT)
    assert [curve.params["x"] for curve in read_curves("renamed")] == [0.1, 0.2]
    assert f"{Path.cwd()}/renamed/trial-0/model.pt" in out


def test_a_range_may_change_and_a_choice_may_be_dropped_but_nothing_else(cli):
    words = [*TUNE, "--guess=x=0.5,opt=sgd", "--param=opt=adam,sgd,lion"]
    cli(*words, "--trials=1", *SCRIPT)
    assert "command is another" in cli.refusal(*words, *SCRIPT, "--epochs=20")
    assert "x is float, not float:log" in cli.refusal(*words, "--param=x=.1..1:log", *SCRIPT)
    assert "opt is" in cli.refusal(*words, "--param=opt=adam,sgd,lamb", *SCRIPT)
    cli(*TUNE, "--param=opt=lion,adam", "--param=x=0.0..2.0", "--trials=8", *SCRIPT)
    assert trials()[0].params == {"x": 0.5, "opt": "sgd"}
    assert len(trials()) == 8 and {t.params["opt"] for t in trials()[1:]} <= {"adam", "lion"}


def test_a_study_that_has_reported_is_never_replaced(cli, capsys):
    write_script("curve 1 3; exit 1")
    fails(capsys, *TUNE, "--trials=1", *SCRIPT)
    assert "Give another --out" in cli.refusal(*TUNE, *SCRIPT, "--mended")
    assert len(trials()[0].intermediate_values) == 3


def test_another_programs_study_is_left_alone(cli):
    other = optuna.create_study(storage="sqlite:///shared.db", study_name=OUT.name)
    other.enqueue_trial({"x": 1})
    assert "did not make" in cli.refusal(*TUNE, "--storage=shared.db", *SCRIPT)
    assert len(other.trials) == 1


def test_a_new_study_starts_warm_from_an_earlier_folder(cli):
    cli(*TUNE, *guesses(0.1, 0.5, 0.9), "--trials=3", *SCRIPT)
    cli(*TUNE, "--trials=1", "--out=second", f"--history={OUT}", *SCRIPT)
    assert trials("second")[0].params["x"] == pytest.approx(0.1, abs=0.02)


def test_a_token_reaches_only_files_that_others_cannot_read(cli):
    Path("config.yaml").write_text("key: hf_third\n")
    write_script('echo "$@"; curve 1 8')
    words = [*TUNE, "--param=hf_token=hf_second", "--config=config.yaml", "--trials=2"]
    cli(*words, *SCRIPT, "--token=hf_first", "{config}")
    assert states() == ["COMPLETE"] * 2
    assert "--hf_token=hf_second" in (OUT / "trial-0/output.log").read_text()
    holders = [path for path in OUT.rglob("*") if path.is_file() and _has_token(path)]
    assert {path.name for path in holders} >= {"command.sh", "output.log", "tune-config.yaml"}
    for path in [*holders, OUT / "study.journal", OUT / "report.html", OUT / "report-notes.json"]:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert not _has_token(OUT / "report.html") and not _has_token(OUT / "study.journal")
    assert study_in().user_attrs["tune"]["format"] == 2


def _has_token(path):
    return any(token in path.read_bytes() for token in (b"hf_first", b"hf_second", b"hf_third"))
