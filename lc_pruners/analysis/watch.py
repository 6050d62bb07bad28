"""Keeps a search's page up to date while the search runs."""

from __future__ import annotations

import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from lc_pruners.analysis.activity import Activity
from lc_pruners.analysis.notes import Notes, read_notes
from lc_pruners.analysis.page import Head, as_html, stop_reloading, write_page
from lc_pruners.analysis.report import Analysis, read_search, write_final_page
from lc_pruners.analysis.running_section import RunningSection
from lc_pruners.analysis.sections import interim_sections
from lc_pruners.analysis.sources import source_name
from lc_pruners.analysis.tiles import live_tiles, time_of_day
from lc_pruners.analysis.trials import Trial, Trials
from lc_pruners.analysis.words import counted, rough_duration
from lc_pruners.readers.choices import Wanted
from lc_pruners.sampling.threads import one_thread

# The shares of one core that go to reading and the running trials, and to the rest of the report.
TOP_SHARE, REST_SHARE = 0.028, 0.012
# In seconds: the least wait between two readings, the browser's between two reloads, and the
# longest that a page keeps the same time at its top.
LEAST_WAIT, RELOAD, STALE = 2.0, 5, 30.0
# A wait that runs over by this many seconds means that the machine was suspended.
SUSPENDED = 30.0
# A search with notes says when it ends. After this many quiet seconds, it was probably killed.
UNANNOUNCED = 3600.0
# A source may be missing or half written for a while. A refusal that names an option will stand.
NEEDS_AN_OPTION = re.compile(r"--(study|metric|direction)\b|leave out")


class Pace:
    """Lets a job take a share of one core, by waiting after it in proportion to its cost."""

    def __init__(self, share: float) -> None:
        self._share = share
        self.due_at = -math.inf

    @contextmanager
    def spending(self, now: float) -> Iterator[None]:
        before = time.process_time()
        yield
        self.due_at = now + (time.process_time() - before) / self._share


class Watcher:
    """Args:
    source: What `analyze` takes. It need not exist yet.
    say: Is given a line for the user, when there is something to wait for.
    notes: By default, those in the source's folder are read each time.

    Attributes:
        trials: The latest reading that worked.
    """

    def __init__(
        self,
        source: Any,
        wanted: Wanted,
        page: Path,
        say: Callable[[str], object] = lambda line: None,
        name: str | None = None,
        notes: Notes | None = None,
    ) -> None:
        self._source, self._wanted, self._page, self._say = source, wanted, page, say
        self._name = name or wanted.study or source_name(source)
        self._given_notes, self._notes = notes, notes or Notes()
        self.trials: Trials | None = None
        self._activity, self._running = Activity(), RunningSection()
        # The page has two parts: the running trials, and the slower findings on those that ended.
        self._top_pace, self._rest_pace = Pace(TOP_SHARE), Pace(REST_SHARE)
        self._top = self._rest = ""
        self._top_shows: object = None
        self._ended_in_rest: set[str] = set()
        self._importances: dict[str, float] = {}
        self._problem = ""
        self._said: set[str] = set()
        self._read_at = self._written_at = -math.inf

    def run(self, stop: threading.Event | None = None) -> None:
        """Until the search has ended; or, if there is a `stop`, until that is set."""
        while stop is not None or not self.has_ended():
            now = time.time()
            wait = max(now, self._read_at + LEAST_WAIT, self._top_pace.due_at) - now
            if stop is None:
                time.sleep(wait)
            elif stop.wait(wait):
                return
            overslept = time.time() - now - wait
            if overslept > SUSPENDED:
                self._activity.pass_over(overslept)
            self.refresh(time.time())

    def has_ended(self) -> bool:
        """As of the latest `refresh`."""
        return self._notes.ended is not None or self._ends_in(self._read_at) <= 0

    def _ends_in(self, now: float) -> float:
        left = self._activity.ends_in(now)
        if self._notes.began is None:
            return left
        return max(left, self._activity.changed_at + UNANNOUNCED - now)

    def refresh(self, now: float) -> None:
        """Read the source, and draw again what has changed."""
        with one_thread():
            with self._top_pace.spending(now):
                self._read(now)
                if self._notes.ended is not None:
                    return
                if not self._ended_in_rest <= self._ended():
                    # The findings took a run for finished that has turned out to go on.
                    self._rest, self._ended_in_rest = "", set()
                live = self._live(now)
                is_new = self._draw_top(live)
                self._write(now, len(live), is_new)
            if now >= self._rest_pace.due_at and self._is_rest_stale():
                with self._rest_pace.spending(now):
                    self._draw_rest(now)
                    self._write(now, len(live), is_new=True)

    def finish(self) -> Analysis | None:
        """Write the page that no longer reloads. None if the source could never be read."""
        with self.frozen_on_error():
            self._read(time.time())
            if self.trials is None:
                notice = f"There is nothing to show. {self._problem}"
                write_page(self._page, Head(f"Report on {self._name}", notice=notice), [])
                return None
            found = Analysis(self._name, self.trials, self._notes)
            write_final_page(found, self._page, self._live(time.time()))
        return found

    @contextmanager
    def frozen_on_error(self) -> Iterator[None]:
        """A page that is no longer updated must not look live."""
        try:
            yield
        except (Exception, KeyboardInterrupt):
            stop_reloading(self._page)
            raise

    def _read(self, now: float) -> None:
        self._notes, self._read_at = self._given_notes or read_notes(self._source), now
        try:
            curves, direction = read_search(self._source, self._wanted)
        except (ValueError, OSError) as error:
            will_stand = isinstance(error, PermissionError) or NEEDS_AN_OPTION.search(str(error))
            if will_stand and self.trials is None:
                raise
            self._problem = str(error)
            return
        self._activity.update(curves, now)
        self.trials, self._problem = Trials(curves, direction), ""

    def _live(self, now: float) -> list[Trial]:
        return self._activity.live(self.trials or (), now)

    def _draw_top(self, live: list[Trial]) -> bool:
        shown = self._activity.changed_at, [trial.name for trial in live], self._importances
        if self.trials is None or shown == self._top_shows:
            return False
        self._top = self._running.as_html(self.trials, live, self._notes, self._importances)
        self._top_shows = shown
        return True

    def _ended(self) -> set[str]:
        return {trial.name for trial in self.trials or () if trial.state != "running"}

    def _is_rest_stale(self) -> bool:
        return bool(self.trials and self.trials.ranked) and self._ended() != self._ended_in_rest

    def _draw_rest(self, now: float) -> None:
        assert self.trials is not None
        found, ended = Analysis(self._name, self.trials), self._ended()
        when = f"{time_of_day(now, now)}, when {counted(len(ended), 'trial')} had ended"
        self._rest, self._ended_in_rest = as_html(interim_sections(found, when)), ended
        self._importances = found.importances

    def _write(self, now: float, n_live: int, is_new: bool) -> None:
        if not is_new and now < self._written_at + STALE:
            return
        stamp = time.strftime("Updated at %H:%M:%S %Z.", time.localtime(now))
        head = Head(
            f"Report on {self._name}", stamp, notice=self._notice(now, n_live), reload=RELOAD
        )
        if self.trials is not None:
            tiles = live_tiles(self.trials, n_live, self._notes, now)
            head = replace(head, subtitle=f"A search to {self.trials.goal}. {stamp}", tiles=tiles)
        try:
            write_page(self._page, head, [self._top, self._rest])
        except OSError as error:
            # A disk may be full for a while, and Windows replaces no file that is being read.
            if math.isinf(self._written_at):
                raise
            self._say_once("write", f"The page could not be written just now: {error}")
            return
        self._written_at = now

    def _notice(self, now: float, n_live: int) -> str:
        if self.trials is None:
            line = f"Waiting for the first trial. {self._problem}"
            self._say_once(self._problem, line)
            return line
        if self._problem:
            return f"This is the last reading that worked. {self._problem}"
        if n_live or self._given_notes or now < self._activity.changed_at + LEAST_WAIT:
            return ""
        left = self._ends_in(now)
        line = "No trial is seen to run. The source does not show when the search has ended."
        if left < math.inf:
            line = (
                "No trial is seen to run. The search counts as ended if nothing changes for "
                f"another {rough_duration(left)}."
            )
        self._say_once("quiet", line)
        return line

    def _say_once(self, topic: str, line: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self._say(line)
