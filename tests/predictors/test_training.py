"""How the default predictor is made: the proxy tasks, the fitting and the command."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from lc_pruners.predictors.pretrained import network
from lc_pruners.predictors.pretrained.training import command as training
from lc_pruners.predictors.pretrained.training import fitting
from lc_pruners.predictors.pretrained.training.proxy_tasks import networks
from lc_pruners.predictors.pretrained.training.proxy_tasks.table import Table

UNSEEN = range(10**12, 10**12 + 40)


def member(weights, index):
    return {k: torch.as_tensor(v if v.ndim < 3 else v[index]) for k, v in weights.items()}


def batch_of(examples):
    data = {name: torch.from_numpy(values) for name, values in examples.items()}
    return fitting.take(data, torch.arange(len(data["own"])))


def test_stacked_numpy_networks_are_those_that_torch_runs_one_by_one():
    batch, weights = batch_of(training.make_shard(UNSEEN[:2])), network.load_weights()
    inputs = [batch[name] for name in ("own", "peers", "pairs", "absent")]
    for row in range(0, len(batch["own"]), 25):
        *curve, bases = (tensor[row : row + 1].numpy() for tensor in (*inputs, batch["bases"]))
        ours = network.ending(np, weights, network.encode(np, weights, *curve), bases, "last")
        for index in range(training.MEMBERS):
            w = member(weights, index)
            state = network.encode(torch, w, *inputs)
            theirs = network.ending(torch, w, state, batch["bases"], "last")
            for part, expected in zip(ours, theirs, strict=True):
                np.testing.assert_allclose(part[index], expected[row], atol=2e-3, rtol=1e-3)


@pytest.mark.slow
def test_fitting_is_seeded_and_learns():
    data = {k: torch.from_numpy(v) for k, v in training.make_shard(UNSEEN[:12]).items()}
    size = len(data["own"])

    def fitted(epochs):
        torch.manual_seed(0)
        orders = torch.stack([training.shuffled(size, epochs * size) for _ in range(2)])
        return fitting.fit(data, orders, fitting.initial_weights(data, 2), 5e-3)

    def loss(weights, index):
        batch = fitting.take(data, torch.arange(size))
        return fitting.losses(member(weights, index), batch)["ending"]

    brief, again, longer = map(fitted, (1, 1, 10))
    assert all((brief[name] == again[name]).all() for name in brief)
    assert loss(longer, 0) != loss(longer, 1)
    for index in range(2):
        assert loss(longer, index) < loss(brief, index)
        assert loss(network.load_weights(), index) < loss(brief, index)


def test_a_diet_draws_its_shares_from_each_source():
    rows = training.mixed([10, 1000, 50], [0.5, 0.0, 0.5], 200).numpy()
    assert np.bincount(rows).tolist() == [10] * 10 + [0] * 1000 + [2] * 50


@pytest.mark.slow
def test_the_command_writes_weights_like_those_shipped(tmp_path):
    command = [sys.executable, "-m", training.__package__, "--scale", "0.0005", "--seed", "3"]
    subprocess.run([*command, "--output", tmp_path / "new.npz"], check=True)
    with np.load(tmp_path / "new.npz") as new, np.load(network.WEIGHTS_FILE) as shipped:
        assert {k: new[k].shape for k in new} == {k: shipped[k].shape for k in shipped}
        assert all(np.isfinite(new[k]).all() for k in new if k != network.CARD)
        cards = [json.loads(str(file[network.CARD])) for file in (new, shipped)]
    assert (cards[0]["seed"], cards[0]["scale"]) == (3, 0.0005)
    for setting in "inputs", "sources", "stages":
        assert cards[0][setting] == cards[1][setting]


@pytest.mark.slow
def test_the_command_takes_its_released_flags(tmp_path):
    command = [sys.executable, "-m", training.__package__, "--tasks", "13", "--epochs", "0.5"]
    subprocess.run([*command, "--output", tmp_path / "new.npz"], check=True)
    with np.load(tmp_path / "new.npz") as new:
        card = json.loads(str(new[network.CARD]))
    assert (card["scale"], card["epochs"]) == (0.0005, 0.5)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "boosted"), [(2, False), (7, False), (14, True)])
def test_proxy_tasks_are_seeded_and_their_best_runs_learn(seed, boosted):
    table = Table.train(seed)
    assert table.boosted == boosted
    np.testing.assert_array_equal(table.curves, Table.train(seed).curves)
    assert np.isfinite(table.curves).all()
    assert table.curves[:, 0, -1].min() < 0.9 * np.median(table.curves[:, 0, 0])


@pytest.mark.slow
@pytest.mark.parametrize("normed", [False, True])
@pytest.mark.parametrize("skips", [False, True])
@pytest.mark.parametrize("regression", [False, True])
def test_proxy_networks_have_torchs_gradients(normed, skips, regression):
    rng, size, n = np.random.default_rng(0), networks.SIZE, 16
    recipe = networks.Recipe(
        0.1, True, 0.9, 0.9, 0.1, 0.0, 1.0, n, 3, 20, 0.0, normed, skips, 1.0, 0
    )
    weights = rng.normal(0, 0.3, (4, size + 1, size)).astype(np.float32)
    work, slopes = np.zeros((3, 5, size, n), np.float32), np.zeros_like(weights)
    work[0, 0], y = rng.normal(size=(size, n)), np.eye(3, dtype=np.float32)[rng.integers(3, size=n)]
    seen, masks = np.zeros((3, size, 2), np.float32), np.ones(2048, np.float32)
    networks._forward(recipe, weights, work, seen, masks)
    loss, _ = networks._miss(work[0, -1], y, np.arange(n), regression)
    networks._backward(recipe, weights, work, slopes)

    w, x = torch.tensor(weights, requires_grad=True), torch.tensor(work[0, 0]).T
    for layer in range(3):
        z = x @ w[layer, :size].T
        z = torch.nn.functional.batch_norm(z, None, None, training=True) if normed else z
        x = (z + w[layer, size]).relu() * (torch.arange(size) < 20) + (skips and layer > 0) * x
    out, y = (x @ w[3, :size].T + w[3, size])[:, :3], torch.tensor(y)
    expected = ((out - y) ** 2 / 2 if regression else -y * out.log_softmax(1)).sum() / n
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    np.testing.assert_allclose(slopes, w.grad, atol=1e-3)
