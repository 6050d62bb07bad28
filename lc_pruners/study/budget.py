"""What a search may spend, and what is left of it."""

import math
import time


class Budget:
    """A limit that is not known is infinite. The seconds count from when this is made."""

    def __init__(self, steps: float | None = None, seconds: float | None = None) -> None:
        self.steps = math.inf if steps is None else steps
        self.seconds = math.inf if seconds is None else seconds
        self.steps_left, self._began = self.steps, time.monotonic()

    @property
    def limited(self) -> bool:
        return min(self.steps, self.seconds) < math.inf

    @property
    def timed(self) -> bool:
        return self.seconds < math.inf

    @property
    def seconds_spent(self) -> float:
        return time.monotonic() - self._began

    @property
    def seconds_left(self) -> float:
        return self.seconds - self.seconds_spent

    @property
    def share_left(self) -> float:
        """Of the limit that is nearest, from 1 down to 0."""
        pairs = (self.steps_left, self.steps), (self.seconds_left, self.seconds)
        shares = (max(0, left) / (whole or 1) for left, whole in pairs if whole < math.inf)
        return min(shares, default=1.0)

    def resume(self, seconds_spent: float) -> None:
        """Count the time that the search had taken before it was restored."""
        self._began = min(self._began, time.monotonic() - seconds_spent)
