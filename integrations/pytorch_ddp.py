"""Tune a PyTorch model, with each trial on several GPUs. Needs: pip install optuna-integration

    torchrun --nproc-per-node 2 pytorch_ddp.py

Without GPUs, the ranks train on the CPU.
"""

import os
from contextlib import suppress

import optuna
import torch
import torch.distributed as dist
from optuna_integration import TorchDistributedTrial
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from lc_pruners import RolloutPruner

EPOCHS = 15
GPUS = torch.cuda.is_available()
DEVICE = f"cuda:{os.environ['LOCAL_RANK']}" if GPUS else "cpu"


def own_share(rows):
    """Each rank must get as many batches as the others, or they would wait for it."""
    return rows.chunk(dist.get_world_size())[dist.get_rank()].to(DEVICE)


def objective(trial):
    # Every rank makes each call on this trial, and gets rank 0's answer.
    trial = TorchDistributedTrial(trial)
    torch.manual_seed(trial.number)
    images, labels = load_digits(return_X_y=True)
    images, labels = torch.tensor(images / 16).float(), torch.tensor(labels)
    x_train, y_train = own_share(images[:960]), own_share(labels[:960])
    x_valid, y_valid = own_share(images[960:1728]), own_share(labels[960:1728])

    width = trial.suggest_int("width", 8, 128, log=True)
    model = nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 10))
    model = DistributedDataParallel(model.to(DEVICE))
    lr = trial.suggest_float("lr", 1e-4, 0.1, log=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=lr)
    for epoch in range(EPOCHS):
        for batch in torch.randperm(len(x_train)).split(120):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x_train[batch]), y_train[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            total = nn.functional.cross_entropy(model(x_valid), y_valid)
        dist.all_reduce(total)
        loss = total.item() / dist.get_world_size()
        trial.report(loss, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


def search(n_trials):
    pruner = RolloutPruner()
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, n_trials=n_trials)
    print(pruner.summary(study))
    print(f"Best: {study.best_value:.4f} with {study.best_params}")
    return study


def main(n_trials=40):
    """Rank 0 holds the study, and the others follow it through as many trials."""
    if GPUS:
        torch.cuda.set_device(DEVICE)
    dist.init_process_group("nccl" if GPUS else "gloo")
    study = None
    if dist.get_rank() == 0:
        study = search(n_trials)
    else:
        for _ in range(n_trials):
            with suppress(optuna.TrialPruned):
                objective(None)
    # A rank that exits straight after its last message may abort as it does.
    dist.barrier()
    dist.destroy_process_group()
    return study


if __name__ == "__main__":
    main()
