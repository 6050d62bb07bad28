"""Tune an estimator that has `partial_fit`. Needs: pip install optuna-integration"""

import optuna
from optuna.distributions import FloatDistribution
from optuna_integration import OptunaSearchCV
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

from lc_pruners import RolloutPruner


def main(n_trials=40):
    x, y = load_digits(return_X_y=True)
    pruner = RolloutPruner()
    # scikit-learn's scores are always maximised.
    study = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner
    )
    search = OptunaSearchCV(
        MLPClassifier(hidden_layer_sizes=(32,), random_state=0),
        {
            "learning_rate_init": FloatDistribution(1e-4, 0.1, log=True),
            "alpha": FloatDistribution(1e-5, 10, log=True),
        },
        cv=3,
        enable_pruning=True,
        max_iter=20,
        n_trials=n_trials,
        study=study,
    )
    search.fit(x / 16, y)
    print(pruner.summary(study))
    print(f"Best: {study.best_value:.4f} with {study.best_params}")
    return study


if __name__ == "__main__":
    main()
