import math
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from sources import read_untouched, refusal, reports

from lc_pruners import read_curves

lightning = pytest.importorskip("lightning")
torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")


class Model(lightning.LightningModule):
    def __init__(self, level, sizes=(8, 4), act=torch.nn.ReLU, metric="val_loss", crash_at=None):
        super().__init__()
        self.save_hyperparameters()
        self.weight = torch.nn.Parameter(torch.ones(1))

    def training_step(self, batch):
        if self.current_epoch == self.hparams.crash_at:
            raise MemoryError
        self.log("train_loss", 100.0)
        return self.weight.sum()

    def validation_step(self, batch):
        self.log(self.hparams.metric, self.hparams.level - self.global_step, batch_size=1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def fit(folder, model, version=None, name="search", logger="CSVLogger", **options):
    trainer = lightning.Trainer(
        logger=getattr(lightning.pytorch.loggers, logger)(folder, name=name, version=version),
        accelerator="cpu",
        max_epochs=3,
        log_every_n_steps=1,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    )
    with suppress(MemoryError):
        trainer.fit(model, torch.utils.data.DataLoader(range(2)), torch.utils.data.DataLoader([0]))
    return trainer


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    fit(folder, Model(10.0), 0)
    fit(folder, Model(math.nan), 2)
    fit(folder, Model(10.0, crash_at=0), 3)
    fit(folder, Model(10.0, metric="val_acc"), 4)
    fit(folder, Model(20.0, crash_at=2), 10)
    return folder


@pytest.fixture
def logs(written, tmp_path):
    return Path(shutil.copytree(written, tmp_path / "logs"))


def test_validation_rows_become_curves_by_epoch(logs):
    curves = read_untouched(logs, logs / "search", metric="val_loss")
    expected = [
        ("version_0", [0, 1, 2], [8, 6, 4]),
        ("version_2", [0, 1, 2], [math.nan] * 3),
        ("version_10", [0, 1], [18, 16]),
    ]
    np.testing.assert_equal(reports(curves), expected)
    assert [curve.status for curve in curves] == ["finished", "finished", "stopped"]
    params = {"level": 10, "sizes/0": 8, "sizes/1": 4, "act": "ReLU", "metric": "val_loss"}
    assert curves[0].params == {**params, "crash_at": None}
    assert curves.skipped == [
        "run version_3: no metrics.csv",
        "run version_4: no reports of 'val_loss'",
    ]


def test_the_metrics_are_listed(logs):
    assert refusal(logs, metric="f1").endswith("'train_loss', 'val_acc', 'val_loss'.")
    assert (read_curves(logs).metric, read_curves(logs).direction) == ("val_loss", "minimize")


def test_one_run_is_read_from_its_folder_or_its_file(logs):
    run = logs / "search" / "version_0"
    for source in (run, run / "metrics.csv"):
        assert reports(read_curves(source, "val_loss")) == [("version_0", [0, 1, 2], [8, 6, 4])]


def test_several_reports_an_epoch_are_placed_by_step(tmp_path):
    fit(tmp_path, Model(10.0), val_check_interval=1)
    (curve,) = read_curves(tmp_path, "val_loss")
    assert (curve.steps.tolist(), curve.values.tolist()) == ([0, 1, 2, 3, 4, 5], [9, 8, 7, 6, 5, 4])


def test_validating_after_the_fit_adds_no_epoch(tmp_path):
    model = Model(10.0)
    fit(tmp_path, model).validate(model, torch.utils.data.DataLoader([0]), verbose=False)
    assert read_curves(tmp_path, "val_loss")[0].steps.tolist() == [0, 1, 2]


def test_damaged_files_cost_only_what_they_held(logs):
    run = logs / "search" / "version_0"
    (run / "metrics.csv").write_bytes((run / "metrics.csv").read_bytes()[:-3])
    (run / "hparams.yaml").write_text("level: [1,")
    (logs / "search" / "version_2" / "metrics.csv").write_text("")
    curves = read_curves(logs / "search", "val_loss")
    assert (curves[0].status, curves[0].values.tolist(), curves[0].params) == (
        "running",
        [8, 6],
        {},
    )
    assert len(curves) == 2
    assert len(curves.skipped) == 5


def test_saved_objects_are_never_built(logs):
    made = logs / "made"
    run = logs / "search" / "version_0"
    (run / "hparams.yaml").write_text(f"a: !!python/object/apply:os.mkdir ['{made}']\n")
    assert read_curves(run, "val_loss")[0].params == {}
    assert not made.exists()


@dataclass
class Optimizer:
    lr: float
    betas: tuple


def test_numpy_scalars_and_dataclasses_give_their_values(tmp_path):
    sizes = {
        "width": np.int64(8),
        "drop": np.float32(0.5),
        "bias": np.True_,
        "init": np.str_("zeros"),
        "opt": Optimizer(np.float64(0.01), (0.9, 0.99)),
        "data": Path("a/b"),
        "weights": np.ones(2),
    }
    fit(tmp_path, Model(np.float64(10), sizes, act=torch.nn.GELU()))
    curves = read_curves(tmp_path, "val_loss")
    assert curves[0].params == {
        **{"level": 10, "metric": "val_loss", "crash_at": None, "sizes/width": 8},
        **{"sizes/drop": 0.5, "sizes/bias": True, "sizes/init": "zeros", "sizes/data": "a/b"},
        **{"sizes/opt/lr": 0.01, "sizes/opt/betas/0": 0.9, "sizes/opt/betas/1": 0.99},
    }
    assert curves.skipped[0].endswith("not plain data, under 'act', 'sizes/weights'")


def test_the_tensorboard_logger_gives_the_same_curves(logs, tmp_path):
    pytest.importorskip("tensorboard")
    model = Model(10.0)
    trainer = fit(tmp_path / "events", model, logger="TensorBoardLogger")
    trainer.validate(model, torch.utils.data.DataLoader([0]), verbose=False)
    (curve,), expected = read_curves(tmp_path / "events"), read_curves(logs, "val_loss")[0]
    assert (curve.steps.tolist(), curve.values.tolist()) == ([0, 1, 2], [8, 6, 4])
    assert (curve.name, curve.params) == ("search/version_0", expected.params)


def test_names_are_searches_unless_each_has_one_run(logs, tmp_path):
    run = logs / "search" / "version_0"
    shutil.copytree(run, logs / "other" / "version_0")
    assert refusal(logs, metric="val_loss").endswith("'other', 'search'.")
    assert len(read_curves(logs, "val_loss", study="search")) == 3
    for number in (10, 9):
        shutil.copytree(run, tmp_path / "each" / f"trial_{number}" / "version_0")
    names = [curve.name for curve in read_curves(tmp_path / "each", "val_loss")]
    assert names == ["trial_9/version_0", "trial_10/version_0"]
