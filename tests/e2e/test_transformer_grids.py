"""The scripts that record the bundled grids of transformer training, for a few steps on a CPU."""

import gzip
import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from lc_pruners.bench.grids import TRANSFORMERS
from lc_pruners.bench.tables import load_tables

pytest.importorskip("torch")

FOLDER = Path(__file__).parents[2] / "benchmarks" / "transformer_grids"


@pytest.fixture
def script(monkeypatch):
    """Gives one of the scripts as a module."""
    monkeypatch.syspath_prepend(FOLDER)
    yield importlib.import_module
    for file in FOLDER.glob("*.py"):
        sys.modules.pop(file.stem, None)


def write_images(folder):
    """In Fashion-MNIST's format. Each class is one shade of grey."""
    labels = np.random.default_rng(0).integers(10, size=10_000, dtype=np.uint8)
    images = np.repeat(25 * labels, 28 * 28)
    for name, header, array in (("images-idx3", 16, images), ("labels-idx1", 8, labels)):
        data = gzip.compress(bytes(header) + array.tobytes(), compresslevel=1)
        (folder / f"t10k-{name}-ubyte.gz").write_bytes(data)


def test_prepared_data_trains_into_grids_that_bench_reads(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_images(tmp_path)
    monkeypatch.setattr(sys, "argv", ["prepare.py", "data", "--fashion-mnist", "."])
    script("prepare").main()

    record = script("record")
    load_family = record.load_family

    def tiny_family(file):
        """Two learning rates and a few steps, with every other parameter at its first level."""
        family = load_family(file)
        assert family.grid == json.loads(str(np.load(TRANSFORMERS / file.name)["grid"]))
        family.grid = {name: levels[:1] for name, levels in family.grid.items()}
        family.grid["log2_lr"] = [-30, -10]
        family.steps, family.reports, family.validation = 6, 3, family.validation[:1]
        return family

    monkeypatch.setattr(record, "load_family", tiny_family)
    files = ["data/pretrain__python.npz", "data/vision__1000.npz"]
    monkeypatch.setattr(sys, "argv", ["record.py", *files, "--out", "grids"])
    record.main()
    assert capsys.readouterr().out.count("rank correlation") == 2

    tables = load_tables(["grids"], metric="loss")
    assert [table.family for table in tables] == ["pretrain", "vision"]
    for table in tables:
        still, learning = (curve.values for curve in table.curves)
        assert still == pytest.approx([still[0]] * 3, rel=1e-4)
        assert learning[-1] < learning[0] < still[0]
