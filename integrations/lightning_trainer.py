"""Tune a Lightning module. Needs: pip install lightning optuna-integration"""

import logging

import lightning
import optuna
import torch
from optuna_integration import PyTorchLightningPruningCallback
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from lc_pruners import RolloutPruner

logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
x, y = load_digits(return_X_y=True)
x, y = torch.tensor(x / 16).float(), torch.tensor(y)
train = DataLoader(TensorDataset(x[:1000], y[:1000]), batch_size=200, shuffle=True)
valid = DataLoader(TensorDataset(x[1000:], y[1000:]), batch_size=800)


class Classifier(lightning.LightningModule):
    def __init__(self, width, lr):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(64, width), nn.ReLU(), nn.Linear(width, 10))
        self.lr = lr

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("val_loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=self.lr)


def objective(trial):
    torch.manual_seed(trial.number)
    model = Classifier(
        width=trial.suggest_int("width", 8, 128, log=True),
        lr=trial.suggest_float("lr", 1e-4, 0.1, log=True),
    )
    trainer = lightning.Trainer(
        max_epochs=15,
        callbacks=[PyTorchLightningPruningCallback(trial, monitor="val_loss")],
        devices=1,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    trainer.fit(model, train, valid)
    return trainer.callback_metrics["val_loss"].item()


def main(n_trials=40):
    pruner = RolloutPruner()
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, n_trials=n_trials)
    print(pruner.summary(study))
    print(f"Best: {study.best_value:.4f} with {study.best_params}")
    return study


if __name__ == "__main__":
    main()
