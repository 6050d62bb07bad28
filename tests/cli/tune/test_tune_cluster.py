"""Pre-emption, requeues, several copies of the command, and several GPUs for a trial."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import optuna
import pytest
from cli_runs import cli as cli
from tune_runs import (
    OUT,
    PATIENCE,
    SCRIPT,
    TUNE,
    curve_of,
    expected_curve,
    fails,
    guesses,
    has_reports,
    start,
    states,
    survivors,
    trials,
    wait_until,
    write_script,
)
from tune_runs import own_folder as own_folder

from lc_pruners import read_curves
from lc_pruners.tune import journal, liveness

# It has a child in its group, and one in a session of its own. None heeds SIGTERM.
STUBBORN = f"""trap '' TERM
sleep 600 & echo $! >> pids
{sys.executable} -Sc 'import os, time; os.setsid(); open("ready", "w"); time.sleep(600)' &
echo $! $$ >> pids
wait
"""
ON_ANOTHER_HOST = "halt.SIGNAL_LAG = 0; liveness.BEAT = 0.1; socket.gethostname = lambda: 'node-7'"


def interrupt_at(count, *words, number=signal.SIGTERM, **options):
    with start(*words, **options) as search:
        wait_until(has_reports(count))
        search.send_signal(number)
    return search.returncode


@pytest.mark.slow
def test_a_trial_that_outlasts_its_slot_carries_on_from_its_checkpoint(cli):
    # Each job gets as far as the file `slot` says. The checkpoint is an epoch behind the output.
    write_script(
        'from=$(cat "$dir/checkpoint" || echo 1); to=$(cat slot); echo $to > "$dir/checkpoint"\n'
        'echo "$3" >> seeds; curve $from $to; [ $to = 8 ] || sleep 600'
    )
    words = [*TUNE, "--trials=1", *SCRIPT, "{seed}"]
    for slot in (3, 6):
        Path("slot").write_text(str(slot))
        assert interrupt_at(slot, *words) == 128 + signal.SIGTERM
    Path("slot").write_text("8")
    out = cli(*words)
    assert states() == ["FAIL", "FAIL", "COMPLETE"]
    assert {(trial.params["x"], trial.user_attrs["dir"]) for trial in trials()} == {
        (x := trials()[0].params["x"], str(OUT.resolve() / "trial-0"))
    }
    assert curve_of(trials()[2]) == expected_curve(x)
    assert Path("seeds").read_text().split() == ["0"] * 3
    assert "Use trial 2" in out
    assert [list(curve.values) for curve in read_curves(OUT)] == [expected_curve(x)]


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        "cat",
        "cut -d' ' -f3",
        """sed 's/epoch //; s/ val_loss=/,/; 1iepoch,val_loss' > "$dir/$$.csv\"""",
    ],
    ids=["counted", "uncounted", "logged"],
)
def test_an_interrupted_trial_keeps_its_curve(cli, form, resumes):
    write_script(
        f'[ -e "$dir/once" ] && {{ curve {5 if resumes else 1} 8 | {form}; exit; }}\n'
        f'touch "$dir/once"; curve 1 4 | {form}; kill $$'
    )
    cli(*TUNE, *guesses(0.5), "--trials=1", *SCRIPT)
    assert states() == ["FAIL", "COMPLETE"]
    assert curve_of(trials()[1]) == expected_curve(0.5)


def test_the_end_of_the_time_limit_pauses_a_trial_and_a_guess_is_not_lost(cli, capsys):
    write_script("echo $$ > pids; await next-job; curve 1 8")
    words = [*TUNE, *guesses(0.25), "--trials=1"]
    while not Path("pids").exists():  # On a slow machine, the time may be over before it starts.
        assert "No trial has finished" in fails(capsys, *words, "--timeout=1s", *SCRIPT)
    assert not survivors()
    Path("next-job").touch()
    cli(*words, "--timeout=1h", *SCRIPT)
    assert states()[0] == "FAIL" and states()[-1] == "COMPLETE"
    assert {trial.params["x"] for trial in trials()} == {0.25}


@pytest.mark.slow
@pytest.mark.parametrize("code", [0, 1])
def test_a_script_that_is_signalled_before_we_are_gives_no_result(cli, code):
    write_script(
        "[ $x = 0.5 ] || [ -e next-job ] && curve 1 8 && exit\n"
        f"trap 'exit {code}' TERM; echo $$ > pids; curve 1 3; sleep 600 & wait"
    )
    words = [*TUNE, *guesses(0.5, 0.1), "--trials=2", *SCRIPT]
    # With --max-step the first trial is known to be whole, so only the second waits.
    setup = f"halt.SIGNAL_LAG = {PATIENCE}"
    with start(*words[:-5], "--max-step=8", *SCRIPT, setup=setup) as search:
        wait_until(lambda: Path("pids").exists() and has_reports(3)())
        os.kill(int(Path("pids").read_text()), signal.SIGTERM)
        wait_until(lambda: not survivors() and (code == 0 or states()[1] == "FAIL"))
        search.terminate()
    assert states()[:2] == ["COMPLETE", "FAIL"]
    Path("next-job").touch()
    cli(*words)
    assert curve_of(trials()[-1]) == expected_curve(0.1)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_killed_search_leaves_no_process_and_carries_on(cli, number):
    write_script(f"if [ -e first ]; then\n{STUBBORN}fi\ntouch first; curve 1 8")
    setup = "halt.SIGNAL_LAG = 0; import signal; signal.signal(2, signal.default_int_handler)"
    with start(*TUNE, "--trials=2", "--grace=0.1", *SCRIPT, setup=setup) as search:
        wait_until(Path("ready").exists)
        search.send_signal(number)
    assert search.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[number]
    wait_until(lambda: not survivors())
    first = trials()[0]
    write_script("curve 1 8")
    cli(*TUNE, "--trials=2", *SCRIPT)
    assert states() == ["COMPLETE", "FAIL", "COMPLETE"]
    assert trials()[0] == first and trials()[1].params == trials()[2].params


@pytest.mark.slow
def test_a_job_that_is_requeued_on_another_host_runs_its_dead_trials_again(cli, monkeypatch):
    write_script("curve 1 4; await next-job; curve 5 8")
    words = [*TUNE, "--trials=1", *SCRIPT]
    interrupt_at(4, *words, number=signal.SIGKILL, setup=ON_ANOTHER_HOST)
    assert states() == ["RUNNING"] and trials()[0].user_attrs["worker"][0] == "node-7"
    Path("next-job").touch()
    monkeypatch.setattr(liveness, "BEAT", 0.1)
    monkeypatch.setattr(liveness, "STALE", 1.0)
    monkeypatch.setattr(journal, "PATIENCE", 1.0)  # It may have died with the lock in its hands.
    cli(*words)
    assert states() == ["FAIL", "COMPLETE"]
    assert curve_of(trials()[1]) == expected_curve(trials()[0].params["x"])


@pytest.mark.slow
def test_a_trial_that_is_alive_on_another_host_is_left_alone(cli):
    write_script("curve 1 4; [ $x = 0.1 ] && await done; curve 5 8")
    words = [*TUNE, *guesses(0.1, 0.05), "--trials=2", *SCRIPT]
    with start(*words, setup=ON_ANOTHER_HOST) as other:
        wait_until(has_reports(4))
        cli(*words)
        assert states() == ["RUNNING", "COMPLETE"]
        Path("done").touch()
    assert other.returncode == 0 and len(states()) == 2


@pytest.mark.slow
def test_a_copy_that_was_taken_for_dead_gives_its_trial_up(capsys, monkeypatch):
    write_script("[ -e pids ] && curve 1 8 && exit\necho $$ > pids; curve 1 4; sleep 600")
    words = [*TUNE, "--trials=1", *SCRIPT]
    silent = f"{ON_ANOTHER_HOST}; liveness.BEAT = 1e9"
    with start(*words, setup=silent, stdout=subprocess.PIPE, text=True) as stalled:
        wait_until(has_reports(4))
        monkeypatch.setattr(liveness, "BEAT", 0.1)
        monkeypatch.setattr(liveness, "STALE", 0.5)
        monkeypatch.setattr("lc_pruners.tune.agenda.Agenda.has_work", lambda *_: False)
        fails(capsys, *words)
        out = stalled.communicate()[0]
    assert stalled.returncode == 0 and "took it for dead" in out and not survivors()
    assert states() == ["FAIL", "COMPLETE"]


@pytest.mark.slow
def test_three_copies_run_exactly_the_trials_that_were_asked_for():
    write_script('echo $x >> ran; until [ "$(wc -l < ran)" -ge 3 ]; do sleep 0.1; done; curve 1 8')
    copies = [start(*TUNE, *guesses(0.123), "--trials=5", *SCRIPT) for _ in range(3)]
    assert [copy.wait() for copy in copies] == [0] * 3
    ran = sorted(map(float, Path("ran").read_text().split()))
    assert ran == sorted(trial.params["x"] for trial in trials())
    assert len(ran) == 5 and ran.count(0.123) == 1


def test_workers_share_the_jobs_own_gpus_and_each_has_a_port(cli, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    write_script(
        'echo $MASTER_PORT $3 > "gpus-$CUDA_VISIBLE_DEVICES"\n'
        "await gpus-4,5; await gpus-6,7; curve 1 8"
    )
    cli(*TUNE, "--gpus=0,1,2,3", "--workers=2", "--trials=2", *SCRIPT, "{port}")
    ports = [path.read_text().split() for path in Path().glob("gpus-*")]
    assert len(ports) == 2 and ports[0] != ports[1]
    assert all(variable == placeholder for variable, placeholder in ports)
    assert "it has 4 (CUDA_VISIBLE_DEVICES=4,5,6,7)" in cli.refusal(*TUNE, "--gpus=0,9", *SCRIPT)


TWO_RANKS = """
import os, sys, time
import torch.distributed as dist

x = float(sys.argv[1])
dist.init_process_group("gloo")
with open("pids", "a") as file:
    file.write(f"{os.getpid()}\\n")
for epoch in range(1, 9):
    dist.barrier()
    # Each rank has its own shard of the validation set.
    print(f"epoch {epoch} val_loss={x + 1 / epoch + dist.get_rank() * 1e-4:.4f}")
    while x > 1 and epoch == 7:
        time.sleep(1)
dist.destroy_process_group()
"""


@pytest.mark.slow
def test_under_torchrun_an_epoch_is_one_step_and_a_stop_ends_every_rank(cli, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    # Or its store asks the DNS server for the name of 127.0.0.1.
    monkeypatch.setenv("RES_OPTIONS", "attempts:0")
    Path("ddp.py").write_text(TWO_RANKS)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
    command = ["--", *torchrun, "--nproc-per-node=2", "ddp.py", "{x}"]
    words = ["tune", "--metric=val_loss", "--param=x=0.0..9.0", *guesses(0.1, 0.11, 9)]
    cli(*words, "--workers=2", "--trials=2", *command)
    cli(*words, "--trials=3", *command)
    assert states()[0] == "COMPLETE" and states()[2] == "PRUNED"
    assert curve_of(trials()[0]) == pytest.approx([0.1 + 1 / e for e in range(1, 9)], abs=2e-4)
    assert len(Path("pids").read_text().split()) == 6 and not survivors()


@pytest.mark.slow
def test_the_guides_batch_script_requeues_its_job_and_the_next_job_finishes(monkeypatch):
    guide = (Path(__file__).parents[3] / "docs/guides/tune.md").read_text(encoding="utf-8")
    job = "#!/bin/bash" + guide.partition("#!/bin/bash")[2].partition("```")[0]
    Path("job.sh").write_text(job.replace("--trials 100", "--trials 1 --max-step 8"))
    write_script("x=0.5; curve 1 4; await requeued; curve 5 8")
    programs = {
        "lc-pruners": f'exec "{sys.executable}" -m lc_pruners.cli "$@"',
        "torchrun": 'exec sh train.sh "$@"',
        "scontrol": 'echo "$@" > requeued',
    }
    for name, line in programs.items():
        Path(name).write_text(f"#!/bin/sh\n{line}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", "42")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
    with subprocess.Popen(["bash", "job.sh"]) as first:
        wait_until(has_reports(4))
        first.send_signal(signal.SIGUSR1)
    assert Path("requeued").read_text() == "requeue 42\n" and states() == ["FAIL"]
    assert first.returncode == 128 + signal.SIGTERM
    subprocess.run(["bash", "job.sh"], check=True)
    assert curve_of(trials()[1]) == expected_curve(0.5)


def test_a_database_server_holds_the_study_and_the_folder_not_its_url(cli, postgresql):
    write_script('[ -e "$dir/once" ] && curve 1 8 && exit\ntouch "$dir/once"; curve 1 3; kill $$')
    cli(*TUNE, f"--storage={postgresql}", "--workers=2", "--trials=3", *SCRIPT)
    study = optuna.load_study(study_name=OUT.name, storage=postgresql)
    assert len([trial for trial in study.trials if trial.state.name != "FAIL"]) == 3
    assert curve_of(study.best_trial) == expected_curve(study.best_params["x"])
    assert "postgresql" not in (OUT / "tune.json").read_text()
    assert "is on a database server" in cli.refusal("report", OUT)
