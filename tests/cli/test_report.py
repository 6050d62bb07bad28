"""`lc-pruners report`."""

import io
import signal
import subprocess
import sys

import optuna
import pytest
from cli_runs import Page, write_table
from cli_runs import cli as cli
from live_pages import journal_study, reloads, text_of, wait_for
from scripted import add_finished, begin, easy, new_study, play, stopped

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


def test_watch_refuses_what_waiting_cannot_mend(cli, tmp_path):
    path = write_table(tmp_path / "runs.csv", SCRIPTS)
    assert "--direction" in cli.refusal("report", path, "--watch")
    for name in "ab":
        study = optuna.create_study(storage="sqlite:///two.db", study_name=name)
        begin(study, [1.0])
    assert "--study" in cli.refusal("report", "two.db", "--watch")
    assert not (tmp_path / "report.html").exists()


@pytest.mark.slow
def test_watch_ends_by_itself_and_then_reports(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("lc_pruners.analysis.activity.LEAST_QUIET", 0.1)
    monkeypatch.setattr("lc_pruners.analysis.watch.TOP_SHARE", 1)
    add_finished(journal_study("study.log"), SCRIPTS[7:8])
    assert cli.json("report", "study.log", "--watch")["counts"] == {"finished": 1}
    assert "Watching" in cli.stderr and not reloads(tmp_path / "report.html")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_watch_leaves_a_page_that_does_not_reload(number, tmp_path):
    begin(journal_study("study.log"), [0.9, 0.8, 0.7])
    # A shell starts its background jobs with Ctrl-C ignored.
    code = (
        "import signal, sys; from lc_pruners.cli import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "report", "study.log", "--watch"]
    page = tmp_path / "report.html"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as watcher:
        try:
            wait_for(page.exists)
            assert reloads(page)
        finally:
            watcher.send_signal(number)
        assert "Traceback" not in watcher.stderr.read()
    assert watcher.returncode == 130
    assert not reloads(page) and "0.7 at step 3" in text_of(page)
