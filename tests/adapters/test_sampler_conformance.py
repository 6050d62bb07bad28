"""Optuna's own test cases for samplers."""

import pytest

from lc_pruners import RolloutSampler

cases = pytest.importorskip("optuna.testing.pytest_samplers", reason="not in this Optuna")


class TestRolloutSampler(
    cases.BasicSamplerTestCase, cases.RelativeSamplerTestCase, cases.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self, caplog):
        yield lambda: RolloutSampler(seed=0)
        # Some cases run more trials than their space has points, and are rightly told so.
        said = [r.getMessage() for r in caplog.get_records("call") if r.name == "lc_pruners"]
        assert all("every point of the search space has been tried" in text for text in said)
