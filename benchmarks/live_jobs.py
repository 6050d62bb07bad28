"""Three small training jobs for `live.py`. Each yields its validation loss after every step."""

from functools import cache

import lightgbm
import torch
from sklearn.datasets import load_digits, make_friedman1
from sklearn.model_selection import train_test_split
from torch import nn

BATCH = 64


@cache
def parity_data():
    x, y = load_digits(return_X_y=True)
    x_train, x_valid, y_train, y_valid = train_test_split(x, y % 2, test_size=0.4, random_state=0)
    params = {"feature_pre_filter": False, "verbosity": -1}
    train = lightgbm.Dataset(x_train, y_train, params=params).construct()
    return train, train.create_valid(x_valid, y_valid, params=params).construct()


@cache
def friedman_data():
    x, y = make_friedman1(2000, noise=1.0, random_state=0)
    x, y = torch.tensor((x - 0.5) / x.std()), torch.tensor((y - y.mean()) / y.std())
    return train_test_split(x.float(), y.float()[:, None], train_size=1024, random_state=0)


@cache
def image_data():
    x, y = load_digits(return_X_y=True)
    images = torch.tensor((x - x.mean()) / x.std()).float().reshape(-1, 1, 8, 8)
    return train_test_split(images, torch.tensor(y), train_size=512, test_size=320, random_state=0)


def boosting(trial, seed, steps):
    """LightGBM tells odd handwritten digits from even ones."""
    params = {
        "objective": "binary",
        "learning_rate": trial.suggest_float("learning_rate", 0.005, 1, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 2, 64, log=True),
        "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 2, 200, log=True),
        "feature_fraction": trial.suggest_float("feature_fraction", 0.1, 1),
        "bagging_fraction": trial.suggest_float("bagging_fraction", 0.3, 1),
        "lambda_l2": trial.suggest_float("lambda_l2", 1e-4, 100, log=True),
        "bagging_freq": 1,
        "force_col_wise": True,
        "num_threads": 1,
        "feature_pre_filter": False,
        "verbosity": -1,
        "seed": seed,
    }
    train, valid = parity_data()
    booster = lightgbm.Booster(params, train).add_valid(valid, "valid")
    for _ in range(steps):
        booster.update()
        yield booster.eval_valid()[0][2]


def mlp(trial, seed, steps):
    """An MLP fits Friedman's first regression problem, with AdamW at a constant rate."""
    torch.manual_seed(seed)
    width = trial.suggest_int("width", 8, 96, log=True)
    activation = getattr(nn, trial.suggest_categorical("activation", ["ReLU", "Tanh", "SiLU"]))
    dropout = nn.Dropout(trial.suggest_float("dropout", 0, 0.3))
    hidden = [nn.Linear(10, width), activation(), nn.Linear(width, width), activation()]
    model = nn.Sequential(*hidden, dropout, nn.Linear(width, 1))
    optimizer = torch.optim.AdamW(
        model.parameters(),
        lr=trial.suggest_float("lr", 1e-4, 0.1, log=True),
        weight_decay=trial.suggest_float("weight_decay", 1e-4, 1, log=True),
        fused=True,
    )
    for _ in range(steps):
        yield epoch(model, optimizer, nn.functional.mse_loss, friedman_data())


def cnn(trial, seed, steps):
    """A CNN reads handwritten digits, with SGD and a cosine schedule."""
    torch.manual_seed(seed)
    channels = trial.suggest_int("channels", 4, 16, log=True)
    model = nn.Sequential(
        nn.Conv2d(1, channels, 3),
        nn.ReLU(),
        nn.Conv2d(channels, channels, 3),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(trial.suggest_float("dropout", 0, 0.6)),
        nn.Linear(16 * channels, 10),
    )
    optimizer = torch.optim.SGD(
        model.parameters(),
        lr=trial.suggest_float("lr", 1e-3, 1, log=True),
        momentum=trial.suggest_float("momentum", 0.3, 0.98),
        weight_decay=trial.suggest_float("weight_decay", 1e-6, 0.1, log=True),
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        yield epoch(model, optimizer, nn.functional.cross_entropy, image_data())
        schedule.step()


def epoch(model, optimizer, loss, data):
    x_train, x_valid, y_train, y_valid = data
    model.train()
    for batch in torch.randperm(len(x_train)).split(BATCH):
        optimizer.zero_grad()
        loss(model(x_train[batch]), y_train[batch]).backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        return loss(model(x_valid), y_valid).item()


# Each job, and the steps of a full trial.
JOBS = {"lightgbm": (boosting, 100), "mlp": (mlp, 20), "cnn": (cnn, 16)}
