"""Tokens and passwords stay off the page."""

import random
import shlex
import string

import optuna
import pytest
from live_pages import text_of

from lc_pruners import Curve, analyze
from lc_pruners.analysis.redaction import without_secrets

WORD = "swordfish"


@pytest.mark.parametrize(
    "command",
    [
        "train.py --token {}",
        "train.py --hub_token={}",
        "train.py --hftoken {}",
        "train.py --wandbApiKey {}",
        "train.py --password -{}",
        "train.py --password=a={}",
        "train.py -p {}",
        "train.py {}123",
        "train.py +logger.api_key={}",
        "env HF_TOKEN={} python train.py",
        "train.py --data https://me:{}@example.com/x",
        "train.py https://example.com/x?sig={}",
        "train.py --db=postgresql://me:{}@host/db",
        "train.py --header 'Authorization: Bearer {}'",
        """train.py --options '{{"api_key": "{}"}}'""",
        "sh -c 'TOKEN={} python train.py --lr 0.1'",
        "bash -lc 'python train.py --api-key {}'",
        "train.py --note hf_{}abcdefgh",
    ],
)
def test_a_secret_is_hidden_by_its_name_its_form_or_its_having_no_name(command):
    shown = " ".join(without_secrets(shlex.split(command.format(WORD))))
    assert WORD not in shown and "HIDDEN" in shown


def test_a_secret_from_the_environment_is_hidden_under_any_name(monkeypatch):
    monkeypatch.setenv("MY_SERVICE_TOKEN", WORD)
    assert without_secrets(["run", "--login", WORD, f"x={WORD}"])[2:] == ["HIDDEN", "x=HIDDEN"]


@pytest.mark.parametrize("alphabet", ["0123456789abcdef", string.ascii_letters + string.digits])
def test_random_text_is_hidden_under_any_name(alphabet):
    rng = random.Random(0)
    for _ in range(300):
        token = "".join(rng.choices(alphabet, k=rng.randint(24, 64)))
        for words in (["--id", token], [f"--id={token}"], [token]):
            assert token not in " ".join(without_secrets(words))


@pytest.mark.parametrize(
    "command",
    [
        "python3.11 -u train.py --lr=0.00031622776601683794 --wd 1e-05 --seed 123456",
        "accelerate launch --num_processes 2 scripts/run_glue2.py --tokenizer bert-base-uncased",
        "torchrun --nproc-per-node=2 -m my_package.train --max_tokens 400000 --pad_token_id 0",
        "python main.py fit --model meta-llama/Meta-Llama-3-8B-Instruct --arch efficientnetv2b3",
        "python app.py model.name=BertForSequenceClassification +trainer.devices=[0,1]",
        "env WANDB_MODE=offline python train.py --out /data/runs/rerun --use_auth_token True",
        "sh -c 'cd src && python train.py --lr=0.1'",
    ],
)
def test_an_ordinary_command_is_whole(command):
    assert without_secrets(shlex.split(command)) == shlex.split(command)


@pytest.mark.parametrize("n_runs", [1, 3])
def test_a_token_among_logged_parameters_stays_off_the_page(n_runs, tmp_path):
    curves = [Curve([n + 1, n], {"lr": n, "hub_token": WORD}) for n in range(n_runs)]
    curves.append(Curve([3], {"lr": 9, "api_key": WORD, "hub_token": WORD}, status="running"))
    found = analyze(curves[:n_runs] if n_runs == 1 else curves, direction="minimize")
    found.write_html(tmp_path / "page.html")
    text = text_of(tmp_path / "page.html")
    assert "lr=0" in text and WORD not in text + str(found)


def test_a_searched_choice_is_no_secret():
    study = optuna.create_study()
    study.optimize(lambda t: len(t.suggest_categorical("sort_key", ["length", "random"])), 2)
    assert f"sort_key={study.best_params['sort_key']}" in str(analyze(study))
