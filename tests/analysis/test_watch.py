"""The page that is kept up to date while a search runs."""

import os
import subprocess
import sys
import threading
import time
from datetime import datetime

import optuna
import psutil
import pytest
from cli_runs import Page
from live_pages import journal_study, reloads, text_of, wait_for, write_run
from scripted import add_finished, begin, easy, new_study, play

from lc_pruners import Curve, analyze, optimize
from lc_pruners.analysis import watch
from lc_pruners.analysis.background_page import BackgroundPage
from lc_pruners.analysis.notes import FILE, Notes, Winner, read_notes, write_notes
from lc_pruners.analysis.tiles import live_tiles
from lc_pruners.analysis.trials import Trials
from lc_pruners.analysis.watch import Pace, Watcher
from lc_pruners.analysis.whole_file import write_whole
from lc_pruners.curves import CurveSet
from lc_pruners.readers.choices import Wanted

SCRIPTS = easy(n=5, winner=4, length=12)
NOON = datetime(2030, 1, 15, 12).timestamp()


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["journal", "sqlite"])
def test_a_page_follows_a_search_from_before_its_start_to_its_end(kind, tmp_path, page):
    path, said = tmp_path / "study", []
    watcher = Watcher(path, Wanted(metric="val_loss"), page, said.append)
    watcher.refresh(0)
    path.touch()
    watcher.refresh(1e6)
    assert reloads(page) and "Waiting for the first trial" in text_of(page)
    assert "No such file" in said[0] and not watcher.has_ended()

    study = journal_study(path) if kind == "journal" else new_study(storage=f"sqlite:///{path}")
    play(SCRIPTS[:3], study)
    trial = begin(study, SCRIPTS[4].values[:5])
    watcher.refresh(2e6)
    text = text_of(page)
    assert f"Best val_loss {study.best_value:.6g} trial {study.best_trial.number}" in text
    assert "1 running" in text and "at step 5 of 12" in text and "Ends Not known" in text
    assert "when 3 trials had ended" in text and reloads(page)
    assert not Page(page).tags & {"script", "link", "details"}
    assert all(address.startswith("data:") for address in Page(page).addresses)

    study.tell(trial, 0.01)
    watcher.refresh(2e6 + 10)
    assert "0 running" in text_of(page) and "Best val_loss 0.01 trial 3" in text_of(page)
    assert reloads(page) and not watcher.has_ended()
    watcher.refresh(3e6)
    assert watcher.has_ended()
    assert watcher.finish().best[0].trial == "3"
    assert not reloads(page) and "What to do next" in text_of(page)
    assert {file.name for file in tmp_path.iterdir()} == {"study", "page.html"}


def test_a_half_written_or_vanished_source_keeps_the_last_reading(tmp_path, page):
    path = tmp_path / "study.log"
    begin(journal_study(path), [0.9, 0.8])
    with path.open("a") as file:
        file.write('{"op_code": 7, "wor')
    watcher = Watcher(path, Wanted(), page)
    watcher.refresh(0)
    path.unlink()
    watcher.refresh(100)
    assert "0.8 at step 2" in text_of(page) and "the last reading that worked" in text_of(page)
    assert watcher.finish().counts == {"running": 1}


@pytest.mark.slow
def test_a_folder_of_logs_shows_the_runs_that_grow(tmp_path, page):
    logs = tmp_path / "logs"
    watcher = Watcher(logs, Wanted(), page)
    write_run(logs, "version_0", SCRIPTS[0].values)
    for now, length in enumerate((3, 4)):
        write_run(logs, "version_1", SCRIPTS[4].values[:length])
        write_run(logs, "version_2", SCRIPTS[1].values[:length])
        watcher.refresh(now)
    assert "2 running" in text_of(page)
    assert "chance of beating trial version_0's" in text_of(page)
    assert "Use trial version_1" not in text_of(page)


@pytest.mark.slow
def test_several_objectives_get_their_front(page):
    study = optuna.create_study(directions=["minimize", "minimize"])
    optimize(study, lambda t: ((t.number + 1 / n, -t.number) for n in (1, 2)), n_trials=3)
    study.ask()
    Watcher(study, Wanted(), page).refresh(0)
    assert "Pareto front 3 trials" in text_of(page) and "1 running" in text_of(page)


def test_what_has_not_changed_is_not_drawn_or_written_again(page, monkeypatch):
    study = new_study()
    begin(study, [0.9, 0.8])
    watcher = Watcher(study, Wanted(), page)
    watcher.refresh(0)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", None)
    page.unlink()
    watcher.refresh(5)
    assert not page.exists()
    watcher.refresh(60)
    assert "0.8 at step 2" in text_of(page)


def test_a_job_waits_in_proportion_to_its_cost(monkeypatch):
    monkeypatch.setattr(time, "process_time", iter([10.0, 12.0]).__next__)
    pace = Pace(0.04)
    with pace.spending(now=100):
        pass
    assert pace.due_at == 150 and watch.TOP_SHARE + watch.REST_SHARE < 0.05


def test_a_page_is_not_left_reloading_by_an_error(page, monkeypatch):
    study = new_study()
    begin(study, [0.9])
    watcher = Watcher(study, Wanted(), page)
    watcher.refresh(0)
    monkeypatch.setattr(watch, "write_final_page", None)
    with pytest.raises(TypeError):
        watcher.finish()
    assert not reloads(page) and "0.9 at step 1" in text_of(page)
    assert 'class="live"' not in page.read_text(encoding="utf-8")


def test_a_reader_never_sees_part_of_a_page_and_its_permissions_stay(page):
    texts = [letter * 200_000 for letter in "ab"]
    write_whole(page, texts[0])
    page.chmod(0o600)
    writer = threading.Thread(target=lambda: [write_whole(page, text) for text in texts * 30])
    writer.start()
    while writer.is_alive():
        assert page.read_text() in texts
    assert page.stat().st_mode & 0o777 == 0o600 and list(page.parent.iterdir()) == [page]


def tiles(n_ended, n_live=1, **notes):
    """Of a search that began an hour before noon, and in which a trial takes ten minutes."""
    curves = [Curve([1.0], seconds=600) for _ in range(n_ended)] + [Curve([1.0], status="running")]
    for number, curve in enumerate(curves):
        curve.started = 600.0 * number
    trials = Trials(CurveSet(curves), "minimize")
    _, spent, ends, _ = live_tiles(trials, n_live, Notes(began=NOON - 3600, **notes), NOON)
    return spent.value, ends.value


def test_the_top_says_what_is_spent_and_when_the_search_ends():
    assert tiles(6, trials=24) == ("25%", "About 15:00")
    assert tiles(6, seconds=7200) == ("50%", "By 13:00")
    assert tiles(6, trials=24, seconds=7200) == ("50%", "By 13:00")
    assert tiles(6, trials=8, seconds=1e5) == ("75%", "About 12:20")
    assert tiles(6, seconds=25 * 3600) == ("4%", "By Jan 16, 12:00")
    assert tiles(6) == ("7 trials", "When stopped")
    assert tiles(0, trials=9) == ("0%", "Not known yet")
    assert tiles(2, n_live=32, trials=100) == ("2%", "Not known yet")
    # Resumed: two of the six ended in this hour.
    assert tiles(6, trials=8, trials_before=4) == ("75%", "About 13:00")


def test_a_folders_notes_say_when_its_search_has_ended(tmp_path, page):
    write_run(tmp_path, "version_0", [0.9])
    write_notes(tmp_path, Notes(began=0, trials=4))
    watcher = Watcher(tmp_path, Wanted(), page)
    watcher.refresh(0)
    assert "1 of 4 trials" in text_of(page) and not watcher.has_ended()
    write_notes(tmp_path, Notes(began=0, trials=4, ended=1))
    watcher.refresh(2)
    assert watcher.has_ended()


def test_damaged_notes_are_none_and_newer_ones_are_refused(tmp_path):
    for text in ("", "[]", '{"format": 1}', '{"format": 1, "winner": 3}', '{"format": "x"}'):
        (tmp_path / FILE).write_text(text)
        assert read_notes(tmp_path) == Notes()
    (tmp_path / FILE).write_text('{"format": 2}')
    with pytest.raises(ValueError, match="upgrade"):
        read_notes(tmp_path)


def drawers():
    return [p for p in psutil.Process().children() if "background_page" in " ".join(p.cmdline())]


@pytest.mark.slow
def test_a_background_page_ends_as_the_folders_own_report_with_no_token(tmp_path, page):
    folder, token = tmp_path / "search", "correct-horse-battery"
    write_run(folder, "version_0", SCRIPTS[0].values)
    background = BackgroundPage(folder)
    background.start(Notes(began=time.time(), trials=4))
    try:
        wait_for(background.path.exists)
        assert reloads(background.path) and "25%" in text_of(background.path)
        (drawer,) = drawers()
        wait_for(lambda: drawer.nice() > psutil.Process().nice() or drawer.nice() == 19)
    finally:
        words = ["python", "train.py", "--hub-token", token, "--tag=<b>"]
        files = {folder / "version_0" / "model.pt": 2_000_000}
        background.finish(Winner.of("version_0", words, files, folder))
    text = text_of(background.path)
    assert not drawers() and not reloads(background.path)
    assert "python train.py --hub-token HIDDEN '--tag=<b>'" in text
    assert "version_0/model.pt 2.00MB" in text
    assert not any(token in file.read_text() for file in folder.rglob("*") if file.is_file())
    analyze(folder).write_html(page)
    assert page.read_bytes() == background.path.read_bytes()


@pytest.mark.slow
def test_if_the_search_is_killed_its_page_stops_reloading(tmp_path):
    storage, path = f"sqlite:///{tmp_path}/study.db", tmp_path / "report.html"
    begin(add_finished(new_study(storage=storage), SCRIPTS[:1]), [0.9])
    code = (
        "import pathlib, sys, time\n"
        "from lc_pruners.analysis.background_page import BackgroundPage, Notes\n"
        "page = BackgroundPage(pathlib.Path(sys.argv[1]), sys.argv[2])\n"
        "page.start(Notes(began=time.time()))\n"
        "time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path, storage]) as search:
        try:
            wait_for(lambda: path.exists() and "The findings at" in text_of(path))
            (drawer,) = psutil.Process(search.pid).children()
            # It locks the database as it reads, and must not be starved meanwhile.
            assert drawer.nice() == os.nice(0) and storage not in " ".join(drawer.cmdline())
        finally:
            search.kill()
    wait_for(lambda: not reloads(path))
    assert "1 unfinished" in text_of(path)


def test_a_night_with_the_lid_closed_does_not_end_the_watch(page, monkeypatch):
    study, clock, waits = new_study(), [0.0], []
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), 1)

    def sleep(seconds):
        clock[0] += seconds if waits else 36_000
        waits.append(seconds)

    monkeypatch.setattr(time, "time", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", sleep)
    monkeypatch.setattr(time, "process_time", lambda: 0.0)
    watcher = Watcher(study, Wanted(), page)
    watcher.refresh(0.0)
    watcher.run()
    assert sum(waits) == 60
