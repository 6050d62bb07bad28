"""Trials that ran the same configuration, or one that differs in nothing that matters."""

from __future__ import annotations

from collections.abc import Iterable

from lc_pruners.study.ledger import Ledger, Run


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
    if (first := next(same, run)) is run or not run.params:
        return None
    replay = run.values == first.values[: len(run.values)]
    varied = any(other.params != run.params for other in ledger.ended)
    return first if run.given or (varied and not replay) else None


def replayed(run: Run, ledger: Ledger) -> Run | None:
    """The finished run that this one is sure to end like, as a seed is fixed.

    Their reports are the very same so far, and they differ only in parameters that have been seen
    to change nothing: a value that is rounded, say, or a limit that is never reached.
    """
    count = len(run.values)
    if count < 2 or not run.params:
        return None
    alike = (other for other in ledger.finished if other.values[1:2] == run.values[1:2])
    twins = [o for o in alike if o.values[:count] == run.values and o.can_win and not o.left_out]
    if not twins or run.values[0] == run.values[1] or (idle := _idle(ledger)) is None:
        return None
    return next((twin for twin in twins if _differences(run, twin) <= idle), None)


def _idle(ledger: Ledger) -> set[str] | None:
    """The parameters in which finished runs with one curve and one objective differed.

    None if there were none, or if any run that began like a finished one has parted from it.
    """
    firsts = {tuple(run.values[:2]): run for run in reversed(ledger.finished)}
    pairs = []
    for run in ledger.ended:
        first = firsts.get(tuple(run.values[:2]), run)
        if first is run or len(set(run.values[:2])) < 2:
            continue
        if run.status != "finished":
            if run.values != first.values[: len(run.values)]:
                return None
        elif (run.values, run.objective) != (first.values, first.objective):
            return None
        # A coarse metric that has levelled off can be the same by chance.
        elif 2 * len(set(run.values)) > len(run.values):
            pairs.append(_differences(run, first))
    return set().union(*pairs) if pairs else None


def _differences(run: Run, other: Run) -> set[str]:
    names = run.params | other.params
    return {name for name in names if repr(run.params.get(name)) != repr(other.params.get(name))}
