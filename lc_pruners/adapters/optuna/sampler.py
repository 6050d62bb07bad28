"""The Optuna sampler."""

from __future__ import annotations

import secrets
from typing import Any

import optuna
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from lc_pruners._checks import check_integer
from lc_pruners.adapters.history import read_history
from lc_pruners.adapters.optuna.feed import OptunaFeed
from lc_pruners.adapters.optuna.pruner import feed_of
from lc_pruners.adapters.optuna.space import dimension_of
from lc_pruners.curves import History
from lc_pruners.sampling.proposer import Proposer

# The version of what is pickled: the arguments, and nothing that was learned.
FORMAT = 2
# The search space is what this many of the latest trials asked for.
LATEST = 100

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

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> SearchSpace:
        """The parameters that all the latest trials had, with one range."""
        return _common(_whole(study).get_trials(deepcopy=False))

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
        study = _whole(study)
        with (feed := feed_of(study)).lock:
            if (search := self._search) is None or search.feed is not feed:
                search = self._search = _Search(feed, self._seed, self.history)
            return search.values(study, trial, asked)


class _Search:
    """What the sampler knows of one study."""

    def __init__(self, feed: OptunaFeed, seed: int, history: History) -> None:
        self.feed, self._proposer = feed, Proposer(feed.controller, seed, history)
        # For each running trial, the ranges that its plan was made for.
        self._assumed: dict[int | str, SearchSpace] = {}

    def values(self, study: Study, trial: FrozenTrial, asked: SearchSpace) -> dict[str, Any]:
        """From the trial's plan, which is made again if the trial has departed from it."""
        controller, trials = self.feed.controller, []
        with controller.guard("the sampler could not read the study, so it knows less"):
            trials = self.feed.sync(study)
        run = controller.ledger.open(trial.number, trial.number, trial.params)
        assumed, own = self._assumed.get(run.name, {}), trial.distributions | asked
        departed = any(run.planned.get(name) != value for name, value in trial.params.items())
        if departed or any(assumed.get(name) != own[name] for name in own):
            space: SearchSpace = {}
            for earlier in trials[-LATEST:]:
                space |= earlier.distributions
            space |= own
            # Optuna has no public way to ask what a PartialFixedSampler fixes.
            fixed = getattr(study.sampler, "_fixed_params", {})
            fixed = {**fixed, **trial.system_attrs.get("fixed_params", {}), **trial.params}
            self._proposer.plan(run, [dimension_of(k, space[k]) for k in sorted(space)], fixed)
            running = controller.ledger.running
            self._assumed = {k: v for k, v in self._assumed.items() if k in running} | {
                run.name: space
            }
        return {name: run.planned[name] for name in asked}


def _whole(study: Study) -> Study:
    # HyperbandPruner hands samplers a study that shows only the trials of one bracket.
    return getattr(study, "_study", study)


def _common(trials: list[FrozenTrial]) -> SearchSpace:
    spaces = [t.distributions for t in trials[-LATEST:] if t.state == TrialState.COMPLETE]
    latest = spaces[-1] if spaces else {}
    return {
        k: d for k, d in latest.items() if not d.single() and all(s.get(k) == d for s in spaces)
    }
