"""What a user should be warned of, each as a topic and its message."""

from __future__ import annotations

import math

from lc_pruners.stopping.safeguards.audit import Audits
from lc_pruners.stopping.safeguards.doubts import Doubts
from lc_pruners.study.forecaster import Forecaster


def diagnoses(forecaster: Forecaster, doubts: Doubts, horizon_argument: str) -> dict[str, str]:
    """`horizon_argument` is what the adapter calls `max_step`."""
    state, ledger, found = forecaster.state, forecaster.ledger, {}
    if state.horizons.given_too_small:
        found["max_step"] = (
            f"{horizon_argument} is too small: finished trials ran well past it. Forecasts run to "
            "their length instead, but a trial that passes it is never stopped. Give the last "
            "step that a trial reports, or leave it out."
        )
    if state.ranking.unreadable == "opposed":
        direction = ledger.reports.direction
        other = "maximize" if direction == "minimize" else "minimize"
        found["opposed"] = (
            f"the study is set to {direction} its objective, but the reports seem to improve the "
            f"other way, so nothing is stopped. If they do, pass direction={other!r}; if not, "
            f"pass direction={direction!r}."
        )
    if state.ranking.unreadable == "no_curves":
        found["no_curves"] = (
            "the reports are no learning curves: their order does not matter, so nothing is "
            "stopped. If each step is another fold or test instance, return their mean, or use "
            "Optuna's WilcoxonPruner."
        )
    if doubts.suspect and doubts.suspect.certain:
        name = doubts.suspect.run.name
        found["suspect"] = (
            f"trial {name} scores far better than all the others, so those that may beat the "
            "runner-up finish too. Check it for a fluke or a leak. If it is one, leave it out "
            f"with ignore=[{name!r}]."
        )
    if doubts.change and is_rescaled(forecaster, doubts):
        found["scale"] = (
            f"the scale of the reports changed at trial {doubts.change.since.name}, as with "
            "another loss, so the best of the later trials finish too. The study's best value "
            "may be on the old scale."
        )
    audits = Audits.of(forecaster)
    if audits.surprised >= max(2, audits.done / 2):
        found["audits"] = (
            f"{audits.surprised} of {audits.done} trials that were left to finish as audits did "
            "better than forecast, so good trials may be getting stopped. Lower risk, or hold "
            "stops back with a warm-up."
        )
    return found


def is_rescaled(forecaster: Forecaster, doubts: Doubts) -> bool:
    """Whether the user should be told of a change of scale."""
    if not (doubts.change and doubts.change.certain and doubts.forecaster):
        return False
    later = doubts.forecaster.state.ranking.ranked
    since = doubts.change.since.number
    before = [run.steps[-1] for run in forecaster.ledger.finished if run.number < since]
    # Runs that were made longer start more slowly, and that needs no warning.
    return bool(later) and later[0].run.steps[-1] <= 1.5 * max(before, default=math.inf)
