"""Reading, replaying and reporting on saved searches with several objectives."""

import json
import math

import optuna
import pytest
from cli_runs import Page, cli  # noqa: F401
from matplotlib.figure import Figure
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState
from sources import read_untouched, refusal, reports

from lc_pruners import Curve, RolloutPruner, analyze, optimize, read_curves
from lc_pruners.analysis import Analysis
from lc_pruners.analysis.trials import Trials
from lc_pruners.curves import CurveSet
from lc_pruners.decision import Decision
from lc_pruners.study.records import Record

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning"),
]
STEPS, TRIALS = 12, 16
NAMES = ["accuracy", "<b>size $_$"]


def train(trial):
    flaw, size = trial.suggest_float("flaw", 0, 1), trial.suggest_int("size", 1, 64, log=True)
    for step in range(1, STEPS + 1):
        yield 1 - (flaw + size**-0.5 + math.exp(-step / 3)) / 3, size


def new_study(storage=None, pruner=None, directions=("maximize", "minimize"), name="search"):
    return optuna.create_study(
        study_name=name,
        storage=storage,
        directions=directions,
        sampler=optuna.samplers.RandomSampler(0),
        pruner=pruner or optuna.pruners.NopPruner(),
    )


def search(storage=None, pruner=None, train=train, n_trials=TRIALS):
    study = new_study(storage, pruner)
    study.set_metric_names(NAMES)
    optimize(study, train, n_trials=n_trials)
    return study


def journal(path):
    return JournalStorage(JournalFileBackend(str(path)))


def numbers(trials):
    return {str(trial.number) for trial in trials}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole") / "study.log"
    return path, search(journal(path))


@pytest.mark.parametrize("kind", ["study", "sqlite", "journal"])
def test_each_storage_gives_every_objective_and_the_stored_forecasts(kind, tmp_path):
    path = tmp_path / "saved"
    storage = journal(path) if kind == "journal" else f"sqlite:///{path}" * (kind == "sqlite")
    new_study(storage or None, name="empty")
    study = search(storage or None, RolloutPruner(), n_trials=8)
    source = study if kind == "study" else path

    first = read_untouched(tmp_path, source)
    second = read_curves(source, metric=NAMES[1])
    assert (first.metric, first.direction) == (NAMES[0], "maximize")
    assert (second.metric, second.direction) == (NAMES[1], "minimize")
    assert list(map(reports, first.objectives)) == [reports(first), reports(second)]
    assert reports(first[2:4].objectives[1]) == reports(second)[2:4]
    for trial, accuracy, size in zip(study.trials, first, second, strict=True):
        assert set(size.values) == {trial.params["size"]}
        assert [accuracy.objective, size.objective] == (trial.values or [None, None])
        assert accuracy.status == ("finished" if trial.values else "stopped")
    assert "the choices are 'accuracy'" in refusal(source, metric="loss")

    front, pruned = analyze(source).front, study.get_trials(states=[TrialState.PRUNED])
    assert {m.trial: m.values for m in front.members} == {
        str(trial.number): trial.values for trial in study.best_trials
    }
    assert pruned
    assert front.stops == {str(t.number): study.pruner.explain(study, t) for t in pruned}


def test_a_study_without_reports_is_told_how_to_make_them():
    study = new_study()
    study.optimize(lambda trial: (1.0, 2.0), n_trials=2)
    assert "lc_pruners.optimize" in refusal(study)
    assert "trial.report()" not in refusal(study)


def test_forecast_takes_one_objective(cli, whole):  # noqa: F811
    facts = cli.json("forecast", whole[0], "--run", "3", "--until", 20)
    assert (facts["metric"], facts["direction"], len(facts["runs"])) == ("accuracy", "maximize", 1)


def test_replay_stops_what_a_live_search_does(cli, whole, tmp_path):  # noqa: F811
    def objective(trial):
        for step, values in enumerate(train(trial), 1):
            if trial.study.pruner.report(trial, values, step):
                raise optuna.TrialPruned
        return values

    live = new_study(pruner=RolloutPruner())
    live.optimize(objective, n_trials=TRIALS)
    pruned = live.get_trials(states=[TrialState.PRUNED])
    facts = cli.json("replay", whole[0], "--metric", NAMES[1], "--report", tmp_path / "r.html")
    front, best = facts["front"], numbers(whole[1].best_trials)
    assert pruned
    assert {stop["trial"]: stop["step"] for stop in front["stops"]} == {
        str(trial.number): trial.user_attrs["lc_pruners.step"] for trial in pruned
    }
    assert [one["name"] for one in front["stops"][0]["objectives"]] == NAMES
    assert {member["trial"] for member in front["members"]} == best
    assert facts["front_kept"] == len(best - numbers(pruned))
    assert facts["steps_spent"] < facts["steps_recorded"] == STEPS * TRIALS
    assert facts["best_trial"] is facts["best_kept"] is None
    page = Page(tmp_path / "r.html")
    assert "img" in page.tags
    assert "b" not in page.tags
    assert "Optuna's own pruners cannot run" in "".join(page.texts)


def late_bloomer(trial):
    """Trial 3 looks hopeless until its last step, and then is the most accurate."""
    for step in range(1, STEPS + 1):
        accuracy = 0.8 - 0.1 * trial.number - 0.3 / step
        yield (0.99 if (trial.number, step) == (3, STEPS) else accuracy), 1 + trial.number


def test_a_lost_member_is_named(cli, tmp_path):  # noqa: F811
    dry = search(journal(tmp_path / "log"), RolloutPruner(dry_run=True), late_bloomer, 4)
    for text in (cli("replay", tmp_path / "log"), str(analyze(dry))):
        assert "Of 2 trials on the Pareto front, 1 would have finished (50%)." in text
        assert [line.split()[0] for line in text.splitlines() if "STOPPED" in line] == ["3"]
        assert "best trial" not in text


@pytest.mark.parametrize(
    "words",
    [
        ["replay", "--top-k", "2"],
        ["replay", "--min-delta", "1"],
        ["replay", "--direction", "min"],
        ["report", "--json", "--direction", "min"],
    ],
)
def test_options_for_one_objective_are_refused(cli, whole, words):  # noqa: F811
    assert "With several objectives, leave out" in cli.refusal(*words, whole[0])


def test_the_report_draws_each_pair_and_ranks_by_no_single_objective():
    def three(trial):
        for accuracy, size in train(trial):
            yield accuracy, size, size**2

    study = new_study(pruner=RolloutPruner(), directions=["maximize", "minimize", "minimize"])
    optimize(study, three, n_trials=10)
    found = analyze(study)
    sections = {section.heading: section for section in found.sections()}
    assert list(sections) == [
        "What to do next",
        "The search",
        "The Pareto front",
        "values[0] against values[1]",
        "values[0] against values[2]",
        "values[1] against values[2]",
        "Stopped trials that came closest",
        "Each stop, as it was decided",
    ]
    sections["values[0] against values[2]"].draw(ax := Figure().subplots())
    drawn = {c.get_label().split(" (")[0]: c.get_offsets().tolist() for c in ax.collections}
    assert sorted(drawn["on the front"]) == sorted(t.values[::-2] for t in study.best_trials)
    assert drawn["stopped, as forecast"] == [
        [one["forecast"] for one in stop.objectives[::-2]] for stop in found.front.stops.values()
    ]
    facts = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert (facts["best"], facts["bar"], facts["another"]) == ([], None, None)
    assert analyze(read_curves(study)).front.members == found.front.members


def test_a_search_in_which_nothing_finished_has_no_front(cli, tmp_path):  # noqa: F811
    search(journal(tmp_path / "log"), train=lambda _: ((math.nan, 1) for _ in range(5)), n_trials=2)
    for command in ("replay", "report"):
        text = cli(command, tmp_path / "log", "--report", tmp_path / "page.html")
        assert "there is no Pareto front" in text


def test_a_report_on_one_of_several_metrics_says_so():
    stop = Decision(stop=True, reason="unlikely", step=1, objectives=[{"name": "loss"}])
    curves = CurveSet([Curve([2.0, 1.0]), Curve([3.0], status="stopped")], metric="loss")
    found = Analysis("", Trials(curves, "minimize", [Record(), Record(stop)]))
    assert "this report is on loss alone" in found.warnings[0]
