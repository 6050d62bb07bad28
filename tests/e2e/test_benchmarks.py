"""The scripts behind the evidence pages are listed, and still run. No figure is checked here."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "benchmarks"
# The smallest run of each script that is quick, and something that it prints near its end.
SMALL_RUNS = {
    "calibration.py --seeds 1": "50% to 100%",
    "decision_time.py --trials 6": "bytes a report",
    "folds.py folds --only knn --folds 3 --seeds 1": "WilcoxonPruner",
    "lone_run.py --runs 3": "width",
    "pictures.py images": "live.png",
    "proposal_time.py --trials 10 --earlier-trials 5 --proposals 2": "earlier studies",
    "reports.py another --seeds 1": "RolloutSampler",
    "risk.py --seeds 2 --trials 5 --risk 0.3 --processes 1": "most lost on",
    "safeguards.py worth --seeds 1": "Without the change of scale",
}


def test_the_list_names_every_script_and_no_other():
    listed = re.findall(r"`(\w+\.py)`", (FOLDER / "README.md").read_text(encoding="utf-8"))
    assert set(listed) == {path.name for path in FOLDER.glob("*.py")}


def test_the_docs_cite_only_scripts_that_exist():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for cited in re.findall(r"benchmarks/[\w/]+\.py", page.read_text(encoding="utf-8")):
            assert (ROOT / cited).is_file(), f"{page.name} cites {cited}"


@pytest.mark.slow
@pytest.mark.parametrize(("command", "printed"), SMALL_RUNS.items())
def test_a_small_run_ends(command, printed, tmp_path):
    script, *arguments = command.split()
    result = subprocess.run(
        [sys.executable, FOLDER / script, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-4000:]
    assert printed in result.stdout


def test_cases_of_one_search_do_not_narrow_an_interval(capsys):
    print_means = runpy.run_path(str(FOLDER / "common.py"))["print_means"]
    rows = [{"kind": "all", "search": search, "won": search < 5} for search in range(20)]
    print_means(rows, ["kind"], "won")
    print_means(rows * 50, ["kind"], "won")
    once, repeated = (line.split(" | ")[-1] for line in capsys.readouterr().out.splitlines())
    # The 5% and 95% points of a binomial distribution with 20 draws and a chance of a quarter.
    assert once == repeated == "won 25.0% (10.0% to 40.0%)"
