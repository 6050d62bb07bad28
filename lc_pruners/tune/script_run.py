"""One run of the script, watched until it exits, hangs or is no longer wanted."""

from __future__ import annotations

import math
import os
import signal
from collections.abc import Iterator, Mapping
from typing import Any

from lc_pruners.readers.printed.log_file import OUTPUT
from lc_pruners.tune import devices, silence
from lc_pruners.tune.command import Slot, wandb_variables
from lc_pruners.tune.context import Context
from lc_pruners.tune.errors import Hung, Interrupted
from lc_pruners.tune.process import QUIET, ScriptProcess
from lc_pruners.tune.records import SOURCE
from lc_pruners.tune.reports import Reading, Reports
from lc_pruners.tune.silence import Stopwatch, usual_silence

TICK = 0.05
# W&B writes its log every 15 seconds by default. This setting is not part of its public interface.
WANDB_FLUSH = {"WANDB__TRANSACTION_LOG_FLUSH_INTERVAL": "0.2"}


class ScriptRun:
    """As a context manager, it starts the script and leaves none of its processes."""

    def __init__(
        self, context: Context, params: Mapping[str, Any], slot: Slot, gpus: list[str], mark: str
    ) -> None:
        self._context, self._slot, self._gpus, self._mark = context, slot, gpus, mark
        self._words = context.settings.command.write(params, slot)
        source = context.records.study.user_attrs.get(SOURCE)
        self.log = slot.folder / OUTPUT
        self.reports = Reports(context.settings, slot.folder, source)
        self.stopwatch = Stopwatch()

    def __enter__(self) -> ScriptRun:
        self._inherited = self.reports.so_far()
        try:
            self._process = ScriptProcess(
                self._words, self._variables(), self.log, self._mark, self._context.guard
            )
        except (FileNotFoundError, PermissionError) as error:
            raise ValueError(f"Cannot run {error.filename}: {error.strerror}.") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._process.end(self._context.settings.options.grace)

    @property
    def exit_code(self) -> int | None:
        return self._process.exit_code

    def readings(self) -> Iterator[Reading | None]:
        """Yields often until the script has exited: its curve if that has changed, or else None.

        What an earlier attempt reported comes only with the first new report, which shows whether
        the script has resumed or started over.

        Raises:
            Interrupted: The search is ending.
            Hung: The script was silent for too long, or ran for too long.
        """
        latest = _signature(self._inherited)
        while self.exit_code is None:
            if self._context.halt.is_due:
                raise Interrupted(self._context.halt.cause)
            self._read(TICK)
            reading = self.reports.so_far()
            if _signature(reading) == latest:
                self._check_time()
                yield None
            else:
                latest = _signature(reading)
                self.stopwatch.end_silence()
                self._check_time()
                yield reading
        self._read(QUIET)
        self.stopwatch.end_silence()

    def _read(self, wait: float) -> None:
        chunk = b""
        for chunk in self._process.burst(wait):
            self.reports.feed(chunk)
        self.stopwatch.tick()
        if chunk:
            self.stopwatch.hear(chunk)

    def _check_time(self) -> None:
        watch, limit = self.stopwatch, self._context.settings.options.trial_timeout
        if self.exit_code is not None:
            return
        if limit is not None:
            if watch.elapsed > limit:
                raise Hung(f"it reached --trial-timeout, after {_duration(limit)}")
        elif watch.silent > silence.SHORTEST_HANG:
            usual, times = usual_silence(self._context.recent())
            usual = max(usual, watch.longest)
            if math.isinf(usual) and watch.silent > silence.NOTEWORTHY:
                self._context.say_once(
                    "silent",
                    f"{self.log} has been silent for {_duration(watch.silent)}. Until a trial has "
                    "finished, only --trial-timeout ends one that hangs.",
                )
            if watch.silent > times * usual:
                raise Hung(
                    f"it hung: it was silent for {_duration(watch.silent)}, and no other trial "
                    f"ever was for more than {_duration(usual)}"
                )

    def _variables(self) -> dict[str, str]:
        """The user's own settings of W&B stand, except a folder in which we see no report."""
        found = wandb_variables(self._slot.folder) | WANDB_FLUSH
        for name in ("WANDB_MODE", "WANDB_ERROR_REPORTING", *WANDB_FLUSH):
            found[name] = os.environ.get(name, found[name])
        if self._context.settings.options.logs:
            del found["WANDB_DIR"]
        return found | devices.variables(self._gpus, self._slot.port)


def describe_exit(code: int) -> str:
    if code < 0:
        return f"the script was ended by signal {-code}, {signal.strsignal(-code)}"
    return f"the script exited with code {code}"


def _signature(reading: Reading | None) -> object:
    """It changes when there is a new report. As text, NaN equals itself."""
    if reading is None:
        return None
    last = len(reading.values) - 1
    return last, str(reading.values[last]), reading.place(last), reading.is_sure


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
