"""The README and the pages in docs/ stay true."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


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


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_that_exist(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert not [target for target in targets if not (page.parent / target).exists()]
