"""The wheel holds all that the package needs."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import lc_pruners

ROOT = Path(__file__).parents[2]


def test_wheel_holds_every_file_of_the_package_and_nothing_else(tmp_path):
    # A copy, since setuptools writes beside the source and reuses what it finds there.
    source = tmp_path / "source"
    package = source / "lc_pruners"
    shutil.copytree(
        ROOT / "lc_pruners", package, ignore=shutil.ignore_patterns("__pycache__", ".*")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {p.relative_to(source).as_posix() for p in package.rglob("*") if p.is_file()}

    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, source], check=True)
    [wheel] = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()

    assert {name for name in names if ".dist-info/" not in name} == expected
    assert "lc_pruners/py.typed" in names
    assert any(re.fullmatch(r"lc_pruners/predictors/pretrained/.+\.npz", name) for name in names)
    assert any(re.fullmatch(r"lc_pruners/bench/.+\.csv\.gz", name) for name in names)
    assert any(name.endswith("/LICENSE") for name in names)


def test_every_file_that_names_the_version_agrees():
    version = re.escape(lc_pruners.__version__)
    lines = {
        "pyproject.toml": f'version = "{version}"',
        "CITATION.cff": f"version: {version}",
        "CHANGELOG.md": f"## {version}",
    }
    for name, line in lines.items():
        assert re.search(f"^{line}$", (ROOT / name).read_text(encoding="utf-8"), re.MULTILINE), name
