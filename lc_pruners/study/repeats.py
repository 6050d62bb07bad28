"""Trials that ran the same configuration."""

from __future__ import annotations

from collections.abc import Iterable

from lc_pruners.study.ledger import Ledger
from lc_pruners.study.run import Run


def configurations(runs: Iterable[Run]) -> list[list[Run]]:
    """The runs, in their order, with repeats together. One with no parameters stands alone."""
    groups: dict[object, list[Run]] = {}
    for run in runs:
        key = repr(sorted(run.params.items(), key=str)) if run.params else run
        groups.setdefault(key, []).append(run)
    return list(groups.values())


def repeated(run: Run, ledger: Ledger) -> Run | None:
    """The finished run that this one repeats, if it was asked for or may end differently.

    Where all trials have the same parameters, they must differ in some other way.
    """
    same = (other for other in ledger.finished if other.params == run.params and not other.left_out)
    first = next(same, run)
    if first is run or not run.params:
        return None
    if run.given:
        return first
    differs = run.losses != first.losses[: len(run.losses)]
    if differs and any(other.params != run.params for other in ledger.ended):
        return first
    return None
