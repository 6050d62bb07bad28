"""The running trials on a page: their chances, their fans and their picture."""

import re
from dataclasses import replace

import numpy as np
import optuna
import pytest
from live_pages import text_of
from scripted import begin, easy, mapped, new_study, play

from lc_pruners import Curve, analyze
from lc_pruners.analysis.notes import Notes
from lc_pruners.analysis.observer import Observer
from lc_pruners.analysis.report import read_search
from lc_pruners.analysis.running import running_of
from lc_pruners.analysis.running_frame import frame_of
from lc_pruners.analysis.running_picture import colours_of, draw_running, featured_of
from lc_pruners.analysis.trials import Trials
from lc_pruners.readers.choices import Wanted
from lc_pruners.stopping.controller import Controller

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
SCRIPTS = easy(n=12, winner=11, length=20)
FALL = np.exp(-np.arange(20) / 4)


def running_in(source, observer=None, direction=None, **notes):
    trials = Trials(*read_search(source, Wanted(direction=direction)))
    live = [trial for trial in trials if trial.state == "running"]
    return running_of(trials, live, Notes(**notes), observer)


def steps_of(study, script):
    trial = study.ask()
    trial.suggest_float("x", script.params["x"], script.params["x"])
    for step, value in script.reports():
        trial.report(value, step)
        if trial.should_prune():
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return
        yield True
    study.tell(trial, script.result())


@pytest.mark.parametrize(("sign", "max_step"), [(1, None), (-1, 20)])
def test_each_chance_and_interval_is_the_pruners_own(sign, max_step):
    study = new_study("minimize" if sign > 0 else "maximize", max_step=max_step)
    scripts = iter(mapped(easy(n=80, winner=20, length=20), lambda values: sign * values))
    workers, observer, compared = [iter(())] * 3, Observer(), 0
    for count, turn in enumerate(np.random.default_rng(0).integers(3, size=150)):
        while not next(workers[turn], False):
            workers[turn] = steps_of(study, next(scripts))
        if count % 7:
            continue
        for outlook in running_in(study, observer, max_step=max_step).outlooks:
            told = study.pruner.explain(study, int(outlook.trial.name))
            assert outlook.decision.chance == pytest.approx(told.chance)
            if told.chance is not None and told.reason != "audit":
                assert outlook.fan.interval == pytest.approx(told.interval)
                compared += 1
    assert compared > 20


def test_the_pruners_max_step_is_read_from_its_stops():
    study = play(SCRIPTS[:11], max_step=20)
    begin(study, SCRIPTS[11].values[:5])
    (outlook,) = running_in(study).outlooks
    assert outlook.horizon == 20 and not outlook.decision.horizon_inferred


@pytest.mark.parametrize("sign", [1, -1])
def test_a_fan_goes_from_the_latest_report_to_its_interval_and_is_drawn_so(sign):
    scripts = mapped(SCRIPTS, lambda values: sign * values)
    study = play(scripts[:11], direction="minimize" if sign > 0 else "maximize")
    begin(study, sign * (SCRIPTS[11].values[:7] + 0.5))
    begin(study, scripts[11].values[:7])
    running = running_in(study)
    leader, trailer = running.outlooks
    assert (leader.trial.name, running.bar) == ("12", study.best_value)
    assert leader.decision.chance > 0.3 > trailer.decision.chance
    fan = leader.fan
    assert fan.steps[[0, -1]].tolist() == [7, 20]
    assert set(fan.quantiles[:, 0]) == {scripts[11].values[6]}
    assert fan.quantiles[[0, -1], -1] == pytest.approx(fan.interval, abs=0.02)

    frame = frame_of(running, featured_of(running))
    (ax,) = draw_running(running, frame, colours_of(running, {})).axes
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert lines["incumbent"][-1] == frame.up(study.best_value)
    assert lines["forecast 12"].tolist() == frame.up(fan.quantiles[2]).tolist()
    assert len(lines["stopped"]) == len(running.trials.stopped) > 0
    assert all(0 < lines[name][-1] < 1 for name in ("incumbent", "trial 11", "trial 12"))
    assert f"{leader.decision.chance:.0%} chance" in [text.get_text() for text in ax.texts]
    labels = [float(label.get_text()) for label in ax.get_yticklabels()]
    assert frame.up(labels) == pytest.approx(ax.get_yticks())


def test_with_no_known_last_step_all_fans_go_twice_as_far_as_any_trial():
    curves = [Curve(FALL[:n] + 1 / n, status="running") for n in (4, 6)]
    running = running_in(curves, direction="minimize")
    assert running.incumbent is None
    assert [(o.horizon, o.fan.steps[-1]) for o in running.outlooks] == [(None, 12)] * 2


def test_a_chance_with_no_last_step_is_shown(monkeypatch, tmp_path):
    explain = Controller.explain

    def judged(self, run, trial):
        grounds = {"chance": 0.42, "forecast": 0.3, "interval": (0.2, 0.4), "cause": None}
        return replace(explain(self, run, trial), reason="promising", **grounds)

    monkeypatch.setattr(Controller, "explain", judged)
    curves = [Curve(FALL[:n] + 1 / n, status="running") for n in (4, 6)]
    analyze(curves, direction="minimize").write_html(tmp_path / "page.html")
    text = text_of(tmp_path / "page.html")
    assert "has the best chance: 42%" in text and "at step 12." in text


def test_a_trial_keeps_its_colour_when_it_is_overtaken():
    def with_levels(*levels):
        curves = [Curve(FALL[:5] + level, status="running") for level in levels]
        return running_in(curves, direction="minimize")

    first = colours_of(with_levels(1, 2), {})
    then = colours_of(with_levels(2, 1, 0), first)
    assert first.items() < then.items() and len(set(then.values())) == 3


def test_a_run_that_turns_out_not_to_have_ended_is_read_again():
    observer, best = Observer(), Curve(FALL + 0.5)
    assert running_in([best, Curve(FALL[:9])], observer, "minimize").incumbent.name == "1"
    curves = [best, Curve(FALL[:10], status="running")]
    assert running_in(curves, observer, "minimize").incumbent.name == "0"


def under_way(values, **arguments):
    return Curve(values, status="running", **arguments)


ODD = {
    "no report": [Curve(FALL), under_way([], name="new")],
    "one report alone": [under_way([0.5])],
    "not finite": [Curve(FALL), under_way([np.nan]), under_way([1, 2, np.inf])],
    "constant": [Curve([0.0] * 9), under_way([0.0] * 4), under_way([0.0])],
    "huge": [Curve(FALL * 1e308), under_way([1e308, -1e308, 3]), under_way(FALL[:5] * 1e-300)],
    "longer than any": [Curve(FALL[:5]), under_way(FALL[:9]), under_way(FALL[:5])],
    "results with no reports": [Curve([], objective=0.1), under_way(FALL[:4]), under_way([2])],
    "one name for all": [Curve(FALL, name="a"), *[under_way(FALL[:4], name="a") for _ in "12"]],
    "markup": [Curve(FALL), *[under_way(FALL[:4], name=f"$\\x{{<i>{n}$") for n in range(2)]],
    "many": [Curve(FALL), *[under_way(FALL[:2] + n / 50) for n in range(50)]],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ODD)
def test_odd_running_trials_are_drawn(name, tmp_path):
    analyze(ODD[name], direction="minimize").write_html(tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Running trials" in html and "<i>" not in html
    n_running = sum(curve.status == "running" for curve in ODD[name])
    assert html.count('class="card"') == min(48, n_running)
    assert not re.search(r'\bd="[^"]*(nan|inf)', html)
