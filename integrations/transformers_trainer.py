"""Tune with Hugging Face's Trainer. Needs: pip install "transformers[torch]"

A tiny GPT-2, built from a config, learns to continue arithmetic sequences. Nothing is downloaded.
The step is `global_step`, so a trial's last step depends on its batch size.
"""

import tempfile

import optuna
import torch
from transformers import GPT2Config, GPT2LMHeadModel, PrinterCallback, Trainer, TrainingArguments

from lc_pruners import RolloutPruner

TOKENS = 16


def sequences(count, seed):
    generator = torch.Generator().manual_seed(seed)
    start = torch.randint(TOKENS, (count, 1), generator=generator)
    stride = torch.randint(1, 4, (count, 1), generator=generator)
    rows = (start + stride * torch.arange(8)) % TOKENS
    return [{"input_ids": row, "labels": row} for row in rows]


def model_init():
    config = GPT2Config(
        vocab_size=TOKENS,
        n_positions=8,
        n_embd=32,
        n_layer=1,
        n_head=2,
        bos_token_id=0,
        eos_token_id=0,
    )
    return GPT2LMHeadModel(config)


def hp_space(trial):
    return {
        "learning_rate": trial.suggest_float("learning_rate", 1e-4, 0.1, log=True),
        "per_device_train_batch_size": trial.suggest_categorical("batch_size", [16, 32, 64]),
    }


def main(n_trials=25):
    pruner, storage = RolloutPruner(), optuna.storages.InMemoryStorage()
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            num_train_epochs=12,
            # The pruner sees one report for each evaluation.
            eval_strategy="epoch",
            per_device_eval_batch_size=64,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = Trainer(
            model_init=model_init,
            args=arguments,
            train_dataset=sequences(128, seed=0),
            eval_dataset=sequences(64, seed=1),
        )
        trainer.remove_callback(PrinterCallback)
        trainer.hyperparameter_search(
            hp_space,
            compute_objective=lambda metrics: metrics["eval_loss"],
            n_trials=n_trials,
            direction="minimize",
            backend="optuna",
            # The rest goes to `optuna.create_study`.
            pruner=pruner,
            sampler=optuna.samplers.TPESampler(seed=0),
            storage=storage,
            study_name="gpt2",
        )
    study = optuna.load_study(study_name="gpt2", storage=storage)
    print(pruner.summary(study))
    print(f"Best: {study.best_value:.4f} with {study.best_params}")
    return study


if __name__ == "__main__":
    main()
