"""Scripts take their values in many ways: flags, switches, config files, Hydra and W&B."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from cli_runs import cli as cli
from tune_runs import (
    OUT,
    SCRIPT,
    TUNE,
    curve_of,
    expected_curve,
    guesses,
    pasted_command,
    states,
    trials,
    write_script,
)
from tune_runs import own_folder as own_folder

ARGPARSE = """
import argparse, json, yaml

parser = argparse.ArgumentParser()
parser.add_argument("--config")
parser.add_argument("--nesterov", action="store_true")
parser.add_argument("--optimizer")
parser.add_argument("--momentum", type=float)
args = parser.parse_args()
config = yaml.safe_load(open(args.config))
print("seen", json.dumps(vars(args) | config), file=open("seen", "a"))
for epoch in range(1, 5):
    print(f"epoch {epoch} val_loss={config['optim']['lr'] + 1 / epoch}")
"""
HYDRA = """
import hydra
from hydra.core.hydra_config import HydraConfig

@hydra.main(version_base=None, config_path=".", config_name="config")
def main(config):
    for epoch in range(1, 5):
        print(f"epoch {epoch} val_loss={config.optim.lr + 1 / epoch}")
    with open(HydraConfig.get().runtime.output_dir + "/model.pt", "w") as file:
        file.write(repr([config.amp, config.name, list(config.sizes)]))

main()
"""
WANDB = """
import os, sys, time, wandb

run = wandb.init(config={"x": 7})
assert run.settings.mode == "offline" and os.environ["WANDB_ERROR_REPORTING"] == "false"
for epoch in range(1, 21):
    wandb.log({"val_loss": run.config.x + 1 / epoch})
    if "--print" in sys.argv:
        print(f"epoch {epoch} val loss {epoch}")
    while run.config.x > 0.5 and epoch == 15:
        time.sleep(1)
"""


def seen():
    return [json.loads(line.removeprefix("seen")) for line in Path("seen").read_text().splitlines()]


def test_the_winners_command_can_be_pasted(cli):
    write_script('curve 1 8; printf %s "$3" > choice')
    choice = "a b; c '$HOME'"
    out = cli(*TUNE, *guesses(0.25), f"--param=c={choice}", "--trials=1", *SCRIPT, "{c}")
    assert "Trial 0 (x=0.25): Finished with val_loss 0.375, at epoch 8." in out
    Path("choice").unlink()
    again = subprocess.check_output(pasted_command(out), shell=True)
    assert again == (OUT / "trial-0/output.log").read_bytes()
    assert Path("choice").read_text() == choice


def test_a_switch_a_key_of_a_config_file_and_a_conditional_flag_each_take_one_param(cli):
    Path("train.py").write_text(ARGPARSE)
    Path("config.yaml").write_text(original := "optim:\n  lr: 0.5\n  decay: 0.01\n")
    params = ["optim.lr=1e-5..1:log", "nesterov", "optimizer=adam,sgd"]
    params.append("momentum=0..0.9 if optimizer=sgd")
    out = cli(
        *("tune", "--metric=val_loss", "--config=config.yaml", "--trials=2"),
        *(f"--param={param}" for param in params),
        "--guess=optim.lr=1e-5,nesterov=true,momentum=0.5",
        "--guess=optim.lr=0.1,nesterov=false,optimizer=adam",
        *("--", sys.executable, "train.py", "--config", "{config}"),
    )
    subprocess.run(pasted_command(out), shell=True, check=True)
    values = [(one["optim"], one["nesterov"], one["optimizer"], one["momentum"]) for one in seen()]
    first = ({"lr": 1e-5, "decay": 0.01}, True, "sgd", 0.5)
    assert values == [first, ({"lr": 0.1, "decay": 0.01}, False, "adam", None), first]
    assert "momentum" not in trials()[1].params
    assert Path("config.yaml").read_text() == original


def test_a_hydra_app_gets_overrides_and_runs_in_the_trials_folder(cli):
    pytest.importorskip("hydra")
    Path("app.py").write_text(HYDRA)
    Path("config.yaml").write_text("optim: {lr: 0.5}\namp: false\nname: a\nsizes: [1]\n")
    params = ["optim.lr=1e-5..1:log", "amp", 'name="it\'s, a=b"', 'sizes="[64,32]"']
    out = cli(
        *("tune", "--hydra", "--metric=val_loss", "--trials=1", "--guess=optim.lr=1e-5,amp=on"),
        *(f"--param={param}" for param in params),
        *("--out=a folder", "--", sys.executable, "app.py"),
    )
    assert curve_of(trials("a folder")[0]) == expected_curve(1e-5, 4)
    model = Path("a folder/trial-0/model.pt").resolve()
    assert model.read_text() == repr([True, "it's, a=b", [64, 32]]) and str(model) in out


def test_a_grid_sweep_tries_each_point_once_and_the_command_line_supplies_the_rest(cli):
    Path("sweep.yaml").write_text(
        "method: grid\nparameters:\n  x: {values: [0.2, 0.1]}\n  dir: {value: data}\n"
        "  net: {parameters: {sizes: {values: [[8], [8, 4]]}}}\n"
    )
    write_script('echo "$@" >> seen; x=${1#--x=}; curve 1 8')
    words = ["tune", "sweep.yaml", "--metric", "val_loss", "--", "sh", "train.sh"]
    cli(*words)
    cli(*words)
    assert Path("seen").read_text().splitlines() == [
        f"--x={x} --dir=data --net={{'sizes': {sizes}}}"
        for x in (0.2, 0.1)
        for sizes in ([8], [8, 4])
    ]
    assert f"WANDB_DIR={OUT.resolve()}/trial-0 " in (OUT / "trial-0/command.sh").read_text()


def test_a_sweep_ends_at_its_target(cli, monkeypatch):
    monkeypatch.setenv("SHELL_TO_USE", "sh")
    Path("sweep.yaml").write_text(
        "metric: {name: val_loss, goal: minimize, target: 0.4}\ncount: 9\n"
        "command: ['${envvar:SHELL_TO_USE}', train.sh, '{x}']\nparameters: {x: {min: 0.0, max: 1}}"
    )
    out = cli("tune", "sweep.yaml", *guesses(0.5, 0.2, 0.1))
    assert len(states()) == 2 and "target of 0.4 has been reached" in out


def test_a_quantised_log_scale_stays_a_log_scale(cli):
    Path("sweep.yaml").write_text(
        "metric: {name: val_loss}\nrun_cap: 6\ncommand: [sh, train.sh, '0.5', '${args}']\n"
        "parameters: {batch: {distribution: q_log_uniform_values, min: 8, max: 4096, q: 8}}"
    )
    write_script("echo ${2#--batch=} >> seen; curve 1 8")
    cli("tune", "sweep.yaml")
    batches = [trial.params["batch"] for trial in trials()]
    assert list(map(int, Path("seen").read_text().split())) == batches
    assert all(batch % 8 == 0 for batch in batches)
    assert all(trial.distributions["batch"].log for trial in trials())


def test_all_of_a_sweeps_problems_are_named_at_once(cli):
    Path("sweep.yaml").write_text(
        "method: genetic\ncommand: ['${program}', '${arguments}']\n"
        "parameters: {a: {min: 1}, b: {distribution: zipf}, c: {values: [1, 2]}}"
    )
    error = cli.refusal("tune", "sweep.yaml")
    for named in ("'genetic'", "${arguments}", "parameter a", "parameter b", "--metric"):
        assert named in error


@pytest.mark.slow
@pytest.mark.parametrize("as_sweep", [False, True])
def test_a_script_that_only_calls_wandb_log_is_stopped_in_time_and_stays_offline(
    cli, monkeypatch, as_sweep
):
    pytest.importorskip("wandb")
    for name in ("WANDB_MODE", "WANDB_ERROR_REPORTING"):
        monkeypatch.delenv(name, raising=False)
    # The script refuses to start W&B at all unless its environment keeps that offline.
    check = "import os\nassert os.environ['WANDB_MODE'] == 'offline'\n"
    check += "assert os.environ['WANDB_ERROR_REPORTING'] == 'false'\n"
    check += "assert float(os.environ['WANDB__TRANSACTION_LOG_FLUSH_INTERVAL']) < 1\n"
    Path("train.py").write_text(check + WANDB)
    words, command = [*TUNE, "--trials=2"], [sys.executable, "train.py"]
    if as_sweep:
        command.append("--print")  # A sweep's metric is the logged one, whatever is printed.
        monkeypatch.setenv("WANDB_MODE", "online")
        Path("sweep.yaml").write_text(
            "metric: {name: val_loss}\nparameters: {x: {min: 0., max: 1}}"
        )
        words = ["tune", "sweep.yaml", "--trials=2"]
    cli(*words, *guesses(0.01, 0.9), "--grace=2", "--", *command)
    assert states() == ["COMPLETE", "PRUNED"]
    assert curve_of(trials()[0]) == expected_curve(0.01, 20)
