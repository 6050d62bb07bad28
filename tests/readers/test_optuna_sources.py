import math
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sources import read_untouched, refusal, reports

from lc_pruners import read_curves
from lc_pruners.readers import limits

OLD = Path(__file__).parent / "old_optuna"
pytestmark = pytest.mark.filterwarnings(
    "ignore::optuna.exceptions.ExperimentalWarning", "ignore::FutureWarning"
)


def storage_at(path):
    return (
        f"sqlite:///{path}"
        if path.suffix == ".db"
        else JournalStorage(JournalFileBackend(str(path)))
    )


@pytest.fixture(params=["a study #1.db", "journal.log"])
def path(request, tmp_path):
    return tmp_path / request.param


def add(study, values, state="COMPLETE", objective=None):
    trial = study.ask()
    trial.suggest_float("lr", 1e-4, 1, log=True)
    trial.suggest_int("depth", 1, 9)
    trial.suggest_categorical("act", ["relu", None, True])
    for step, value in enumerate(values):
        trial.report(value, step)
    if state != "RUNNING":
        study.tell(trial, objective, state=optuna.trial.TrialState[state])
    return trial


def small_study(storage, name="s"):
    study = optuna.create_study(storage=storage, study_name=name)
    add(study, [0.9, 0.5], objective=0.5)
    return study


def mixed_study(storage):
    study = optuna.create_study(storage=storage, study_name="mixed", direction="maximize")
    study.set_metric_names(["auc"])
    add(study, [0.5, 0.7], objective=0.85)
    add(study, [0.4], "PRUNED")
    add(study, [], objective=0.1)
    add(study, [math.inf, math.nan, -math.inf], "FAIL")
    add(study, [0.3], "RUNNING")
    study.add_trial(study.trials[0])
    study.enqueue_trial({"lr": 0.1})
    return study


def check_mixed(curves, study):
    assert (curves.metric, curves.direction) == ("auc", "maximize")
    assert [(c.name, c.status, c.objective) for c in curves] == [
        ("0", "finished", 0.85),
        ("1", "stopped", None),
        ("3", "failed", None),
        ("4", "running", None),
        ("5", "finished", 0.85),
    ]
    assert curves.skipped == ["trial 2: no reports", "trial 6: no reports"]
    for curve in curves:
        trial = study.trials[int(curve.name)]
        assert curve.params == trial.params
        assert type(curve.params["depth"]) is int
        assert curve.ranges == {
            "lr": {"low": 1e-4, "high": 1, "log": True, "step": None},
            "depth": {"low": 1, "high": 9, "log": False, "step": 1},
            "act": {"choices": ["relu", None, True]},
        }
        wait = trial.datetime_start - study.trials[0].datetime_start
        assert curve.started - curves[0].started == pytest.approx(wait.total_seconds(), abs=1e-3)
        assert curve.seconds == (trial.duration and trial.duration.total_seconds())
        read = dict(zip(curve.steps, curve.values, strict=True))
        np.testing.assert_equal(read, trial.intermediate_values)


def test_a_saved_study_reads_like_the_live_one(path, tmp_path):
    study = mixed_study(storage_at(path))
    for source in (study, path, f"sqlite:///{path}" if path.suffix == ".db" else str(path)):
        check_mixed(read_untouched(tmp_path, source), study)


@pytest.mark.parametrize(
    "old", sorted([*OLD.glob("*.sql"), *OLD.glob("*.journal")]), ids=lambda p: p.name
)
def test_files_of_older_versions_are_read_and_not_upgraded(old, tmp_path):
    path = tmp_path / "old"
    if old.suffix == ".sql":
        with closing(sqlite3.connect(path)) as database:
            database.executescript(old.read_text().replace(",Inf)", ",9e999)"))
    else:
        shutil.copy(old, path)
    curves = read_untouched(tmp_path, path)
    assert curves.direction == "maximize"
    assert reports(curves[:2]) == [("0", [0, 1, 2], [0.9, 0.5, 0.4]), ("1", [0, 1], [0.8, 0.7])]
    diverged = [0.6, math.inf] + [math.nan] * (old.stem != "2.10.1")
    np.testing.assert_equal(curves[2].values, diverged)
    assert [(c.status, c.objective) for c in curves] == [
        ("finished", 0.75),
        ("stopped", None),
        ("failed", None),
    ]
    assert curves[1].params == {"layers": 3, "lr": 0.01, "act": None}
    assert [curves[1].ranges[name]["log"] for name in ("lr", "layers")] == [True, False]
    assert curves[0].seconds > 0
    assert curves.skipped == ["trial 3: no reports"]


@pytest.fixture
def nine_hours_east():
    if not hasattr(time, "tzset"):
        pytest.skip("The time zone cannot be set here.")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


def test_a_trial_starts_when_it_did_in_any_time_zone(path, nine_hours_east):
    before = time.time()
    small_study(storage_at(path))
    assert before - 1 <= read_curves(path)[0].started <= time.time()


def test_a_database_of_optuna_4_holds_local_times(tmp_path, nine_hours_east):
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript((OLD / "4.0.0.sql").read_text().replace(",Inf)", ",9e999)"))
        database.executescript("UPDATE trials SET datetime_start = '1970-01-02 09:00:00.000000'")
    assert read_curves(tmp_path / "old.db")[0].started == 24 * 3600


def test_a_database_server_is_read_by_its_url(postgresql):
    study = mixed_study(postgresql)
    check_mixed(read_curves(postgresql, study="mixed"), study)
    assert "does not exist" in refusal(f"{postgresql}_missing")


def test_studies_are_listed_where_there_is_a_choice(path):
    storage = storage_at(path)
    optuna.create_study(storage=storage, study_name="empty")
    assert "trial.report()" in refusal(path)
    small_study(storage, "deleted")
    optuna.delete_study(study_name="deleted", storage=storage)
    small_study(storage, "first")
    assert read_curves(path).skipped == ["study 'empty': no reports"]
    with pytest.raises(optuna.exceptions.DuplicatedStudyError):
        small_study(storage, "first")
    add(small_study(storage, "second"), [0.1], objective=0.1)
    assert refusal(path).endswith("'first', 'second'.")
    assert "choices are 'empty', 'first', 'second'" in refusal(path, study="third")
    assert "no reports" in refusal(path, study="empty")
    assert [len(read_curves(path, study=name)) for name in ("first", "second")] == [1, 2]


def test_an_infeasible_trial_is_no_candidate_but_was_not_cut_short(path):
    sampler = optuna.samplers.TPESampler(constraints_func=lambda trial: [trial.number])
    study = optuna.create_study(storage=storage_at(path), sampler=sampler)
    add(study, [0.9], objective=0.9)
    add(study, [0.1], objective=0.1)
    add(study, [0.2], "PRUNED")
    for source in (study, path):
        outcomes = [(c.status, c.objective, c.infeasible, c.cut_short) for c in read_curves(source)]
        assert outcomes == [
            ("finished", 0.9, False, False),
            ("failed", None, True, False),
            ("stopped", None, False, True),
        ]


@pytest.mark.skipif(not hasattr(optuna.Trial, "set_constraint"), reason="needs Optuna 5")
def test_named_constraints_count_too(path):
    study = optuna.create_study(storage=storage_at(path))
    for excess in (0, 1):
        trial = add(study, [0.5], "RUNNING")
        trial.set_constraint("memory", excess)
        study.tell(trial, 0.5)
    assert [c.status for c in read_curves(path)] == ["finished", "failed"]


def test_a_trial_that_returned_a_value_at_our_stop_was_cut_short(path):
    from lc_pruners import RolloutPruner

    study = optuna.create_study(storage=storage_at(path), pruner=RolloutPruner(predictor="forest"))
    trial = add(study, [math.nan] * 3, "RUNNING")
    assert trial.should_prune()
    study.tell(trial, 1.0)
    assert read_curves(path)[0].status == "stopped"


def test_an_objective_that_points_the_other_way_is_dropped():
    study = small_study(None)
    assert read_curves(study, direction="minimize")[0].objective == 0.5
    opposed = read_curves(study, direction="maximize")
    assert (opposed.direction, opposed[0].objective) == ("maximize", None)


def test_a_write_ahead_log_is_read_and_none_is_left(tmp_path):
    small_study(storage_at(tmp_path / "plain.db"))
    path = Path(shutil.copy(tmp_path / "plain.db", tmp_path / "wal.db"))
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; UPDATE trial_values SET value = 7")
        assert read_untouched(tmp_path, path)[0].objective == 7
    assert not list(tmp_path.glob("*-wal"))
    assert read_untouched(tmp_path, f"sqlite:///{path}")[0].objective == 7


def test_a_transaction_that_a_crash_cut_short_is_left_out(tmp_path):
    live, crashed = tmp_path / "live", tmp_path / "crashed"
    live.mkdir()
    small_study(storage_at(live / "s.db"))
    with closing(sqlite3.connect(live / "s.db")) as writer:
        # The tiny cache spills the open transaction into the file.
        writer.executescript(
            "PRAGMA cache_size = 1; BEGIN; UPDATE trial_values SET value = 7;"
            "CREATE TABLE filler AS SELECT zeroblob(1000000)"
        )
        shutil.copytree(live, crashed)
    assert (crashed / "s.db-journal").exists()
    assert read_untouched(crashed, crashed / "s.db")[0].objective == 0.5


def test_a_half_written_journal_line_is_skipped(tmp_path):
    path = tmp_path / "journal.log"
    small_study(storage_at(path))
    path.write_bytes(path.read_bytes()[:-20])
    curves = read_untouched(tmp_path, path)
    assert (reports(curves), curves[0].status) == ([("0", [0, 1], [0.9, 0.5])], "running")
    assert curves.skipped == ["line 8: cut short or damaged"]


def test_a_lost_trial_does_not_shift_reports_to_the_next(tmp_path):
    path = tmp_path / "journal.log"
    study = small_study(storage_at(path))
    add(study, [1], objective=1)
    add(study, [2], objective=2)
    lines = path.read_text().splitlines()
    lines[8] = lines[8][:30]
    path.write_text("\n".join(lines))
    curves = read_curves(path)
    assert (len(curves), curves.skipped) == (1, ["line 9 and any after it: cut short or damaged"])


def test_bad_databases_are_refused_and_none_is_created(tmp_path):
    assert "No such file" in refusal(f"sqlite:///{tmp_path}/missing.db")
    assert not list(tmp_path.iterdir())
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE people (name)")
    assert "not one of Optuna's" in refusal(tmp_path / "other.db")
    small_study(storage_at(tmp_path / "whole.db"))
    (tmp_path / "cut.db").write_bytes((tmp_path / "whole.db").read_bytes()[:9000])
    assert "malformed" in refusal(tmp_path / "cut.db")


def test_a_message_does_not_show_the_password():
    message = refusal("nosuchdatabase://me:secret@/studies?password=secret")
    assert "not the URL of an SQL database" in message
    assert "secret" not in message


def test_too_many_reports_are_refused(path, monkeypatch):
    study = small_study(storage_at(path))
    monkeypatch.setattr(limits, "MOST_REPORTS", 1)
    assert "limit of 1 reports" in refusal(path)
    assert "limit of 1 reports" in refusal(study)
