"""Drive the study from a loop of your own, with `ask` and `tell`."""

import optuna
from optuna.trial import TrialState
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from lc_pruners import RolloutPruner


def main(n_trials=40):
    x, y = load_digits(return_X_y=True)
    x_train, x_valid, y_train, y_valid = train_test_split(x / 16, y, random_state=0)
    pruner = RolloutPruner()
    study = optuna.create_study(
        direction="maximize", sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner
    )
    for _ in range(n_trials):
        trial = study.ask()
        model = MLPClassifier(
            hidden_layer_sizes=(trial.suggest_int("width", 8, 128, log=True),),
            learning_rate_init=trial.suggest_float("lr", 1e-4, 0.1, log=True),
            random_state=0,
        )
        for epoch in range(25):
            model.partial_fit(x_train, y_train, classes=range(10))
            accuracy = model.score(x_valid, y_valid)
            trial.report(accuracy, epoch)
            if trial.should_prune():
                study.tell(trial, state=TrialState.PRUNED)
                print(f"Trial {trial.number}: {pruner.explain(study, trial)}")
                break
        else:
            study.tell(trial, accuracy)
    print(pruner.summary(study))
    print(f"Best: {study.best_value:.4f} with {study.best_params}")
    return study


if __name__ == "__main__":
    main()
