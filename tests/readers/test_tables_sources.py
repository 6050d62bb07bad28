import gzip
import io
import math

import numpy as np
import pandas as pd
import pytest
from sources import read_untouched, refusal, reports

from lc_pruners import read_curves
from lc_pruners.readers import limits

LONG = """trial,step,value,params_lr,params_act
0,500,1234.5,0.01,relu
0,1000,0.5,0.01,relu
1,500,0.75,0.25,elu
1,1000,-0.125,0.25,elu
"""
EXPECTED = [("0", [500, 1000], [1234.5, 0.5]), ("1", [500, 1000], [0.75, -0.125])]
HEADER, ROWS = LONG.split("\n", 1)
EUROPEAN = LONG.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "clean": LONG,
    "semicolons": LONG.replace(",", ";"),
    "tabs": LONG.replace(",", "\t"),
    "pipes": LONG.replace(",", " | "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "dots in thousands": EUROPEAN.replace("1000", "1.000").replace("1234", "1.234"),
    "commas in thousands": LONG.replace("1000", '"1,000"').replace("1234.5", '"1,234.5"'),
    "typeset minus": LONG.replace("-", "\N{MINUS SIGN}"),
    "windows": "\ufeff" + LONG.replace("\n", "\r\n"),
    "no last newline": LONG.strip(),
    "capitals": LONG.replace("trial,step,value,params", "Trial ID, STEP ,Value,Params"),
    "title": 'Loss per trial, step by step\nsep=,\n\n"Exported, today",,,,\n' + LONG,
    "title with a lone quote": '"5 inch, wide\n' + LONG,
    "empty rows": LONG.replace("\n", "\n\n,,,,\n  \n"),
    "margins": "".join(f",{line},,\n" for line in LONG.splitlines()),
    "separator after each row": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "rows reversed": "\n".join([HEADER, *ROWS.splitlines()[::-1]]),
    "two copies joined": LONG + LONG,
    "footer": LONG + "Total,,1235.625,,\n",
    "total with a step": LONG + "Total,3000,1235.625,,\n",
    "averages": LONG + "Average,500,617.6,0.13,\nAverage,1000,0.19,0.13,\n",
    "half-written line": LONG + "1,1500,0.1",
    "saved with its index": pd.read_csv(io.StringIO(LONG)).to_csv(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(form, saved, tmp_path):
    curves = read_untouched(tmp_path, saved(SAVED_AS[form]))
    assert reports(curves) == EXPECTED
    assert [c.params for c in curves] == [{"lr": 0.01, "act": "relu"}, {"lr": 0.25, "act": "elu"}]
    lossy = ("two copies joined", "footer", "total with a step", "averages", "half-written line")
    assert bool(curves.skipped) == (form in lossy)
    assert curves.direction is None


def test_gzipped_files_and_frames_read_like_plain_files(saved):
    frame = pd.read_csv(io.StringIO(LONG))
    copy = frame.copy()
    packed = saved(gzip.compress(LONG.encode()), "table.csv.gz")
    indexed = frame.set_index(["trial", "step"])
    for source in (packed, str(packed), frame, indexed, frame.convert_dtypes(), frame.astype(str)):
        assert reports(read_curves(source)) == EXPECTED
    pd.testing.assert_frame_equal(frame, copy)


def test_a_frame_may_hold_lists():
    frame = pd.DataFrame({"run": "a", "step": [1, 2], "loss": [2, 1], "sizes": [[8, 4], [8, 4]]})
    assert read_curves(frame)[0].params == {"sizes": "[8, 4]"}
    assert frame.sizes[0] == [8, 4]


def test_status_objective_and_time_are_read(saved):
    text = """run,epoch,acc,State,objective,seconds,start_time,depth
late,1,0.5,PRUNED,,3,2024-05-02 10:00,2
007,1,0.6,COMPLETE,0.9,4,2024-05-01 10:00,5
007,2,0.7,COMPLETE,0.9,8.5,2024-05-01 10:00,5
"""
    curves = read_curves(saved(text), direction="maximize")
    assert (curves.metric, curves.direction) == ("acc", "maximize")
    assert [(c.name, c.status, c.objective, c.seconds, c.params) for c in curves] == [
        ("007", "finished", 0.9, 8.5, {"depth": 5}),
        ("late", "stopped", None, 3, {"depth": 2}),
    ]


def test_numbered_runs_come_by_number_and_named_ones_as_they_appear():
    def order(names):
        return [c.name for c in read_curves(pd.DataFrame({"run": names, "step": 1, "value": 1}))]

    assert order([10, 9, 2]) == ["2", "9", "10"]
    assert order(["b", "c", "a"]) == ["b", "c", "a"]


def test_a_blank_is_a_diverged_report_unless_other_metrics_share_the_rows(saved):
    (alone,) = read_curves(saved("trial,step,value\n0,1,0.5\n0,2,\n0,3,inf\n"))
    np.testing.assert_equal(alone.values, [0.5, math.nan, math.inf])
    text = "trial,step,train,val\n0,1,0.9,\n0,2,0.8,0.5\n0,3,0.7,nan\n1,1,0.6,\n"
    shared = read_curves(saved(text), metric="VAL")
    np.testing.assert_equal(reports(shared), [("0", [2, 3], [0.5, math.nan])])
    assert shared.skipped == ["run 1: no reports of 'val'"]
    assert "'train', 'val'" in refusal(saved(text))


def test_words_among_the_values_are_listed(saved):
    curves = read_curves(saved("step,a\n1,0.5\n2,n/a\n3,#DIV/0!\n4,0.25\n"))
    assert reports(curves) == [("a", [1, 4], [0.5, 0.25])]
    assert curves.skipped == ["cells of column 'a' that are not numbers: 'n/a', '#DIV/0!'"]


def test_studies_and_metrics_in_rows_are_chosen_by_name(saved):
    path = saved("study,run_id,key,step,value\ns,a,loss,1,3\ns,a,acc,1,4\nt,a,loss,1,5\n")
    assert "--study, or read_curves(..., study=...): 's', 't'" in refusal(path)
    assert "'loss', 'acc'" in refusal(path, study="s", metric="f1")
    assert read_curves(path, study="s").metric == "loss"
    assert reports(read_curves(path, study="s", metric="acc")) == [("a", [1], [4])]
    assert reports(read_curves(path, study="t")) == [("a", [1], [5])]


def test_a_wide_table_has_a_run_in_each_column(saved):
    curves = read_curves(saved("Epoch;b;a;empty;note\n1;0,9;0,8;;fine\n2;0,5;;;\n"))
    assert reports(curves) == [("b", [1, 2], [0.9, 0.5]), ("a", [1], [0.8])]
    assert curves.skipped == ["column 'empty': no reports", "column 'note': no reports"]


def test_a_metric_that_names_a_column_gives_one_run(saved):
    curves = read_curves(saved("epoch,train,val\n1,2,3\n"), metric="VAL")
    assert reports(curves) == [("val", [1], [3])]


YOLO = """epoch,time,train/box_loss,train/cls_loss,metrics/mAP50(B),val/box_loss,val/cls_loss,lr/pg0
1,9.5,1.5,2.5,0.25,1.75,2.75,0.01
2,19.5,1.25,2,0.5,1.5,2.25,0.02
"""


def test_a_log_of_several_metrics_is_one_run(saved):
    yolo = read_curves(saved(YOLO))
    assert (reports(yolo), yolo.direction) == (
        [("metrics/mAP50(B)", [1, 2], [0.25, 0.5])],
        "maximize",
    )
    assert read_curves(saved(YOLO), "val/box_loss")[0].values.tolist() == [1.75, 1.5]
    assert "forecast" not in refusal(saved("epoch,val/box_loss,val/cls_loss,lr\n1,2,3,4\n"))
    keras = read_curves(saved("epoch,accuracy,loss,val_accuracy,val_loss\n0,0.5,3,0.25,4\n"))
    assert (reports(keras), keras.direction) == ([("val_loss", [0], [4])], "minimize")


@pytest.mark.parametrize(
    "names",
    [
        "lr=0.1,lr=0.01",
        "lr_1e-3,lr_1e-4",
        "loss_a,loss_b",
        "mse,mae",
        "mean,max",
        "acc_run1,acc_run2",
    ],
)
def test_runs_may_be_named_after_what_they_tried(names, saved):
    assert [c.name for c in read_curves(saved(f"step,{names}\n1,2,3\n"))] == names.split(",")


def test_a_summary_is_no_run_but_a_run_may_be_called_mean(saved):
    def names(text):
        return [curve.name for curve in read_curves(saved(text))]

    assert names("step,a,b,Average\n1,2,4,3\n") == ["a", "b"]
    rows = "run,step,value\nlast,1,2\nlast,2,1\nmean,1,3\n"
    assert names(rows) == ["last"]
    assert names(rows + "mean,2,2\n") == ["last", "mean"]


@pytest.mark.parametrize(
    ("times", "order", "note"),
    [
        (["3/1/2026 10:05", "3/1/2026 9:05"], "ba", None),
        (["3/1/2026 1:05 PM", "3/1/2026 9:05 AM"], "ba", None),
        (["2/4/2026 9:05", "13/3/2026 9:05"], "ba", None),
        (["4/2/26 9:05", "3/13/26 9:05"], "ba", None),
        (["1 Apr 2026", "3 Mar 2026"], "ba", None),
        (["1.4.2026 9:05", "3.3.2026 9:05"], "ab", "'1.4.2026 9:05' may have the day or the month"),
        (["noon", "3/1/2026"], "ab", "'noon' is no date"),
    ],
)
def test_start_times_order_the_runs_or_the_doubt_is_named(times, order, note, saved):
    curves = read_curves(saved("run,step,value,start_time\na,1,1,{}\nb,1,1,{}\n".format(*times)))
    assert "".join(curve.name for curve in curves) == order
    assert [note in line for line in curves.skipped] == ([True] if note else [])


def test_two_spellings_of_a_run_are_joined_or_named(saved):
    assert len(read_curves(saved("run,step,value\n\xe9,1,2\ne\u0301,2,1\n"))) == 1
    curves = read_curves(saved("run,step,value\nLate,1,2\nlate,2,1\n"))
    assert curves.skipped == ["runs 'Late' and 'late': read apart, but may be one"]


def test_dates_and_clock_times_are_not_taken_for_numbers(saved):
    curves = read_curves(
        saved("run,step,loss,day,runtime\na,1,3,2024-05-01,0:01\na,2,2,2024-05-02,0:02\n")
    )
    assert (reports(curves), curves[0].seconds) == ([("a", [1, 2], [3, 2])], None)


def test_a_wide_frame_takes_its_steps_from_its_index():
    pivoted = pd.read_csv(io.StringIO(LONG)).pivot(index="step", columns="trial", values="value")
    assert reports(read_curves(pivoted)) == EXPECTED
    assert reports(read_curves(pivoted.rename_axis(index=None))) == EXPECTED
    assert reports(read_curves(pd.DataFrame({"a": [3, 2]}))) == [("a", [1, 2], [3, 2])]


def test_a_tracker_export_loses_its_bands_and_counters(saved):
    path = saved(
        '"Step","x - 1 - _step","x - 1 - loss","x - 1 - loss__MIN","y - loss","y - acc"\n'
        '"0","0","0.9","0.1","","0.2"\n"1","1","0.5","0.1","0.7","0.3"\n'
    )
    assert "'loss', 'acc'." in refusal(path, metric="f1")
    curves = read_curves(path, metric="loss")
    assert reports(curves) == [("x - 1", [0, 1], [0.9, 0.5]), ("y", [1], [0.7])]


BAD = {
    "is empty": "",
    "no reports": HEADER,
    "names a 'step'": "name,age\nAda,36\n",
    "not UTF-8": b"\x89PNG\r\n\x1a\n\0\0",
    "CSV UTF-8": LONG.encode("utf-16"),
    "row 2 has '1,234' under 'value'": "trial\tstep\tvalue\n0\t1\t1,234\n",
    "row 4 has 'about 0.75'": LONG.replace("0.75", "about 0.75"),
    "'1.000' may mark decimals or thousands": "trial;step;value\n0;500;3\n0;1.000;2\n",
    "row 3 has '50%'": LONG.replace("0.5", "50%"),
    "row 2 has 4 cells": "trial,step,value\n0,1,0,5\n",
    "not a regular table": "trial,step,value\n" + "0,1,2\n" * 9000 + "0,1,0,5\n",
    "more than one column is called 'a'": "step,a,a\n1,2,3\n",
    "tells runs apart 'trial'": "model,step,loss\na,1,0.5\nb,1,0.7\n",
    "keep one split": "trial,split,step,value\n0,train,1,0.5\n0,val,1,0.7\n",
    "like row 3, have no 'trial'": "trial,step,value\n0,1,3\n,2,2\n,3,1\n",
    "'odd' under 'status'": "trial,step,value,status\n0,1,3,odd\n",
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_cause(cause, saved):
    path = saved(BAD[cause])
    message = refusal(path)
    assert cause in message
    assert str(path) in message


def test_bad_sources_and_options_are_refused(saved, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing\.csv"):
        read_curves(tmp_path / "missing.csv")
    assert "holds no Ray Tune experiment" in refusal(tmp_path)
    assert "whole gzip" in refusal(saved(gzip.compress(LONG.encode())[:-9], "cut.csv.gz"))
    assert "give a path" in refusal([1, 2])
    assert "give a path" in refusal("")
    assert "no 'step'" in refusal(pd.DataFrame({"number": [0], "value": [1.0]}))
    assert "'minimize'" in refusal(saved(LONG), direction="min")
    assert "choices are 'value'" in refusal(saved(LONG), metric="loss")
    assert "leave out the study" in refusal(saved(LONG), study="s")


def test_a_file_past_the_size_limit_is_refused_unread(saved):
    path = saved(LONG)
    with path.open("r+b") as file:
        file.truncate(limits.MOST_BYTES + 1)
    assert "limit of 8 GiB" in refusal(path)
    path.unlink()


@pytest.mark.parametrize("limit", ["MOST_REPORTS", "MOST_RUNS", "MOST_CELLS", "MOST_BYTES"])
def test_limits_apply_to_what_a_gzip_file_holds(limit, saved, monkeypatch):
    text = "trial,step,value\n" + "".join(f"{i % 1000},1,1\n" for i in range(20_000))
    path = saved(gzip.compress(text.encode()), "table.csv.gz")
    monkeypatch.setattr(limits, limit, 999 if limit == "MOST_RUNS" else 19_999)
    assert "past the limit" in refusal(path)
