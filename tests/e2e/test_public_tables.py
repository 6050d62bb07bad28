"""benchmarks/public_tables.py writes folders that the bench reads. The exports here are made up."""

import runpy
from pathlib import Path

import pytest

from lc_pruners.bench.tables import load_tables

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "public_tables.py"


@pytest.fixture
def build(tmp_path):
    def run(only, *flags):
        folder = tmp_path / "tables"
        main = runpy.run_path(str(SCRIPT))["main"]
        main([str(folder), "--exports", str(tmp_path), "--only", only, *flags])
        return load_tables([folder])

    return run


def export(path, lengths):
    """Each value is its point's number in the source, counted from 0. The rows run backwards."""
    rows = [f"{t},{10 * i},{i},{t + 1}" for t, n in enumerate(lengths) for i in range(n)]
    path.write_text("\n".join(["trial,step,value,params_size", *reversed(rows)]))


def test_points_outside_training_are_dropped(build, tmp_path, capsys):
    export(tmp_path / "lcbench__blood_loss.csv", [52] * 4)
    [table] = build("lcbench")
    assert (table.family, table.direction, table.tpe) == ("lcbench", "minimize", True)
    assert list(table.curves[0].steps) == list(table.curves[0].values) == list(range(1, 51))
    assert table.curves[0].params == {"size": 1}
    output = capsys.readouterr().out
    assert "4 runs, 1000 expected" in output
    assert "lcbench__blood_bal_acc: no export" in output


def test_short_runs_stay_only_where_runs_stop_themselves(build, tmp_path):
    for name in ("lemur__segmentation_coco_iou_FCN8s", "nmtlc__scratch_ted_ru_en"):
        export(tmp_path / f"{name}.csv", [50, 50, 7, 50, 50])
    build("lemur")
    lemur, nmtlc = build("nmtlc")
    assert (len(lemur.curves), lemur.judge_by) == (4, "last")
    assert (len(nmtlc.curves), nmtlc.judge_by) == (5, "best")


@pytest.mark.parametrize(
    ("text", "message"),
    [("trial,value\n0,1", "lacks the columns"), ("trial,step,value\n0,1,2\n0,1,3", "repeats")],
)
def test_a_bad_export_is_refused(build, tmp_path, text, message):
    (tmp_path / "lrsched__llama124m_50k.csv").write_text(text)
    with pytest.raises(SystemExit, match=message):
        build("lrsched")


def test_boosting_tables_are_trained(build):
    tables = build("boosting", "--runs", "4")
    assert len(tables) == 2
    for table in tables:
        assert [len(curve) for curve in table.curves] == [200] * 4
        assert all(curve.values[-1] < curve.values[0] for curve in table.curves)
