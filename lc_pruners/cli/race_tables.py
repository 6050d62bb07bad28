"""What `race` prints: its tables, or their figures for JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lc_pruners.analysis.page import Section
from lc_pruners.bench.race.conditions import Condition
from lc_pruners.bench.race.entrants import DEFAULTS, ENTRANTS, OURS
from lc_pruners.bench.race.scores import Score, Scores, best_peer, geometric_mean, overall
from lc_pruners.curves import Array


def entrants_table(
    heading: str, unit: str, condition: Condition, scores: Mapping[str, Score], n_jobs: int
) -> Section:
    """A row for each entrant. Its scores are means over `n_jobs` jobs."""
    rows, notes = [], []
    for entrant, score in scores.items():
        label = ENTRANTS[entrant].label
        row = {
            "search": label,
            "seeds": len(score.logs),
            unit: _with_interval(score.logs[:, -1], "#.3g"),
            "over defaults": "" if entrant == DEFAULTS else _ratio(score, scores[DEFAULTS]),
            "trials": f"{score.trials.mean():.0f}",
        }
        if condition.trials:
            row["runs spent"] = f"{score.spent.mean():.1f}"
        row["seconds"] = f"{score.seconds.mean():.2f}"
        if not np.isnan(score.kept).any():
            row["kept"] = f"{score.kept.mean():.0%}"
        rows.append(row)
        if empty := round(score.empty.sum() * n_jobs):
            notes.append(f"{label} finished no trial in {empty} of its searches, counted as worst.")
    return Section(heading, "\n".join(notes), pd.DataFrame(rows))


def conditions_table(results: Mapping[str, Scores]) -> Section:
    """Ours against the defaults and the best peer, with a row for each condition."""
    rows = []
    for name, by_job in results.items():
        scores = overall(by_job)
        ours, defaults = scores[OURS], scores[DEFAULTS]
        rows.append(
            {
                "under": name,
                **_comparisons(scores),
                "trials": f"{ours.trials.mean():.0f}; {defaults.trials.mean():.0f}",
                "runs spent": f"{ours.spent.mean():.1f}; {defaults.spent.mean():.1f}",
            }
        )
    text = "Trials and runs spent are ours, then the defaults'."
    return Section("Ours, under each condition", text, pd.DataFrame(rows))


def jobs_table(results: Mapping[str, Scores], jobs: list[str]) -> Section:
    """The same comparisons on each job alone, which may have another best peer."""
    rows = []
    for name, by_job in results.items():
        rows += [{"under": name, "job": job, **_comparisons(by_job[job])} for job in jobs]
    return Section("Ours, on each job", table=pd.DataFrame(rows))


def _comparisons(scores: Mapping[str, Score]) -> dict[str, Any]:
    ours, peer = scores[OURS], best_peer(scores)
    return {
        "over defaults": _ratio(ours, scores[DEFAULTS]),
        "over best peer": _ratio(ours, scores[peer]),
        "which is": peer,
        "on seeds": len(ours.log_ratios(scores[peer])),
    }


def _ratio(score: Score, other: Score) -> str:
    return _with_interval(score.log_ratios(other), ".2f")


def _with_interval(logs: Array, form: str) -> str:
    mean, low, high = geometric_mean(logs)
    if np.isnan(low):
        return f"{mean:{form}}"
    return f"{mean:{form}} ({low:{form}} to {high:{form}})"


def json_fields(scores: Scores) -> dict[str, Any]:
    fields = {}
    for job, by_entrant in scores.items():
        fields[job] = {entrant: _entrant_fields(entrant, by_entrant) for entrant in by_entrant}
    return fields


def _entrant_fields(entrant: str, scores: Mapping[str, Score]) -> dict[str, Any]:
    score = scores[entrant]
    fields = {
        "by_seed": _numbers(np.exp(score.logs[:, -1])),
        "by_budget": _numbers(geometric_mean(score.logs).T),
        "over_defaults": _numbers(geometric_mean(score.log_ratios(scores[DEFAULTS]))),
    }
    for name in ("trials", "spent", "seconds", "kept", "empty"):
        fields[name] = _numbers(getattr(score, name).mean())
    if entrant == OURS:
        peer = fields["best_peer"] = best_peer(scores)
        fields["over_best_peer"] = _numbers(geometric_mean(score.log_ratios(scores[peer])))
    return fields


def _numbers(values: Array) -> Any:
    """JSON has no NaN."""
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
