"""The script's own YAML or JSON file, and each trial's copy with its values merged in."""

from __future__ import annotations

import copy
import difflib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from lc_pruners.readers.hparams_file import PlainLoader
from lc_pruners.readers.limits import check_document
from lc_pruners.tune.space import NUMBER

# Before a name, it says that the key is to be added, as in Hydra.
NEW_KEY = "+"
MAPPING = "tag:yaml.org,2002:map"
DEEPEST = 20


class ConfigFile:
    """It is read once, so that an edit during the search changes no trial.

    YAML is edited as a tree of nodes, so tags, anchors and the spelling of other values survive.
    """

    def __init__(self, path: Path) -> None:
        check_document(path)
        self.path, self._is_json = path, path.suffix.lower() == ".json"
        try:
            self.text = path.read_text(encoding="utf-8-sig")
            tree = self._tree()
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise ValueError(f"Cannot use --config {path}: {error}") from None
        if not isinstance(tree, yaml.MappingNode):
            raise ValueError(f"Cannot use --config {path}: it must map keys to values.")
        self._keys = dict(_keys(tree, ()))

    def takes(self, name: str) -> bool:
        return name in self._keys or name.startswith(NEW_KEY)

    def check(self, name: str) -> None:
        """A dotted name that the file lacks is more likely a slip than a flag."""
        if self.takes(name) or "." not in name:
            return
        close = difflib.get_close_matches(name, self._keys, n=1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise ValueError(
            f"{self.path} has no key {name}. {hint}To add it, write {NEW_KEY}{name}; "
            f"to pass it as an argument, put {{{name}}} in the command."
        )

    def merged(self, values: Mapping[str, Any]) -> str:
        tree = self._tree()
        for name, value in values.items():
            name = name.lstrip(NEW_KEY)
            _set(tree, self._keys.get(name) or tuple(name.split(".")), value)
        text = yaml.serialize(tree, allow_unicode=True)
        if self._is_json:
            return json.dumps(yaml.safe_load(text), indent=2) + "\n"
        return text

    def _tree(self) -> Any:
        if self._is_json:
            return _node(json.loads(self.text))
        return yaml.compose(self.text, yaml.SafeLoader)


def _node(value: Any) -> Any:
    return yaml.compose(yaml.safe_dump(value, sort_keys=False), yaml.SafeLoader)


def _own_children(node: Any) -> dict[str, Any]:
    if isinstance(node, yaml.SequenceNode):
        return {str(index): item for index, item in enumerate(node.value)}
    if isinstance(node, yaml.MappingNode):
        return {str(key.value): value for key, value in node.value}
    return {}


def _children(node: Any) -> dict[str, Any]:
    """With those that a mapping inherits through "<<"."""
    own = _own_children(node)
    merged = own.pop("<<", None)
    parents = merged.value if isinstance(merged, yaml.SequenceNode) else [merged]
    inherited: dict[str, Any] = {}
    for parent in parents:
        if parent is not None:
            inherited = _children(parent) | inherited
    return inherited | own


def _keys(node: Any, parent: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Every dotted name with its path. A key may itself hold a dot."""
    if len(parent) >= DEEPEST:
        return
    for key, child in _children(node).items():
        path = (*parent, key)
        yield ".".join(path), path
        yield from _keys(child, path)


def _set(tree: Any, path: tuple[str, ...], value: Any) -> None:
    node = tree
    for key in path:
        if key not in _own_children(node):
            if not isinstance(node, yaml.MappingNode):
                raise ValueError(f"Cannot add {'.'.join(path)}: what would hold {key} has no keys.")
            child = copy.deepcopy(_children(node).get(key)) or yaml.MappingNode(MAPPING, [])
            node.value.append((_node(key), child))
        parent, node = node, _own_children(node)[key]
    new = _node(_typed(value, node))
    if type(new) is type(node):
        # In place, so that aliases of this value follow it, as they would after an edit.
        vars(node).update(vars(new))
    elif isinstance(parent, yaml.SequenceNode):
        parent.value[int(path[-1])] = new
    else:
        parent.value = [(key, new if key.value == path[-1] else old) for key, old in parent.value]


def _typed(value: Any, old: Any) -> Any:
    """A choice such as "true" or "[64,32]" means what it would mean if typed into the file."""
    if not isinstance(value, str):
        return value
    try:
        typed = yaml.load(value, PlainLoader)
    except yaml.YAMLError:
        return value
    was_text = old.tag.endswith(":str") and (old.style or not re.fullmatch(NUMBER, old.value))
    if value in ("null", "true", "false") or (isinstance(typed, list | dict) and value[0] in "[{"):
        return typed
    if isinstance(typed, int | float) and not was_text:
        return typed
    return value
