"""The run folders that Weights & Biases keeps locally, online or offline. No server is asked."""

from __future__ import annotations

import json
import re
import struct
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from lc_pruners.curves import CurveSet
from lc_pruners.readers.choices import Wanted
from lc_pruners.readers.limits import check_records, check_size
from lc_pruners.readers.logged_runs import (
    LoggedRun,
    as_curves,
    is_needed,
    new_session,
    of_study,
    parser,
)
from lc_pruners.readers.nested_params import flat_params
from lc_pruners.readers.steps import Session
from lc_pruners.readers.walk import fault, name_within

# The file is a LevelDB log: blocks of chunks, each with a checksum, a length and a kind.
MAGIC = b":W&B\xe1\xbe\x00"
BLOCK, CHUNK = 2**15, struct.Struct("<IHB")
WHOLE, LAST = 1, 4
# Lightning and transformers declare these for every metric, so they are no choice of the user's.
TRAINERS_AXES = ("trainer/global_step", "train/global_step")
NUMBER = re.compile(r'[-\d]|"?(NaN|-?Infinity)"?$')


def read_wandb(root: Path, files: list[Path], wanted: Wanted) -> CurveSet:
    check_records(files, records)
    by_id, skipped, n_reports = dict[tuple[str, str], list[_File]](), [], 0
    for path in files:
        file = _File(wanted)
        try:
            file.read(path)
        except ValueError as error:
            skipped.append(f"{name_within(root, path)}: {fault(path, str(error))}")
        check_size(reports=(n_reports := n_reports + file.n_reports))
        if file.run.key:
            by_id.setdefault((file.run.study, file.run.key), []).append(file)
    runs = [_joined(sorted(parts, key=lambda file: file.start)) for parts in by_id.values()]
    logged = [run for run in runs if any(run.sessions)]
    skipped += [f"run {run.name}: no numbers" for run in runs if not any(run.sessions)]
    return as_curves(of_study(logged, wanted.study), wanted, skipped)


def records(path: Path, *, strict: bool = False) -> Iterator[bytes]:
    """The whole records. If `strict`, anything after them raises a ValueError."""
    with path.open("rb") as file:
        block, at, parts = file.read(BLOCK), len(MAGIC), []
        whole = block.startswith(MAGIC)
        while whole and at + CHUNK.size <= len(block):
            checksum, length, kind = CHUNK.unpack_from(block, at)
            # The checksum covers the kind, which is the last byte before the data.
            chunk = block[at + CHUNK.size - 1 : (at := at + CHUNK.size + length)]
            whole = zlib.crc32(chunk) == checksum
            parts.append(chunk[1:])
            if whole and kind in (WHOLE, LAST):
                yield b"".join(parts)
                parts = []
            if at + CHUNK.size > BLOCK:
                block, at = file.read(BLOCK), 0
    if strict and (not whole or parts or at < len(block)):
        raise ValueError("cut short or damaged; it is read up to there")


class _File:
    """What one process logged."""

    def __init__(self, wanted: Wanted) -> None:
        self.session: Session = new_session()
        self.run = LoggedRun("", sessions=[self.session], status="running")
        self.start = self.end = 0.0
        self.n_rows = self.n_reports = 0
        self.gave_steps = self._raised = self._pruned = False
        self._config: dict[str, Any] = {}
        self._needed = cache(lambda name: is_needed(name, wanted))

    def read(self, path: Path) -> None:
        decode = parser("wandb.proto.wandb_internal_pb2", "wandb").Record.FromString
        try:
            for record in map(decode, records(path, strict=True)):
                self._add(record)
        finally:
            self.run.params = flat_params({k: v for k, v in self._config.items() if k != "_wandb"})
            self.run.spans = [(self.start, max(self.start, self.end))]

    def _add(self, record: Any) -> None:
        kind, run = record.WhichOneof("record_type"), self.run
        if kind == "history":
            self._add_row(record.history)
        elif kind == "run":
            run.key, run.study = record.run.run_id, record.run.project or "uncategorized"
            run.name = record.run.display_name or run.name or run.key
            run.groups = {record.run.sweep_id, record.run.run_group}
            self.start = self.start or record.run.start_time.ToMicroseconds() / 1e6
            self._configure(record.run.config)
        elif kind == "config":
            self._configure(record.config)
        elif kind == "metric":
            goal, summary = record.metric.goal, record.metric.summary
            falls = goal == record.metric.GOAL_MINIMIZE if goal else summary.min
            if goal or summary.min != summary.max:
                run.goals[record.metric.name] = "minimize" if falls else "maximize"
            pattern, axis = record.metric.name or record.metric.glob_name, record.metric.step_metric
            if axis and axis not in TRAINERS_AXES:
                run.axes[pattern] = axis
        elif kind in ("output", "output_raw"):
            line = getattr(record, kind).line
            self._raised |= "Traceback (most recent call last)" in line
            self._pruned |= self._raised and "TrialPruned" in line
        elif kind == "summary":
            # Optuna's example for W&B records a stop so, and then ends the run as usual.
            states = [item.value_json for item in record.summary.update if item.key == "state"]
            self._pruned |= '"pruned"' in map(str.lower, states)
        elif kind == "telemetry":
            self.gave_steps |= record.telemetry.feature.set_step_log
        elif kind == "exit":
            failed = bool(record.exit.exit_code)
            run.status = "stopped" if self._pruned else "failed" if failed else "finished"
            run.status_known = run.status != "failed" or self._raised

    def _configure(self, config: Any) -> None:
        for item in config.update:
            self._config["/".join(item.nested_key) or item.key] = json.loads(item.value_json)

    def _add_row(self, row: Any) -> None:
        cells = {".".join(item.nested_key) or item.key: item.value_json for item in row.item}
        # Older versions leave nested dictionaries whole.
        for name in [name for name, text in cells.items() if text.startswith("{")]:
            inner = flat_params({name: json.loads(cells.pop(name))}, ".")
            cells |= {key: json.dumps(value) for key, value in inner.items()}
        step = float(cells.get("_step", row.step.num if row.HasField("step") else self.n_rows))
        self.n_rows = int(step) + 1
        self.end = float(cells.get("_timestamp", self.end))
        # The sizes of pictures and tables are no metrics.
        media = tuple(name.removesuffix("_type") for name in cells if name.endswith("._type"))
        for name, text in cells.items():
            if NUMBER.match(text) and not name.startswith(("_", *media)):
                steps, values = self.session[name]
                if self._needed(name) or name in self.run.axes.values():
                    steps.append(step)
                    values.append(float(text.strip('"')))
                    self.n_reports += 1


def _joined(files: list[_File]) -> LoggedRun:
    """A resumed run leaves a folder each time. The last knows how it ended."""
    run, n_rows = files[-1].run, 0
    for file in files:
        first = min((steps[0] for steps, _ in file.session.values() if steps), default=0)
        # With no server to say where it was, a resumed run counts its rows from 0 again.
        shift = n_rows if first < n_rows and not file.gave_steps else 0
        for steps, _ in file.session.values() if shift else ():
            for index in range(len(steps)):
                steps[index] += shift
        n_rows = shift + file.n_rows if file.n_rows else n_rows
    named = [file.run.name for file in files if file.run.name != run.key]
    run.name = named[-1] if named else run.key
    run.groups = {group for file in files for group in file.run.groups}
    run.params = {name: value for file in files for name, value in file.run.params.items()}
    run.goals = {name: way for file in files for name, way in file.run.goals.items()}
    run.axes = {key: axis for file in files for key, axis in file.run.axes.items()}
    run.sessions = [file.session for file in files]
    run.spans = [span for file in files for span in file.run.spans]
    return run
