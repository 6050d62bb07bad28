"""The OptunaHub packages load, and their examples run."""

import runpy
import sys
from functools import partial
from pathlib import Path

import pytest
import yaml
from scripted import stopped

import lc_pruners

REGISTRY = Path(__file__).parents[2] / "integrations" / "optunahub" / "package"
PACKAGES = {"pruners/rollout": "RolloutPruner", "samplers/rollout": "RolloutSampler"}


@pytest.fixture
def optunahub(monkeypatch):
    """With this folder in place of the registry, so that nothing is downloaded or reported."""
    monkeypatch.setenv("OPTUNAHUB_NO_ANALYTICS", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    hub = pytest.importorskip("optunahub")
    load = partial(hub.load_local_module, registry_root=str(REGISTRY))
    monkeypatch.setattr(hub, "load_module", load)
    return hub


@pytest.mark.parametrize(("package", "name"), PACKAGES.items())
def test_package_gives_the_librarys_class_and_its_example_stops_trials(optunahub, package, name):
    module = optunahub.load_local_module(package, registry_root=str(REGISTRY))
    assert getattr(module, name) is getattr(lc_pruners, name)
    study = runpy.run_path(str(REGISTRY / package / "example.py"))["study"]
    assert getattr(module, name) in (type(study.pruner), type(study.sampler))
    assert len(stopped(study)) >= 5


@pytest.mark.parametrize("package", PACKAGES)
def test_package_has_what_the_registry_asks_for(package):
    folder = REGISTRY / package
    front = yaml.safe_load((folder / "README.md").read_text().split("---\n")[1])
    assert set(front) == {"author", "title", "description", "tags", "optuna_versions", "license"}
    assert (folder / "LICENSE").read_text().startswith(front["license"])
