"""What is said once in a search, about how its reports are read."""

from __future__ import annotations

from lc_pruners.readers.printed.listing import survey
from lc_pruners.readers.printed.metric import Metric
from lc_pruners.readers.printed.reports import ENOUGH
from lc_pruners.readers.printed.words import TRAINING, VALIDATION
from lc_pruners.tune.context import Context
from lc_pruners.tune.reports import LOG_SOURCES, Reading
from lc_pruners.tune.script_run import ScriptRun

# A trial's reports are late if this share of them comes at once. So many in a row earn a message.
AT_ONCE, LATE_TRIALS = 0.75, 2


def note_source(context: Context, reading: Reading, run: ScriptRun) -> None:
    """Shows what gave the first report, and again if the first run goes on to a better series."""
    if context.shown_source is None or (reading.is_sure and context.shown_source != reading.name):
        verb = "Reading" if context.shown_source is None else "Now reading"
        context.shown_source = reading.name
        name = Metric(context.settings.metric).as_read(reading.split)
        context.say_once(
            f"source {reading.name}",
            f"{verb} {name}. Its first report, {reading.values[0]:.6g}, is from {reading.origin}",
        )
    if run.reports.is_first and run.exit_code is not None and reading.source not in LOG_SOURCES:
        _note_validation_twin(context, reading, run)


def _note_validation_twin(context: Context, reading: Reading, run: ScriptRun) -> None:
    """A curve of "loss" is read rather than a "val_loss" that is printed only once."""
    metric = Metric(context.settings.metric)
    if metric.split or reading.split not in (None, TRAINING):
        return
    for named in survey(run.log):
        if named.split == VALIDATION and metric.quantity <= Metric(named.name).quantity:
            context.say_once(
                "twin",
                f"That {metric.text} may be measured on the training data. The script also prints "
                f"{named.name}, which --metric would read in a search with another --out.",
            )


def note_lateness(context: Context, reading: Reading, first_batch: int) -> None:
    n_reports = len(reading.values)
    if n_reports < ENOUGH or first_batch < AT_ONCE * n_reports:
        context.late_trials = 0
        return
    context.late_trials += 1
    if context.late_trials < LATE_TRIALS:
        return
    if reading.source in LOG_SOURCES:
        cause = (
            "its logger buffers them. Print the metric as well, or flush sooner: `flush_secs` in "
            "TensorBoard, `flush_logs_every_n_steps` in Lightning's CSVLogger, `flush()` on a file"
        )
    else:
        cause = "the script prints them together, or its output passes through a buffer or a pipe"
    context.say_once(
        "late",
        f"Reports of {context.settings.metric} arrive too late for a stop to save anything, so "
        f"trials run to their end: {cause}.",
    )
