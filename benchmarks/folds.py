"""Cross-validation with the folds trained in turn, beside MedianPruner and WilcoxonPruner.

python benchmarks/folds.py FOLDER [--folds 5] [--reports score] [--jobs confirm]

Each job's fold scores are recorded once, for 100 random configurations, and kept in FOLDER. A
search replays 50 of them through an Optuna study, with the folds in an order of its own.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import optuna
from common import mean_of, parser_for, seeds_of, share_of, silence
from sklearn import datasets, ensemble, linear_model, metrics, neighbors, svm, tree
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import scale

from lc_pruners import RolloutPruner

CONFIGURATIONS, TRIALS, EPOCHS = 100, 50, 20
DATA = {
    "cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "digits": lambda: [part[:500] for part in datasets.load_digits(return_X_y=True)],
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True),
    "friedman": lambda: datasets.make_friedman1(400, noise=1.0, random_state=0),
    "clusters": lambda: datasets.make_classification(600, 12, n_informative=7, random_state=1),
    "moons": lambda: datasets.make_moons(500, noise=0.3, random_state=2),
    "linear": lambda: datasets.make_regression(300, 60, noise=30, random_state=3),
}


def log(trial, name, low, high):
    return trial.suggest_float(name, low, high, log=True)


def branches(t):
    return {
        "max_depth": t.suggest_int("max_depth", 1, 12),
        "min_samples_leaf": t.suggest_int("min_samples_leaf", 1, 40, log=True),
        "max_features": t.suggest_float("max_features", 0.1, 1),
        "random_state": 0,
    }


MODELS = {
    "svc": lambda t: svm.SVC(C=log(t, "C", 1e-2, 1e3), gamma=log(t, "gamma", 1e-4, 1)),
    "svr": lambda t: svm.SVR(C=log(t, "C", 0.1, 300), gamma=log(t, "gamma", 1e-3, 1)),
    "kernel": lambda t: KernelRidge(
        log(t, "alpha", 1e-4, 10), kernel="rbf", gamma=log(t, "gamma", 1e-4, 1)
    ),
    "net": lambda t: linear_model.ElasticNet(
        log(t, "alpha", 1e-2, 30), l1_ratio=t.suggest_float("l1_ratio", 0.1, 1)
    ),
    "logistic": lambda t: linear_model.LogisticRegression(C=log(t, "C", 1e-3, 1e3)),
    "knn": lambda t: neighbors.KNeighborsClassifier(
        t.suggest_int("k", 1, 100, log=True),
        weights=t.suggest_categorical("weights", ["uniform", "distance"]),
        p=t.suggest_int("p", 1, 2),
    ),
    "tree": lambda t: tree.DecisionTreeClassifier(**branches(t)),
    "forest": lambda t: ensemble.ExtraTreesRegressor(8, **branches(t)),
    "boosting": lambda t: ensemble.GradientBoostingRegressor(
        n_estimators=EPOCHS, learning_rate=log(t, "rate", 0.02, 1), **branches(t)
    ),
}
# The constants that judge folds were chosen on the first set, and with other seeds.
JOBS = {
    "choose": [
        "svc cancer accuracy",
        "tree clusters roc_auc",
        "kernel friedman neg_mean_squared_error",
        "logistic wine neg_log_loss",
        "knn moons accuracy",
        "boosting diabetes r2",
    ],
    "confirm": [
        "svc digits accuracy",
        "knn clusters roc_auc",
        "svr diabetes neg_mean_absolute_error",
        "net linear neg_mean_squared_error",
        "tree cancer f1",
        "boosting friedman r2",
    ],
}
PRUNERS = {
    "RolloutPruner": RolloutPruner,
    "MedianPruner": optuna.pruners.MedianPruner,
    "WilcoxonPruner": optuna.pruners.WilcoxonPruner,
}


@cache
def splits(data, folds):
    x, y = DATA[data]()
    x, kind = scale(x), StratifiedKFold if y.dtype.kind == "i" else KFold
    return [
        (x[a], y[a], x[b], y[b]) for a, b in kind(folds, shuffle=True, random_state=0).split(x, y)
    ]


def train(job, folds, trial):
    """For each fold, its score after every epoch. Only boosting has more than one."""
    name, data, metric = job.split()
    model = MODELS[name](trial)
    for x, y, x_valid, y_valid in splits(data, folds):
        model.fit(x, y)
        if name == "boosting":
            yield [metrics.r2_score(y_valid, guess) for guess in model.staged_predict(x_valid)]
        else:
            yield [float(metrics.get_scorer(metric)(model, x_valid, y_valid))]


def table(folder, job, folds):
    path = folder / f"{job} {folds}.json".replace(" ", "-")
    if not path.exists():
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
        rows = [list(train(job, folds, study.ask())) for _ in range(CONFIGURATIONS)]
        path.write_text(json.dumps(rows))
    return np.array(json.loads(path.read_text()))


def report(trial, curves, reports):
    """Report each fold's "score", the "mean" so far, or all its "epochs"."""
    scores = []
    for fold, curve in enumerate(curves):
        scores.append(curve[-1])
        values = {"score": scores[-1:], "mean": [np.mean(scores)], "epochs": curve}[reports]
        for epoch, value in enumerate(values):
            trial.report(value, len(values) * fold + epoch)
            if trial.should_prune():
                raise optuna.TrialPruned
    return np.mean(scores)


def spent(study):
    return sum(len(trial.intermediate_values) for trial in study.trials)


def replay(rows, pruner, reports, seed):
    """Whether the best was kept, the share of reports made, and the regret."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)[:TRIALS, rng.permutation(rows.shape[1])]
    study = optuna.create_study(direction="maximize", pruner=pruner)
    study.optimize(lambda trial: report(trial, rows[trial.number], reports), n_trials=TRIALS)
    means = rows[:, :, -1].mean(axis=1)
    regret = (means.max() - study.best_value) / (means.max() - np.median(means))
    return (
        regret < 1e-9,
        spent(study) / (rows if reports == "epochs" else rows[..., 0]).size,
        regret,
    )


def main():
    parser = parser_for(__doc__, seeds=8, first_seed=1000)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--reports", choices=["score", "mean", "epochs"], default="score")
    parser.add_argument("--jobs", choices=JOBS, default="confirm")
    parser.add_argument("--only", default="", help="the jobs whose name has this word")
    parser.add_argument("--pruners", nargs="+", choices=PRUNERS, default=PRUNERS)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    silence()
    jobs = [job for job in JOBS[args.jobs] if args.only in job]
    seeds = seeds_of(args)
    tables = [table(args.folder, job, args.folds) for job in jobs]
    print(f"{len(tables) * len(seeds)} searches, with 90% intervals")
    for name in args.pruners:
        runs = [
            replay(rows, PRUNERS[name](), args.reports, seed) for rows in tables for seed in seeds
        ]
        kept, shares, regrets = zip(*runs, strict=True)
        print(
            f"{name:15} kept {share_of(kept)}, "
            f"spent {mean_of(shares)}, regret {mean_of(regrets, '.3f')}"
        )


if __name__ == "__main__":
    main()
