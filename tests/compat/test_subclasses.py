"""Predictors written for the hooks of version 0.1 keep working."""

import numpy as np
from scripted import assert_prunes_well, easy, no_unread_warnings, play  # noqa: F401

from lc_pruners import PretrainedPredictor
from lc_pruners.forecast import GaussianRollouts
from lc_pruners.predictors.base import Predictor, TrainingSet


def test_subclass_of_the_base_prunes():
    class Parallel(Predictor):
        _reads_context = True

        def _fit(self, data: TrainingSet):
            self._guide = min(data.traces, key=lambda trace: (not trace.finished, trace.losses[-1]))

        def _roll(self, trace, until):
            gap = trace.losses[-1] - self._guide.losses[len(trace.losses) - 1]
            mean = np.array([[self._guide.losses[-1] + gap]])
            return GaussianRollouts(np.array([until]), mean, mean, np.array([[0.05]]))

    assert Parallel.reads_context
    scripts = easy()
    assert_prunes_well(play(scripts, predictor=Parallel()), scripts)


def test_subclass_of_a_shipped_predictor_may_extend_its_hooks():
    calls = []

    class Watched(PretrainedPredictor):
        def _fit(self, data):
            calls.append("fit")
            super()._fit(data)

        def _roll(self, trace, until):
            calls.append("roll")
            return super()._roll(trace, until)

    scripts = easy()
    assert_prunes_well(play(scripts, predictor=Watched()), scripts)
    assert set(calls) == {"fit", "roll"}
