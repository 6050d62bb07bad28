"""Spend a budget on a PyTorch model."""

import optuna
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

from lc_pruners import RolloutPruner, RolloutSampler, optimize

EPOCHS = 20
x, y = load_digits(return_X_y=True)
x_train, x_valid, y_train, y_valid = train_test_split(
    torch.tensor(x / 16).float(), torch.tensor(y), random_state=0
)


def train(trial):
    torch.manual_seed(trial.number)
    width = trial.suggest_int("width", 8, 128, log=True)
    model = nn.Sequential(nn.Linear(64, width), nn.Tanh(), nn.Linear(width, 10))
    rate = trial.suggest_float("lr", 1e-3, 1, log=True)
    optimizer = torch.optim.SGD(model.parameters(), rate, trial.suggest_float("momentum", 0, 0.95))
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(x_train)).split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x_train[rows]), y_train[rows]).backward()
            optimizer.step()
        with torch.no_grad():
            loss = nn.functional.cross_entropy(model(x_valid), y_valid)
        yield loss


def main(n_trials=None):
    study = optuna.create_study(sampler=RolloutSampler(seed=0), pruner=RolloutPruner())
    optimize(study, train, max_step=EPOCHS, budget_steps=15 * EPOCHS, n_trials=n_trials)
    print(study.pruner.summary(study))
    print(f"Best: {study.best_value:.4f} with {study.best_params}")
    return study


if __name__ == "__main__":
    main()
