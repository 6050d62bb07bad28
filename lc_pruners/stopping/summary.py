"""What the rule has done to a study, in a few lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from statistics import fmean

from lc_pruners.curves import origin_of
from lc_pruners.decision import CAUSES, Decision, describe
from lc_pruners.stopping.safeguards.audit import Audits
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.goals.front import Front
from lc_pruners.study.horizon import TOLERANCE
from lc_pruners.study.run import Run

# How many stopped trials are listed beside a Pareto front.
CLOSEST = 3
REPEATED_STEPS = (
    "Trials reported the same steps again, as when each fold has its own pruning callback. Optuna "
    "keeps only the first report of a step, so the steps cannot be counted, and only the first "
    "fold is judged. Report each fold's score instead: trial.report(score, fold)."
)


def summarise(forecaster: Forecaster, front: Front | None = None) -> str:
    """The stops by reason, the steps that they saved, and why some trials could not be judged."""
    lines = _stops(forecaster, front)
    if front:
        lines += _front(front)
    audits = Audits.of(forecaster)
    if audits.done:
        lines.append(
            f"Audits: of {audits.done} left to finish, {audits.held} ended within the forecast's "
            f"90% interval, and {audits.surprised} did better than foreseen."
        )
    causes = Counter(run.state.cause for run in forecaster.ledger.finished)
    for cause in filter(causes.get, CAUSES):
        lines.append(f"{causes[cause]} finished with no forecast, as {describe(cause)} ({cause}).")
    reach = _reach(forecaster)
    if reach < 1 / TOLERANCE and forecaster.settings.max_step is not None:
        lines.append(
            f"Finished trials ran {reach:.0%} of the length that was given. "
            "If none can run longer, the true length would save more."
        )
    return "\n".join(lines)


def _stops(forecaster: Forecaster, front: Front | None) -> list[str]:
    runs = [run for run in forecaster.ledger.runs.values() if run.steps]
    real = {run: run.stop for run in runs if run.stop and not run.stop.dry_run}
    dry = {run: run.stop for run in runs if run.stop and run.stop.dry_run}
    is_dry_run = bool(dry) or forecaster.settings.dry_run
    countable = not any(run.state.first_fold for run in runs)
    spent, saved = _steps(forecaster, runs, real)
    lines = []
    folds = forecaster.state.ranking.folds
    if folds and not folds.layout.so_far:
        lines.append(f"The objective is read as the mean of {folds.count} folds.")
    if real or not is_dry_run:
        saving = f", which saved about {_share(saved, spent + saved)}" if countable else ""
        lines.append(f"Stopped {_count(real, len(runs))}{saving}.")
    if is_dry_run:
        spare = sum(_spare(run, stop) for run, stop in dry.items())
        saving = f", and saved {_share(spare, spent + saved)}" if countable else ""
        lines.append(f"Dry run: would have stopped {_count(dry, len(runs))}{saving}.")
        lines += _dry_losses(forecaster, front, dry)
    if not countable:
        lines.append(REPEATED_STEPS)
    return lines


def _steps(
    forecaster: Forecaster, runs: list[Run], stops: dict[Run, Decision]
) -> tuple[float, float]:
    """Those spent, and those that the stops saved. A stop that was retried saved nothing."""
    final = {run: stop for run, stop in stops.items() if not run.left_out}
    spent = saved = 0.0
    if folds := forecaster.state.ranking.folds:
        # Steps may name the folds, in any order, so reports are counted.
        spent = sum(len(run.steps) - run.inherited for run in runs)
        return spent, sum(max(0, len(folds.layout.steps) - len(run.steps)) for run in final)
    for run in runs:
        start = run.steps[run.inherited - 1] if run.inherited else origin_of(run.steps)
        spent += run.steps[-1] - start
    reach = _reach(forecaster)
    for run, stop in final.items():
        end = reach * (stop.horizon or forecaster.horizon(run) or 0.0)
        saved += max(0.0, end - (stop.step or 0.0))
    return spent, saved


def _dry_losses(forecaster: Forecaster, front: Front | None, dry: dict[Run, Decision]) -> list[str]:
    if front:
        lost = sum(front.members.runs[row] in dry for row in front.members.rows)
        return [f"{lost} of the trials on the Pareto front would have been stopped."]
    ranked = forecaster.state.ranking.ranked
    if not ranked:
        return []
    fate = "been stopped" if ranked[0].run in dry else "finished"
    return [f"The best trial, {ranked[0].run.name}, would have {fate}."]


def _spare(run: Run, stop: Decision) -> float:
    """The steps that a run made after a dry run's stop."""
    if stop.folds:
        return len(run.steps) * (1 - stop.folds[0] / stop.folds[1])
    return run.steps[-1] - (stop.step or 0.0)


def _front(front: Front) -> list[str]:
    """Its members, and the stopped trials that came closest, at their forecasts."""

    def point(values: Iterable[float]) -> str:
        return ", ".join(f"{name} {x:.4g}" for name, x in zip(front.names, values, strict=True))

    runs, scores, rows, *_ = front.members
    ledger = front.forecaster.ledger
    lines = [f"The Pareto front holds {len(rows)}:"]
    for row in sorted(rows, key=lambda row: scores[row, 0]):
        values = [part.reports.value(scores[row, j]) for j, part in enumerate(ledger.parts)]
        lines.append(f"  trial {runs[row].name}: {point(values)}")
    stops = [(run, run.stop) for run in ledger.runs.values() if run.stop]
    forecast = [(run, stop) for run, stop in stops if stop.objectives and not stop.dry_run]
    closest = sorted(forecast, key=lambda pair: -(pair[1].chance or 0))[:CLOSEST]
    if closest:
        lines.append("The stopped trials that came closest, as forecast:")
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
