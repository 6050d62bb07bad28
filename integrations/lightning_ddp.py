"""Tune a Lightning module, with each trial on several GPUs.

Needs: pip install lightning optuna-integration

    torchrun --nproc-per-node 2 lightning_ddp.py

Without GPUs, the ranks train on the CPU. Start it with torchrun: left to itself, Lightning would
run this script again for each rank, and each would search alone.
"""

import logging
import os
from contextlib import suppress

import lightning
import optuna
import torch
import torch.distributed as dist
from optuna_integration import TorchDistributedTrial
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from lc_pruners import RolloutPruner

GPUS = torch.cuda.is_available()
logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
x, y = load_digits(return_X_y=True)
x, y = torch.tensor(x / 16).float(), torch.tensor(y)
train = DataLoader(TensorDataset(x[:960], y[:960]), batch_size=120, shuffle=True)
valid = DataLoader(TensorDataset(x[960:], y[960:]), batch_size=500)


class Classifier(lightning.LightningModule):
    def __init__(self, width, lr):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 10))
        self.lr = lr

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def validation_step(self, batch):
        # Without sync_dist, the trial would be judged on rank 0's share of the data.
        self.log("val_loss", self.training_step(batch), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=self.lr)


class PruneOnEveryRank(lightning.Callback):
    def __init__(self, trial):
        self.trial = trial

    def on_validation_end(self, trainer, module):
        if trainer.sanity_checking:
            return
        self.trial.report(trainer.callback_metrics["val_loss"].item(), trainer.global_step)
        if self.trial.should_prune():
            raise optuna.TrialPruned


def objective(trial):
    # Every rank makes each call on this trial, and gets rank 0's answer.
    trial = TorchDistributedTrial(trial)
    torch.manual_seed(trial.number)
    model = Classifier(
        width=trial.suggest_int("width", 8, 128, log=True),
        lr=trial.suggest_float("lr", 1e-4, 0.1, log=True),
    )
    trainer = lightning.Trainer(
        max_epochs=15,
        callbacks=[PruneOnEveryRank(trial)],
        strategy="ddp",
        accelerator="gpu" if GPUS else "cpu",
        devices=int(os.environ["LOCAL_WORLD_SIZE"]),
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    trainer.fit(model, train, valid)
    return trainer.callback_metrics["val_loss"].item()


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
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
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
