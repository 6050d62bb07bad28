"""Several Optuna workers on one study: threads, and processes on each kind of storage."""

import multiprocessing
import os
import signal

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState
from scripted import Script, assert_prunes_well, begin, easy, new_study, stopped

from lc_pruners import RolloutPruner

STEPS = 20
SCRIPTS = easy(n=25, winner=12, length=STEPS)
# Long enough for a machine that is busy with other work.
PATIENCE = 600


@pytest.fixture(params=["sqlite", "journal", "postgresql"])
def location(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql")
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/study.db?timeout={PATIENCE}"
    return str(tmp_path / "study.log")


def storage_at(location):
    return location if "://" in location else JournalStorage(JournalFileBackend(location))


def join(location):
    pruner = RolloutPruner(max_step=STEPS)
    return optuna.load_study(study_name="search", storage=storage_at(location), pruner=pruner)


def doomed_worker(location, start):
    """Begins trial 0, leads every other trial by far, and is killed."""
    trial = join(location).ask()
    start.wait(PATIENCE)
    for step, value in SCRIPTS[12].reports()[:8]:
        trial.report(value - 0.1, step)
        trial.should_prune()
    os.kill(os.getpid(), signal.SIGKILL)


def worker(location, start, end, answers):
    study = join(location)
    start.wait(PATIENCE)
    study.optimize(lambda trial: SCRIPTS[trial.number](trial), n_trials=8)
    end.wait(PATIENCE)
    answers.put(view(study))


def view(study):
    return study.pruner.summary(study), study.pruner.explain(study, 0)


def test_four_processes_lose_nothing_and_agree_though_one_is_killed(location):
    new_study(storage=storage_at(location))
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["lc_pruners", "optuna.storages._rdb.models", "pytest"])
    start, end, answers = context.Barrier(4), context.Barrier(4), context.Queue()
    processes = [context.Process(target=doomed_worker, args=(location, start), daemon=True)]
    for _ in range(3):
        arguments = location, start, end, answers
        processes.append(context.Process(target=worker, args=arguments, daemon=True))
    for process in processes:
        process.start()
    # The others give their view only once the doomed worker has made its last report.
    processes[0].join(PATIENCE)
    end.wait(PATIENCE)
    for process in processes:
        process.join(PATIENCE)
    assert [process.exitcode for process in processes] == [-signal.SIGKILL, 0, 0, 0]

    study = join(location)
    dead, *others = study.trials
    assert (dead.state, len(dead.intermediate_values), len(others)) == (TrialState.RUNNING, 8, 24)
    for trial, script in zip(others, SCRIPTS[1:], strict=True):
        reports = sorted(trial.intermediate_values.items())
        last = STEPS if trial.state == TrialState.COMPLETE else trial.user_attrs["lc_pruners.step"]
        assert reports == script.reports()[:last]
    assert_prunes_well(study, SCRIPTS[1:])

    # Each worker's pruner watched the study grow; this one has read it only now.
    summary, decision = view(study)
    assert summary.startswith("Use trial 12 ")
    assert f"\nStopped {len(stopped(study))} of 25 trials" in summary
    assert decision.chance is not None
    assert [answers.get(timeout=PATIENCE) for _ in range(3)] == [(summary, decision)] * 3


def test_ten_threads_share_one_pruner(caplog):
    scripts = easy(n=60)
    study = new_study(max_step=30)
    study.optimize(lambda trial: scripts[trial.number](trial), n_trials=60, n_jobs=10)
    assert_prunes_well(study, scripts)
    assert all(trial.user_attrs["lc_pruners.step"] == trial.last_step for trial in stopped(study))
    assert study.pruner.summary(study) == RolloutPruner(max_step=30).summary(study)
    assert not [record for record in caplog.records if record.name == "lc_pruners"]


def chances_of_the_best(study):
    """At each report, beside two rivals. Ten trials come first, to show who has gone silent."""
    for script in SCRIPTS[:10]:
        trial = study.ask()
        for step, value in script.reports()[:6]:
            trial.report(value, step)
        study.tell(trial, state=TrialState.PRUNED)

    first, second, best = study.ask(), study.ask(), study.ask()
    chances = []
    for step, value in SCRIPTS[12].reports()[:8]:
        first.report(value + 0.05, step)
        second.report(value + 0.1, step)
        best.report(value, step)
        decision = study.pruner.explain(study, best)
        assert decision.bar_trial == second.number and not decision.stop
        chances.append(decision.chance)
    assert np.median(chances) > 0.6
    return chances


@pytest.mark.parametrize("fate", ["killed", "failed", "pruned", "infeasible"])
def test_the_best_live_trial_outlasts_a_leader_that_cannot_win(fate):
    study = new_study(max_step=STEPS)
    leader, reports = study.ask(), SCRIPTS[12].reports()
    for step, value in reports[: STEPS if fate == "infeasible" else 8]:
        leader.report(value - 0.3, step)
    if fate == "infeasible":
        study._storage.set_trial_system_attr(leader._trial_id, "constraints", [1.0])
        study.tell(leader, reports[-1][1] - 0.3)
    elif fate != "killed":
        study.tell(leader, state=TrialState.FAIL if fate == "failed" else TrialState.PRUNED)
    assert chances_of_the_best(study) == pytest.approx(
        chances_of_the_best(new_study(max_step=STEPS)), abs=0.01
    )


def test_it_takes_two_running_trials_to_stop_a_third():
    study, values = new_study(max_step=STEPS, risk=0.3), SCRIPTS[12].values[:15]
    begin(study, values)
    trailing = begin(study, values + 1)
    assert "too few trials" in str(study.pruner.explain(study, trailing))
    runner_up = begin(study, values + 0.1)
    decision = study.pruner.explain(study, trailing)
    assert (decision.stop, decision.bar_trial) == (True, runner_up.number)
    assert "it is still running; other rivals count too" in str(decision)
    assert not runner_up.should_prune()


def working(study, scripts):
    """A worker that pauses after each report."""
    for script in scripts:
        trial = study.ask()
        for step, value in script.reports():
            trial.report(value, step)
            yield True
            if trial.should_prune():
                study.tell(trial, state=TrialState.PRUNED)
                break
        else:
            study.tell(trial, script.result())


def dying(trial, script, fate):
    for step, value in script.reports():
        trial.report(value, step)
        yield True
    if fate == "failed":
        trial.study.tell(trial, state=TrialState.FAIL)


def interleave(workers, rng):
    """Give workers turns, as unevenly as a busy machine does."""
    paces = {worker: rng.lognormal() for worker in workers}
    longest_turn = rng.choice([1, 3, 10])
    while workers:
        odds = np.array([paces[worker] for worker in workers])
        worker = workers[rng.choice(len(workers), p=odds / odds.sum())]
        if not all(next(worker, False) for _ in range(1 + rng.integers(longest_turn))):
            workers.remove(worker)


@pytest.mark.parametrize("fate", ["killed", "failed"])
@pytest.mark.parametrize("seed", range(15))
def test_the_best_trial_survives_the_death_of_the_leader_in_any_order_of_reports(seed, fate):
    rng = np.random.default_rng(seed)
    winner = rng.integers(8)
    scripts, study = easy(seed, winner=winner, length=STEPS), new_study(max_step=STEPS)
    leader, queue = Script(scripts[winner].values[: rng.integers(4, STEPS)] - 0.3), iter(scripts)
    workers = [working(study, queue) for _ in range(rng.choice([1, 3, 7]))]
    interleave([dying(study.ask(), leader, fate), *workers], rng)
    assert_prunes_well(study, scripts)


@pytest.mark.parametrize("seed", range(10))
def test_a_killed_job_resumes_well_once_its_trials_are_marked_as_failed(seed):
    rng = np.random.default_rng(seed)
    winner = rng.integers(8)
    scripts, study = easy(seed, winner=winner, length=STEPS), new_study(max_step=STEPS)
    for lead in 0.3, 0.25, 0.2, 0.15:
        begin(study, scripts[winner].values[: rng.integers(4, STEPS)] - lead)
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(trial.number, state=TrialState.FAIL)
    queue = iter(scripts)
    interleave([working(study, queue) for _ in range(4)], rng)
    assert_prunes_well(study, scripts)


@pytest.mark.parametrize("seed", range(10))
def test_a_first_wave_of_unknown_length_stops_losers_and_keeps_the_best(seed):
    winner = int(np.random.default_rng(seed).integers(16))
    scripts, study = easy(seed, n=16, winner=winner, length=STEPS), new_study()
    queue = iter(scripts)
    workers = [working(study, queue) for _ in range(16)]
    while workers:
        workers = [worker for worker in workers if next(worker, False)]
    assert study.best_value == scripts[winner].result()
    stops = [study.pruner.explain(study, trial) for trial in stopped(study)]
    assert sum("as no trial has finished" in str(stop) for stop in stops) >= 4
