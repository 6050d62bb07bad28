"""The pictures that `bench` draws."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from lc_pruners.analysis.page import WIDE
from lc_pruners.analysis.replay.pruners import PEERS
from lc_pruners.bench.compare import Score
from lc_pruners.plot import BLUE, GREY, INK, finish, plain_log_ticks

OUR_COLOURS = [BLUE, "#009E73", "#56B4E9", "#332288", "#44AA99", "#117733"]
PEER_COLOURS = ["#E69F00", "#D55E00", "#CC79A7", "#882255", "#999933", "#8C564B", "#EE6677"]


def result_against_steps(scores: Mapping[str, Score]) -> Figure:
    """How each pruner's best trial improves as its search spends steps."""
    figure = Figure(figsize=WIDE, layout="constrained")
    ax = figure.subplots()
    ours, peers = cycle(OUR_COLOURS), dict(zip(PEERS, cycle(PEER_COLOURS)))
    for name, score in scores.items():
        if name in peers:
            colour, width, dashes = peers[name], 1.2, "-"
        elif name in ("none", "foresight"):
            colour, width, dashes = (INK, 1.2, "--") if name == "none" else (GREY, 1.2, ":")
        else:
            colour, width, dashes = next(ours), 2.4, "-"
        shares, log_ranks = score.trajectory
        label = "no pruning" if name == "none" else name
        ax.plot(shares, np.exp(log_ranks), dashes + "o", c=colour, lw=width, label=label)
        ax.lines[-1].set(markevery=[-1], markersize=5, zorder=2 + width)
    ax.set(xscale="log", yscale="log")
    plain_log_ticks(ax.xaxis)
    plain_log_ticks(ax.yaxis)
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.grid(color="#ececec")
    finish(ax, "steps spent, as a share of the unpruned search", "rank of the best run found")
    ax.set_title("Lower and further left is better; a dot ends each search", loc="left", size=10)
    return figure
