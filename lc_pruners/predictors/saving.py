"""Fitted predictors as files: NumPy's .npz, holding a JSON header and plain arrays, no pickle."""

from __future__ import annotations

import json
import os
import uuid
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from lc_pruners.predictors.base import Predictor
from lc_pruners.predictors.registry import make_predictor

Arrays = dict[str, NDArray[Any]]

# Raise it when a saved array changes its meaning, and keep reading the older formats.
FORMAT = 1
HEADER = "lc_pruners"
KINDS = ("forest", "vrnn")


class SavablePredictor(Predictor):
    """A predictor that is rebuilt from its keyword arguments and some named arrays."""

    # Its name in the registry.
    _kind: ClassVar[str]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted predictor to exactly this path. A failure leaves an old file whole."""
        if not self.fitted:
            raise ValueError(f"This {type(self).__name__} has seen no curves; call fit first.")
        settings, arrays = self._export()
        settings = {"direction": self.direction, "seed": int(self.seed), **settings}
        header = json.dumps({"format": FORMAT, "kind": self._kind, "settings": settings})
        contents: dict[str, Any] = {HEADER: np.array(header), **arrays}
        target = Path(path).resolve()
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("wb") as file:
                np.savez_compressed(file, **contents)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            draft.unlink(missing_ok=True)

    @abstractmethod
    def _export(self) -> tuple[dict[str, Any], Arrays]:
        """The constructor's own keyword arguments, as JSON values, and all that `fit` learned."""

    @abstractmethod
    def _restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take back the arrays that `_export` gave, in place of a fit."""


def load_predictor(path: str | os.PathLike[str]) -> SavablePredictor:
    """Read what a predictor's `save` wrote. It forecasts as before. No stored code is run."""
    header, arrays = _read(path)
    if header["format"] > FORMAT:
        raise ValueError(
            f"{path} has format {header['format']}, and this version reads up to {FORMAT}; "
            "upgrade lc_pruners."
        )
    if (kind := header.get("kind")) not in KINDS:
        raise ValueError(f"{path} holds an unknown predictor, {kind!r}; upgrade lc_pruners.")
    cls: Any = type(make_predictor(kind, seed=0))
    try:
        predictor = cls(**header["settings"])
        predictor._restore(arrays)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{path} is not a whole {cls.__name__} ({error!r}).") from error
    predictor._fitted = True
    return predictor


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Arrays]:
    with open(path, "rb") as file:
        # Damage surfaces from zipfile, zlib, NumPy and json, each with errors of its own.
        try:
            stored = NpzFile(file, allow_pickle=False)
            header = json.loads(str(stored[HEADER]))
            header["format"] = int(header["format"])
            return header, {name: stored[name] for name in stored if name != HEADER}
        except Exception as error:
            raise ValueError(
                f"{path} is truncated, damaged or not a predictor saved by lc_pruners ({error})."
            ) from error


def pack(prefix: str, record: Any) -> Arrays:
    """The fields of a dataclass, such as a `ParamSpace`, as named arrays."""
    return {f"{prefix}.{name}": np.asarray(value) for name, value in vars(record).items()}


def unpack(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """The fields that `pack` stored. Single values and lists of text are Python's own again."""
    return {
        name.removeprefix(f"{prefix}."): (
            array.tolist() if array.ndim == 0 or name.endswith(".names") else array
        )
        for name, array in arrays.items()
        if name.startswith(f"{prefix}.")
    }
