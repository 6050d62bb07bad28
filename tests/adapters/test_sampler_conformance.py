"""Optuna's own test cases for samplers."""

import pytest
from scripted import no_unread_warnings  # noqa: F401

from lc_pruners import RolloutSampler

cases = pytest.importorskip("optuna.testing.pytest_samplers", reason="not in this Optuna")


class TestRolloutSampler(
    cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return lambda: RolloutSampler(seed=0)
