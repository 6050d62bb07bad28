"""What is trained: three kinds of transformer, each with a grid of six parameters.

`params` maps each parameter's name to its value in each configuration. A model's weights are one
row for each configuration, which `shapes` divides into matrices.
"""

import math
from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from layers import DEVICE, DTYPE, block, block_shapes, lora_block, loss_and_error, norm


def in_fours(matrices):
    """Those of each block."""
    return [matrices[start : start + 4] for start in range(0, len(matrices), 4)]


class Family(ABC):
    """Attributes:
    side_by_side: How many configurations train at once. They fit in 80 GB.
    validation: The batches of one evaluation.
    """

    grid: dict
    shapes: list
    steps: int
    reports: int
    side_by_side: int
    validation: tuple

    @abstractmethod
    def first_weights(self, params, draws):
        """From one standard normal draw for each weight."""

    def rate_scales(self, params):
        """What each weight's learning rate is multiplied by."""
        return 1.0

    @abstractmethod
    def schedule(self, params, progress):
        """The share of the learning rate that is left, at a progress from 0 to 1."""

    @abstractmethod
    def batches(self):
        """At least one for each step."""

    @abstractmethod
    def forward(self, matrices, params, batch, training):
        """Each configuration's loss and error."""


class Pretrain(Family):
    """A byte-level GPT, in one pass over its text, with a linear warm-up and cool-down."""

    BYTES, LENGTH, WIDTH = 128, 128, 128
    BATCH, VALIDATION_ROWS = 8, 128
    steps, reports, side_by_side = 1400, 25, 864

    def __init__(self, task, data):
        self.grid = {
            "log2_lr": list(range(-11, -3)),
            "log2_weight_decay": [-6, -4, -2, 0],
            "warmup": [0, 0.1, 0.2],
            "cooldown": [0.1, 0.55, 1],
            "log10_one_minus_beta2": [-3, -2, -1],
            "log2_init_std": [-7, -5, -3],
        }
        ends = [(self.BYTES, self.WIDTH), (self.LENGTH, self.WIDTH), (self.WIDTH, self.BYTES)]
        self.shapes = ends + 2 * block_shapes(self.WIDTH)
        self.rows = data["rows"].long()
        self.validation = self.rows[: self.VALIDATION_ROWS].split(self.BATCH)

    def first_weights(self, params, draws):
        return draws * 2 ** params["log2_init_std"][:, None]

    def schedule(self, params, progress):
        return ((1 - progress) / params["cooldown"]).clamp(max=1)

    def batches(self):
        return self.rows[self.VALIDATION_ROWS :].split(self.BATCH)

    def forward(self, matrices, params, batch, training):
        embedding, positions, head, *blocks = matrices
        inputs = F.one_hot(batch[:, :-1].flatten(), self.BYTES).to(DTYPE)
        x = inputs.expand(len(embedding), -1, -1) @ embedding + positions.repeat(1, len(batch), 1)
        for weights in in_fours(blocks):
            x = block(x, weights, self.LENGTH, causal=True, dropout_rates=None)
        return loss_and_error(norm(x) @ head, batch[:, 1:].flatten())


class Vision(Family):
    """A vision transformer with a cosine schedule. The task is the number of training images."""

    # An image is 16 patches of 7 by 7 pixels. Pixels and classes are padded to multiples of 8.
    PATCHES, PIXELS, PADDED_PIXELS, CLASSES, PADDED_CLASSES = 16, 49, 56, 10, 16
    WIDTH, BATCH = 64, 64
    PIXEL_MEAN, PIXEL_DEVIATION = 73, 90
    steps, reports, side_by_side = 800, 20, 864

    def __init__(self, task, data):
        self.grid = {
            "log2_lr": list(range(-12, -4)),
            "log2_weight_decay": [-4, -2, 0, 2],
            "warmup": [0, 0.1, 0.2],
            "dropout": [0, 0.15, 0.3],
            "pixel_noise": [0, 0.4, 0.8],
            "label_smoothing": [0, 0.1, 0.2],
        }
        self.shapes = [
            (self.PADDED_PIXELS, self.WIDTH),
            (self.PATCHES, self.WIDTH),
            (self.WIDTH, self.PADDED_CLASSES),
            *(2 * block_shapes(self.WIDTH)),
        ]
        images = (data["images"].float() - self.PIXEL_MEAN) / self.PIXEL_DEVIATION
        patches = images.view(-1, 4, 7, 4, 7).transpose(2, 3).reshape(-1, self.PATCHES, self.PIXELS)
        self.patches = F.pad(patches, (0, self.PADDED_PIXELS - self.PIXELS)).to(DTYPE)
        self.labels = data["labels"].long()
        self.n_images = int(task)
        self.validation = torch.arange(8000, 8000 + 31 * self.BATCH, device=DEVICE).split(
            self.BATCH
        )

    def first_weights(self, params, draws):
        return (0.05 * draws).repeat(len(params["warmup"]), 1)

    def schedule(self, params, progress):
        return (1 + math.cos(math.pi * progress)) / 2

    def batches(self):
        n_epochs = self.BATCH * self.steps // self.n_images + 1
        epochs = [torch.randperm(self.n_images, device=DEVICE) for _ in range(n_epochs)]
        return torch.cat(epochs).split(self.BATCH)

    def forward(self, matrices, params, batch, training):
        embedding, positions, head, *blocks = matrices
        x = self.patches[batch].flatten(0, 1).expand(len(embedding), -1, -1)
        dropout_rates = smoothing = None
        if training:
            x = x + params["pixel_noise"].to(DTYPE)[:, None, None] * torch.randn_like(x[0])
            dropout_rates, smoothing = params["dropout"], params["label_smoothing"]
        x = x @ embedding + positions.repeat(1, len(batch), 1)
        for weights in in_fours(blocks):
            x = block(x, weights, self.PATCHES, causal=False, dropout_rates=dropout_rates)
        pooled = x.view(len(x), len(batch), self.PATCHES, -1).mean(2)
        logits = norm(pooled) @ head
        return loss_and_error(logits[..., : self.CLASSES], self.labels[batch], smoothing)


class Finetune(Family):
    """LoRA on the pretrained all-MiniLM-L6-v2, for four epochs with a linear decay."""

    LAYERS, WIDTH, LENGTH = 6, 384, 24
    # All adapters have the largest rank, and one head serves any task. What is unused is masked.
    MOST_RANK, MOST_CLASSES, MASKED = 16, 160, -1e4
    EPOCHS, BATCH, TRAINING_EXAMPLES, VALIDATION_EXAMPLES = 4, 32, 1536, 640
    steps, reports, side_by_side = 192, 12, 432

    def __init__(self, task, data):
        self.grid = {
            "log2_lr": list(range(-12, -4)),
            "log2_rank": [0, 2, 4],
            "log2_alpha": [1, 3, 5],
            "dropout": [0, 0.1, 0.2],
            "warmup": [0, 0.2],
            "log2_head_lr_ratio": [0, 2, 4],
        }
        width, rank = self.WIDTH, self.MOST_RANK
        adapters = [(width, rank), (rank, 3 * width), (4 * width, rank), (rank, width)]
        self.shapes = [(width, self.MOST_CLASSES), *(self.LAYERS * adapters)]
        tokens, self.labels = data["tokens"].long(), data["labels"].long()
        self.embedded = self._embed(data, tokens)
        self.not_padding = (tokens > 0).to(DTYPE)
        self.frozen = [self._frozen_layer(data, layer) for layer in range(self.LAYERS)]
        self.class_mask = torch.zeros(self.MOST_CLASSES, device=DEVICE, dtype=DTYPE)
        self.class_mask[self.labels.max() + 1 :] = self.MASKED
        examples = self.TRAINING_EXAMPLES + torch.arange(self.VALIDATION_EXAMPLES, device=DEVICE)
        self.validation = examples.split(self.BATCH)

    def _embed(self, data, tokens):
        def stored(name):
            return data[f"embeddings.{name}"].float()

        x = stored("word_embeddings.weight")[tokens]
        x = x + stored("position_embeddings.weight")[: self.LENGTH]
        x = x + stored("token_type_embeddings.weight")[0]
        x = F.layer_norm(x, (self.WIDTH,), stored("LayerNorm.weight"), stored("LayerNorm.bias"))
        return x.to(DTYPE)

    def _frozen_layer(self, data, layer):
        def joined(*parts):
            names = [f"encoder.layer.{layer}.{part}" for part in parts]
            weight = torch.cat([data[f"{name}.weight"] for name in names])
            bias = torch.cat([data[f"{name}.bias"] for name in names])
            return weight.to(DTYPE), bias.to(DTYPE)

        return [
            joined("attention.self.query", "attention.self.key", "attention.self.value"),
            joined("attention.output.dense"),
            joined("attention.output.LayerNorm"),
            joined("intermediate.dense"),
            joined("output.dense"),
            joined("output.LayerNorm"),
        ]

    def _first_deviation(self, rows, columns):
        """An adapter's second matrix starts at zero, so the model starts as it was pretrained."""
        if columns == self.MOST_CLASSES:
            return 0.02
        if columns == self.MOST_RANK:
            return (3 * rows) ** -0.5
        return 0.0

    def first_weights(self, params, draws):
        deviations = []
        for rows, columns in self.shapes:
            deviations.append(torch.full((rows * columns,), self._first_deviation(rows, columns)))
        return (draws * torch.cat(deviations).to(DEVICE)).repeat(len(params["warmup"]), 1)

    def rate_scales(self, params):
        ratios = 2 ** params["log2_head_lr_ratio"]
        sizes = [math.prod(shape) for shape in self.shapes]
        scales = torch.ones(len(ratios), sum(sizes), device=DEVICE, dtype=DTYPE)
        scales[:, : sizes[0]] = ratios[:, None]
        return scales

    def schedule(self, params, progress):
        return 1 - progress

    def batches(self):
        epochs = [torch.randperm(self.TRAINING_EXAMPLES, device=DEVICE) for _ in range(self.EPOCHS)]
        return torch.cat(epochs).split(self.BATCH)

    def forward(self, matrices, params, batch, training):
        head, *adapters = matrices
        ranks = 2 ** params["log2_rank"][:, None, None]
        alphas = 2 ** params["log2_alpha"][:, None, None]
        in_use = torch.arange(self.MOST_RANK, device=DEVICE) < ranks
        gains = torch.where(in_use, alphas / ranks, 0).to(DTYPE)
        not_padding = self.not_padding[batch]
        mask = self.MASKED * (1 - not_padding)
        dropout_rates = params["dropout"] if training else None

        x = self.embedded[batch].flatten(0, 1).repeat(len(head), 1, 1)
        # So that the first layer is compiled as the others are.
        x.requires_grad_(training)
        for own, frozen in zip(in_fours(adapters), self.frozen, strict=True):
            x = lora_block(x, own, frozen, gains, mask, dropout_rates)
        shares = not_padding / not_padding.sum(1, keepdim=True)
        pooled = (x.view(len(x), len(batch), self.LENGTH, -1) * shares[..., None]).sum(2)
        return loss_and_error(pooled @ head + self.class_mask, self.labels[batch])


FAMILIES = {"pretrain": Pretrain, "vision": Vision, "finetune": Finetune}
