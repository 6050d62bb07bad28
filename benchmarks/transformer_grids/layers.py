"""Transformer layers and AdamW for many configurations side by side.

Every tensor's first axis is the configuration. Activations have the shape (configurations, tokens,
width), where the tokens are those of all the batch's sequences, end to end.
"""

import torch
import torch.nn.functional as F

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# Of activations, and of the copy of the weights that makes them.
DTYPE = torch.bfloat16 if DEVICE == "cuda" else torch.float32
HEAD_WIDTH = 32
BETA1, EPSILON = 0.9, 1e-8

# A layer is compiled anew for each family's shapes, both for training and for validation.
torch._dynamo.config.recompile_limit = 64


def compiled(function):
    return torch.compile(function, dynamic=False, disable=DEVICE == "cpu")


def norm(x):
    return F.layer_norm(x, x.shape[-1:])


def dropout(x, rates):
    """`rates` has one for each configuration, or is None outside training."""
    if rates is None:
        return x
    rates = rates[:, None, None]
    kept = torch.rand(x.shape, device=DEVICE) >= rates
    return (x * kept / (1 - rates)).to(x.dtype)


def attention(qkv, length, causal=False, mask=None):
    """Within sequences of `length` tokens. `mask` is added to the scores of each one's keys."""
    configurations, tokens, width = qkv.shape[0], qkv.shape[1], qkv.shape[2] // 3
    heads = qkv.view(-1, length, 3, width // HEAD_WIDTH, HEAD_WIDTH)
    queries, keys, values = heads.permute(2, 0, 3, 1, 4)
    if causal:
        mixed = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
    else:
        scores = queries @ keys.transpose(-1, -2) / HEAD_WIDTH**0.5
        scores = scores.view(configurations, tokens // length, -1, length, length)
        if mask is not None:
            scores = scores + mask[:, None, None]
        mixed = scores.softmax(-1).flatten(0, 1) @ values
    return mixed.transpose(1, 2).reshape(configurations, tokens, width)


def block_shapes(width):
    """Of the weights that `block` takes."""
    return [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]


@compiled
def block(x, weights, length, causal, dropout_rates):
    """A pre-norm transformer block, without biases."""
    qkv, out, up, down = weights
    x = x + dropout(attention(norm(x) @ qkv, length, causal) @ out, dropout_rates)
    return x + dropout(F.gelu(norm(x) @ up) @ down, dropout_rates)


@compiled
def lora_block(x, adapters, frozen, gains, mask, dropout_rates):
    """A frozen BERT layer, with low-rank adapters on its first projection and its last.

    `frozen` holds the weight and the bias of each of the layer's parts.
    """
    qkv_a, qkv_b, down_a, down_b = adapters
    qkv, out, first_norm, up, down, second_norm = frozen
    projected = F.linear(x, *qkv) + (x @ qkv_a * gains) @ qkv_b
    attended = F.linear(attention(projected, mask.shape[-1], mask=mask), *out)
    x = F.layer_norm(x + dropout(attended, dropout_rates), x.shape[-1:], *first_norm)
    hidden = F.gelu(F.linear(x, *up))
    change = F.linear(hidden, *down) + (hidden @ down_a * gains) @ down_b
    return F.layer_norm(x + dropout(change, dropout_rates), x.shape[-1:], *second_norm)


@compiled
def loss_and_error(logits, labels, smoothing=None):
    """Each configuration's mean cross-entropy, and its share of wrong answers."""
    log_chances = logits.float().log_softmax(-1)
    places = labels.expand(len(logits), -1)[..., None]
    losses = -log_chances.gather(-1, places)[..., 0]
    if smoothing is not None:
        losses = torch.lerp(losses, -log_chances.mean(-1), smoothing[:, None])
    wrong = log_chances.argmax(-1) != labels
    return losses.mean(1), wrong.float().mean(1)


@compiled
def adamw(weights, means, squares, gradients, step, rates, scales, beta2, decay):
    """Update the first three in place, with gradients clipped to a norm of 1.

    `scales` multiplies each weight's learning rate. It gives the new weights as `DTYPE`.
    """
    gradients = gradients.float()
    gradients = gradients / gradients.norm(dim=1, keepdim=True).clamp(min=1)
    means.lerp_(gradients, 1 - BETA1)
    squares.lerp_(gradients * gradients, 1 - beta2)
    direction = means / (1 - BETA1**step) / ((squares / (1 - beta2**step)).sqrt() + EPSILON)
    weights.sub_(rates * scales * (direction + decay * weights))
    return weights.to(DTYPE)
