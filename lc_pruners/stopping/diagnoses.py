"""What a user should be warned of, each as a topic and its message."""

from __future__ import annotations

from lc_pruners.stopping.audit import Audits
from lc_pruners.study.forecaster import Forecaster

WARNINGS = {
    "no_horizon": "trials are running in parallel and none has finished, so their length is "
    "unknown. Pass {max_step} to have them judged against one another meanwhile.",
    "max_step": "{max_step} is too small: finished trials ran well past it. Forecasts run to their "
    "length instead, but a trial that passes it is never stopped. Give the last step that a trial "
    "reports, or leave it out.",
    "opposed": "the study is set to {direction} its objective, but the reports seem to improve the "
    "other way, so nothing is stopped. If they do, pass direction={other!r}; if not, pass "
    "direction={direction!r}.",
    "no_curves": "the reports are no learning curves: their order does not matter, so nothing is "
    "stopped. If each step is another fold or test instance, return their mean, or use Optuna's "
    "WilcoxonPruner.",
    "doubted": "trial {doubted} scores far better than all the others, so they are judged against "
    "the runner-up. If it was a fluke or a leak, do not take it as the study's best, and leave it "
    "out with ignore=[{doubted!r}].",
    "scale": "the scale of the reports changed at trial {since}, as with another loss, so later "
    "trials are compared only with one another. The study's best value may be on the old scale.",
    "audits": "{audits.surprised} of {audits.done} trials that were left to finish as audits did "
    "better than forecast, so good trials may be getting stopped. Lower risk, or hold stops back "
    "with a warm-up.",
}


def diagnoses(forecaster: Forecaster, horizon_argument: str) -> dict[str, str]:
    """`horizon_argument` is what the adapter calls `max_step`."""
    state, audits = forecaster.state, Audits.of(forecaster)
    running = forecaster.ledger.running.values()
    found = {
        "no_horizon": state.horizons.unknown
        and sum(len(run.steps) > 1 and not forecaster.horizon(run) for run in running) > 1,
        "max_step": state.horizons.given_too_small,
        "opposed": state.ranking.hindrance == "opposed",
        "no_curves": state.ranking.hindrance == "no_curves",
        "doubted": state.doubt.named,
        "scale": _rescaled(forecaster),
        "audits": audits.surprised >= max(2, audits.done / 2),
    }
    facts = {
        "max_step": horizon_argument,
        "direction": forecaster.direction,
        "other": "maximize" if forecaster.direction == "minimize" else "minimize",
        "doubted": state.doubted and state.doubted.name,
        "since": state.change and state.change.since.name,
        "audits": audits,
    }
    return {topic: WARNINGS[topic].format(**facts) for topic in found if found[topic]}


def _rescaled(forecaster: Forecaster) -> bool:
    state, ledger = forecaster.state, forecaster.ledger
    if not (state.change and state.change.certain and state.ranking.ranked):
        return False
    before = [run.steps[-1] for run in ledger.finished if run.number < state.change.since.number]
    # Runs that were made longer start more slowly, and that needs no warning.
    longer = state.ranking.ranked[0].run.steps[-1] > 1.5 * max(before, default=float("inf"))
    return not longer
