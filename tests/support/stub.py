"""A predictor that says what it is told to, so that retraining moves no test of a rule."""

import numpy as np

from lc_pruners.forecast import Rollouts
from lc_pruners.predictors.base import Predictor
from lc_pruners.stopping.controller import Controller
from lc_pruners.study.settings import Settings

LENGTH = 20
BEST = np.linspace(1.0, 0.2, LENGTH)
POOR = BEST / 2 + 0.6


class Told(Rollouts):
    def __init__(self, probability, until):
        self._probability, self._until = probability, until

    steps = property(lambda self: np.array([self._until]))
    paths = property(lambda self: np.array([[0.6], [0.8]]))

    def chance_below(self, bar, judge_by):
        return self._probability


class Stub(Predictor):
    """A run's parameter "p" holds its probability of improvement at each report; the last stays."""

    reads_context = True

    def learn(self, data):
        pass

    def roll(self, trace, until):
        return Told(trace.params["p"][: len(trace.steps)][-1], until)


class Search:
    """A controller with the stub, whose first trial has finished with the curve `BEST`."""

    def __init__(self, objectives=1, steps=range(1, LENGTH + 1), **settings):
        settings = Settings(predictor=Stub(), **settings)
        self.controller = Controller(settings, ["minimize"] * objectives)
        self.play([1.0], BEST, steps)

    def play(
        self, probabilities, values=POOR, steps=range(1, LENGTH + 1), asking=True, planned=False
    ):
        """Run a trial until it stops or ends. Unless `asking`, only its last report is judged."""
        ledger = self.controller.ledger
        number = len(ledger.runs)
        run = ledger.open(number, number, {"p": tuple(probabilities)})
        run.planned = dict(run.params) if planned else {}
        for count, (step, value) in enumerate(zip(steps, values, strict=False), 1):
            run.report_all(step, [float(value)] * len(run.parts))
            if (asking or count == len(values)) and self.controller.judge(run, None):
                break
        self.controller.end(run, "finished", number, [run.values[-1]] * len(run.parts))
        return run
