"""The README and the pages in docs/ stay true."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
from cli_runs import cli as cli
from doc_commands import blocks_of, commands_in, write_project
from tune_runs import OUT
from tune_runs import own_folder as own_folder

from lc_pruners.analysis.watch import Watcher

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Added to each command so that it takes seconds. The last of two like options counts.
SMALL = {
    "demo": ["--trials=3"],
    "tune": ["--trials=2"],
    "race": ["--seeds=1", "--entrants=rollout", "--processes=1"],
    "bench": ["--seeds=1", "--trials=3", "--pruners=median", "--jobs=1"],
    "bench-forecast": ["--runs=12", "--predictors=last-value"],
}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def script_of(page):
    """The page with all but its python blocks blanked, so that errors give the page's lines."""
    lines, indent = [], None
    for line in page.read_text(encoding="utf-8").splitlines():
        if line.lstrip().startswith("```"):
            indent = line.index("`") if line.strip() == "```python" else None
            line = ""
        lines.append("" if indent is None else line[indent:])
    return "\n".join(lines)


@pytest.mark.parametrize("page", [p for p in PAGES if script_of(p).strip()], ids=name_of)
def test_snippets_run(page, tmp_path, request):
    """A page runs from top to bottom as one script, in an empty folder."""
    code, env = script_of(page), {**os.environ, "MPLBACKEND": "Agg"}
    if re.search(r"^\s*(from|import) ray\b", code, re.MULTILINE):
        env["RAY_ADDRESS"] = request.getfixturevalue("ray_node")
    script, folder = tmp_path / "snippets.py", tmp_path / "empty"
    script.write_text(code, encoding="utf-8")
    folder.mkdir()
    result = subprocess.run(
        [sys.executable, script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-4000:]
    # The pruner logs its own failures and carries on.
    assert "trials carry on" not in result.stderr


def shell_blocks():
    """The SLURM script is left out, since `test_tune_cluster.py` runs it."""
    for page in PAGES:
        for line, language, text in blocks_of(page):
            if language == "sh" and "#SBATCH" not in text:
                yield pytest.param(page, text, id=f"{name_of(page)}:{line}")


@pytest.mark.parametrize(("page", "block"), list(shell_blocks()))
def test_commands_run(page, block, cli, monkeypatch):
    """Of a command that needs more than the tests have, only the names are checked."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(Watcher, "has_ended", lambda watcher: True)
    write_project(job=script_of(page))
    for words, output, excused in commands_in(block):
        if words[0] == "lc-pruners":
            arguments = parsed(words[1:])
            if words[1] == "tune" and "--out" not in words:
                # A block may list other ways to begin a search.
                shutil.rmtree(OUT, ignore_errors=True)
            if not excused:
                assert cli(*made_small(words[1:], arguments))
        elif words[0] == "make":
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
        elif words[:2] == ["pip", "install"]:
            for extra in re.findall(r"\[(\w+)\]", " ".join(words)):
                assert f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text()
        elif words[0] == "python" and words[1].startswith("benchmarks/"):
            assert (ROOT / words[1]).exists()
        elif not excused:
            assert words[0] == "python", f"Say in a comment what {words[0]} needs."
            assert Path(words[1]).exists(), f"Say in a comment what {words[1]} needs."
            with open(output or os.devnull, "w") as file:
                subprocess.run(words, stdout=file, check=True)


def parsed(words):
    parser = argparse.ArgumentParser()
    import_module(f"lc_pruners.cli.{words[0].replace('-', '_')}").add_arguments(parser)
    return parser.parse_args(words[1:])


def made_small(words, arguments):
    options = list(SMALL.get(words[0], ()))
    if words[0] == "race":
        options.append("--under=small" if arguments.under else "--budget=2")
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], *options, *words[end:]]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_code_is_fenced_so_that_it_escapes_these_tests(page):
    languages = {language for _, language, _ in blocks_of(page)}
    assert languages <= {"python", "sh", "text", "json", "yaml"}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_that_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert not [target for target in targets if not (page.parent / target).exists()]
