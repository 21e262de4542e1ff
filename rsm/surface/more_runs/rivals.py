"""The settings that may yet prove best, and the runs that would tell.

Plausible surfaces are drawn from the fits, and each has its own best setting: a rival. What the
rivals gain over the present choice is the regret to expect. New runs are chosen to shrink the
variance of those gains, as an optimal design shrinks that of its contrasts.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from rsm.core.arrays import Floats, Ints, Seed, as_generator
from rsm.core.regions.climbing import scattered
from rsm.core.regions.region import Region
from rsm.fitting.prediction.surface import Surface
from rsm.surface.optimum import Optimum
from rsm.surface.search.desirability import Objective, lone_goal

USUAL_RUNS = 7
"""The size of a round: enough for the slopes in four factors, and few enough to learn between."""

_NEAR, _FAR, _HOPEFUL, _OTHERS, _DRAWS = 700, 200, 200, 150, 300  # points, and surfaces
_SHORTEST, _LONGEST = 0.04, 0.6  # steps from the best, as shares of a range
_MISS = 5.0  # what missing a limit costs, against a gain of the same size
_SHIFT = 2.0  # the variance allowed for the new block's shift, in those of a run
_FINEST = 0.05  # of the merit's spread: the noise that an exact simulator is taken to have
_HARD_SETTINGS, _STEPS_IN_RANGE = 12, 100


class _Doubt(NamedTuple):
    """Of one response: covariances of new runs with each other, and with each rival's gain."""

    runs: Floats
    noise: Floats
    gains: Floats


class Rivals:
    """What is still to be gained at an optimum, and how.

    The factors named in `hard` are hard to change, so that runs share their settings.

    Attributes
    ----------
    regret : float
        How far the best settings are expected to fall short, in standard deviations of a run.
    hope : float
        The chance that some setting meets every limit.
    """

    def __init__(
        self,
        optimum: Optimum,
        rng: Seed = None,
        region: Region | None = None,
        hard: Sequence[str] = (),
    ) -> None:
        rng, self.space = as_generator(rng), optimum.space
        self.region = region or optimum.region.without_edges()
        self._hard = np.isin(optimum.factors.names, hard)
        pool = self._pool(optimum.coded, rng)
        lone = lone_goal(optimum.goals) is not None
        self._objective = Objective(
            self.space, optimum.goals if lone else optimum.scored_goals, pool[-_FAR:]
        )
        self._room = np.zeros(len(optimum.goals))  # that a run needs, inside each limit
        for surface, columns, own in self._responses(pool[:1]):
            self._room[columns] = special.ndtri(optimum.level or 0.5) * np.sqrt(
                _noise(surface, own)
            )
        self.points = self._shortlist(pool, rng)
        fitted = self.space.smooth(self.points)
        drawn, covariances = np.tile(fitted, (_DRAWS, 1, 1)), []
        for surface, columns, own in self._responses(self.points):
            covariances.append(found := surface.covariance(own))
            drawn[..., columns] += _errors(found, rng)[..., None]
        worth = self._worth(drawn)
        rivals = worth.argmax(axis=1)
        self.hope = float(np.mean(self._merits(drawn)[1].min(axis=2, initial=0).max(axis=1) >= 0))
        self._doubts, self._variance, scatter = [], 0.0, 0.0
        pairs = np.column_stack([rivals, np.zeros_like(rivals)])
        at_pairs = drawn[np.arange(_DRAWS)[:, None], pairs]
        for (surface, columns, own), covariance in zip(
            self._responses(self.points), covariances, strict=True
        ):
            noise = _noise(surface, own)
            step = np.isin(range(fitted.shape[1]), columns) * np.sqrt(noise[0])
            now, *moved = self._merits(fitted[0] + [[0], [1], [-1]] * step)[0]
            scatter += np.abs(np.array(moved) - now).mean() ** 2
            up, down = (self._worth(at_pairs + sign * step) for sign in (1, -1))
            slopes = (up - down) / (2 * step.max()) * [1, -1]
            gains = np.einsum("sp,spn->sn", slopes, covariance[pairs])
            self._variance += float((slopes * np.take_along_axis(gains, pairs, 1)).sum())
            # Where no rival is left, runs at the best settings sharpen what is predicted there.
            gains = np.vstack([gains, covariance[0] / self._objective.limits.spreads[columns[0]]])
            self._doubts.append(_Doubt(covariance, noise, gains))
        shortfall = worth.max(axis=1).mean() - worth.mean(axis=0).max()
        self._unit = max(float(np.sqrt(scatter)), _FINEST)
        self.regret = float(shortfall / self._unit)
        # The best settings keep a further margin to each limit, for what is not known.
        caution = (worth.mean(axis=0).max() - worth[:, 0].mean()) / self._unit
        self._caution = float(caution) if self._objective.limits.count else 0.0

    def _responses(self, coded: Floats) -> list[tuple[Surface, list[int], Floats]]:
        fitted = self.space.fitted.items()
        return [(each, at, self.space.own(at[0], coded)) for each, at in fitted if each.df]

    def _pool(self, best: Floats, rng: np.random.Generator) -> Floats:
        """The best settings, others at every distance from them, and some from all over."""
        region = self.region
        far = rng.permutation(scattered(region, rng))
        steps = np.exp(rng.uniform(np.log(_SHORTEST), np.log(_LONGEST), (_NEAR, 1)))
        others = far[rng.integers(len(far), size=_NEAR)]
        moves = steps * (others - rng.permutation(others))
        # A factor that seems idle, or has only levels, is tried anywhere.
        anywhere = self.space.idle | region.factors.finite & (rng.random(moves.shape) < steps)
        moved = np.where(region.factors.finite, best, best + moves)
        near = np.where(anywhere, others, np.clip(moved, region.low, region.high))
        between = np.where(region.factors.finite, best, best + steps * (others - best))
        near = np.where(region.contains(near)[:, None], near, between)
        pool = np.vstack([best, near, far[:_FAR]])
        if self._hard.any():
            few = np.vstack([best, pool[rng.integers(len(pool), size=_HARD_SETTINGS)]])
            settings = few[:, self._hard]
            gaps = np.square(pool[:, None, self._hard] - settings).sum(axis=2)
            pool[:, self._hard] = settings[gaps.argmin(axis=1)]
        pool = region.factors.dial(pool)
        return np.vstack([best, pool[1:][region.contains(pool[1:])]])

    def _shortlist(self, pool: Floats, rng: np.random.Generator) -> Floats:
        """The best settings, many that might gain on them, and others at which to make runs."""
        fitted = self.space.smooth(pool)
        drawn = np.tile(fitted, (32, 1, 1))
        for surface, columns, own in self._responses(pool):
            variance = surface.variance(own)
            apart = variance + variance[0] - 2 * surface.covariance(own, own[:1])[:, 0]
            errors = rng.normal(size=(len(drawn), 1)) * np.sqrt(np.maximum(apart, 0))
            drawn[..., columns] += 1.5 * errors[..., None]
        promise = np.maximum(self._worth(drawn) - self._worth(fitted[0]), 0).mean(axis=0)
        order = np.argsort(rng.exponential(size=len(pool)) / (promise + 1e-12))
        rows = [0, *order[:_HOPEFUL], *rng.permutation(order[_HOPEFUL:])[:_OTHERS]]
        return pool[rows][np.sort(np.unique(pool[rows], axis=0, return_index=True)[1])]

    def _merits(self, smooth: Floats) -> tuple[Floats, Floats]:
        """How well (..., m) responses meet the goals, and their margins to each limit."""
        merits, margins = self._objective.merits(smooth.reshape(-1, smooth.shape[-1]))
        return merits.reshape(smooth.shape[:-1]), margins.reshape(*smooth.shape[:-1], -1)

    def _worth(self, smooth: Floats) -> Floats:
        merits, margins = self._merits(smooth)
        if margins.size:
            margins = np.minimum(*(self._merits(smooth + s * self._room)[1] for s in (1, -1)))
        return merits - _MISS * np.clip(-margins, 0, 10).sum(axis=-1)

    def runs(self, count: int, new_block: bool = True, plots: int | None = None) -> Floats:
        """The coded runs that best tell the rivals apart, in at most so many whole `plots`."""
        coded = self.points[self._chosen(count, new_block, plots)]
        rounded = with_few_digits(self.region, coded)
        return np.where(self.region.contains(rounded)[:, None], rounded, coded)

    def lead_over(self, coded: Floats) -> float:
        """By how much the best settings are expected to beat others, in the units of `regret`."""
        # Settings that keep a margin to a limit are beaten only by giving that up.
        best = self.points[: 1 if self._objective.limits.count else None]
        worth = self._worth(self.space.smooth(np.vstack([coded, best])))
        return float(worth.max() - worth[0]) / self._unit

    def gain(self, count: int) -> float:
        """The part of the `regret` that so many runs are expected to remove.

        Near a smooth peak, regret falls in step with the variance. A margin to a limit narrows
        with the standard error.
        """
        chosen = self._chosen(count, True, None, passes=1)
        told = sum(self._told(chosen[:i], True)[row] for i, row in enumerate(chosen))
        share = min(float(told) / (self._variance + 1e-300), 1)
        return self.regret * share + self._caution * (1 - math.sqrt(1 - share))

    def _chosen(self, count: int, new_block: bool, plots: int | None, passes: int = 2) -> Ints:
        """Add the most telling run until there are enough; then exchange each for a better."""
        chosen: list[int] = []
        plot = np.unique(self.points[:, self._hard], axis=0, return_inverse=True)[1]
        for _ in range(passes * count):
            chosen = chosen[len(chosen) == count :]
            told = self._told(chosen, new_block)
            if len(set(plot[chosen])) >= (plots or max(2, count // 2)):
                told = np.where(np.isin(plot, plot[chosen]), told, -1)
            chosen.append(int(told.argmax()))
        return np.array(chosen)

    def _told(self, chosen: Sequence[int] | Ints, new_block: bool) -> Floats:
        """By how much each further run would cut the variance of the rivals' gains."""
        told, rows = np.zeros(len(self.points)), list(chosen)
        for runs, noise, gains in self._doubts:
            shift = _SHIFT * new_block * noise[0]
            shared = runs[rows] + shift
            weights = np.linalg.solve(shared[:, rows] + np.diag(noise[rows]), shared)
            left = np.maximum(runs.diagonal() + shift - (shared * weights).sum(axis=0), 0)
            told += np.square(gains - gains[:, rows] @ weights).sum(axis=0) / (left + noise)
        return told


def with_few_digits(region: Region, coded: Floats) -> Floats:
    """Settings that have no dial steps, with no more digits than matter. A blend keeps its sum."""
    found, blend = coded.copy(), region.factors.mixture
    for j in np.flatnonzero(region.free & ~region.stepped).tolist():
        factor = region.factors[j]
        span = np.ptp(factor.decode(np.array([region.low[j], region.high[j]])))
        digits = int(np.ceil(np.log10(_STEPS_IN_RANGE / span)))
        found[:, j] = factor.encode(factor.decode(coded[:, j]).round(digits))
    found[np.arange(len(found)), (found * blend).argmax(axis=1)] += (coded - found) @ blend
    return found


def _errors(covariance: Floats, rng: np.random.Generator) -> Floats:
    """Draws with this covariance, in opposite pairs. It may be singular."""
    from scipy.linalg import lapack

    lower, order, rank, _ = lapack.dpstrf(covariance, lower=True)
    half = rng.standard_normal((_DRAWS // 2, rank)) @ np.tril(lower)[order.argsort(), :rank].T
    return np.vstack([half, -half])


def _noise(surface: Surface, coded: Floats) -> Floats:
    """The variance of a run; where a fit has none, that of its means at the runs."""
    noise = surface.run_variance(coded)
    if not np.isfinite(noise).all():
        noise = np.full(len(coded), surface.variance(surface.observations.coded).max())
    return noise + 1e-8 * surface.mean(surface.observations.coded).var() + 1e-100
