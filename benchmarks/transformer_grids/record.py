"""Train every point of the grids that the package ships, on the files that prepare.py wrote.

    python benchmarks/transformer_grids/record.py data/*.npz --out grids
    python benchmarks/transformer_grids/record.py data/pretrain__python.npz --sample 64

A grid takes one to three minutes on an H100, and needs only torch and NumPy. All its points share
their first weights and their batches, as the trials of a search with a fixed seed do. Each grid is
compared with the bundled one. They are not equal to the digit: that depends on the GPU, on the
version of Python whose source is one text, and on which examples were drawn from the others.
"""

import argparse
import itertools
import json
import math
import time
from pathlib import Path

import numpy as np
import torch
from families import FAMILIES
from layers import DEVICE, DTYPE, adamw

BUNDLED = Path(__file__).parents[2] / "lc_pruners" / "bench" / "bundled" / "transformers"
# For a family whose grid does not vary them.
USUAL_PARAMS = {"log10_one_minus_beta2": -3, "log2_weight_decay": -7}


def load_family(file):
    """A file is named after its family and its task."""
    name, task = file.stem.split("__")
    with np.load(file) as arrays:
        data = {key: torch.as_tensor(array).to(DEVICE) for key, array in arrays.items()}
    return FAMILIES[name](task, data)


def params_of(family, points):
    columns = dict(zip(family.grid, points.T, strict=True))
    for name, value in USUAL_PARAMS.items():
        columns.setdefault(name, [value] * len(points))
    return {
        name: torch.tensor(list(column), dtype=torch.float32, device=DEVICE)
        for name, column in columns.items()
    }


def matrices_of(family, weights):
    parts = weights.split([math.prod(shape) for shape in family.shapes], 1)
    return [part.view(-1, *shape) for part, shape in zip(parts, family.shapes, strict=True)]


def learning_rates(family, params, step):
    # With no warm-up this divides by zero, and the clamp makes that 1.
    warmed_up = (step / family.steps / params["warmup"]).clamp(max=1)
    return 2 ** params["log2_lr"] * family.schedule(params, (step - 1) / family.steps) * warmed_up


@torch.no_grad()
def validate(family, params, weights):
    matrices = matrices_of(family, weights)
    results = [family.forward(matrices, params, batch, False) for batch in family.validation]
    return torch.stack([torch.stack(result) for result in results]).mean(0)


def train(family, points):
    """The validation loss and the error, each by point and report."""
    params = params_of(family, points)
    torch.manual_seed(0)
    draws = torch.randn(sum(math.prod(shape) for shape in family.shapes), device=DEVICE)
    weights, scales = family.first_weights(params, draws), family.rate_scales(params)
    means, squares = torch.zeros_like(weights), torch.zeros_like(weights)
    beta2 = 1 - 10 ** params["log10_one_minus_beta2"][:, None]
    decay = 2 ** params["log2_weight_decay"][:, None]

    working, reports = weights.to(DTYPE), []
    for step, batch in enumerate(family.batches()[: family.steps], start=1):
        leaf = working.detach().requires_grad_()
        losses, _ = family.forward(matrices_of(family, leaf), params, batch, True)
        [gradients] = torch.autograd.grad(losses.sum(), leaf)
        rates = learning_rates(family, params, step)[:, None]
        # As a tensor, or the update would be compiled again for each step.
        steps = torch.full_like(rates, step)
        working = adamw(weights, means, squares, gradients, steps, rates, scales, beta2, decay)
        if step % (family.steps // family.reports) == 0:
            reports.append(validate(family, params, working))
    return torch.stack(reports, -1).cpu().numpy()


def record(family, rows):
    """The loss and the error at these places among the grid's points."""
    points = np.array(list(itertools.product(*family.grid.values())))[rows]
    parts = []
    for start in range(0, len(points), family.side_by_side):
        parts.append(train(family, points[start : start + family.side_by_side]))
    loss, error = np.concatenate(parts, 1)
    return {"loss": loss, "error": error}


def comparison(endings, bundled):
    ranks = [values.argsort().argsort() for values in (endings, bundled)]
    return (
        f"best {np.nanmin(endings):.3f} (bundled {bundled.min():.3f}), "
        f"median {np.nanmedian(endings):.3f} (bundled {np.median(bundled):.3f}), "
        f"rank correlation {np.corrcoef(ranks)[0, 1]:.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+", type=Path, help="files that prepare.py wrote")
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--out", type=Path, help="a folder, which race and bench can then read")
    choice.add_argument("--sample", type=int, help="train so many random points, and keep nothing")
    args = parser.parse_args()

    entries = {entry["file"]: entry for entry in json.loads((BUNDLED / "index.json").read_text())}
    if args.out:
        args.out.mkdir(parents=True, exist_ok=True)
    for file in args.data:
        if file.name not in entries:
            parser.error(f"{file} is not among {', '.join(entries)}")
        if args.out and args.out.samefile(file.parent):
            parser.error("--out must not be the data's folder, as the files have the same names")

    for file in args.data:
        family, began = load_family(file), time.monotonic()
        rows = np.arange(math.prod(len(levels) for levels in family.grid.values()))
        if args.sample:
            rows = np.random.default_rng(0).permutation(rows)[: args.sample]
        curves = record(family, rows)
        if args.out:
            np.savez_compressed(args.out / file.name, grid=json.dumps(family.grid), **curves)
        metric = entries[file.name]["metric"]
        bundled = np.load(BUNDLED / file.name)[metric][rows, -1]
        took = f"{len(rows)} points in {time.monotonic() - began:.0f} s on {DEVICE}"
        print(f"{file.stem}, {took}: {comparison(curves[metric][:, -1], bundled)}", flush=True)

    if args.out:
        index = [entry for name, entry in entries.items() if (args.out / name).exists()]
        (args.out / "index.json").write_text(json.dumps(index, indent=1) + "\n")


if __name__ == "__main__":
    main()
