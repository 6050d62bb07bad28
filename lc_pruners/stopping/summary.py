"""What the rule has done to a study, in a few lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from statistics import fmean

from lc_pruners.curves import origin_of
from lc_pruners.decision import CAUSES, Decision, describe
from lc_pruners.stopping.audit import Audits
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.front import Front
from lc_pruners.study.horizon import TOLERANCE
from lc_pruners.study.ledger import Run

# How many stopped trials are listed beside a Pareto front.
CLOSEST = 3


def summarise(forecaster: Forecaster, front: Front | None = None) -> str:
    """The stops by reason, the steps that they saved, and why some trials could not be judged."""
    settings, runs = (
        forecaster.settings,
        [run for run in forecaster.ledger.runs.values() if run.steps],
    )
    starts = [r.steps[r.inherited - 1] if r.inherited else origin_of(r.steps) for r in runs]
    spent = sum(run.steps[-1] for run in runs) - sum(starts)
    real = {run: run.stop for run in runs if run.stop and not run.stop.dry_run}
    dry = {run: run.stop for run in runs if run.stop and run.stop.dry_run}
    saved, reach = 0.0, _reach(forecaster)
    for run, stop in real.items():
        end = reach * (stop.horizon or forecaster.horizon(run) or 0.0)
        # A stop that was retried saved nothing.
        saved += 0.0 if run.left_out else max(0.0, end - (stop.step or 0.0))
    lines, ranked = [], forecaster.state.ranking.ranked
    if folds := forecaster.state.ranking.folds:
        # Steps may name the folds, in any order, so reports are counted.
        spent = sum(len(run.steps) - run.inherited for run in runs)
        saved = sum(max(0, len(folds.layout.steps) - len(r.steps)) for r in real if not r.left_out)
        lines.append(f"The objective is read as the mean of {folds.count} folds.")
    if real or not (dry or settings.dry_run):
        lines.append(
            f"Stopped {_count(real, len(runs))}, which saved about {_share(saved, spent + saved)}."
        )
    if dry or settings.dry_run:
        spare = sum(_spare(run, stop) for run, stop in dry.items())
        lines.append(
            f"Dry run: would have stopped {_count(dry, len(runs))}, "
            f"and saved {_share(spare, spent + saved)}."
        )
        if front:
            lost = sum(front.members.runs[row] in dry for row in front.members.rows)
            lines.append(f"{lost} of the trials on the Pareto front would have been stopped.")
        elif ranked or forecaster.state.doubted:
            best = forecaster.state.doubted or ranked[0].run
            fate = "been stopped" if best in dry else "finished"
            lines.append(f"The best trial, {best.name}, would have {fate}.")
    if front:
        lines += _front(front, real)
    if (audits := Audits.of(forecaster)).done:
        lines.append(
            f"Audits: of {audits.done} left to finish, {audits.held} ended within the forecast's "
            f"90% interval, and {audits.surprised} did better than foreseen."
        )
    causes = Counter(run.state.cause for run in forecaster.ledger.finished)
    for cause in filter(causes.get, CAUSES):
        lines.append(f"{causes[cause]} finished with no forecast, as {describe(cause)} ({cause}).")
    if reach < 1 / TOLERANCE and settings.max_step is not None:
        lines.append(
            f"Finished trials ran {reach:.0%} of the length that was given. "
            "If none can run longer, the true length would save more."
        )
    return "\n".join(lines)


def _spare(run: Run, stop: Decision) -> float:
    """The steps that a run made after a dry run's stop."""
    if stop.folds:
        return len(run.steps) * (1 - stop.folds[0] / stop.folds[1])
    return run.steps[-1] - (stop.step or 0.0)


def _front(front: Front, stops: dict[Run, Decision]) -> list[str]:
    """Its members, and the stopped trials that came closest, at their forecasts."""

    def point(values: Iterable[float]) -> str:
        return ", ".join(f"{name} {x:.4g}" for name, x in zip(front.names, values, strict=True))

    runs, scores, rows, *_ = front.members
    signs = [forecaster.sign for forecaster in front.forecasters]
    lines = [f"The Pareto front holds {len(rows)}:"]
    for row in sorted(rows, key=lambda row: scores[row, 0]):
        lines.append(f"  trial {runs[row].name}: {point(signs * scores[row])}")
    forecast = [(run, stop) for run, stop in stops.items() if stop.objectives]
    closest = sorted(forecast, key=lambda pair: -(pair[1].chance or 0))[:CLOSEST]
    lines += ["The stopped trials that came closest, as forecast:"] * bool(closest)
    for run, stop in closest:
        heading = point(one["forecast"] for one in stop.objectives or ())
        lines.append(f"  trial {run.name}: {heading}, behind trial {stop.bar_trial}")
    return lines


def _reach(forecaster: Forecaster) -> float:
    """The mean share of its horizon that a finished trial ran, as a stopped one would have."""
    finished = [result.run for result in forecaster.state.ranking.ranked]
    shares = [min(1, run.steps[-1] / end) for run in finished if (end := forecaster.horizon(run))]
    return fmean(shares) if shares else 1.0


def _count(stops: dict[Run, Decision], trials: int) -> str:
    reasons = Counter(stop.reason for stop in stops.values()).most_common()
    detail = ", ".join(f"{count} {reason}" for reason, count in reasons)
    return f"{len(stops)} of {trials} trials" + (f" ({detail})" if detail else "")


def _share(part: float, whole: float) -> str:
    return f"{part:,.0f} of {whole:,.0f} steps ({part / whole if whole else 0:.0%})"
