"""The public VRNN. This module loads without torch, so that the error can name the extra."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lc_pruners.curves import Direction, Trace
from lc_pruners.forecast import Rollouts
from lc_pruners.predictors.base import TrainingSet
from lc_pruners.predictors.frame import Frame
from lc_pruners.predictors.params import ParamSpace
from lc_pruners.predictors.saving import Arrays, SavablePredictor, pack, unpack
from lc_pruners.predictors.timeline import Timeline
from lc_pruners.predictors.vrnn.sequences import Sequences, thetas_of


class VRNNPredictor(SavablePredictor):
    """Rolls curves forward with an LSTM that keeps one dropout mask for each rollout.

    >>> from lc_pruners import Curve
    >>> curves = [Curve([1, 0.6 * a, 0.5 * a], {"a": a}) for a in (0.5, 1.0, 1.5)]
    >>> VRNNPredictor().fit(curves).forecast(Curve([1, 0.7], {"a": 1.2}), until=3).steps
    array([3.])

    It needs `pip install 'lc-pruners[torch]'`, and leaves torch's random state and threads alone.

    Args:
        direction: "minimize" or "maximize".
        seed: The same seed, curves and prefix give the same forecast.
        device: Where `fit` runs, as torch names it. Forecasts always run on the CPU.
    """

    _kind = "vrnn"

    def __init__(
        self, *, direction: Direction = "minimize", seed: int = 0, device: str = "cpu"
    ) -> None:
        super().__init__(direction=direction, seed=seed)
        try:
            from lc_pruners.predictors.vrnn.network import check_device
        except ImportError as error:
            raise ImportError(
                "The VRNN needs PyTorch; install it with: pip install 'lc-pruners[torch]'"
            ) from error
        check_device(device)
        self.device = device

    def learn(self, data: TrainingSet) -> None:
        from lc_pruners.predictors.vrnn.network import Network, first_weights, own_modes
        from lc_pruners.predictors.vrnn.training import train

        rng = np.random.default_rng(self.seed)
        frame = Frame.with_history(data)
        space = ParamSpace.of([*data.traces, *data.history])
        sequences = Sequences.of(data, frame, space, rng)
        with own_modes(self.device):
            network = Network(first_weights(len(space.names) + 1, rng), self.device)
            if sequences.moves.size:
                train(network, sequences, rng)
            self._frame, self._space, self._network = frame, space, Network(network.arrays())

    def roll(self, trace: Trace, until: float) -> Rollouts:
        from lc_pruners.predictors.vrnn.network import own_modes
        from lc_pruners.predictors.vrnn.rollouts import roll

        theta, rng = thetas_of([trace], self._space), np.random.default_rng(self.seed)
        with own_modes():
            return roll(self._network, self._frame, trace, theta, until, rng)

    def _export(self) -> tuple[dict[str, Any], Arrays]:
        weights = {f"weights.{name}": array for name, array in self._network.arrays().items()}
        frame = pack("frame", self._frame) | pack("timeline", self._frame.timeline)
        del frame["frame.timeline"]
        return {}, frame | pack("space", self._space) | weights

    def _restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        from lc_pruners.predictors.vrnn.network import Network, first_weights

        self._frame = Frame(Timeline(**unpack("timeline", arrays)), **unpack("frame", arrays))
        self._space = ParamSpace(**unpack("space", arrays))
        wanted = first_weights(len(self._space.names) + 1, np.random.default_rng(self.seed))
        self._network = Network(
            {name: arrays[f"weights.{name}"].reshape(like.shape) for name, like in wanted.items()}
        )
