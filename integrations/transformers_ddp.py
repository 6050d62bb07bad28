"""Tune with Hugging Face's Trainer, with each trial on several GPUs.

Needs: pip install "transformers[torch]" optuna-integration

    torchrun --nproc-per-node 2 transformers_ddp.py

Without GPUs, the ranks train on the CPU. `Trainer.hyperparameter_search` is not used, because it
stops a trial on rank 0 alone. A tiny GPT-2 learns to continue arithmetic sequences.
"""

import os
import tempfile
from contextlib import suppress

import optuna
import torch
import torch.distributed as dist
from optuna_integration import TorchDistributedTrial
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from lc_pruners import RolloutPruner

TOKENS = 16
GPUS = torch.cuda.is_available()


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


class PruneOnEveryRank(TrainerCallback):
    def __init__(self, trial):
        self.trial, self.loss = trial, None

    def on_evaluate(self, args, state, control, metrics, **kwargs):
        self.loss = metrics["eval_loss"]
        self.trial.report(self.loss, state.global_step)
        if self.trial.should_prune():
            raise optuna.TrialPruned


def objective(trial):
    # Every rank makes each call on this trial, and gets rank 0's answer.
    trial = TorchDistributedTrial(trial)
    pruning = PruneOnEveryRank(trial)
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            learning_rate=trial.suggest_float("learning_rate", 1e-4, 0.1, log=True),
            weight_decay=trial.suggest_float("weight_decay", 1e-3, 1, log=True),
            num_train_epochs=12,
            # The pruner sees one report for each evaluation.
            eval_strategy="epoch",
            per_device_train_batch_size=16,
            per_device_eval_batch_size=32,
            use_cpu=not GPUS,
            ddp_find_unused_parameters=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = Trainer(
            model_init=model_init,
            args=arguments,
            train_dataset=sequences(128, seed=0),
            eval_dataset=sequences(64, seed=1),
            callbacks=[pruning],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return pruning.loss


def search(n_trials):
    pruner = RolloutPruner()
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, n_trials=n_trials)
    print(pruner.summary(study))
    print(f"Best: {study.best_value:.4f} with {study.best_params}")
    return study


def main(n_trials=25):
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
