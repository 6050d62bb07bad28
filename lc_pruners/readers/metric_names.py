"""What the names of logged metrics say: which to read, and which way it improves."""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache

from lc_pruners.curves import Direction
from lc_pruners.readers.choices import choose
from lc_pruners.readers.columns import natural, plain

VALIDATION = frozenset({"val", "valid", "validation", "eval", "evaluation", "dev"})
SPLITS = VALIDATION | {"train", "training", "test"}
# What may stand after a quantity without changing it, as in "Loss/val", "f1_macro" and "mAP50(B)".
QUALIFIERS = SPLITS | {
    *("", "epoch", "step", "mean", "avg", "average", "total", "score", "rate", "ema", "percent"),
    *("macro", "micro", "weighted", "roc", "pr", "top", "at", "coef", "coefficient", "b", "m"),
    *("dataloader", "idx"),
}
# In the order in which they are preferred, among those that were measured alike.
QUANTITIES = {
    "loss": "loss",
    **dict.fromkeys(("reward", "rewards", "rew", "return", "returns"), "reward"),
    "map": "map",
    **dict.fromkeys(("acc", "accuracy"), "accuracy"),
    **dict.fromkeys(("auc", "auroc", "rocauc", "aucpr", "auprc"), "auc"),
    **dict.fromkeys(("iou", "miou", "jaccard"), "iou"),
    **{word: word for word in ("f1", "dice", "bleu", "rouge", "ndcg", "psnr", "ssim", "r2")},
    **dict.fromkeys(("error", "err", "mse", "rmse", "mae", "mape", "l1", "l2"), "error"),
    **dict.fromkeys(("logloss", "mlogloss", "merror", "nll", "wer", "cer"), "error"),
    **dict.fromkeys(("perplexity", "ppl"), "perplexity"),
    **{word: word for word in ("success", "precision", "recall", "lr")},
    **dict.fromkeys(("time", "elapsed", "duration"), "time"),
}
PREFERRED = list(dict.fromkeys(QUANTITIES.values()))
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
    """The validation loss; else an agent's reward; else a held-out score; else the loss."""
    held_out = [name for name in names if VALIDATION.intersection(_words(name))] or [
        name for name in names if "test" in _words(name)
    ]
    # Detection toolkits file validation scores under a heading: "metrics/mAP50", "accuracy/top1".
    headed = [n for n in names if "/" in n and not SPLITS.intersection(_words(n)) and _is_score(n)]
    for found in (
        _whole_losses(held_out),
        [name for name in held_out if _quantity(name) == "reward"],
        [name for name in names if _quantity(name) == "reward"],
        [name for name in held_out if _is_score(name)] or headed,
        [] if held_out else _whole_losses(names),
        [] if held_out else [name for name in names if _is_score(name)],
    ):
        if found:
            return min(found, key=_preference)
    return None


def _is_score(name: str) -> bool:
    return direction_of(name) is not None and _quantity(name) != "loss"


def _whole_losses(names: Collection[str]) -> list[str]:
    """Not "box_loss" beside "cls_loss", which are terms of a sum."""
    losses = [name for name in names if _quantity(name) == "loss"]
    whole = [name for name in losses if set(_words(name)) - QUALIFIERS == {"loss"}]
    return whole or (losses if len(set(map(plain, losses))) == 1 else [])


def _preference(name: str) -> tuple[int, int, bool, int, str]:
    # Boosting libraries number their evaluation sets, and stop early on the last.
    numbered = re.match(r"valid(?:ation)?_(\d+)", name)
    place, words = -int(numbered[1]) if numbered else 0, _words(name)
    return place, PREFERRED.index(_quantity(name) or ""), "step" in words, len(words), natural(name)


def direction_of(name: str) -> Direction | None:
    quantity = _quantity(name)
    if quantity in (None, "lr", "time") or {"neg", "negative"}.intersection(_words(name)):
        return None
    return "minimize" if quantity in FALLING else "maximize"


def are_metrics(names: Collection[str]) -> bool:
    """Whether these are several quantities of one run, and not one quantity of several runs."""
    kinds = []
    for name in names:
        words = _words(name)
        found = [QUANTITIES[word] for word in words if word in QUANTITIES]
        if (found or ("/" in name and words[0] in SPLITS)) and not SETTING.search(name):
            kinds.append((found[-1] if found else name, SPLITS.intersection(words)))
    if len(names) == 1:
        return bool(kinds) and all(map(direction_of, names))
    return 2 * len(kinds) >= len(names) and len(set(kinds)) > 1


@lru_cache(maxsize=4096)
def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name)
    words = plain(spaced).replace("learning_rate", "lr").split("_")
    return [word if word in QUANTITIES else word.rstrip("0123456789") for word in words]


def _quantity(name: str) -> str | None:
    """What the name ends in: "loss_scale" is no loss, and "loss_dice" is no Dice score."""
    words = [word for word in _words(name) if word not in QUALIFIERS]
    quantity = QUANTITIES.get(words[-1]) if words else None
    return "loss" if "loss" in words and quantity not in (None, "lr", "time") else quantity
