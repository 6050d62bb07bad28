"""Lightning's `hparams.yaml`. The Python objects in it are read as data, and none is built."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml

from lc_pruners.readers.choices import listed
from lc_pruners.readers.limits import check_document
from lc_pruners.readers.nested_params import flat_params
from lc_pruners.readers.walk import fault

PARAMS = "hparams.yaml"


class _Unread:
    """Stands for an object whose value cannot be told without building it."""


# What `flat_params` makes of one.
UNREAD = _Unread.__qualname__


class PlainLoader(yaml.SafeLoader):
    def construct_tagged(self, tag: str, node: Any) -> Any:
        kind, _, name = tag.partition("python/")[2].partition(":")
        if kind in ("name", "module"):  # The class or function is itself the value.
            return name.rpartition(".")[2]
        if isinstance(node, yaml.ScalarNode):
            return _Unread()
        if isinstance(node, yaml.SequenceNode):
            items = self.construct_sequence(node, deep=True)
            return items if kind == "tuple" else _called(name, items)
        fields = self.construct_mapping(node, deep=True)
        if kind == "object":
            # A dataclass or a namespace. What has private state, such as a module, is no record.
            is_record = fields and not any(str(key).startswith("_") for key in fields)
            return fields if is_record else _Unread()
        if name == "numpy.dtype":
            return fields
        return fields.get("dictitems", fields.get("listitems", _Unread()))


PlainLoader.add_multi_constructor("", PlainLoader.construct_tagged)
# YAML 1.1 takes 1e-3, as OmegaConf and people write it, for text.
PlainLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), "+-0123456789"
)


def _called(name: str, arguments: list[Any]) -> Any:
    """The value of a NumPy scalar, a path or an ordered dictionary, from its recipe."""
    try:
        if name.startswith("numpy.") and name.endswith(".scalar"):
            dtype, packed = arguments
            code, order = dtype["args"][0], dtype["state"][1]
            if re.fullmatch(r"[biufU]\d+", code):
                return np.frombuffer(packed, order + code)[0].item()
        elif name.startswith("pathlib."):
            return PurePosixPath(*arguments)
        elif name == "collections.OrderedDict":
            return dict(*arguments)
    except (ValueError, LookupError, TypeError):
        pass
    return _Unread()


def read_hparams(folder: Path, run: str, skipped: list[str]) -> dict[str, Any]:
    if not (folder / PARAMS).is_file():
        return {}
    check_document(folder / PARAMS)
    try:
        saved = yaml.load((folder / PARAMS).read_bytes(), PlainLoader) or {}
    except (yaml.YAMLError, ValueError, RecursionError):
        saved = None
    if not isinstance(saved, dict):
        skipped.append(f"{run}/{PARAMS}: {fault(folder / PARAMS)}")
        return {}
    params = flat_params(saved, unread=UNREAD)
    if unread := [name for name, value in params.items() if value == UNREAD]:
        skipped.append(f"{run}/{PARAMS}: objects that are not plain data, under {listed(unread)}")
    return {name: value for name, value in params.items() if value != UNREAD}
