"""The stacked LSTM with variational dropout (Gal and Ghahramani, 2016).

Its weights are plain tensors, and every random draw comes from the caller's NumPy generator:
`torch.nn` modules would draw from torch's global one, which is the user's.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import linear

from lc_pruners.curves import Array
from lc_pruners.predictors.vrnn.inputs import N_INPUTS

LAYERS, UNITS, MLP_UNITS = 2, 16, 32
DROPOUT = 0.04
# Noise on the hyperparameters, which span 2, so that they cannot serve to memorise a curve.
JITTER = 0.1
# The least observation noise, in states: flat curves would otherwise dominate the likelihood.
LEAST_NOISE = 0.003

# The hidden and cell states of each layer.
Memory = list[tuple[Tensor, Tensor]]


class Network:
    def __init__(self, weights: Mapping[str, NDArray[Any]], device: str = "cpu") -> None:
        self.device = device
        self.weights = {name: self.tensor(array) for name, array in weights.items()}

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: weight.detach().cpu().numpy() for name, weight in self.weights.items()}

    def begin(self, thetas: Array, rng: np.random.Generator) -> tuple[Memory, Tensor]:
        """Each sequence's first memory, and the masks that it keeps for all its steps."""
        masks = self.tensor((rng.random((LAYERS, len(thetas), UNITS)) >= DROPOUT) / (1 - DROPOUT))
        jittered = self.tensor(rng.normal(thetas, JITTER))
        hidden = [self._mlp(f"start{i}", jittered) * mask for i, mask in enumerate(masks)]
        return [(h, torch.zeros_like(h)) for h in hidden], masks

    def read(self, inputs: Tensor, memory: Memory, masks: Tensor) -> tuple[Tensor, Tensor, Memory]:
        """The mean and deviation of the move after each input, and the memory after the last.

        Args:
            inputs: (steps, sequences, N_INPUTS).
        """
        w, below, after = self.weights, list(inputs.unbind()), []
        for i, ((h, c), mask) in enumerate(zip(memory, masks, strict=True)):
            cell = w[f"input{i}"], w[f"recurrent{i}"], w[f"input{i}.bias"], w[f"recurrent{i}.bias"]
            for step, x in enumerate(below):
                h, c = torch.lstm_cell(x, (h, c), *cell)
                below[step] = h = h * mask
            after.append((h, c))
        head = self._mlp("head", torch.cat([torch.stack(below), inputs], dim=-1))
        free, slope, usual, noise = head.unbind(-1)
        std = LEAST_NOISE + torch.exp((2 * noise - 2).clamp(max=1))
        # Weighing two ready guesses takes far fewer updates than learning the move outright.
        return free * std + slope * inputs[..., 0] + (usual + 0.5) * inputs[..., 1], std, after

    def _mlp(self, name: str, x: Tensor) -> Tensor:
        w = self.weights
        x = linear(x, w[f"{name}.in"], w[f"{name}.in.bias"]).relu()
        return linear(x, w[f"{name}.out"], w[f"{name}.out.bias"])


def first_weights(n_thetas: int, rng: np.random.Generator) -> dict[str, Array]:
    shapes = {"head.in": (MLP_UNITS, UNITS + N_INPUTS), "head.out": (4, MLP_UNITS)}
    for i in range(LAYERS):
        shapes[f"start{i}.in"] = MLP_UNITS, n_thetas
        shapes[f"start{i}.out"] = UNITS, MLP_UNITS
        shapes[f"input{i}"] = 4 * UNITS, UNITS if i else N_INPUTS
        shapes[f"recurrent{i}"] = 4 * UNITS, UNITS
    weights = {}
    for name, (rows, columns) in shapes.items():
        weights[name] = rng.uniform(-1, 1, (rows, columns)) / math.sqrt(columns)
        weights[f"{name}.bias"] = np.zeros(rows)
    weights["head.out"] *= 0.1
    for i in range(LAYERS):
        weights[f"input{i}.bias"][UNITS : 2 * UNITS] = 1  # The forget gates start open.
    return weights


def check_device(device: str) -> None:
    try:
        torch.zeros(1, device=torch.device(device)).cpu()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise ValueError(f"device must be one that torch can use; got {device!r}.") from error


@contextmanager
def own_modes(device: str = "cpu") -> Iterator[None]:
    """Undo the caller's modes: trials report from validation loops, under no_grad or autocast."""
    no_autocast = torch.autocast(torch.device(device).type, enabled=False)
    with torch.inference_mode(False), torch.enable_grad(), no_autocast:
        yield
