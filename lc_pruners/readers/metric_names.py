"""What the names of logged metrics say: which to read, and which way it improves."""

from __future__ import annotations

import re
from collections.abc import Collection

from lc_pruners.curves import Direction
from lc_pruners.readers.choices import choose
from lc_pruners.readers.columns import plain

VALIDATION = frozenset({"val", "valid", "validation", "eval", "evaluation", "dev"})
SPLITS = VALIDATION | {"train", "training", "test"}
# What may stand after a quantity without changing it, as in "Loss/val" and "val_acc_epoch".
QUALIFIERS = SPLITS | {"epoch", "step"}
QUANTITIES = {
    "loss": "loss",
    **dict.fromkeys(("error", "mse", "rmse", "mae", "logloss", "wer", "cer"), "error"),
    **dict.fromkeys(("perplexity", "ppl"), "perplexity"),
    **dict.fromkeys(("acc", "accuracy"), "accuracy"),
    **dict.fromkeys(("auc", "auroc"), "auc"),
    **{word: word for word in ("f1", "precision", "recall", "map", "iou", "bleu", "reward")},
    "lr": "lr",
    **dict.fromkeys(("time", "elapsed", "duration"), "time"),
}
FALLING = frozenset({"loss", "error", "perplexity"})
# As in "lr=3", "lr_0.01" and "lr1e-3", which name runs.
SETTING = re.compile(r"=|\d[.,]\d|\de-\d")


def pick(wanted: str | None, names: Collection[str]) -> str:
    """The metric that was asked for, however punctuated; else the only one, or the plain choice."""
    if wanted is None:
        wanted = default(names)
    elif len(alike := [name for name in names if plain(name) == plain(wanted)]) == 1:
        wanted = alike[0]
    return choose("metric", wanted, names)


def default(names: Collection[str]) -> str | None:
    """The one validation loss; or the one loss, where nothing was measured on held-out data."""
    validated = [name for name in names if VALIDATION.intersection(_words(name))]
    tested = [name for name in names if "test" in _words(name)]
    losses = [name for name in validated or tested or names if _quantity(name) == "loss"]
    return losses[0] if len(losses) == 1 else None


def direction_of(name: str) -> Direction | None:
    quantity = _quantity(name)
    if quantity in (None, "lr", "time") or {"neg", "negative"}.intersection(_words(name)):
        return None
    return "minimize" if quantity in FALLING else "maximize"


def are_metrics(names: Collection[str]) -> bool:
    """Whether these are several quantities of one run, and not one quantity of several runs."""
    kinds = []
    for name in names:
        words = [word.rstrip("0123456789") if word != "f1" else word for word in _words(name)]
        found = [QUANTITIES[word] for word in words if word in QUANTITIES]
        if found and not SETTING.search(name):
            kinds.append((found[-1], SPLITS.intersection(words)))
    return 2 * len(kinds) >= len(names) and len(set(kinds)) > 1


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name)
    return plain(spaced).replace("learning_rate", "lr").split("_")


def _quantity(name: str) -> str | None:
    """What the name ends in: "loss_scale" is no loss."""
    words = [word for word in _words(name) if word not in QUALIFIERS]
    return QUANTITIES.get(words[-1]) if words else None
