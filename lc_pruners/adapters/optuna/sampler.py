"""The Optuna sampler."""

from __future__ import annotations

import secrets
from typing import Any, NamedTuple

import optuna
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from lc_pruners._checks import check_integer
from lc_pruners.adapters.history import read_history
from lc_pruners.adapters.optuna import private
from lc_pruners.adapters.optuna.feed import OptunaFeed
from lc_pruners.adapters.optuna.pruner import feed_of
from lc_pruners.adapters.optuna.space import dimension_of
from lc_pruners.adapters.optuna.turns import Turns
from lc_pruners.curves import History
from lc_pruners.sampling.proposer import Proposer

# The version of what is pickled: the arguments, and nothing that was learned.
FORMAT = 2
# The search space is what this many of the latest trials asked for.
LATEST = 100
UNREAD = "the sampler could not read the study, so it knows less"

SearchSpace = dict[str, BaseDistribution]


class RolloutSampler(optuna.samplers.BaseSampler):
    """Proposes trials from a model of all earlier ones, with stopped trials at their forecasts.

    >>> from lc_pruners import RolloutPruner
    >>> study = optuna.create_study(sampler=RolloutSampler(seed=0), pruner=RolloutPruner())

    It works beside any pruner. Beside a `RolloutPruner`, it shares that one's settings
    and forecasts.

    Args:
        seed: With one worker, the same seed repeats a search exactly. Workers may share a seed.
        history: Earlier studies to start from, as `RolloutPruner` takes them. Giving them to
            either is enough.
    """

    def __init__(self, *, seed: int | None = None, history: Any = None) -> None:
        if seed is not None:
            check_integer("seed", seed, 0)
        self._seed = secrets.randbits(63) if seed is None else int(seed)
        self.history = read_history(history)
        self._search: _Search | None = None

    def __getstate__(self) -> dict[str, Any]:
        others = {k: v for k, v in vars(self).items() if k not in ("_seed", "history", "_search")}
        arguments = {"seed": self._seed, "history": self.history}
        return {"format": FORMAT, "arguments": arguments, "attributes": others}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT:
            raise ValueError(f"This sampler has format {state['format']}; upgrade lc_pruners.")
        vars(self).update(state["attributes"])
        RolloutSampler.__init__(self, **state["arguments"])

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._search_of(private.whole_study(study)).turns.add_own(trial.number)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> SearchSpace:
        """The parameters that all the latest trials had, with one range."""
        return _common(private.whole_study(study).get_trials(deepcopy=False))

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: SearchSpace
    ) -> dict[str, Any]:
        return self._values(study, trial, search_space) if search_space else {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """Despite the name, a conditional parameter is chosen together with the others."""
        return self._values(study, trial, {param_name: param_distribution})[param_name]

    def _values(self, study: Study, trial: FrozenTrial, asked: SearchSpace) -> dict[str, Any]:
        study = private.whole_study(study)
        return self._search_of(study).values(study, trial, asked)

    def _search_of(self, study: Study) -> _Search:
        feed = feed_of(study)
        with feed.lock:
            search = self._search
            if search is None or search.feed is not feed:
                search = self._search = _Search(feed, self._seed, self.history)
            return search


class _Plan(NamedTuple):
    """A running trial's values, and the ranges that they were chosen from."""

    values: dict[str, Any]
    space: SearchSpace

    def serves(self, trial: FrozenTrial, asked: SearchSpace) -> bool:
        """Whether the trial has kept to it so far, and asks for nothing else."""
        kept = all(self.values.get(name) == value for name, value in trial.params.items())
        ranges = trial.distributions | asked
        return kept and all(self.space.get(name) == ranges[name] for name in ranges)


class _Search:
    """What the sampler knows of one study."""

    def __init__(self, feed: OptunaFeed, seed: int, history: History) -> None:
        self.feed, self.turns = feed, Turns(feed)
        self._proposer = Proposer(feed.controller, seed, history)
        self._plans: dict[int, _Plan] = {}

    def values(self, study: Study, trial: FrozenTrial, asked: SearchSpace) -> dict[str, Any]:
        """From the trial's plan, which is made again if it does not serve."""
        plan = self._plans.get(trial.number)
        if plan is None or not plan.serves(trial, asked):
            with self.feed.controller.guard(UNREAD):
                self.turns.wait(study, trial.number, asked)
            with self.feed.lock:
                plan = self._plan(study, trial, asked)
        return {name: plan.values[name] for name in asked}

    def _plan(self, study: Study, trial: FrozenTrial, asked: SearchSpace) -> _Plan:
        controller = self.feed.controller
        space: SearchSpace = {}
        with controller.guard(UNREAD):
            for earlier in self.feed.sync(study)[-LATEST:]:
                space |= earlier.distributions
        space |= trial.distributions | asked
        run = controller.ledger.open(trial.number, trial.number, trial.params)
        enqueued = trial.system_attrs.get("fixed_params", {})
        fixed = private.fixed_by_sampler(study) | enqueued | trial.params
        self._proposer.plan(run, [dimension_of(name, space[name]) for name in sorted(space)], fixed)
        self.feed.store_plan(study, trial, run)
        running = controller.ledger.running
        self._plans = {number: plan for number, plan in self._plans.items() if number in running}
        self._plans[trial.number] = _Plan(run.planned, space)
        return self._plans[trial.number]


def _common(trials: list[FrozenTrial]) -> SearchSpace:
    spaces = [t.distributions for t in trials[-LATEST:] if t.state == TrialState.COMPLETE]
    latest = spaces[-1] if spaces else {}
    return {
        k: d for k, d in latest.items() if not d.single() and all(s.get(k) == d for s in spaces)
    }
