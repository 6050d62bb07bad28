"""Why a finished trial was not stopped."""

from __future__ import annotations

from lc_pruners.decision import CAUSES, Decision, describe
from lc_pruners.stopping.rules import keep
from lc_pruners.stopping.safeguards.doubts import Doubts
from lc_pruners.study.forecaster import Forecaster
from lc_pruners.study.ledger import order_of_ending
from lc_pruners.study.repeats import repeated
from lc_pruners.study.run import Run


def what_kept(run: Run, forecaster: Forecaster, doubts: Doubts) -> Decision:
    """From the runs that had finished before it."""
    settings, ledger = forecaster.settings, forecaster.ledger
    earlier = {other for other in ledger.finished if order_of_ending(other) < order_of_ending(run)}
    if run.state.ignored_stop:
        return keep(run, "last_step", note="it was told to stop, and ran on to its end")
    if len(earlier) < settings.n_startup_trials or run.steps[-2:][0] < settings.n_warmup_steps:
        return keep(run, "warming_up")
    first = repeated(run, ledger)
    if first and first in earlier:
        return keep(run, "repeat", note=f"it finished, as it repeats trial {first.name}")
    if run.state.cause in CAUSES:
        return keep(run, "no_forecast", cause=run.state.cause, note=describe(run.state.cause))
    if run.others:
        return keep(run, "last_step", note="it finished, as it might reach the Pareto front")
    if doubts.forecaster and doubts.forecaster.counted([run]):
        return _against_the_best(run, earlier, doubts.forecaster, f" ({doubts.note})")
    return _against_the_best(run, earlier, forecaster)


def _against_the_best(
    run: Run, earlier: set[Run], forecaster: Forecaster, aside: str = ""
) -> Decision:
    ranking, top_k = forecaster.state.ranking, forecaster.settings.top_k
    ranked = [result for result in ranking.ranked if result.run in earlier or result.run is run]
    rivals = [result for result in ranked if result.run is not run][:top_k]
    if not rivals:
        return keep(run, "last_step", note=f"it finished, as too few finished before it{aside}")
    bar = forecaster.ledger.reports.value(ranking.score(rivals[-1]))
    rival = f"trial {rivals[-1].run.name}'s {bar:.4g}"
    if any(result.run is run for result in ranked[:top_k]):
        return keep(run, "last_step", note=f"it finished, and beat {rival}{aside}")
    note = f"it finished, as no forecast ruled out its beating {rival} in time to save steps"
    return keep(run, "promising", note=note + aside)
