"""Ray Tune's search spaces, as dimensions."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from ray.tune.search import sample
from ray.tune.search.variant_generator import assign_value, parse_spec_vars

from lc_pruners.readers.nested_params import flat_params
from lc_pruners.sampling.space import Dimension


class RaySpace:
    """A parameter is named by its path, joined with "/". A chosen object is "#" and its index."""

    def __init__(self, config: dict[str, Any]) -> None:
        _, domains, grids = parse_spec_vars(config)
        if grids:
            raise ValueError(
                f"RolloutSearcher cannot run the grid_search of {_name(grids[0][0])!r}. Use "
                "tune.choice: it tries no point twice while another is untried."
            )
        self._config = {path[0]: config[path[0]] for path, _ in domains}
        self._constants = _constants(config, (), {path for path, _ in domains})
        self._domains = {_name(path): (path, domain) for path, domain in domains}
        self.dimensions = [_dimension(name, domain) for name, (_, domain) in self._domains.items()]
        self._choices = {d.name: d.choices for d in self.dimensions if d.choices}

    def config(self, params: Mapping[str, Any]) -> dict[str, Any]:
        config = copy.deepcopy(self._config)
        for name, (path, domain) in self._domains.items():
            value = params[name]
            if name in self._choices:
                value = domain.categories[self._choices[name].index(value)]
            assign_value(config, path, value)
        return config

    def renamed(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Of a stored trial. In the searcher's format 1, every choice was "#" and its index."""
        known = {(k, f"#{i}"): c for k, cs in self._choices.items() for i, c in enumerate(cs)}
        return {name: known.get((name, value), value) for name, value in params.items()}

    def params(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """Of one of `points_to_evaluate`, which may be nested or flat, and may leave some out."""
        params: dict[str, Any] = {}
        for name, value in self._leaves(point, ()):
            domain = self._domains[name][1]
            if isinstance(domain, sample.Categorical):
                if value not in domain.categories:
                    raise ValueError(
                        f"points_to_evaluate gives {name!r} the value {value!r}, which is not "
                        "among its choices. For a choice of objects, choose among their names."
                    )
                params[name] = self._choices[name][domain.categories.index(value)]
            else:
                params[name] = (int if isinstance(domain, sample.Integer) else float)(value)
        return params

    def _leaves(self, value: Any, path: tuple[Any, ...]) -> list[tuple[str, Any]]:
        if _name(path) in self._domains:
            return [(_name(path), value)]
        if any(f"{_name(path)}/".startswith(f"{name}/") for name in self._constants):
            return []
        if not isinstance(value, Mapping | list | tuple):
            raise ValueError(f"points_to_evaluate names {_name(path)!r}, not in the param_space.")
        return [leaf for key, inner in _items(value) for leaf in self._leaves(inner, (*path, key))]


def _items(value: Any) -> Any:
    return value.items() if isinstance(value, Mapping) else enumerate(value)


def _constants(value: Any, path: tuple[Any, ...], searched: set[tuple[Any, ...]]) -> set[str]:
    """The names of the parts of a config that hold nothing to search."""
    if path in searched:
        return set()
    if not any(other[: len(path)] == path for other in searched):
        return {_name(path)}
    return set().union(*(_constants(inner, (*path, key), searched) for key, inner in _items(value)))


def _name(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))


def _dimension(name: str, domain: Any) -> Dimension:
    if isinstance(domain, sample.Categorical):
        if parse_spec_vars(dict(enumerate(domain.categories)))[1]:
            raise ValueError(
                f"RolloutSearcher cannot search inside the choices of {name!r}; "
                "give each range its own key."
            )
        # Plain choices keep their values, as a batch size may show how long a trial runs.
        names: list[Any] = []
        for i, choice in enumerate(domain.categories):
            choice = choice.item() if isinstance(choice, np.generic) else choice
            plain = type(choice) in (str, int, float, bool, type(None)) and choice == choice
            names.append(choice if plain and choice not in names else f"#{i}")
        logged = (tuple(flat_params({name: choice}).values()) for choice in domain.categories)
        return Dimension.categorical(name, names)._replace(logged=tuple(logged))
    sampler, step = domain.get_sampler(), None
    if isinstance(sampler, sample.Quantized):
        step, sampler = sampler.q, sampler.sampler
    if not isinstance(sampler, sample.Uniform | sample.LogUniform) or isinstance(
        domain, sample.Function
    ):
        raise ValueError(f"RolloutSearcher needs bounds for {name!r}; use tune.uniform or its kin.")
    low, high = sorted([domain.lower, domain.upper])
    if isinstance(domain, sample.Integer):
        # Ray's upper bound is left out, unless the steps are larger than 1.
        step = int(step or 1)
        high -= step == 1
    elif step:
        step = float(step)
    if step:
        low, high = step * math.ceil(low / step - 1e-9), step * math.floor(high / step + 1e-9)
    return Dimension(name, low, high, isinstance(sampler, sample.LogUniform), step)
