"""A real PyTorch job for `live.py`. It yields its validation loss after every epoch."""

from functools import cache

import torch
from sklearn.datasets import make_friedman1
from sklearn.model_selection import train_test_split
from torch import nn

STEPS, BATCH = 16, 96


@cache
def data():
    torch.set_num_threads(1)
    x, y = make_friedman1(1200, noise=0.5, random_state=0)
    x, y = torch.tensor((x - 0.5) / x.std()), torch.tensor((y - y.mean()) / y.std())
    return train_test_split(x.float(), y.float()[:, None], train_size=768, random_state=0)


def mlp(trial, seed):
    """An MLP fits Friedman's first regression problem, with AdamW and a cosine schedule."""
    x_train, x_valid, y_train, y_valid = data()
    torch.manual_seed(seed)
    width = trial.suggest_int("width", 8, 96, log=True)
    activation = getattr(nn, trial.suggest_categorical("activation", ["ReLU", "Tanh", "SiLU"]))
    dropout = nn.Dropout(trial.suggest_float("dropout", 0, 0.3))
    hidden = [nn.Linear(10, width), activation(), nn.Linear(width, width), activation()]
    model = nn.Sequential(*hidden, dropout, nn.Linear(width, 1))
    optimizer = torch.optim.AdamW(
        model.parameters(),
        lr=trial.suggest_float("lr", 1e-4, 0.5, log=True),
        betas=(1 - trial.suggest_float("forget", 0.01, 0.5, log=True), 0.99),
        weight_decay=trial.suggest_float("weight_decay", 1e-4, 1, log=True),
        fused=True,
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    # Trials take turns, so each has its own order of batches.
    order = torch.Generator().manual_seed(seed)
    for _ in range(STEPS):
        model.train()
        for batch in torch.randperm(len(x_train), generator=order).split(BATCH):
            optimizer.zero_grad()
            nn.functional.mse_loss(model(x_train[batch]), y_train[batch]).backward()
            optimizer.step()
        schedule.step()
        with torch.no_grad():
            loss = nn.functional.mse_loss(model.eval()(x_valid), y_valid).item()
        yield loss
