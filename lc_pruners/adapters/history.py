"""The `history` argument, as one task for each earlier study."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

from lc_pruners.curves import Curve, CurveSet, History


def read_history(history: Any) -> History:
    """Each source is a task of its own. The bare `Curve`s of one list are one task together."""
    return history if isinstance(history, History) else History(_tasks(history))


def _tasks(history: Any) -> Iterator[CurveSet]:
    if isinstance(history, History):
        yield from history.tasks
    elif isinstance(history, CurveSet):
        yield history
    elif isinstance(history, Curve):
        yield CurveSet([history])
    elif isinstance(history, Real):
        raise ValueError(f"history holds the number {history!r}; give each run as Curve(values).")
    elif isinstance(history, list | tuple):
        yield CurveSet(item for item in history if isinstance(item, Curve))
        for source in (item for item in history if not isinstance(item, Curve)):
            yield from _tasks(source)
    elif history is not None:
        yield _read(history)


def _read(source: Any) -> CurveSet:
    # Imported here, since they load pandas.
    from lc_pruners.readers.choices import Wanted
    from lc_pruners.readers.sources import read_trials
    from lc_pruners.readers.tables import with_trial_numbers

    try:
        return read_trials(with_trial_numbers(source), Wanted())
    except (TypeError, ValueError) as error:
        raise ValueError(f"history must be curves, or a source of them. {error}") from error
