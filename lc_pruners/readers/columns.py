"""What a table's columns are called. In each list, an earlier name wins over a later one."""

import re
from collections.abc import Collection, Iterable, Sequence

RUN = (
    *("trial", "trial_id", "trial_number", "trial_name", "run_id", "run_uuid", "run", "run_name"),
    *("config_id", "number", "name", "id"),
)
STEP = (
    *("step", "steps", "epoch", "epochs", "training_iteration", "iteration", "iter", "round"),
    *("global_step", "trainer_global_step"),
)
# These count steps only in a table with none of the above. Elsewhere they may be parameters.
OTHER_STEPS = (
    *("train_global_step", "time_total_timesteps", "total_timesteps", "num_timesteps"),
    *("timesteps", "timestep", "episode", "update"),
)
# Stable-Baselines3's `Monitor` logs each episode's reward, length and time.
MONITOR = {"r", "l", "t"}
VALUE = ("value",)
METRIC = ("metric", "metric_name", "key", "tag", "variable")
STUDY = ("study", "study_name")
STATUS = ("status", "state")
OBJECTIVE = ("objective",)
SECONDS = ("seconds", "time_total_s", "runtime")
START = ("datetime_start", "start_time", "timestamp", "wall_time")
KNOWN = frozenset(RUN + STEP + METRIC + STUDY + STATUS + OBJECTIVE + SECONDS + START)
SUMMARIES = re.compile(
    r"((grand|overall|sub)_?)?(totals?|sum|average|avg|mean|median|overall|std|stdev|min|max)"
)
# Optuna writes "value", or with named metrics or several objectives "value_loss" and "values_0".
RESULT = re.compile(r"values?(_.+)?|objective|results?|(final_|best_|mean_test_)?score")
PARAM = re.compile(r"(?:params?|config)[_./: -](.+)", re.IGNORECASE)

# What Ray Tune adds to every result.
RAY_KEYS = frozenset(
    {
        *("config", "done", "date", "pid", "hostname", "node_ip", "trial_id", "experiment_id"),
        *("experiment_tag", "checkpoint_dir_name", "should_checkpoint", "timestamp"),
        *("time_this_iter_s", "time_total_s", "time_since_restore", "warmup_time"),
        *("iterations_since_restore", "timesteps_since_restore", "training_iteration"),
        *("timesteps_total", "episodes_total"),
    }
)


def plain(name: str) -> str:
    """The name without letter case, spacing or punctuation: "Run ID" is "run_id"."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def is_summary(name: str, others: Iterable[str]) -> bool:
    """Whether this is a spreadsheet's total. Among runs named by words, "mean" may be another."""
    if not SUMMARIES.fullmatch(plain(name)):
        return False
    runs = [other for other in others if not SUMMARIES.fullmatch(plain(other))]
    numbered = bool(runs) and all(re.search(r"\d", run) for run in runs)
    return numbered or "total" in plain(name) or name.strip() in ("Average", "AVERAGE")


def natural(name: str) -> str:
    """A key that sorts "run-9" before "run-10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def find(columns: Iterable[str], names: Sequence[str]) -> str | None:
    found = {plain(column): column for column in reversed(list(columns))}
    return next((found[name] for name in names if name in found), None)


def find_step(columns: Collection[str], wanted: str | None) -> str | None:
    if wanted is not None:
        return wanted if wanted in columns else find(columns, [plain(wanted)])
    return find(columns, STEP + OTHER_STEPS) or ("l" if MONITOR.issubset(columns) else None)
