"""`lc-pruners tune` on real processes."""

import logging
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import optuna
import psutil
import pytest
from cli_runs import cli as cli
from optuna.storages.journal import JournalFileBackend, JournalStorage

from lc_pruners.cli import main, tune
from lc_pruners.cli.tune import process

CURVE = """awk -v x="$1" 'BEGIN { for (e = 1; e <= 10; e++) print "val_loss=" x + 1 / e }'\n"""
# It has a child in its group, and one in a session of its own. None heeds SIGTERM.
STUBBORN = f"""trap '' TERM
sleep 600 & echo $! >> pids
{sys.executable} -Sc 'import os, time; os.setsid(); open("ready", "w"); time.sleep(600)' &
echo $! $$ >> pids
wait
"""
TUNE = ["tune", "--metric", "val_loss", "--param", "x=0.0..1.0"]
SCRIPT = ["--", "sh", "train.sh", "{x}"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.sh").write_text(CURVE)
    handler, verbosity = signal.getsignal(signal.SIGTERM), optuna.logging.get_verbosity()
    yield
    signal.signal(signal.SIGTERM, handler)
    optuna.logging.set_verbosity(verbosity)
    logging.getLogger("optuna.study._optimize").setLevel(logging.NOTSET)


def study_in(name):
    storage = JournalStorage(JournalFileBackend(str(Path(name, tune.JOURNAL).resolve())))
    return optuna.load_study(study_name=name, storage=storage)


def trials(name="lc-pruners-tune"):
    return study_in(name).trials


def states():
    return [trial.state.name for trial in trials()]


def start(*words):
    command = "import lc_pruners.cli as c; raise SystemExit(c.main())"
    return subprocess.Popen([sys.executable, "-c", command, *TUNE, *words, *SCRIPT])


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def survivors():
    alive = []
    for pid in Path("pids").read_text().split():
        with suppress(psutil.NoSuchProcess):
            alive += [pid] * (psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE)
    return alive


def test_a_shell_script_is_tuned_and_its_command_can_be_pasted(cli):
    # A poor trial would go on for ten minutes, unless it is stopped.
    wait = '[ "$1" = 0.01 ] || sleep 600\nprintf %s "$2" > choice\n'
    Path("train.sh").write_text(CURVE + wait)
    choice = "a b; c '$HOME'"
    guesses = ["--guess", "x=0.01", "--guess", "x=0.9", "--param", f"c={choice}"]
    out = cli(*TUNE, *guesses, "--trials", 2, *SCRIPT, "{c}")
    assert states() == ["COMPLETE", "PRUNED"]
    assert trials()[0].intermediate_values == pytest.approx(
        {e: 0.01 + 1 / e for e in range(1, 11)}, abs=1e-5
    )
    assert "Trial 1 (x=0.9, c=a b; c '$HOME'): Stopped at step" in out
    Path("choice").unlink()
    [pasted] = [line for line in out.splitlines() if line.startswith("sh ")]
    again = subprocess.check_output(pasted, shell=True)
    assert again == Path("lc-pruners-tune/trial-0/output.log").read_bytes()
    assert Path("choice").read_text() == choice
    assert "val_loss" in Path("lc-pruners-tune/report.html").read_text(encoding="utf-8")


def test_a_sweep_file_tunes_a_script_that_logs(cli):
    Path("train.py").write_text(
        "import sys\nx = float(sys.argv[2].removeprefix('--x='))\n"
        "rows = ''.join(f'{e},{x - 1 / e}\\n' for e in range(1, 6))\n"
        "open(sys.argv[1] + '/log.csv', 'w').write('epoch,score\\n' + rows)"
    )
    Path("sweep.yaml").write_text(
        "metric: {name: score, goal: maximize}\nrun_cap: 2\nparameters: {x: {min: 1e-1, max: 1}}\n"
        f"command: ['{sys.executable}', train.py, '{{dir}}', '${{args}}']"
    )
    out = cli("tune", "sweep.yaml", "--guess", "x=0.2", "--guess", "x=0.9")
    assert [trial.value for trial in trials()] == pytest.approx([0, 0.7])
    assert "Use trial 1" in out


@pytest.mark.parametrize(
    "words",
    [
        [sys.executable, "-Sc", "import time; print('ready'); time.sleep(600)"],
        ["awk", 'BEGIN { print "ready"; while (1) {} }'],
    ],
)
def test_output_does_not_sit_in_a_buffer(words):
    with closing(process.run(words, {}, Path("log"), 5)) as output:
        wait_until(lambda: next(output) and Path("log").read_bytes() == b"ready\n")


def test_a_stop_is_polite_first():
    script = "trap 'echo saved; exit' TERM; echo ready; sleep 600 & wait"
    with closing(process.run(["sh", "-c", script], {}, Path("log"), 60)) as output:
        wait_until(lambda: next(output)[1])
    assert Path("log").read_text() == "ready\nsaved\n"


def test_a_stop_ends_every_process_by_force():
    with closing(process.run(["sh", "-c", STUBBORN], {}, Path("log"), 0.1)) as output:
        wait_until(lambda: next(output) and Path("ready").exists() and len(survivors()) == 3)
    assert not survivors()


def test_a_child_that_prints_for_ever_ends_with_its_script():
    list(process.run(["sh", "-c", "yes & echo $! > pids"], {}, Path("log"), 5))
    assert not survivors()


def test_the_budget_ends_a_silent_script(cli):
    Path("train.sh").write_text("echo $$ > pids; echo loading; sleep 600")
    assert main([*TUNE, "--timeout", "1s", *SCRIPT]) == 1
    assert states() == ["FAIL"]
    assert not survivors()


def test_no_report_ends_the_search_and_the_command_can_be_mended(cli, capsys):
    assert main([*TUNE, "--metric", "val_acc", "--trials", "9", *SCRIPT]) == 1
    error = capsys.readouterr().err
    assert "val_loss=" in error and "Metrics seen: val_loss." in error
    assert "no report of val_acc" in error and states() == ["FAIL"]
    cli(*TUNE, "--trials", 1, *SCRIPT)
    assert states() == ["COMPLETE"]


def test_a_crash_fails_only_its_trial(cli):
    Path("train.sh").write_text(CURVE + '[ "$1" != 0.5 ]')
    out = cli(*TUNE, "--guess", "x=0.5", "--trials", 2, *SCRIPT)
    assert states() == ["FAIL", "COMPLETE"]
    assert "exited with code 1" in out


def test_the_search_ends_if_its_first_trials_all_crash(capsys):
    Path("train.sh").write_text("echo out of memory >&2; exit 3")
    assert main([*TUNE, *SCRIPT]) == 1
    assert states() == ["FAIL"] * 5
    assert "out of memory" in capsys.readouterr().err


def test_resuming_takes_a_new_range_and_no_other_change(cli):
    words = [*TUNE, "--guess", "x=0.5", "--trials"]
    cli(*words, 1, *SCRIPT)
    assert "command is" in cli.refusal(*words, 2, *SCRIPT, "--epochs=20")
    assert "x is float, not float:log" in cli.refusal(*words, 2, "--param=x=.1..1:log", *SCRIPT)
    cli(*words, 2, "--param", "x=0.0..2.0", *SCRIPT)
    assert [trial.params["x"] == 0.5 for trial in trials()] == [True, False]
    cli(*TUNE, "--trials=1", "--out=new", "--history=lc-pruners-tune", "--storage=a.db", *SCRIPT)
    assert optuna.load_study(study_name="new", storage="sqlite:///a.db").best_trial.number == 0


def test_where_a_trial_was_interrupted_changes_no_later_proposal(cli):
    for name, x in {"left": 0.05, "right": 0.95}.items():
        cli(*TUNE, "--out", name, "--seed=0", "--trials=1", *SCRIPT)
        study = study_in(name)
        study.enqueue_trial({"x": x})
        study.ask(study.trials[0].distributions)
        study.tell(1, state=optuna.trial.TrialState.FAIL)
        cli(*TUNE, "--out", name, "--seed=0", "--trials=3", *SCRIPT)
    assert [t.params for t in trials("left")[2:]] == [t.params for t in trials("right")[2:]] != []


def test_workers_run_side_by_side_each_on_its_gpu(cli):
    meet = "touch gpu$CUDA_VISIBLE_DEVICES; until [ -e gpu3 -a -e gpu5 ]; do sleep 0.05; done\n"
    Path("train.sh").write_text(meet + CURVE)
    cli(*TUNE, "--gpus", "3,5", "--trials", 3, "--timeout", "2m", *SCRIPT)
    assert len(states()) == 3 and set(states()) <= {"COMPLETE", "PRUNED"}


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_search_leaves_no_process_and_carries_on(cli, number):
    Path("train.sh").write_text(f"if [ -e first ]; then\n{STUBBORN}fi\ntouch first\n{CURVE}")
    with start("--trials", "2", "--grace", "0.1") as search:
        wait_until(Path("ready").exists)
        search.send_signal(number)
    wait_until(lambda: not survivors())
    first = trials()[0]
    Path("train.sh").write_text(CURVE)
    cli(*TUNE, "--trials", 2, *SCRIPT)
    assert trials()[0] == first
    assert states() in (["COMPLETE", "FAIL", "COMPLETE"], ["COMPLETE", "FAIL", "PRUNED"])


@pytest.mark.slow
def test_four_copies_run_no_trial_twice():
    meet = 'echo "$1" >> ran; until [ $(wc -l < ran) -ge 4 ]; do sleep 0.1; done\n'
    Path("train.sh").write_text(meet + CURVE)
    copies = [start("--trials=4", "--guess=x=0.123", "--timeout=3m") for _ in range(4)]
    assert [copy.wait() for copy in copies] == [0] * 4
    ran = sorted(map(float, Path("ran").read_text().split()))
    assert ran == sorted({trial.params["x"] for trial in trials()})
    assert len(ran) == 4 and 0.123 in ran
