"""Ray Tune's search spaces, as dimensions."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from typing import Any

from ray.tune.search import sample
from ray.tune.search.variant_generator import assign_value, parse_spec_vars

from lc_pruners.sampling.space import Dimension


class RaySpace:
    """A parameter is named by its path, joined with "/". A choice is known as "#" and its index."""

    def __init__(self, config: dict[str, Any]) -> None:
        _, domains, grids = parse_spec_vars(config)
        if grids:
            raise ValueError(
                f"RolloutSearcher cannot run the grid_search of {_name(grids[0][0])!r}. Use "
                "tune.choice: it tries no point twice while another is untried."
            )
        self._config = {path[0]: config[path[0]] for path, _ in domains}
        self._domains = {_name(path): (path, domain) for path, domain in domains}
        self.dimensions = [_dimension(name, domain) for name, (_, domain) in self._domains.items()]

    def config(self, params: Mapping[str, Any]) -> dict[str, Any]:
        config = copy.deepcopy(self._config)
        for name, (path, domain) in self._domains.items():
            value = params[name]
            chosen = isinstance(domain, sample.Categorical)
            assign_value(config, path, domain.categories[int(value[1:])] if chosen else value)
        return config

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
                params[name] = f"#{domain.categories.index(value)}"
            else:
                params[name] = (int if isinstance(domain, sample.Integer) else float)(value)
        return params

    def _leaves(self, value: Any, path: tuple[Any, ...]) -> list[tuple[str, Any]]:
        if _name(path) in self._domains:
            return [(_name(path), value)]
        if not isinstance(value, Mapping | list | tuple):
            raise ValueError(f"points_to_evaluate names {_name(path)!r}, which is not searched.")
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        return [leaf for key, inner in items for leaf in self._leaves(inner, (*path, key))]


def _name(path: tuple[Any, ...]) -> str:
    return "/".join(map(str, path))


def _dimension(name: str, domain: Any) -> Dimension:
    if isinstance(domain, sample.Categorical):
        if parse_spec_vars(dict(enumerate(domain.categories)))[1]:
            raise ValueError(
                f"RolloutSearcher cannot search inside the choices of {name!r}; "
                "give each range its own key."
            )
        return Dimension.categorical(name, [f"#{i}" for i in range(len(domain.categories))])
    sampler, step = domain.get_sampler(), None
    if isinstance(sampler, sample.Quantized):
        step, sampler = sampler.q, sampler.sampler
    if not isinstance(sampler, sample.Uniform | sample.LogUniform) or isinstance(
        domain, sample.Function
    ):
        raise ValueError(f"RolloutSearcher needs bounds for {name!r}; use tune.uniform or its kin.")
    low, high = domain.lower, domain.upper
    if isinstance(domain, sample.Integer):
        # Ray's upper bound is left out, unless the steps are larger than 1.
        step = int(step or 1)
        high -= step == 1
    elif step:
        step = float(step)
    if step:
        low, high = step * math.ceil(low / step - 1e-9), step * math.floor(high / step + 1e-9)
    return Dimension(name, low, high, isinstance(sampler, sample.LogUniform), step)
