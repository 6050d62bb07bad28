"""`lc-pruners report`."""

import io

import optuna
import pytest
from cli_runs import Page, write_table
from cli_runs import cli as cli
from scripted import easy, new_study, play, stopped

from lc_pruners.analysis import analyze
from lc_pruners.cli import main

SCRIPTS = easy(n=12, winner=7, length=12)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_one_command_writes_a_whole_page_that_loads_nothing(cli, tmp_path):
    backend = optuna.storages.journal.JournalFileBackend("study.log")
    study = play(SCRIPTS, new_study(storage=optuna.storages.JournalStorage(backend)))
    text = cli("report", "study.log")
    assert text.startswith("What to do next\n  Use trial 7") and "report.html" in cli.stderr
    assert f"Ending {len(stopped(study))} trials early saved" in text
    page = Page(tmp_path / "report.html")
    assert {
        "Best trials",
        "x",
        "Best value against time",
        "Curves",
        "Which parameters matter",
        "x (100%)",
        "Stopped trials that came closest",
        "Each stop, as it was decided",
    } <= set(page.texts)
    assert [address[:22] for address in page.addresses] == ["data:image/png;base64,"] * 3
    assert "script" not in page.tags


def test_json_is_the_facts_from_python_and_writes_no_page(cli, tmp_path):
    path = write_table(tmp_path / "runs.csv", SCRIPTS)
    facts = cli.json("report", path, "--direction", "minimize")
    assert facts == analyze(path, direction="minimize").to_dict()
    assert (facts["counts"], facts["spending"]["steps_saved"]) == ({"finished": 12}, 0)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_and_parameters_stay_text(cli, tmp_path):
    odd = "$\\frac{ <script>{{ 7*7 }}\x1b[2J"
    scripts = easy(n=5, winner=2, length=8)
    for number, script in enumerate(scripts):
        script.params = {"<b>": f"<i>{number}", "same": odd, odd: f"{odd}{number % 2}"}
    path = write_table(tmp_path / "<u>.csv", scripts, [f"{odd}{n}" for n in range(5)], "$\\oops$")
    assert "\x1b" not in cli("report", path, "--direction", "minimize", "-o", "page.html")
    page = Page(tmp_path / "page.html")
    assert not page.tags & {"script", "b", "i", "u"}
    assert {"<b>", "<i>2", f"{odd}2"} <= set(page.texts)


def test_bad_input_gives_one_line(cli, tmp_path):
    path = write_table(tmp_path / "runs.csv", SCRIPTS)
    assert "No such file" in cli.refusal("report", "gone.db")
    assert "--direction" in cli.refusal("report", path)
    assert "must end in .html" in cli.usage_error("report", path, "-o", path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_greek_name_does_not_cost_the_page_on_a_windows_pipe(tmp_path, monkeypatch):
    (tmp_path / "runs.csv").write_text("trial,step,loss,params_η\n0,1,2,0.1\n1,1,3,0.2\n", "utf-8")
    monkeypatch.setattr("sys.stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["report", "runs.csv"]) == 0
    assert rb"\u03b7=0.1" in pipe.buffer.getvalue()
    assert "η" in Page(tmp_path / "report.html").texts
