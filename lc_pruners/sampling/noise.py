"""Whether two runs of one configuration would end differently."""

from __future__ import annotations

from collections.abc import Iterable

from lc_pruners.study.ledger import Run


def configurations(runs: Iterable[Run]) -> list[list[Run]]:
    """The runs, with repeats together."""
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(repr(sorted(run.params.items(), key=str)), []).append(run)
    return list(groups.values())
