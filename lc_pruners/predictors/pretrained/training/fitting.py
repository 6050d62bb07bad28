"""Fits several networks side by side, each to its own draw of the examples."""

from __future__ import annotations

from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import softplus
from tqdm import tqdm

from lc_pruners.predictors.pretrained import network
from lc_pruners.predictors.pretrained.network import Mixture

PAIR_WIDTH, HEADS, WIDTH, MOVE_WIDTH = 64, 4, 160, 64
BATCH, WEIGHT_DECAY = 1024, 0.05
# How much getting win or lose right counts, beside the likelihood of the whole ending.
WIN_WEIGHT = 3.0

Batch = dict[str, Tensor]


def take(data: Batch, rows: Tensor) -> Batch:
    chosen = data["chosen"][rows]
    batch = {name: data[name][rows].float() for name in data if name not in ("peers", "chosen")}
    return batch | {
        "peers": data["peers"][chosen].float(),
        "absent": -50.0 * (chosen < 0)[..., None],
    }


def initial_weights(data: Batch, count: int) -> Batch:
    own, peer, pair, move = (data[k].shape[-1] for k in ("own", "peers", "pairs", "progress"))
    n_out = 3 * len(network.COMPONENTS)
    # name: (inputs, outputs, size at the start)
    layers = {
        "own": (own, WIDTH, 1.0),
        "peer": (peer, PAIR_WIDTH, 0.7),
        "pair": (pair, PAIR_WIDTH, 0.7),
        "own_to_pair": (WIDTH, PAIR_WIDTH, 0.7),
        "pair2": (PAIR_WIDTH, PAIR_WIDTH, 1.4),
        "attend": (PAIR_WIDTH, HEADS, 1.0),
        "own_to_state": (WIDTH, WIDTH, 0.7),
        "pooled": (HEADS * PAIR_WIDTH, WIDTH, 0.7),
        **{f"in{block}": (WIDTH, WIDTH, 1.4) for block in range(network.BLOCKS)},
        **{f"out{block}": (WIDTH, WIDTH, 0.3) for block in range(network.BLOCKS)},
        "last": (WIDTH, n_out, 0.2),
        "best": (WIDTH, n_out, 0.2),
        "lead": (WIDTH, 1, 0.2),
        "state_to_move": (WIDTH, MOVE_WIDTH, 0.3),
        "move": (move, MOVE_WIDTH, 1.0),
        "move2": (MOVE_WIDTH, MOVE_WIDTH, 1.4),
        "move3": (MOVE_WIDTH, 3 * network.STEP_COMPONENTS, 0.3),
    }
    weights = {k: torch.randn(count, n, m) * size / n**0.5 for k, (n, m, size) in layers.items()}
    biased = ["own", "pair2", "last", "best", "lead", "move", "move2", "move3"]
    for name in biased + [f"in{block}" for block in range(network.BLOCKS)]:
        weights[name + "_bias"] = torch.zeros(count, 1, layers[name][1])
    return weights | {"bases": torch.eye(5)[:4, network.COMPONENTS].repeat(count, 1, 1)}


def log_density(mixture: Mixture, values: Tensor) -> Tensor:
    z = (values[:, None] - mixture.centres) / mixture.widths
    each = -softplus(z) - softplus(-z) - mixture.widths.log()
    return (mixture.logits.log_softmax(1) + each).logsumexp(1)


def log_odds_below_zero(mixture: Mixture) -> Tensor:
    z, logits = mixture.centres / mixture.widths, mixture.logits
    return (logits - softplus(z)).logsumexp(1) - (logits - softplus(-z)).logsumexp(1)


def losses(weights: network.Weights, batch: Batch) -> dict[str, Tensor]:
    """The mean loss of the endings, of win or lose, and of the moves."""
    weight, won, moved, by_best, has_bar, n_trials, record = batch["labels"].unbind(1)
    state = network.encode(torch, weights, *(batch[k] for k in ("own", "peers", "pairs", "absent")))
    last, best = (
        network.ending(torch, weights, state, batch["bases"], k) for k in ("last", "best")
    )
    ending = -(1 - 0.7 * by_best) * log_density(last, batch["outcomes"][:, 0])
    ending -= (0.3 + 0.7 * by_best) * log_density(best, batch["outcomes"][:, 1])
    odds = torch.where(by_best > 0, log_odds_below_zero(best), log_odds_below_zero(last))
    odds = torch.where(has_bar > 0, odds, network.lead_logit(weights, state))
    # A trial that already holds the record has nothing left to forecast.
    undecided = 1 - has_bar * by_best * record
    # Trials stop at chances near 1/n. Weighing wins n times, and shifting the odds to match, is
    # still a proper score, but one that cares most about those chances.
    focus = 1 + n_trials
    emphasis = undecided * torch.where(won > 0, focus, 1) * (n_trials / focus).sqrt()
    win = emphasis * softplus((1 - 2 * won) * (odds + focus.log()))
    move = -log_density(network.next_move(torch, weights, state.detach(), batch["progress"]), moved)
    parts = {"ending": ending, "win": win, "move": move}
    return {name: (weight * part).mean() for name, part in parts.items()}


def total_loss(weights: network.Weights, batch: Batch) -> Tensor:
    parts = losses(weights, batch)
    return parts["ending"] + WIN_WEIGHT * parts["win"] + 0.3 * parts["move"]


def orthogonalised(matrices: Tensor) -> Tensor:
    """Muon's Newton-Schulz step. torch's own works in bfloat16, which most processors emulate."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(4):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def fit(data: Batch, orders: Tensor, start: network.Weights, learning_rate: float) -> Batch:
    """Take each network once through its own rows, with Muon for hidden layers and Adam elsewhere.

    The first axis of `orders`, and of every weight, counts the networks.
    """
    device = data["own"].device
    weights = {name: w.to(device, copy=True).requires_grad_() for name, w in start.items()}
    batches = orders.to(device).split(BATCH, dim=1)
    hidden = {w: torch.zeros_like(w) for w in weights.values() if min(w.shape[1:]) >= 48}
    adam = torch.optim.Adam([w for w in weights.values() if w not in hidden], betas=(0.9, 0.98))
    for step, rows in enumerate(tqdm(batches, "Training", mininterval=5)):
        torch.vmap(total_loss)(weights, take(data, rows)).sum().backward()
        _clip([cast(Tensor, weight.grad).view(len(rows), -1) for weight in weights.values()])
        rate = learning_rate * min(0.01 + step / len(batches) / 0.02, 1 - step / len(batches))
        adam.param_groups[0]["lr"] = rate
        adam.step()
        with torch.no_grad():
            for weight, momentum in hidden.items():
                slope = cast(Tensor, weight.grad)
                update = orthogonalised(slope + 0.95 * momentum.mul_(0.95).add_(slope))
                size = 0.2 * max(weight.shape[1:]) ** 0.5
                weight.mul_(1 - rate * WEIGHT_DECAY).sub_(update, alpha=rate * size)
        for weight in weights.values():
            weight.grad = None
    return {name: weight.detach().cpu() for name, weight in weights.items()}


def _clip(slopes: list[Tensor]) -> None:
    """Shorten each network's slopes to a length of 1 at most."""
    lengths = torch.cat(slopes, dim=1).norm(dim=1, keepdim=True).clamp(min=1)
    for slope in slopes:
        slope /= lengths
