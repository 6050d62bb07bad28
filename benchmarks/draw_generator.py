"""Draws real tables above synthetic tasks, to check the generator by eye.

python benchmarks/draw_generator.py docs/images/generator.png [TABLES...]
"""

import argparse
from itertools import count

import numpy as np
from matplotlib.figure import Figure

from lc_pruners.bench.tables import load_tables
from lc_pruners.curves import SIGNS
from lc_pruners.predictors.pretrained.training.generator import KINDS, Task

RUNS, COLUMNS = 60, 4


def draw(axes, curves, title):
    """All the curves as losses, with the three that end best in colour."""
    curves = sorted((c for c in curves if np.isfinite(c).all()), key=lambda c: c[-1])
    for rank, curve in enumerate(curves):
        axes.plot(curve, **({"zorder": 3} if rank < 3 else {"color": "0.6", "linewidth": 0.4}))
    low, high = min(map(min, curves)), np.quantile([curve[0] for curve in curves], 0.8)
    axes.set(ylim=(low - 0.05 * (high - low), high + 0.1 * (high - low)), yticks=[])
    axes.set_title(title, fontsize=9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("tables", nargs="*")
    args = parser.parse_args()

    tables, rng = load_tables(args.tables), np.random.default_rng(0)
    rows = -(-len(tables) // COLUMNS) + 2
    figure = Figure(figsize=(2.6 * COLUMNS, 2 * rows), layout="constrained")
    panels = iter(figure.subplots(rows, COLUMNS).flat)
    for table in tables:
        curves = [SIGNS[table.direction] * curve.values for curve in table.curves[:RUNS]]
        draw(next(panels), curves, f"real: {table.name}")
    tasks, kinds = map(Task, count()), list(KINDS)
    for i, axes in enumerate(panels):
        task = next(task for task in tasks if task.kind == kinds[i % len(kinds)])
        runs = task.run(task.place(rng.random((RUNS, task.n_params))), rng)
        curves = [losses[:n] for losses, n in zip(runs.losses, runs.lengths, strict=True)]
        draw(axes, curves, f"synthetic: {task.kind}")
    figure.savefig(args.picture, dpi=80)


if __name__ == "__main__":
    main()
