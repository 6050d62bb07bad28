"""Results of pure functions, kept while they are in use."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Cache:
    """`cache(function, *arguments)` is `function(*arguments)`. Its owner says when it ages."""

    def __init__(self) -> None:
        self._new: dict[Hashable, Any] = {}
        self._old: dict[Hashable, Any] = {}

    def __call__(self, function: Callable[..., T], *arguments: Hashable) -> T:
        key = function, arguments
        if (value := self._new.get(key, self)) is self:
            value = self._new[key] = self._old[key] if key in self._old else function(*arguments)
        return value

    def age(self) -> None:
        """Forget what has not been asked for since the last call."""
        self._old, self._new = self._new, {}


class NoCache(Cache):
    def __call__(self, function: Callable[..., T], *arguments: Hashable) -> T:
        return function(*arguments)


NO_CACHE = NoCache()
