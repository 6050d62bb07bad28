"""One of TensorBoard's event files. Its own `EventAccumulator` would thin the scalars out."""

from __future__ import annotations

import json
import math
import os
import struct
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lc_pruners.readers.logged_runs import new_session, parser
from lc_pruners.readers.nested_params import flat_params
from lc_pruners.readers.steps import Session

EXTRA = "tensorboard"
# A record is its length, the checksum of that, an event, and the checksum of the event.
HEADER, FOOTER = struct.Struct("<8sI"), struct.Struct("<I")
# By TensorFlow's number for each type: how it is packed, and the field that holds it otherwise.
TENSORS = {
    1: ("<f4", "float_val"),
    2: ("<f8", "double_val"),
    3: ("<i4", "int_val"),
    9: ("<i8", "int64_val"),
}
# transformers logs its `TrainingArguments` as text.
ARGUMENTS = "args/text_summary"


@dataclass
class Events:
    """What a file held.

    Attributes:
        scores: The final scores that were logged with the hyperparameters.
        purge_from: The step from which its writer disowned what earlier files hold.
        end: When it was last given a scalar.
        broken_at: The byte at which its whole records end, if more follows.
    """

    scalars: Session = field(default_factory=new_session)
    scores: Session = field(default_factory=new_session)
    purge_from: float = math.inf
    params: dict[str, Any] = field(default_factory=dict)
    start: float = 0.0
    end: float = 0.0
    broken_at: int | None = None


def is_events(name: str) -> bool:
    return ".tfevents." in name and not name.startswith(".") and not name.endswith(".profile-empty")


def records(path: Path) -> Iterator[tuple[bytes, int]]:
    """Each whole record, with its checksum."""
    checksum = cache(parser("tensorboardX.record_writer", EXTRA).masked_crc32c)
    with path.open("rb") as file:
        left = os.fstat(file.fileno()).st_size
        while len(header := file.read(HEADER.size)) == HEADER.size:
            packed, expected = HEADER.unpack(header)
            length = int.from_bytes(packed, "little")
            left -= HEADER.size + length + FOOTER.size
            if left < 0 or checksum(packed) != expected:
                return
            yield file.read(length), FOOTER.unpack(file.read(FOOTER.size))[0]


def read_events(path: Path) -> Events:
    checksum = parser("tensorboardX.record_writer", EXTRA).masked_crc32c
    decode = parser("tensorboardX.proto.event_pb2", EXTRA).Event.FromString
    found, size, read = Events(), path.stat().st_size, 0
    # Only a tag's first event need name its plugin.
    plugins: dict[str, str] = {}
    final_scores: list[str] = []
    for record, expected in records(path):
        if checksum(record) != expected:
            break
        read += HEADER.size + len(record) + FOOTER.size
        event = decode(record)
        found.start = found.start or event.wall_time
        if event.session_log.status == event.session_log.START:
            found.purge_from = min(found.purge_from, event.step)
            purge(found.scalars, event.step)
        for value in event.summary.value:
            tag, kind, number = value.tag, value.WhichOneof("value"), None
            if kind == "simple_value":
                number = value.simple_value
            else:
                plugin = plugins.setdefault(tag, value.metadata.plugin_data.plugin_name)
                if plugin in ("scalars", "") and kind == "tensor":
                    number = _scalar(value.tensor)
                elif plugin == "hparams":
                    final_scores += _add_hparams(found, value.metadata.plugin_data.content)
                elif tag == ARGUMENTS:
                    with suppress(ValueError, LookupError, AttributeError):
                        found.params |= flat_params(json.loads(value.tensor.string_val[0]))
            if number is not None:
                steps, values = found.scalars[tag]
                steps.append(event.step)
                values.append(number)
                found.end = event.wall_time
    # `add_hparams` writes a file of its own, with one score of each kind at any step.
    if all(tag in final_scores and len(own.steps) == 1 for tag, own in found.scalars.items()):
        found.scores, found.scalars = found.scalars, new_session()
    _drop_scores(found.scalars, final_scores)
    found.broken_at = read if read < size else None
    return found


def purge(scalars: Session, step: float) -> int:
    """Drop the reports from that step on, as TensorBoard does, and count them."""
    count = 0
    for steps, values in scalars.values():
        kept = [row for row in range(len(steps)) if steps[row] < step]
        count += len(steps) - len(kept)
        for column in (steps, values):
            column[:] = array("d", (column[row] for row in kept))
    return count


def _scalar(tensor: Any) -> float | None:
    if tensor.dtype not in TENSORS:
        return None
    packing, name = TENSORS[tensor.dtype]
    numbers = getattr(tensor, name) or np.frombuffer(tensor.tensor_content, packing)
    return float(numbers[0]) if len(numbers) == 1 else None


def _add_hparams(found: Events, content: bytes) -> list[str]:
    """Add the hyperparameters, and return the tags of the scores that go with them."""
    plugin = parser("tensorboardX.proto.plugin_hparams_pb2", EXTRA)
    data = plugin.HParamsPluginData.FromString(content)
    for name, value in sorted(data.session_start_info.hparams.items()):
        kind = value.WhichOneof("kind")
        param = (
            getattr(value, kind) if kind in ("number_value", "string_value", "bool_value") else None
        )
        # All numbers are stored as floats.
        found.params[name] = (
            int(param) if isinstance(param, float) and param.is_integer() else param
        )
    tags = [info.name.tag for info in data.experiment.metric_infos]
    _drop_scores(found.scalars, tags)
    return tags


def _drop_scores(scalars: Session, tags: list[str]) -> None:
    """Writers log a score or a placeholder at step 0, before or after the hyperparameters."""
    for tag in tags:
        if tag in scalars and list(scalars[tag].steps) == [0]:
            del scalars[tag]
