"""What `recommend` makes of repeats, and which configuration is run again."""

import math
from collections import Counter

import numpy as np
import optuna
import pytest

from lc_pruners import Curve, recommend
from lc_pruners.advice.confirmation import next_repeat


def curves_of(results, sign=1):
    """From pairs of a configuration and its result."""
    return [
        Curve([], {"x": x}, name=str(number), objective=sign * result)
        for number, (x, result) in enumerate(results)
    ]


def answer_to(results):
    return recommend(curves_of(results), direction="minimize")


@pytest.mark.parametrize(("sign", "direction"), [(1, "minimize"), (-1, "maximize")])
def test_the_run_that_made_it_the_leader_is_not_in_the_mean(sign, direction):
    results = [("a", 5.0), ("b", 9.0), ("a", 5.2), ("a", 5.3), ("a", 5.4)]
    answer = recommend(curves_of(results, sign), direction=direction)
    assert (answer.basis, answer.runs, answer.name, answer.ties) == ("measured", 4, "0", [])
    assert answer.expected == pytest.approx(sign * 5.3)
    better, worse = sorted(sign * end - 5.3 for end in answer.interval)
    assert 0 < -better < worse
    assert f"Measured on 3 repeats, expect {sign * 5.3}" in str(answer)


def test_the_survivor_among_equals_is_not_flattered():
    errors, plain_errors, held = [], [], 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        results = [(x, 10 + rng.normal()) for x in "abcd" * 4]
        answer = answer_to(results)
        repeats = [result for x, result in results[4:] if x == answer.params["x"]]
        errors.append(answer.expected - 10)
        plain_errors.append(np.mean(repeats) - 10)
        held += answer.interval[0] < 10 < answer.interval[1]
    assert abs(np.mean(errors)) < 0.5 * abs(np.mean(plain_errors))
    assert 85 <= held <= 98


@pytest.mark.parametrize("disaster", [math.nan, math.inf, 1e15])
def test_a_leader_that_blows_up_loses_and_does_not_blur_the_others(disaster):
    first = [("a", 0.10), ("b", 0.12), ("c", 0.30), ("d", 0.90)]
    repeats = [
        ("a", disaster),
        ("a", 0.1),
        ("b", 0.12),
        ("b", 0.13),
        *[("c", 0.3), ("c", 0.31)] * 2,
    ]
    answer = answer_to(first + repeats)
    assert answer.params == {"x": "b"} and answer.interval[1] < 0.2


def test_a_winner_that_has_diverged_is_still_the_answer_and_says_so():
    answer = answer_to([("a", 0.1), ("b", 0.9), ("a", math.nan), ("a", 0.11), ("a", 0.12)])
    assert answer.params == {"x": "a"} and answer.expected == pytest.approx(0.115)
    assert "Of 4 runs with these values, 1 failed or diverged." in str(answer)


def test_losers_are_dropped_and_the_last_runs_go_to_the_leader():
    leaders, begun = [{"x": x} for x in "abcde"], []
    for n_left in range(12, 0, -1):
        begun.append(next_repeat(leaders, begun, n_left))
    assert Counter(params["x"] for params in begun) == {"a": 8, "b": 3, "c": 1}


@pytest.mark.parametrize("xs", [[0, 1], [0, 1, 2], [0, 1, 1], [0, 1, 0]])
def test_with_two_or_three_results_the_interval_is_unknown(xs):
    study = optuna.create_study()
    for x, value in zip(xs, [0.98, 7.5, 3.0], strict=False):
        space = {"x": optuna.distributions.FloatDistribution(0, 9)}
        study.add_trial(optuna.create_trial(params={"x": x}, distributions=space, value=value))
    answer = recommend(study)
    assert (answer.basis, answer.noise, answer.ties) == ("unknown", math.inf, [])
    assert str(answer) == (
        "Use trial 0 (x=0), which scored 0.98. "
        "What to expect of it is unknown, as there are too few results."
    )
