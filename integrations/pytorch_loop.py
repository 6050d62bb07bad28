"""Tune a PyTorch model with a training loop of your own."""

import optuna
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

from lc_pruners import RolloutPruner

EPOCHS = 20
x, y = load_digits(return_X_y=True)
x_train, x_valid, y_train, y_valid = train_test_split(
    torch.tensor(x / 16).float(), torch.tensor(y), random_state=0
)


def objective(trial):
    torch.manual_seed(trial.number)
    width = trial.suggest_int("width", 8, 128, log=True)
    model = nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 10))
    optimizer = torch.optim.AdamW(
        model.parameters(),
        lr=trial.suggest_float("lr", 1e-4, 0.1, log=True),
        weight_decay=trial.suggest_float("weight_decay", 1e-4, 1, log=True),
    )
    for epoch in range(EPOCHS):
        for batch in torch.randperm(len(x_train)).split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x_train[batch]), y_train[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            loss = nn.functional.cross_entropy(model(x_valid), y_valid).item()
        trial.report(loss, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


def main(n_trials=40):
    pruner = RolloutPruner()
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, n_trials=n_trials)
    print(pruner.summary(study))
    print(f"Best: {study.best_value:.4f} with {study.best_params}")
    return study


if __name__ == "__main__":
    main()
