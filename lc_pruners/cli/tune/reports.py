"""A trial's reports, from what its script prints or logs."""

import re
import time
from contextlib import suppress
from pathlib import Path

from lc_pruners.readers.metric_names import SPLITS
from lc_pruners.readers.sources import read_curves

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b|inf(?:inity)?\b)"
# What follows a name, as in `loss 0.3`, `'loss': '0.3'` and `loss=tensor(0.3)`.
VALUE = rf"""["']?(?: *[:=][ \t]*|[ \t]+)["']?(?:[\w.]+\(\[?)?({NUMBER})"""
ESCAPE = re.compile(r"\x1b\[[\d;?]*[@-~]")
LOG = re.compile(r"(\.(csv|jsonl|wandb)|tfevents[^/]*|/(trainer_state|scalars)\.json|mlflow\.db)$")
# The first source with this many reports is the study's. Bars count only if none gets there.
ENOUGH, LONGEST_LINE = 3, 2**20


class Reports:
    """Each source has its own: log files, each stream's whole lines, and every change in a bar."""

    def __init__(self, metric: str, pattern: str | None, logs: Path, source: str | None) -> None:
        words = re.findall(r"[^\W_]+", metric)
        # Neither "best val_loss" nor, for "loss", "train loss" is the metric.
        others = {"best", "min", "max", *(() if SPLITS & {*map(str.lower, words)} else SPLITS)}
        before = r"(?i)(?<![\w/.-])" + "".join(rf"(?<!\b{word} )" for word in others)
        self._pattern = re.compile(pattern or before + "[-_/ .(@]?".join(words) + r"\)?" + VALUE)
        self._hint = b"" if pattern else max(words, key=len, default="").encode().lower()
        self._values: dict[str, list[str]] = {s: [] for s in ("logs", "stdout", "stderr", "bars")}
        self.source, self._metric, self._logs, self._log_error = source, metric, logs, ""
        self._pending, self._kinds = [bytearray(), bytearray()], dict[str, tuple]()
        # A file that is there already holds another run's reports.
        self._old, self._known, self._look_at = set(logs.rglob("*")), set[tuple](), 0.0

    def feed(self, stream: int, chunk: bytes) -> None:
        pending = self._pending[stream]
        # Moving the cursor up or back begins a redraw, as a carriage return does.
        pending += (chunk := chunk.replace(b"\x1b[A", b"\r ").replace(b"\b", b"\r"))
        if b"\n" in chunk or b"\r" in chunk or chunk.endswith(b"]") or len(pending) > LONGEST_LINE:
            text = pending.decode(errors="replace") if self._hint in pending.lower() else ""
            for line, end in re.findall(r"([^\r\n]*)(\r*\n|\r|$)", ESCAPE.sub("", text)):
                # A tqdm bar has no line end, and is whole at its bracket.
                if (end or line.endswith("]")) and (match := self._pattern.search(line)):
                    self._add(match, ("stdout", "stderr")[stream] if "\n" in end else None)
            del pending[: max(pending.rfind(b"\n"), pending.rfind(b"\r", 0, -1)) + 1]
            del pending[: -LONGEST_LINE // 2]

    def _add(self, match: re.Match[str], source: str | None) -> None:
        if not re.fullmatch(NUMBER, value := match[match.lastindex or 0].strip(), re.I):
            return
        self._values["bars"] += [value] * (self._values["bars"][-1:] != [value])
        if source:
            # A line of another kind, as "Saved, with loss 0.31", may only repeat a report.
            kind = re.findall("[a-z]{3,}", match.string[: match.start()].lower())
            values, (counted, latest) = self._values[source], self._kinds.get(source, ([], []))
            earlier = values if "best" in kind else [] if kind == latest else values[-1:]
            is_new = kind == counted or not any(_same(value, old) for old in earlier)
            values += [value] * is_new
            self._kinds[source] = kind if is_new else counted, kind

    def so_far(self, ended: bool = False) -> list[str]:
        for stream in (0, 1) if ended else ():
            self.feed(stream, b"\n")
        if self.source in (None, "logs") and (ended or time.monotonic() >= self._look_at):
            began, known, self._known = time.monotonic(), self._known, self._log_files()
            for path, *_ in self._known - known:
                try:
                    found = list(map(str, read_curves(path, self._metric)[-1].values))
                    self._values["logs"] = max(found, self._values["logs"], key=len)
                except (ValueError, OSError, ImportError) as error:
                    self._log_error = str(error)
            self._look_at = began + max(0.2, 5 * (time.monotonic() - began))
        counts = {s: min(ENOUGH, len(v)) for s, v in self._values.items() if ended or s != "bars"}
        source = self.source or max(counts, key=counts.__getitem__)
        self.source = source if counts.get(source) == ENOUGH else self.source
        return self._values[source] if self.source or ended else []

    def _log_files(self) -> set[tuple]:
        with suppress(OSError):  # Checkpoints come and go.
            paths = [path for path in {*self._logs.rglob("*")} - self._old if LOG.search(str(path))]
            return {(path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths}
        return self._known

    def describe(self, output: Path) -> str:
        with output.open("rb") as file:
            file.seek(max(0, output.stat().st_size - 2**16))
            text = ESCAPE.sub("", file.read().decode(errors="replace"))
        lines = [line.rstrip().rpartition("\r")[2][:250] for line in text.rstrip().split("\n")]
        seen = re.findall(r"(?i)(?<![\w/])((?:[a-z]+ )?[a-z][\w/]{0,60})" + VALUE, text)
        names = f"Metrics seen: {', '.join([*dict(seen[::-1])][:30]) or 'none'}. {self._log_error}"
        return "\n    ".join([f"The last lines of {output}:", *lines[-15:]]) + f"\n{names}\n"


def _same(a: str, b: str) -> bool:
    """Whether two printed numbers agree, as far as the shorter goes. Both were rounded."""
    digits = 99 if "e" in (a + b).lower() else min(len(x.partition(".")[2]) for x in (a, b))
    return a == b or abs(float(a) - float(b)) <= 0.56 * 10.0**-digits
