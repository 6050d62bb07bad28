"""The ways in which a run or a search can end without a result."""

from collections.abc import Sequence


class Interrupted(Exception):
    """The run was cut short through no fault of its values. The message says by what."""


class Failed(Exception):
    """The run gave no result, and its values may be to blame. The message says how it ended."""


class Crashed(Failed):
    """The script exited with an error, or with no report."""


class Hung(Failed):
    """The script was silent for too long, or ran out of its time."""


class SearchError(ValueError):
    """The search cannot go on.

    Attributes:
        details: Lines to show before the message, such as the end of a script's output.
    """

    def __init__(self, message: str, details: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.details = list(details)
