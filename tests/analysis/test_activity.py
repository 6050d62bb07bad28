"""Which trials are alive, and when a search counts as ended."""

import math

from lc_pruners import Curve
from lc_pruners.analysis.activity import Activity
from lc_pruners.analysis.trials import Trials
from lc_pruners.curves import CurveSet


def trial(name, reports, started, seconds=None):
    """As Optuna stores it. Without `seconds` it is running."""
    status = "running" if seconds is None else "finished"
    curve = Curve([1.0] * reports, name=name, status=status, seconds=seconds)
    curve.started, curve.ranges = started, {"x": {"low": 0, "high": 1}}
    return curve


def logged(**lengths):
    """As a logger that records neither times nor endings gives them."""
    return [Curve([1.0] * length, name=name) for name, length in lengths.items()]


def live(activity, curves, now):
    activity.update(curves, now)
    return [one.name for one in activity.live(Trials(CurveSet(curves), "minimize"), now)]


def test_a_search_does_not_end_between_two_trials():
    activity = Activity()
    activity.update([trial("0", 10, 0, 5)], now=0)
    assert activity.ends_in(59) > 0 >= activity.ends_in(60)
    activity.update([trial("0", 10, 0, 5), trial("1", 10, 55, 5)], now=59)
    # It has been seen to pause for 50 seconds.
    assert activity.ends_in(59) == 150


def test_long_trials_may_have_long_pauses():
    activity = Activity()
    activity.update([trial("0", 10, 0, 7200)], now=0)
    assert activity.ends_in(0) == 7200


def test_a_first_epoch_may_take_any_time():
    activity = Activity()
    activity.update([trial("0", 0, 0)], now=0)
    assert live(activity, [trial("0", 0, 0)], now=1e6) == ["0"]
    assert activity.ends_in(1e6) == math.inf


def test_a_killed_workers_trial_falls_silent_and_the_search_then_ends():
    activity, curves = Activity(), [trial("0", 10, 0, 10), trial("1", 3, 10)]
    assert live(activity, curves, now=0) == live(activity, curves, now=299) == ["1"]
    assert activity.ends_in(299) > 0
    assert live(activity, curves, now=300) == [] and activity.ends_in(300) <= 0


def test_a_trial_left_far_behind_is_dead_at_first_sight_until_it_reports():
    def curves(reports):
        return [trial("0", reports, 0), trial("1", 10, 9000, 10), trial("2", 2, 9010)]

    activity = Activity()
    assert live(activity, curves(3), now=0) == ["2"]
    assert live(activity, curves(4), now=5) == ["0", "2"]


def test_the_time_zone_of_a_source_does_not_matter():
    for zone in (-43200, 43200):
        curves = [trial("0", 10, 1e9 + zone, 10), trial("1", 3, 1e9 + zone + 10)]
        assert live(Activity(), curves, now=1e9) == ["1"]


def test_a_logged_run_is_running_while_it_grows():
    activity = Activity()
    assert live(activity, logged(a=10, b=2, c=3), now=0) == []
    assert live(activity, logged(a=10, b=3, c=4), now=10) == ["b", "c"]
    assert live(activity, logged(a=10, b=4, c=10, d=1), now=20) == ["b", "d"]
    assert live(activity, logged(a=10, b=4, c=10, d=1), now=60) == []


def test_logs_without_times_do_not_end_before_their_pace_has_been_seen():
    activity = Activity()
    activity.update(logged(a=2), now=0)
    # The watch began just before a report, and each takes an hour.
    activity.update(logged(a=3), now=5)
    assert activity.ends_in(3000) == math.inf
    activity.update(logged(a=4), now=3605)
    assert activity.ends_in(3605) == 36000
