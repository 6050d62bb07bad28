"""A trial's curve, from what its script prints or logs, and the choice between the two.

The first run chooses, and every later one reads the same series.
"""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lc_pruners.curves import Direction, JudgeBy
from lc_pruners.readers.printed.choice import Choice, PrintedCurve, Unclear, read_curve
from lc_pruners.readers.printed.listing import describe, shortened, survey
from lc_pruners.readers.printed.log_file import OUTPUT, feed_file
from lc_pruners.readers.printed.metric import Metric
from lc_pruners.readers.printed.output import RESTART, PrintedOutput
from lc_pruners.readers.printed.reports import ENOUGH, Steps
from lc_pruners.readers.printed.terminal import lines_of
from lc_pruners.readers.printed.words import TRAINING, VALIDATION
from lc_pruners.tune.log_files import LogFiles, LoggedCurve
from lc_pruners.tune.private_files import open_private
from lc_pruners.tune.settings import Settings

# The sources that are not printed: any log files, or only files or series named like "val.csv".
LOGS, VALIDATION_LOGS = LOG_SOURCES = "logs", "validation logs"
# Working out the printed curve takes at most this share of the time.
EFFORT = 0.2
TAIL_BYTES, TAIL_LINES = 2**16, 15

Source = dict[str, Any] | str


@dataclass(frozen=True)
class Reading:
    """
    Attributes:
        source: What the study stores, so that later trials read the same.
        name: Tells the series from others that fit the metric.
        split: On which data the series says that it is measured.
        origin: The line or the file that gave the first report.
        is_sure: Whether what is still to come is unlikely to change the source.
    """

    values: list[float]
    steps: Steps | None
    source: Source
    name: str
    split: str | None
    origin: str
    is_sure: bool

    def place(self, index: int) -> str | None:
        """Where the script itself says that a report was made, such as "epoch 3"."""
        if self.steps is None or not 0 <= index < len(self.steps.values):
            return None
        return f"{self.steps.name} {self.steps.values[index]:.12g}"


class Reports:
    """Begins with what earlier attempts have left in the folder.

    Attributes:
        is_first: Whether the study had no source when this run began.
    """

    def __init__(self, settings: Settings, folder: Path, source: Source | None) -> None:
        self._metric, self._log = settings.metric, folder / OUTPUT
        self._source, self.is_first = source, source is None
        self._output = PrintedOutput(Metric(settings.metric), settings.options.pattern)
        self._is_sweep = settings.command.is_sweep
        # A sweep's metric is exactly one of W&B's keys.
        is_open = not (Metric(settings.metric).split or self._is_sweep or source == LOGS)
        self._files = LogFiles(settings.metric, folder, settings.options.logs, is_open)
        self._printed: PrintedCurve | None = None
        self._n_read, self._read_at = 0, 0.0
        if self._log.exists():
            with open_private(self._log, "ab") as file:
                file.write(f"\n{RESTART}\n".encode())
            if source not in LOG_SOURCES:
                feed_file(self._output, self._log)

    def feed(self, chunk: bytes) -> None:
        if self._source not in LOG_SOURCES:
            self._output.feed(chunk)

    def so_far(self) -> Reading | None:
        """Raises `Unclear` once it is certain that the metric fits several series."""
        reading = self._choose(ended=False)
        if reading and reading.is_sure:
            self._source = reading.source
        return reading

    def in_the_end(self) -> Reading | None:
        self._output.finish()
        return self._choose(ended=True)

    def last_lines(self) -> list[str]:
        with self._log.open("rb") as file:
            file.seek(max(0, self._log.stat().st_size - TAIL_BYTES))
            text = file.read().decode(errors="replace").rpartition(RESTART)[2]
        lines = [line.text[:250] for line in lines_of(text + "\n") if not line.redrawn]
        return lines[-TAIL_LINES:]

    def choices(self) -> list[str]:
        """What else could be read, as options to paste."""
        lines = describe(survey(self._log), self._metric)
        if self._files.error:
            lines.append(f"Of its log files: {self._files.error}")
        return lines

    def _choose(self, ended: bool) -> Reading | None:
        if self._source in LOG_SOURCES:
            split = VALIDATION if self._source == VALIDATION_LOGS else None
            logged = self._files.curve(ended, split)
            return self._from_logs(logged, is_known=True) if logged else None
        logged = self._files.curve(ended) if self._source is None else None
        # A sweep's metric is a key in W&B, and a printed number of that name may be another.
        is_wandbs = self._is_sweep and self._source is None and self._files.has_wandb
        if is_wandbs and (logged or not ended):
            return self._from_logs(logged, ended) if logged else None
        try:
            printed = self._read_printed(ended)
        except Unclear as error:
            is_hopeless = error.is_sure and self._source is None and not self._files.has_files
            if logged is None and (ended or is_hopeless):
                raise
            printed = None
        if logged and _logs_are_better(logged, printed, ended):
            return self._from_logs(logged, ended)
        return self._from_printed(printed, ended)

    def _read_printed(self, ended: bool) -> PrintedCurve | None:
        began = time.monotonic()
        if not ended and (self._output.count == self._n_read or began < self._read_at):
            return self._printed
        self._n_read, self._printed = self._output.count, None
        try:
            self._printed = self._chosen(ended)
        finally:
            self._read_at = began + (time.monotonic() - began) / EFFORT
        return self._printed

    def _chosen(self, ended: bool) -> PrintedCurve | None:
        if not isinstance(self._source, dict):
            return read_curve(self._output, ended)
        known = Choice.from_stored(self._source)
        if self.is_first and ended:
            # A whole run shows how its lines are worded better than its beginning did.
            with suppress(Unclear):
                whole = read_curve(self._output, ended)
                if whole and whole.choice.key.split == known.key.split:
                    return whole
        return read_curve(self._output, ended, known)

    def _from_logs(self, logged: LoggedCurve, is_known: bool) -> Reading:
        # A "loss" may yet be joined by a "val_loss", or by one in "val.csv".
        may_be_outdone = logged.split == TRAINING or not (logged.split or self._is_sweep)
        may_be_outdone = may_be_outdone and not Metric(self._metric).split
        is_sure = is_known or (len(logged.values) >= ENOUGH and not may_be_outdone)
        is_rising = logged.steps == sorted(set(logged.steps))
        steps = Steps(logged.step_name, logged.steps) if is_rising else None
        source = VALIDATION_LOGS if logged.split == VALIDATION else LOGS
        return Reading(
            logged.values, steps, source, source, logged.split, str(logged.path), is_sure
        )

    def _from_printed(self, printed: PrintedCurve | None, ended: bool) -> Reading | None:
        if printed is None:
            return None
        values = printed.values
        logged = self._files.curve(ended) if ended and printed.is_bar else None
        # A bar shows three digits, which may not tell the best trials apart.
        if logged and abs(logged.values[-1] - values[-1]) <= 10 * printed.last_rounding:
            values = [*values[:-1], logged.values[-1]]
        key = printed.choice.key
        return Reading(
            values=values,
            steps=printed.steps,
            source=printed.choice.to_stored(),
            name=f"{key.split_word} {key.name} {printed.is_bar}",
            split=key.split,
            origin=f"this line: {shortened(printed.first_line)}",
            is_sure=printed.is_sure,
        )


def _logs_are_better(logged: LoggedCurve, printed: PrintedCurve | None, ended: bool) -> bool:
    """Printed lines come without delay. Logs have exact names and all the digits."""
    if printed is None:
        return True
    if not ended:
        return len(logged.values) >= ENOUGH and not printed.is_sure
    return printed.is_bar or len(printed.values) < min(len(logged.values), ENOUGH)


def score_of(values: list[float], judge_by: JudgeBy, direction: Direction) -> float:
    """A run's result: its last report, or its best."""
    finite = [value for value in values if math.isfinite(value)]
    if judge_by == "last" or not finite:
        return values[-1]
    return min(finite) if direction == "minimize" else max(finite)
