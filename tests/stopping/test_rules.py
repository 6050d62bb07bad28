"""The rules, the threshold and audits, with a stub predictor."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import no_unread_warnings  # noqa: F401
from stub import BEST, LENGTH, POOR, Search

from lc_pruners.stopping import rules
from lc_pruners.stopping.threshold import threshold


def test_threshold_is_the_documented_formula():
    expected = 25 * 0.1 * (1 - 0.2) * (4 - 0.75) / (4 + 2) * 2 / (30 + 5 * 2)
    assert threshold(0.1, 30, 2, 0.2, 4) == pytest.approx(expected)


@settings(derandomize=True, deadline=None)
@given(st.floats(0.001, 0.9), st.integers(1, 5000), st.floats(0, 0.9), st.integers(1, 1000))
def test_threshold_rises_with_risk_and_falls_with_trials_and_steps(risk, trials, spent, reports):
    usual = threshold(risk, trials, 1, spent, reports)
    assert 0 < usual <= threshold(1.1 * risk, trials, 1, spent, reports) <= 0.5
    assert threshold(risk, trials + 1, 1, spent, reports) <= usual
    assert threshold(risk, trials, 1, spent + 0.1, reports) <= usual


@pytest.mark.parametrize("objectives", [1, 2])
def test_trial_stops_when_its_probability_is_under_the_threshold(objectives):
    assert Search(objectives).play([0.3]).status == "finished"
    stop = Search(objectives).play([1e-4]).stop
    assert (stop.reason, stop.step, stop.bar_trial) == ("unlikely", 1, 0)
    assert stop.chance < stop.threshold


def test_trial_that_is_level_with_the_incumbent_waits_until_the_curves_part():
    assert Search().play([1e-4], np.maximum(BEST, BEST[9])).stop.step > 10


@pytest.mark.parametrize("objectives", [1, 2])
def test_one_bad_forecast_is_forgiven_after_a_comfortable_one(objectives):
    assert Search(objectives).play([0.9, 1e-4, 0.9]).status == "finished"
    assert Search(objectives, dry_run=True).play([0.9, 1e-4]).stop.step == 3


@pytest.mark.parametrize(("newest", "stops"), [(0.9, False), (1e-4, True)])
def test_reports_after_the_latest_rung_are_weighed_before_a_stop(newest, stops):
    run = Search().play([1e-4] * 6 + [newest], POOR[:7], asking=False)
    assert bool(run.stop) is stops


def test_trial_is_not_judged_before_the_incumbent_first_reported():
    search = Search(steps=range(40, 801, 40))
    assert 30 <= search.play([1e-9], np.full(800, 1.1), range(1, 801)).stop.step <= 40


def test_trial_that_once_was_a_favourite_is_audited_unless_it_has_broken():
    fallen = [0.9, 0.9, 1e-4]
    assert Search().play(fallen).state.audit.step == 4
    assert Search().play(fallen, POOR[::-1]).stop.step == 4


def test_our_samplers_near_misses_bring_no_audit_but_a_long_spell_does():
    search = Search()
    runs = [search.play([0.9, 0.9, 1e-4], planned=True) for _ in range(60)]
    (audit,) = (run.number for run in runs if run.state.audit)
    assert 20 <= audit <= 40


def audited(probability, **settings):
    search = Search(**settings)
    runs = [search.play([probability]) for _ in range(100)]
    return [run.number for run in runs if run.state.audit]


def test_audits_grow_rarer_and_come_sooner_for_near_misses():
    first, second = [*audited(1e-9), 101][:2]
    assert 12 <= first <= 23 and second - first > 2 * first
    assert audited(0.03)[0] < first
    assert audited(1e-9) != audited(1e-9, seed=1)
    assert not audited(1e-9, dry_run=True)


@pytest.mark.parametrize("objectives", [1, 2])
def test_a_rule_is_one_function_in_the_list(objectives, monkeypatch):
    def rising(case):
        values = case.run.values
        return rules.halt(case, "unlikely", "it is rising") if values[-1] > values[0] else None

    monkeypatch.setattr(rules, "RULES", (*rules.RULES[:-1], rising, rules.unlikely))
    stop = Search(objectives).play([0.9], POOR[::-1]).stop
    assert str(stop) == f"Stopped at step 2 (runs like it ended at {LENGTH}): it is rising."
