"""Synthetic tuning tasks: hyperparameters in, learning curves out.

A run has a speed and a floor, both functions of its hyperparameters. Its loss decays from a start
to that floor, with the habits of real training laid over it. Each task draws which habits it has,
so the constants below are the widths of a prior, not measurements.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from lc_pruners.predictors.pretrained.grid import Indices
from lc_pruners.predictors.pretrained.training.draws import Array, Batch, Draws
from lc_pruners.predictors.pretrained.training.late_gains import (
    annealed_loss,
    decaying_rate,
    late_gain,
)

KINDS = {
    "network": 0.33,
    "annealed": 0.15,
    "sparse": 0.12,
    "boosting": 0.12,
    "reward": 0.11,
    "textbook": 0.10,
    # Runs that share one shape and pace, but for some slow winners.
    "tidy": 0.07,
}


class Runs(NamedTuple):
    losses: Array  # (runs, reports). A run that stopped itself keeps its last value.
    lengths: Indices
    log_horizon: Array  # Where the number of epochs is itself tuned.

    def stopping_early(self, draw: Draws) -> Runs:
        """Each run ends once it has not improved for a while."""
        n_reports = self.losses.shape[1]
        patience = max(2, round(n_reports * draw.log(0.03, 0.25)))
        best = np.minimum.accumulate(self.losses, axis=1)
        stalled = best[:, patience:] >= best[:, :-patience]
        lengths = np.where(stalled.any(axis=1), stalled.argmax(axis=1) + patience + 1, n_reports)
        held = np.minimum(np.arange(n_reports), lengths[:, None] - 1)
        return Runs(np.take_along_axis(self.losses, held, axis=1), lengths, self.log_horizon)


class Task:
    """One tuning problem. The same `seed` gives the same one.

    Args:
        kind: One of `KINDS`, or "late" for a textbook task with large late gains. By default, the
            seed draws it.
    """

    def __init__(self, seed: int, kind: str | None = None) -> None:
        self._seed, self._late = seed, kind == "late"
        draw = Draws(np.random.default_rng([seed, 0]))
        drawn = str(draw.rng.choice(list(KINDS), p=list(KINDS.values())))
        self.kind = "textbook" if self._late else kind or drawn
        longest = {"reward": 30, "annealed": 100, "textbook": 100, "tidy": 100}.get(self.kind, 250)
        longest = 2000 if draw.chance(0.02) else longest
        self.n_reports = round(draw.log(5 if draw.chance(0.3) else 10, longest))
        if self.kind == "boosting":
            self.n_reports = round(draw.log(30, 400))
        few = draw.chance(0.5 if self.kind in ("annealed", "textbook", "tidy") else 0.1)
        self.n_params = int(draw.rng.integers(1, 5 if few else 13))
        self._stops_itself = self.n_reports >= 15 and draw.chance(0.16) and self.kind != "annealed"
        self.by_best = draw.chance(0.75 if self._stops_itself else 0.2)
        self._levels = np.where(draw.rng.random(self.n_params) < 0.25, draw.rng.integers(2, 6), 0)

    def place(self, points: Array) -> Array:
        """Move points of the unit cube to the values that discrete parameters can take."""
        levels = np.maximum(self._levels, 2)
        snapped = np.floor(points.clip(0, 0.999) * levels) / (levels - 1)
        return np.where(self._levels > 0, snapped, points.clip(0, 1))

    def run(self, points: Array, rng: np.random.Generator) -> Runs:
        """Train at each point. `rng` is the runs' own luck."""
        draw = Draws(np.random.default_rng([self._seed, 1]))
        maker = _Maker(self.kind.replace("tidy", "textbook"), self.n_reports, points, draw, rng)
        makers = {"tidy": maker.tidy_losses, "annealed": maker.annealed_losses}
        losses = makers[self.kind]() if self.kind in makers else maker.losses(self._late)
        runs = Runs(losses, np.full(len(points), self.n_reports), maker.log_horizon[:, 0])
        return runs.stopping_early(draw) if self._stops_itself else runs


class _Maker(Batch):
    """Builds the curves of one batch of runs."""

    def losses(self, late: bool = False) -> Array:
        draw, kind = self.draw, self.kind
        time, heat = self._schedule()
        work = self._work(time)
        floor = self._floor()
        start = 1 + self._start(floor)
        if draw.chance(0.7 if kind == "textbook" else 0.1):
            # A rare run is unlike all the others: slow, and better in the end.
            rare = self.luck() < (0.07 if kind == "textbook" else 0.015)
            work = np.where(rare, work * 0.12 ** self.luck(), work)
            floor = np.where(rare, -draw.log(0.03, 0.4) * np.exp(self.luck()), floor)
        remaining = self._decay(work)
        level = floor + (start - floor) * remaining
        if draw.chance({"sparse": 0.45, "network": 0.1}.get(kind, 0)):
            # Every run first falls to the level of a constant guess, and only some get past it.
            first = 1 / (1 + work * draw.log(5, 300) * np.exp(draw.even(0, 1) * self.effect()))
            level = floor + (1 - floor) * remaining + np.abs(start - 1) * first
        if draw.chance(0 if kind == "textbook" else 0.12):
            # Now and then a run finds something that the others miss.
            found = (self.luck() < draw.log(0.05, 0.4)) * expit(40 * (self.t - self.luck()))
            level = level - found * self.floor_size * draw.log(0.1, 1) * self.luck()
        # A high learning rate holds the loss above its floor until the schedule lowers it.
        if kind in ("network", "sparse") and draw.chance(0.65):
            excess = draw.log(0.01, 0.3) * np.exp(
                draw.even(0, 0.9) * self.rate + 0.25 * self.effect()
            )
            level = level + np.minimum(excess, 0.7) * heat * (1 - remaining)
        if draw.chance({"boosting": 0.7, "reward": 0.1, "textbook": 0.25}.get(kind, 0.45)):
            level = level + self._overfit(work, time)
        if late or draw.chance({"network": 0.07, "textbook": 0.3}.get(kind, 0)):
            level = level + late_gain(self, self.floor_size * (draw.log(1, 4) if late else 1))
        if kind == "reward" and draw.chance(0.6):
            level = self._take_off(level, start)
        level = self._fail(level, start)
        return self._measure(level + self._noise(level, heat))

    def annealed_losses(self) -> Array:
        level, heat = annealed_loss(self)
        if self.draw.chance(0.4):
            level = self._fail(level, 1.0)
        noise = self._noise(level, heat) * self.draw.log(0.01, 1)
        return self._measure(level + noise)

    def tidy_losses(self) -> Array:
        """A study that has shown one pace has shown nothing about what a slower one may reach.

        So slow winners are rare in the first half of the runs, and common in the second.
        """
        draw = self.draw
        floor = draw.log(0.1, 1) * expit(1.7 * self.effect())
        work = draw.log(2, 25) * np.exp(draw.log(0.005, 0.25) * self.rate) * self.t
        start = 1 + draw.chance(0.4) * floor
        late = np.arange(len(floor))[:, None] >= len(floor) / 2
        slow = self.luck() < np.where(late, 0.25, 0.02)
        work = np.where(slow, work * 0.85 * 0.12 ** self.luck(), work)
        floor = np.where(slow, -draw.log(0.05, 0.4) * np.exp(self.luck()), floor)
        remaining = np.exp(-work) if draw.chance(0.7) else (1 + work) ** -draw.log(0.5, 2)
        level = floor + (start - floor) * remaining
        return np.asarray(level + self._noise(level, self.t), dtype=float)

    def _schedule(self) -> tuple[Array, Array]:
        """The training done by each report, from 0 to about 1, and the learning rate there."""
        draw, t = self.draw, self.t
        heat = np.ones_like(t)
        choice = draw.rng.random() if self.kind in ("network", "sparse") else 1.0
        if choice < 0.2:
            when = draw.even(0.2, 0.8) * (
                np.exp(0.3 * self.effect().round()) if draw.chance(0.3) else 1
            )
            drops = (t > when) * 1.0 + (t > when * draw.even(1.2, 2.5))
            settle = 1 - draw.even(0, 0.7)
            heat = lfilter([settle], [1, settle - 1], draw.log(0.05, 0.5) ** drops - 1) + 1
        elif choice < 0.45:
            heat = decaying_rate(self)
        elif choice < 0.52:
            heat = np.exp(-t * draw.log(0.3, 4) * np.exp(draw.even(0, 1.3) * self.effect()))
        time = np.cumsum(0.15 + 0.85 * heat, axis=-1) / len(t)
        if draw.chance(0.02):
            folds = int(draw.rng.integers(2, 6))
            time = (t * folds - 1e-4) % 1
        elif draw.chance(0.06):
            time = np.maximum(time - draw.even(0.05, 0.4) * time[..., -1:], 0) + 1e-6
        elif draw.chance(0.12):
            time = time**2 / (time + draw.even(0.03, 0.3))
        elif draw.chance(0.06):
            # The first report comes before any training.
            time = time - time[..., :1] + 1e-6
        return time.astype(np.float32), heat.astype(np.float32)

    def _work(self, time: Array) -> Array:
        """Time in units of each run's own time constant."""
        draw = self.draw
        typical, spread = {
            "network": ((2, 150), (0.1, 1.8)),
            "sparse": ((0.02, 3), (1.2, 3.5)),
            "boosting": ((2, 70), (0.6, 1.7)),
            "reward": ((0.2, 5), (0.3, 1.5)),
            "textbook": ((1.5, 20), (0.02, 1.0)),
        }[self.kind]
        self.typical = draw.log(*typical)
        # More epochs are more training, unless the schedule stretches to match.
        speed = draw.log(*spread) * self.rate + draw.chance(0.5) * self.log_horizon
        if self.kind in ("network", "sparse", "reward") and draw.chance(0.3):
            # The learning rate sets the pace of the start, but other things set what follows.
            time = time ** np.exp(draw.even(0.05, 0.35) * self.effect().clip(-2.5, 2.5))
        if self.kind in ("network", "sparse") and draw.chance(0.5):
            # Past some learning rate, training gets no faster.
            cap = draw.even(0, 2) + np.log(max(1, 15 / self.typical))
            speed = -np.logaddexp(-speed, -cap - 0.4 * self.effect())
        work = self.typical * np.exp(speed) * time
        if self.kind in ("network", "sparse") and draw.chance(0.07):
            # A plateau before the take-off, which slower runs leave later.
            delay = (
                self.typical * draw.even(0.05, 0.4) * np.exp(draw.log(0.05, 0.5) * self.effect())
            )
            work = np.logaddexp(0, 8 * (work / delay - 1)) * delay / 8
        return work

    def _floor(self) -> Array:
        draw, kind = self.draw, self.kind
        own = self.effect()
        if kind == "textbook":
            tilt = draw.even(-1, 1) * draw.chance(0.6) * draw.log(0.3, 5)
            mixed = (own + tilt * self.rate) / np.hypot(1, tilt)
            form = [expit(1.7 * mixed), mixed**2 / 2, np.exp(mixed) / 3][draw.rng.integers(3)]
            self.floor_size = (size := draw.log(0.05, 2)) / 3
            return size * form
        tilt = draw.even(0, 1) if kind == "boosting" else draw.even(-0.9, 0.5)
        too_fast = (
            draw.chance(0.6) * draw.even(0, 2) * np.maximum(self.rate - draw.even(-0.5, 1.5), 0)
        )
        badness = own + tilt * self.rate + too_fast**1.5
        size = draw.log(0.003, 0.12) if kind == "boosting" else draw.log(0.008, 0.7)
        self.floor_size, skew = size, draw.log(0.25, 1.6)
        floor = size * np.exp(np.minimum(skew * badness, 8))
        return floor / (1 + floor / draw.even(0.8, 1.5))

    def _start(self, floor: Array) -> Array | float:
        draw = self.draw
        if self.kind == "textbook" and draw.chance(0.7):
            return floor + draw.chance(0.3) * draw.log(0.02, 0.4) * np.tanh(self.effect())
        if self.kind == "boosting" or draw.chance(0.5):
            return 0.0
        return draw.log(0.005, 0.3) * (np.exp(draw.log(0.3, 2) * self.effect()) - 1).clip(-2, 100)

    def _decay(self, work: Array) -> Array:
        """The share of the way that is left: a fast phase, and perhaps a slow one."""
        draw, kind = self.draw, self.kind
        vary = 0.0 if kind == "textbook" else draw.log(0.02, 0.3)
        steep = {"boosting": 0.0, "reward": 0.7, "sparse": 0.5}.get(kind, 0.25)
        power = draw.even(1.2, 3.5) if draw.chance(steep) else draw.even(0.7, 1.1)
        bent = np.minimum(work ** (power * np.exp(vary * self.effect().clip(-3, 3))), 1e6)
        if draw.chance(0.8 if kind == "boosting" else 0.35):
            fast = np.exp(-np.minimum(bent, 50))
        else:
            fast = (1 + bent) ** -(draw.log(0.4, 2) / max(1, power / 1.5))
        if kind == "textbook" or draw.chance(0.3):
            return fast
        share = np.minimum(draw.log(0.03, 0.6) * np.exp(2 * vary * self.effect()), 0.9)
        slow = work / (draw.log(2, 30) * np.exp(3 * vary * self.effect()))
        return (1 - share) * fast + share * (1 + slow) ** -draw.log(0.4, 1.5)

    def _overfit(self, work: Array, time: Array) -> Array:
        draw = self.draw
        onset = (
            max(self.typical, 3) * draw.log(0.15, 3) * np.exp(draw.even(0.1, 0.8) * self.effect())
        )
        size = draw.log(0.005, 0.4) * np.exp(draw.even(0.2, 1.2) * self.effect())
        if self.kind == "textbook":
            return 5 * size * np.maximum(time - draw.even(0.2, 0.7), 0) ** draw.even(1, 2)
        return size * np.log1p((work / onset) ** 2) / 2

    def _take_off(self, level: Array, start: Array | float) -> Array:
        """An agent learns nothing until it stumbles on the reward, and may lose it again."""
        draw = self.draw
        wait = draw.log(0.15, 1.5) * np.exp(draw.even(0.2, 0.8) * (self.effect() - self.rate))
        found = expit((self.t + wait * np.log(1e-6 + self.luck())) * draw.log(8, 40))
        lapses = self.rng.random(self.shape, dtype=np.float32) ** draw.log(3, 60)
        learned = np.maximum(start - level, draw.even(0, 0.8) * (start - level[:, -1:]))
        return start - learned * found * (1 - lapses)

    def _fail(self, level: Array, start: Array | float) -> Array:
        """Some runs never learn; some break part of the way through."""
        draw, kind = self.draw, self.kind
        if kind in ("boosting", "textbook"):
            return level
        cause = self.rate * draw.even(-0.5, 1.5) + self.effect()
        if draw.chance(0.4 if kind == "network" else 0.7):
            dead = cause > (draw.even(0.3, 2.5) if kind == "network" else draw.even(-1, 1.5))
            stuck = 1 + draw.chance(0.5) * draw.even(-0.3, 0.2) + draw.log(1e-4, 0.1) * self.luck()
            level = np.where(dead, stuck + (start - stuck) * np.exp(-30 * self.t), level)
        if draw.chance(0.35):
            breaks = self.luck() < draw.log(0.02, 0.3) * 2 * expit(2 * cause)
            since = np.maximum(self.t - self.luck() ** 2, 0) * draw.log(3, 100)
            wreck = np.exp(draw.chance(0.5) * 6 * self.luck() ** 2)
            level = level + breaks * np.minimum(since, 1) * np.maximum(wreck - level, 0)
        return level

    def _noise(self, level: Array, heat: Array) -> Array:
        draw, kind, rng = self.draw, self.kind, self.rng
        low, high = {
            "boosting": (1e-4, 3e-3),
            "reward": (0.015, 0.2),
            "textbook": (2e-4, 0.04),
        }.get(kind, (0.001, 0.05))
        size: Array | float = draw.log(low, high)
        if kind == "textbook":
            size = size * draw.chance(0.75)
        else:
            size = size * np.exp(
                draw.even(0, 0.7) * self.rate + draw.even(0.1, 0.5) * self.effect()
            )
            size = size * (0.1 + heat) ** draw.even(0.2, 1)
            height = np.clip(level, 0, 2)
            forms: list[Callable[[], Array]] = [
                lambda: draw.log(0.05, 1) + height,
                lambda: draw.log(0.01, 0.5) + 3 * np.abs(height * (1 - height)),
                lambda: draw.log(0.02, 0.5) + np.abs(1 - height),
            ]
            size = size * forms[draw.rng.integers(3)]()
        shocks = rng.standard_normal(self.shape, dtype=np.float32)
        if kind != "textbook" and draw.chance(0.5):
            # Bad reports stray further than good ones.
            skew = draw.even(0.1, 0.9)
            shocks = np.expm1(skew * shocks) / skew
        if draw.chance(0.4 if kind == "annealed" else 0.12):
            # Runs that see their data in one order share their luck.
            shocks = draw.log(0.1, 1) * shocks + draw.normal(self.shape[1]).astype(np.float32)
        noise = shocks * (0.3 if kind == "boosting" else 1)
        if kind != "textbook" and draw.chance(0.8 if kind in ("boosting", "reward") else 0.55):
            memory = float(np.exp(-1 / (self.shape[1] * draw.log(0.03, 1))))
            steps = rng.standard_normal(self.shape, dtype=np.float32)
            wander = lfilter([np.sqrt(1 - memory**2)], [1, -memory], steps)
            noise = noise + draw.log(0.3, 3 if kind != "reward" else 1.5) * wander
        noise = size * noise
        if draw.chance({"boosting": 0, "annealed": 0.15}.get(kind, 0.4)):
            odds = draw.log(0.02, 1.5) / self.shape[1]
            spikes = rng.random(self.shape, dtype=np.float32) < odds
            noise = noise + spikes * draw.log(0.1, 3) * np.exp(4 * self.luck() - 2)
        return noise

    def _measure(self, losses: Array) -> Array:
        """The metric: a loss as it is, a perplexity, or an error rate with its bounds and ties."""
        draw = self.draw
        choice = draw.rng.random()
        if self.kind == "textbook":
            losses = np.maximum(losses, draw.even(0, 0.2)) if choice < 0.06 else losses
        elif choice < 0.22 and self.kind != "reward":
            losses = np.exp(np.minimum(draw.even(1, 5) * losses, 30))
        elif choice < 0.58:
            losses = np.minimum(losses, 1 + 0.1 * np.log1p(np.maximum(losses - 1, 0)))
            if draw.chance(0.3):
                losses = np.maximum(losses, 0)
            if draw.chance(0.5):
                tick = draw.log(0.001, 0.03)
                losses = np.round(losses / tick) * tick
        return np.asarray(losses, dtype=float)
