"""The Gaussian process, against its definition."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from lc_pruners.sampling.gp import Data, GaussianProcess, tune


def problem(seed):
    """Three parameters, of which the second has three features."""
    rng, sources = np.random.default_rng(seed), np.array([0, 1, 1, 1, 2])
    x = rng.random((12, 5)) - 0.5
    data = Data(x, sources, rng.normal(size=12), 0.1 * rng.random(12))
    return data, rng.normal(-0.5, 0.5, 11)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_gradient_matches_finite_differences(seed):
    data, theta = problem(seed)

    def likelihood(theta):
        return GaussianProcess(data, theta).negative_log_marginal_likelihood()

    numeric = approx_fprime(theta, lambda theta: likelihood(theta)[0], 1e-6)
    assert likelihood(theta)[1] == pytest.approx(numeric, rel=1e-3, abs=1e-3)


def test_a_fantasy_is_believed_exactly():
    data, theta = problem(0)
    x = np.full((1, 5), 0.4)
    mean, deviation = GaussianProcess(data, theta).fantasise(x, np.array([3.0])).predict(x)
    assert mean == pytest.approx(3, abs=1e-3) and deviation < 0.01


def test_tuning_finds_the_parameter_that_matters():
    x = np.random.default_rng(0).random((60, 3)) - 0.5
    data = Data(x[:40], np.arange(3), np.sin(9 * x[:40, 1]), np.zeros(40))
    theta = tune(data)
    assert theta[:3].argmin() == 1
    assert GaussianProcess(data, theta).predict(x[40:])[0] == pytest.approx(
        np.sin(9 * x[40:, 1]), abs=0.15
    )
