"""The ways in which a run or a search can end without a result."""

from collections.abc import Sequence

from optuna.exceptions import StorageInternalError
from sqlalchemy.exc import SQLAlchemyError


class Interrupted(Exception):
    """The run was cut short through no fault of its values. The message says by what."""


class Failed(Exception):
    """The run gave no result, and its values may be to blame. The message says how it ended."""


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


def explained(error: BaseException) -> BaseException:
    """A fault of the disk or the database as a message. Any other error as it is."""
    # If Optuna cannot store a trial's end, an assertion of its own hides the cause.
    if isinstance(error, AssertionError) and error.__context__:
        error = error.__context__
    if isinstance(error, OSError | StorageInternalError | SQLAlchemyError):
        cause = str(error.__cause__ or error).splitlines()[0]
        return SearchError(f"{cause}. Once that is mended, the same command carries on.")
    return error
