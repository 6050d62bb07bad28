"""Build the folder of public tables that the benchmarks replay.

    python benchmarks/public_tables.py tables/ [--exports exports/]

The boosting tables are trained here. No upstream format is parsed: export each other table as
FAMILY__NAME.csv, with the columns trial, step, value and params_*, and a row for every point that
the source recorded. This trims it and indexes it. See benchmarks/README.md.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_friedman1
from sklearn.model_selection import train_test_split


class Recipe(NamedTuple):
    name: str
    metric: str
    direction: str
    runs: int
    steps: int
    skip: int = 0  # Points recorded before training.
    whole: bool = False  # Leave out runs with fewer than `steps`.
    objective: str = "last"
    tpe: bool = False


MIN, MAX = "minimize", "maximize"
LOSS, ACCURACY, RETURN = "validation loss", "validation accuracy", "mean evaluation return"
PERPLEXITY = "dev perplexity"
RECIPES = [
    Recipe("taskset__imdb_patch128_LSTM128_avg_bs64", LOSS, MIN, 1000, 50, skip=1),
    Recipe("taskset__imdb_patch32_GRU128_bs128", LOSS, MIN, 1000, 50, skip=1, tpe=True),
    Recipe("taskset__imdb_patch32_IRNN64_relu_last_bs128", LOSS, MIN, 1000, 50, skip=1),
    Recipe("lcbench__blood_loss", "Train/val_cross_entropy", MIN, 1000, 50, skip=1, tpe=True),
    Recipe("lcbench__blood_bal_acc", "Train/val_balanced_accuracy", MAX, 1000, 50, skip=1),
    Recipe("arlbench__box2d_bipedal_walker_sac", RETURN, MAX, 256, 10),
    Recipe("arlbench__box2d_lunar_lander_dqn", RETURN, MAX, 256, 10),
    Recipe("arlbench__brax_ant_sac", RETURN, MAX, 256, 10, tpe=True),
    Recipe("arlbench__atari_double_dunk_dqn", RETURN, MAX, 256, 10),
    Recipe("baker__alexnet_imagenet", ACCURACY, MAX, 791, 500, skip=1, tpe=True),
    Recipe("baker__deep_resnets_cifar10", ACCURACY, MAX, 486, 50),
    Recipe("baker__metaqnn_svhn", ACCURACY, MAX, 1000, 20),
    Recipe("baker__lstm_ptb", "validation perplexity", MIN, 280, 60),
    Recipe("lemur__segmentation_coco_iou_UNet_2", "iou", MAX, 115, 50, whole=True),
    Recipe("lemur__segmentation_coco_iou_FCN8s", "iou", MAX, 127, 50, whole=True),
    Recipe("nmtlc__scratch_material_sw_en", PERPLEXITY, MIN, 819, 133, objective="best", tpe=True),
    Recipe("nmtlc__scratch_ted_ru_en", PERPLEXITY, MIN, 193, 165, objective="best"),
    Recipe("boosting__lightgbm_friedman", "validation squared error", MIN, 300, 200, tpe=True),
    Recipe(
        "boosting__lightgbm_digits_parity", "validation log loss", MIN, 300, 200, objective="best"
    ),
    Recipe("lrsched__llama124m_50k", LOSS, MIN, 41, 25),
]


def trim(path, recipe):
    """The exported runs, cut to the recipe's steps, which are numbered from 1."""
    # Parameters stay text, so that a blank in a column does not turn its integers into floats.
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    if missing := {"trial", "step", "value"} - set(table):
        raise SystemExit(f"{path} lacks the columns {sorted(missing)}.")
    table["step"] = table["step"].astype(float)
    if table.duplicated(["trial", "step"]).any():
        raise SystemExit(f"{path} repeats a step of a trial; export one metric and one seed.")
    table["step"] = table.groupby("trial")["step"].rank().astype(int) - recipe.skip
    table = table[table["step"].between(1, recipe.steps)]
    if recipe.whole:
        table = table[table.groupby("trial")["step"].transform("max") == recipe.steps]
    return table


def train(recipe, runs):
    """An unpruned random search with LightGBM."""
    if "friedman" in recipe.name:
        objective, (x, y) = "regression", make_friedman1(2000, noise=1.0, random_state=0)
    else:
        x, digit = load_digits(return_X_y=True)
        objective, y = "binary", digit % 2
    x, x_valid, y, y_valid = train_test_split(x, y, test_size=0.4, random_state=0)
    rng, tables = np.random.default_rng(0), []

    def log_uniform(low, high):
        return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.4g}")

    for trial in range(runs):
        params = {
            "learning_rate": log_uniform(0.005, 0.5),
            "num_leaves": int(log_uniform(2, 128)),
            "min_child_samples": int(log_uniform(2, 100)),
            "feature_fraction": round(rng.uniform(0.3, 1), 3),
            "lambda_l2": log_uniform(1e-4, 30),
        }
        fixed = {"objective": objective, "seed": trial, "num_threads": 1, "verbosity": -1}
        data, log = lightgbm.Dataset(x, y), {}
        lightgbm.train(
            params | fixed,
            data,
            recipe.steps,
            valid_sets=[data.create_valid(x_valid, y_valid)],
            callbacks=[lightgbm.record_evaluation(log)],
        )
        [values] = log["valid_0"].values()
        columns = {"trial": trial, "step": range(1, len(values) + 1), "value": values}
        tables.append(pd.DataFrame(columns | {f"params_{k}": v for k, v in params.items()}))
    return pd.concat(tables)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--exports", type=Path, help="a folder of FAMILY__NAME.csv files")
    parser.add_argument("--only", default="", help="only tables with this in their name")
    parser.add_argument("--runs", type=int, help="runs to train for each boosting table")
    args = parser.parse_args(argv)
    args.folder.mkdir(parents=True, exist_ok=True)
    index = []
    for recipe in RECIPES:
        family, file = recipe.name.partition("__")[0], f"{recipe.name}.csv.gz"
        if args.only in recipe.name:
            if family == "boosting":
                table = train(recipe, args.runs or recipe.runs)
            elif args.exports and (export := args.exports / f"{recipe.name}.csv").is_file():
                table = trim(export, recipe)
            else:
                print(f"{recipe.name}: no export")
                table = None
            if table is not None:
                gzip = {"method": "gzip", "mtime": 0}
                table.to_csv(args.folder / file, index=False, float_format="%.6g", compression=gzip)
                print(f"{recipe.name}: {table['trial'].nunique()} runs, {recipe.runs} expected")
        # Tables from an earlier call stay listed.
        if (args.folder / file).is_file():
            keys = ("metric", "direction", "objective", "tpe")
            index.append({"file": file, "family": family} | {k: getattr(recipe, k) for k in keys})
    (args.folder / "index.json").write_text(json.dumps(index, indent=1) + "\n")


if __name__ == "__main__":
    main()
