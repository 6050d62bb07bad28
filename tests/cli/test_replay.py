"""`lc-pruners replay`, on sources that real Optuna, Ray and Lightning runs wrote."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import optuna
import pandas as pd
import pytest
from cli_runs import Page, write_table
from cli_runs import cli as cli
from scripted import easy, lengths, mapped, new_study, play

SCRIPTS = easy(n=16, winner=9, length=12)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def saved_study(path, scripts=SCRIPTS, pruner=None, direction="minimize"):
    journal = optuna.storages.journal.JournalFileBackend
    storage = (
        f"sqlite:///{path}"
        if path.suffix == ".db"
        else optuna.storages.JournalStorage(journal(str(path)))
    )
    pruner = pruner or optuna.pruners.NopPruner()
    return play(scripts, optuna.create_study(storage=storage, pruner=pruner, direction=direction))


@pytest.fixture
def table(tmp_path):
    return [write_table(tmp_path / "runs.csv", SCRIPTS), "--direction", "minimize"]


@pytest.mark.parametrize("name", ["study.db", "study.log"])
def test_an_optuna_study_replays_as_it_would_have_run_and_is_unchanged(cli, tmp_path, name):
    study = saved_study(tmp_path / name)
    before = contents(tmp_path)
    result = cli.json("replay", tmp_path / name)
    assert contents(tmp_path) == before

    live = lengths(play(SCRIPTS))
    assert (result["trials"], result["steps_recorded"]) == (16, 192)
    assert result["steps_spent"] == sum(live) < 192
    stops = {str(number): length for number, length in enumerate(live) if length < 12}
    assert {stop["trial"]: stop["step"] for stop in result["stops"]} == stops
    assert (result["best_kept"], result["best_trial"]) == (True, "9")
    seconds = [trial.duration.total_seconds() for trial in study.trials]
    assert result["seconds_saved"] == pytest.approx(seconds @ (1 - np.array(live) / 12))


def test_a_database_with_an_old_schema_version_is_not_upgraded(cli, tmp_path):
    saved_study(path := tmp_path / "study.db", SCRIPTS[:3])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'v3.0.0.d'")
    before = contents(tmp_path)
    assert cli.json("replay", f"sqlite:///{path}")["trials"] == 3
    assert contents(tmp_path) == before


@pytest.mark.usefixtures("ray_node")
def test_a_ray_experiment_replays_and_is_unchanged(cli, tmp_path):
    import tuning
    from ray import tune

    space = {"x": tune.grid_search(tuning.XS[:8])}
    tuning.tuner(tmp_path, tuning.function_trainable(10), None, space).fit()
    before = contents(tmp_path)
    result = cli.json("replay", tmp_path / "search", "--metric", "loss", "--direction", "minimize")
    assert contents(tmp_path) == before
    assert (result["trials"], result["steps_recorded"], result["best_kept"]) == (8, 80, True)
    assert result["best_value"] == pytest.approx(tuning.loss_function()(0, 10))
    assert result["steps_spent"] < 80


@pytest.mark.filterwarnings("ignore")
def test_lightning_logs_replay_and_are_unchanged(cli, tmp_path):
    lightning, torch = pytest.importorskip("lightning"), pytest.importorskip("torch")

    class Model(lightning.LightningModule):
        def __init__(self, lr):
            super().__init__()
            self.save_hyperparameters()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch):
            self.log("train_loss", loss := self.weight.square().sum(), batch_size=1)
            return loss

        def validation_step(self, batch):
            self.log("val_loss", self.weight.square().sum() + 0.1, batch_size=1)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), self.hparams.lr)

    for lr in [0.04, 0.002, 0.06, 0.004, 0.001, 0.003]:
        lightning.Trainer(
            accelerator="cpu",
            max_epochs=10,
            logger=lightning.pytorch.loggers.CSVLogger(tmp_path),
            log_every_n_steps=1,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        ).fit(Model(lr), [torch.zeros(1)], [torch.zeros(1)])
    before = contents(tmp_path)
    result = cli.json("replay", tmp_path)
    assert (result["metric"], result["direction"]) == ("val_loss", "minimize")
    assert contents(tmp_path) == before
    assert (result["trials"], result["steps_recorded"], result["best_kept"]) == (6, 60, True)
    assert result["best_value"] == pytest.approx(0.88**20 + 0.1)
    assert result["steps_spent"] < 60


def test_trials_already_cut_short_count_and_are_called_unknown(cli, tmp_path):
    study = saved_study(tmp_path / "study.log", pruner=optuna.pruners.MedianPruner(2))
    study.ask()
    cut = [length for length in lengths(study) if 0 < length < 12]
    result = cli.json("replay", tmp_path / "study.log")
    assert (result["trials"], result["cut_short"]) == (16, len(cut))
    assert result["steps_spent"] <= result["steps_recorded"] == sum(lengths(study))
    ours = {int(stop["trial"]) for stop in result["stops"]}
    theirs = {number for number, length in enumerate(lengths(study)) if 0 < length < 12}
    assert result["unknown"] == len(theirs - ours)
    text = " ".join(cli("replay", tmp_path / "study.log").split())
    assert f"{len(cut)} trials were already cut short, and are unknown" in text
    assert "trial 16: no reports" in text
    assert result["steps_saved_before"] == 192 - sum(lengths(study))
    assert f"had saved about {result['steps_saved_before'] / 192:.0%} of its steps" in text


def test_short_runs_in_a_table_without_states_are_pointed_out(cli, tmp_path):
    scripts = [*SCRIPTS, replace(SCRIPTS[0], values=SCRIPTS[0].values[:3])]
    text = cli("replay", write_table(tmp_path / "runs.csv", scripts), "--direction", "minimize")
    assert "1 of the finished trials made fewer reports" in text


def test_a_table_of_few_columns_is_pointed_out(cli, tmp_path):
    (tmp_path / "log.csv").write_text("epoch,red,blue\n1,0.9,1.0\n2,0.5,0.7\n")
    text = " ".join(cli("replay", tmp_path / "log.csv", "--direction", "minimize").split())
    assert "few trials: 'red', 'blue'" in text


def test_one_runs_log_is_called_one_run_and_sent_to_forecast(cli, tmp_path):
    header = (
        "epoch,train/box_loss,train/cls_loss,metrics/mAP50(B),metrics/recall(B),val/loss,lr/pg0"
    )
    rows = [f"{e},{2 / e},{3 / e},{e / 10},{e / 11},{2.5 / e},0.01" for e in range(1, 9)]
    (path := tmp_path / "results.csv").write_text("\n".join([header, *rows]))
    words = ["replay", path, "--metric", "val/loss", "--direction", "minimize"]
    text = " ".join(cli(*words, "--report", tmp_path / "page.html").split())
    assert "This is one run" in text and "lc-pruners forecast" in text
    assert "Stops" not in text and "median" not in Page(tmp_path / "page.html").texts
    result = cli.json(*words)
    assert result["trials"] == 1 and "forecast" in result["warnings"][0]


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [{"top_k": 4}, {"min_delta": 0.4}])
def test_top_k_and_min_delta_replay_as_the_pruner_would_run(cli, table, arguments):
    ((name, value),) = arguments.items()
    words = ["replay", *table, "--" + name.replace("_", "-"), value]
    result, live = cli.json(*words), lengths(play(SCRIPTS, **arguments))
    assert result["steps_spent"] == sum(live) != sum(lengths(play(SCRIPTS)))
    best = np.argsort([script.result() for script in SCRIPTS])[: result["top_k"]]
    assert result["top_kept"] == sum(live[row] == 12 for row in best)
    assert f"RolloutPruner(risk=0.1, {name}={value})" in cli(*words)


@pytest.mark.parametrize("words", ["--top-k 0", "--min-delta -1", "--min-delta nan"])
def test_a_bad_top_k_or_min_delta_is_refused(cli, table, words):
    assert "must be" in cli.usage_error("replay", *table, *words.split())


def test_infeasible_trials_are_not_called_cut_short(cli, tmp_path):
    storage = optuna.storages.JournalStorage(
        optuna.storages.journal.JournalFileBackend(str(path := tmp_path / "study.log"))
    )
    study = optuna.create_study(storage=storage)
    for number, script in enumerate(SCRIPTS[:6]):
        trial = optuna.trial.create_trial(
            value=script.result(),
            intermediate_values=dict(script.reports()),
            system_attrs={"constraints": [number % 2]},
        )
        study.add_trial(trial)
    result = cli.json("replay", path)
    assert (result["infeasible"], result["cut_short"], result["unknown"]) == (3, 0, 0)
    text = " ".join(cli("replay", path).split())
    assert "3 trials finished but broke a constraint" in text and "cut short" not in text


def test_quick_steps_are_told_that_storage_time_is_left_out(cli, tmp_path):
    for seconds, warned in [(0.036, True), (600, False)]:
        frame = pd.read_csv(write_table(path := tmp_path / "runs.csv", SCRIPTS[:5]))
        frame.assign(seconds=seconds).to_csv(path, index=False)
        text = " ".join(cli("replay", path, "--direction", "minimize").split())
        assert "leaves out the time that a storage takes" in text
        assert ("takes only 3 ms" in text) == warned


def test_a_table_takes_its_direction_and_objective_from_an_index_beside_it(cli, tmp_path):
    scripts = [replace(script, values=np.r_[script.values, 9.0]) for script in SCRIPTS]
    entry = '{"file": "runs.csv", "direction": "minimize", "objective": "best", "metric": "error"}'
    (tmp_path / "index.json").write_text(f"[{entry}]")
    result = cli.json("replay", write_table(tmp_path / "runs.csv", scripts))
    assert (result["metric"], result["best_trial"]) == ("error", "9")
    assert result["best_value"] == pytest.approx(SCRIPTS[9].values.min())


def test_a_search_in_which_nothing_finished_has_no_best_trial(cli, tmp_path):
    saved_study(tmp_path / "study.log", pruner=optuna.pruners.ThresholdPruner(lower=9))
    result = cli.json("replay", tmp_path / "study.log", "--report", tmp_path / "page.html")
    assert (result["best_kept"], result["steps_spent"], result["unknown"]) == (None, 16, 16)


def test_a_lost_best_trial_is_owned_up_to(cli, tmp_path):
    surprise = replace(SCRIPTS[0], values=np.r_[np.full(11, np.nan), 0.0])
    path = write_table(tmp_path / "runs.csv", [*SCRIPTS, surprise])
    result = cli.json("replay", path, "--direction", "minimize")
    assert (result["best_kept"], result["best_trial"]) == (False, "16")
    assert result["best_value"] == pytest.approx(SCRIPTS[9].result())
    assert "is STOPPED: trial 16, at 0." in cli("replay", path, "--direction", "minimize")


def test_the_best_trial_is_the_objectives_and_not_the_last_reports(cli, tmp_path):
    scripts = [replace(s, objective=s.values.min()) for s in mapped(SCRIPTS, np.copy)]
    scripts[9].values[-1] = 5.0
    saved_study(tmp_path / "study.log", scripts)
    result = cli.json("replay", tmp_path / "study.log")
    assert (result["best_trial"], result["best_kept"]) == ("9", True)


def test_reports_that_oppose_the_objective_warn_once_and_replay_with_a_direction(cli, tmp_path):
    scripts = [replace(script, objective=1 - script.result()) for script in SCRIPTS]
    saved_study(path := tmp_path / "study.log", scripts, direction="maximize")
    result = cli.json("replay", path)
    assert (result["stopped"], len(result["warnings"])) == (0, 1)
    result = cli.json("replay", path, "--direction", "minimize")
    assert (result["best_trial"], result["best_kept"], result["warnings"]) == ("9", True, [])
    assert result["stopped"] > 5


def test_a_falling_loss_that_is_maximised_gives_one_warning(cli, tmp_path):
    path = write_table(tmp_path / "runs.csv", SCRIPTS[:5])
    for command in ("replay", "report"):
        (warning,) = cli.json(command, path, "--direction", "maximize")["warnings"]
        assert "--direction minimize" in warning and not cli.stderr


def test_the_chosen_risk_heads_the_trade_off(cli, table):
    result = cli.json("replay", *table, "--risk", 0.6)
    ours = {row["risk"]: row["steps_spent"] for row in result["pruners"] if row["risk"]}
    assert list(ours) == [0.02, 0.1, 0.3, 0.6]
    assert result["steps_spent"] == ours[0.6] < ours[0.02]
    median = new_study()
    median.pruner = optuna.pruners.MedianPruner()
    peers = {row["pruner"]: row["steps_spent"] for row in result["pruners"]}
    assert peers["median"] == sum(lengths(play(SCRIPTS, median)))


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_stay_text_in_the_page_and_the_terminal(cli, tmp_path):
    names = [f"<script>alert({n})</script> $\\frac{{ {{{{ 7*7 }}}} \x1b[2J" for n in range(16)]
    metric = "<img src=x> $\\oops$ 損失"
    path = write_table(tmp_path / "<b>runs.csv", SCRIPTS, names, metric)
    words = ["replay", path, "--direction", "minimize", "--metric", metric]
    assert "\x1b" not in cli(*words, "--report", tmp_path / "page.html")
    page, stops = Page(tmp_path / "page.html"), cli.json(*words)["stops"]
    assert not page.tags & {"script", "b"}
    assert [address[:22] for address in page.addresses] == ["data:image/png;base64,"]
    assert stops
    for stop in stops:
        assert stop["trial"] in page.texts
        assert {stop["trial"], stop["bar_trial"]} <= set(names)


def test_bad_sources_each_give_one_line(cli, table, tmp_path):
    (tmp_path / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    optuna.create_study(storage=f"sqlite:///{tmp_path / 'mute.db'}").optimize(lambda _: 0, 2)
    assert "No such file" in cli.refusal("replay", tmp_path / "gone.db")
    assert "No such file" in cli.refusal("replay", f"sqlite:///{tmp_path / 'gone.db'}")
    assert not (tmp_path / "gone.db").exists()
    assert "picture.png" in cli.refusal("replay", tmp_path / "picture.png")
    assert "reports" in cli.refusal("replay", tmp_path / "mute.db", "--json")
    assert "--direction minimize" in cli.refusal("replay", table[0])
    assert "three slashes" in cli.refusal("replay", "sqlite://mute.db")
    play(SCRIPTS[:2]).trials_dataframe().to_csv(tmp_path / "trials.csv")
    assert "holds no curves" in cli.refusal("replay", tmp_path / "trials.csv")


@pytest.mark.slow
def test_the_process_exits_non_zero_without_a_traceback(tmp_path):
    words = [sys.executable, "-m", "lc_pruners.cli", "replay", tmp_path / "gone.db"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
