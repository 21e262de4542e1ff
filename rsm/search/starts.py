"""One start of the search: anneals from random designs or from a good one, then hops."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsm.core.arrays import Floats, Ints
from rsm.search import costs
from rsm.search.annealing.packing import PackedTables
from rsm.search.annealing.schedule import Annealer
from rsm.search.descent.polishing import Found, assess, by_loss, polish
from rsm.search.descent.rounds import Descent
from rsm.search.problem import SearchProblem
from rsm.search.running import Clock

# These steer the search, and change no score. `benchmarks/search` shows what a change does.
_HOPPING, _MUCH_HOPPING = 0.2, 0.5  # shares of the work
_HOP_HEAT, _MINIMAX_HOP_HEAT = 0.0006, 0.003  # the mean rise in loss that a hop may keep
_LEAST_LARGE_TERMS = 40
_COOL, _COLD = 0.8, 0.1
_REHEATS, _REHEATED, _REHEAT_SWEEPS = (0.9, 1.5), 0.6, 6  # warmths from and to; sweeps for each run
_ROUGH_POWERS = [8, 32, 128, 512]
_ROUGH_MINIMAX, _ROUGH = (70, 3e-5), (100, 1e-6)  # the steps and the tolerance of a polish
_SHAKES, _MINIMAX_SHAKES = [0.02, 0.1, 0.3], [0.1, 0.3, 0.5]  # in coded units
_MOST_RUNS_TO_SHAKE_HARD = 29
_NEARLY_SPENT = 0.9  # of the work for exploring, past which no further anneal begins
_FAILED_SCATTER = 0.25  # of the work left, charged where no design of full rank was drawn
_MINIMAX_ANNEAL = 0.25  # of the usual length, as G and E gain more from polishing
_MELTING_WORK, _WARM_WORK, _COLD_WORK = 0.15, 0.8, 0.2  # shares of an anneal's work
_WARM_TIME, _COLD_TIME = 0.6, 0.5  # shares of the time left, under a limit
_RUNS_PER_EXTRA = 8  # a resized design has up to one run too many, or too few, for so many
# The chances of a choice, each time that it comes up.
_REWEIGHING, _INWARD_HOP = 0.5, 0.25
_WHOLE_RUNS, _WHOLE_RUNS_IF_NARROW, _WHOLE_RUNS_WHEN_COLD = 0.05, 0.25, 0.5
# Reweighing for G and E: its rounds, how sharply it favors the largest variances, how much of the
# weights a round keeps, the least weight, and the sweeps and warmths of a round's anneal.
_REWEIGHINGS, _SHARPNESS, _KEPT_WEIGHT, _LEAST_WEIGHT = 20, 8, 0.7, 1e-3
_REWEIGHED_ANNEAL = 4, 0.5, 0.2

LONGEST_ANNEAL = 30
"""Sweeps for each run in the design. Past this, more anneals do better than longer ones."""


class _Tactics(NamedTuple):
    by_trace: float  # the chance to anneal by the criterion's own trace, and not the determinant
    resizing: float  # the chance that an anneal by the determinant is of another size
    thinning: float  # for A and I, the chance that it is a smaller one
    most_runs_to_resize: int
    shortest: float  # anneal, as a power of the longest
    warmths: tuple[float, float]


_USUAL = _Tactics(0.6, 0.5, 0.0, 64, 0.0, (1.4, 0.8))
# A large design's symmetry forms all at once, in a long anneal and a narrow band of warmths.
_LARGE = _Tactics(0.3, 0.6, 0.8, 128, 0.7, (1.3, 1.0))
_REHEATING = _Tactics(0.6, 0.6, 0.0, 128, 0.0, (0.0, 0.0))


def is_large(problem: SearchProblem) -> bool:
    """Whether reheating the best designs pays, and hops do not."""
    return len(problem.model) >= _LEAST_LARGE_TERMS and not problem.criterion.minimax


class Start:
    """Spends a given amount of work, and keeps the best designs that it finds.

    Given the `parent` that another start's `run` returned, it reheats that.
    """

    def __init__(
        self,
        problem: SearchProblem,
        spaces: list[PackedTables],
        work: float,
        rng: np.random.Generator,
        clock: Clock,
        parent: tuple[Found, Found] | None = None,
    ) -> None:
        self.problem, self.spaces, self.work = problem, spaces, work
        self.rng, self.clock, self.minimax = rng, clock, problem.criterion.minimax
        self.annealers: dict[tuple[int, bool, int], Annealer] = {}
        self.best, self.best_listed = parent or [Found(np.inf, np.empty(0))] * 2
        free = is_large(problem) and problem.layout.alike and not problem.narrowed.any()
        free &= len(problem.scale) <= _LARGE.most_runs_to_resize  # as far as it was tuned
        self.tactics = _REHEATING if self.best.loss < np.inf else _LARGE if free else _USUAL
        self.polishing = 0.0

    @property
    def spent(self) -> float:
        """The work done so far, in nominal nanoseconds."""
        return self.polishing + sum(annealer.spent for annealer in self.annealers.values())

    def run(self) -> tuple[Found, Found]:
        """The best design, and the best that keeps to the tables."""
        problem = self.problem
        hops = problem.smooth.any() and not is_large(problem)
        # Hops matter most where the tables' entries are far from the best settings.
        hopping = _MUCH_HOPPING if self.minimax or problem.narrowed.any() else _HOPPING
        exploring = self.work * (1 - hops * hopping)
        if not self.clock.up():
            self._try(exploring)
        while self.spent < exploring * _NEARLY_SPENT and not self.clock.up():
            self._try(exploring - self.spent)
        current = self.best
        while hops and current.loss < np.inf and self.spent < self.work and not self.clock.up():
            bar = current.loss + self.rng.exponential(
                _MINIMAX_HOP_HEAT if self.minimax else _HOP_HEAT
            )
            if (found := self._polish(self._relocated(current.coded), bar)).loss < bar:
                current = found
        return self.best, self.best_listed

    def _annealer(self, space: int, trace: bool, extra: int = 0) -> Annealer:
        if (key := (space, trace, extra)) not in self.annealers:
            problem = self.problem
            if extra:
                problem = replace(
                    problem, layout=problem.layout.resized(len(problem.scale) + extra)
                )
            probes, seed = problem.even_probes if trace else None, int(self.rng.integers(2**63))
            self.annealers[key] = Annealer(problem, self.spaces[space], probes, seed)
            if self.tactics is not _USUAL and (like := self.annealers.get((space, trace, 0))):
                self.annealers[key].correction = like.correction
        if trace:
            self.annealers[key].probes = self.problem.even_probes
        return self.annealers[key]

    def _try(self, work: float) -> None:
        """Anneal, cool the result, and polish it."""
        problem, rng, n, tactics = self.problem, self.rng, len(self.problem.scale), self.tactics
        # The determinant leads to symmetric designs soonest, and they suit every criterion.
        trace = problem.criterion.size != "determinant" and rng.random() < tactics.by_trace
        extra = 0 if trace else self._extra_runs()
        space = self._space(_WHOLE_RUNS_IF_NARROW if problem.narrowed.any() else _WHOLE_RUNS)
        annealer = self._annealer(space, trace, extra)
        if tactics is _REHEATING:
            added = problem.cloud[rng.integers(len(problem.cloud), size=extra)]
            annealer.begin_at(annealer.entries(np.vstack([self.best_listed.coded, added])))
            annealer.chunk = min(annealer.chunk, n)
            sweeps, (warm, cool) = float(_REHEAT_SWEEPS), (rng.uniform(*_REHEATS), _REHEATED)
        elif annealer.scatter(rng):
            sweeps, (warm, cool) = LONGEST_ANNEAL ** rng.uniform(tactics.shortest), tactics.warmths
        else:
            self.polishing += work * _FAILED_SCATTER
            return
        wanted = n * self._annealer(0, trace).cost * sweeps
        wanted *= _MINIMAX_ANNEAL if self.minimax else 1
        work = work if work < 2 * wanted else wanted
        hurry = self._hurry(_WARM_TIME)
        if tactics is _REHEATING:  # leave the parent behind, or it would stay the record
            annealer.run(int(_MELTING_WORK * work / annealer.cost) + 1, warm, warm, hurry)
            annealer.begin_at(annealer.chain.entries.copy())
        annealer.run(int(_WARM_WORK * work / annealer.cost) + 2, warm, cool, hurry)
        coded = _resized(problem, annealer.settings(annealer.chain.best))
        if tactics is not _USUAL:
            self._annealer(space, trace).correction = annealer.correction

        space = self._space(_WHOLE_RUNS_WHEN_COLD)
        annealer = self._annealer(space, trace or problem.criterion.size == "trace")
        annealer.begin_at(annealer.entries(coded))
        if annealer.record == np.inf:
            return
        annealer.run(
            int(_COLD_WORK * work / annealer.cost) + 3, _COOL, _COLD, self._hurry(_COLD_TIME)
        )
        entries = annealer.chain.best
        if self.minimax and (not problem.smooth.all() or rng.random() < _REWEIGHING):
            entries = self._reweigh(self._annealer(space, trace=True), entries)
        found = assess(problem, annealer.settings(entries), stop=self.clock.up)
        self.polishing += found.spent
        self.best_listed = min(self.best_listed, found, key=by_loss)
        self.best = min(self.best, found, key=by_loss)
        if problem.smooth.any() and found.loss < np.inf and not self.clock.up():
            self._polish(found.coded, self.best.loss)

    def _extra_runs(self) -> int:
        """A symmetric design may form more readily with a few runs too many.

        Or with too few, since A and I want some runs near the center, which are no part of it.
        """
        problem, rng, n, tactics = self.problem, self.rng, len(self.problem.scale), self.tactics
        if not (problem.layout.alike and n <= tactics.most_runs_to_resize):
            return 0
        if rng.random() >= tactics.resizing:
            return 0
        extra = int(rng.integers(1, n // _RUNS_PER_EXTRA + 2))
        curved = problem.criterion.size == "trace" and problem.model.powers.max() > 1
        thinner = tactics.thinning and curved and n - extra > len(problem.model)
        return -extra if thinner and rng.random() < tactics.thinning else extra

    def _space(self, chance: float) -> int:
        """With some chance, the space in which runs are exchanged whole."""
        return int(len(self.spaces) > 1 and self.rng.random() < chance)

    def _hurry(self, share: float) -> Callable[[], float]:
        """How much of a share of the time that is now left has gone."""
        began, allowed = time.time(), share * self.clock.left()
        return lambda: 1.0 if self.clock.up() or not allowed else (time.time() - began) / allowed

    def _reweigh(self, annealer: Annealer, entries: Ints) -> Ints:
        """Anneal for G or E by a sum of variances, moving its weights toward the largest."""
        problem, best, least = self.problem, entries.copy(), np.inf
        probes, weights = problem.probes, None
        for _ in range(_REWEIGHINGS):
            inverted = problem.invert(problem.rows(annealer.settings(entries)))
            if inverted is None:
                break
            probed = probes @ inverted[0]
            if problem.criterion.size == "eigenvalue":
                sizes, axes = np.linalg.eigh(probed @ probes.T)
                directions = axes.T @ probes
            else:
                sizes, directions = np.einsum("ij,ij->i", probed, probes), probes
            if sizes.max() < least:
                best, least = entries.copy(), sizes.max()
            if self.clock.up():
                break
            shares = (sizes / sizes.max()) ** _SHARPNESS
            latest = (directions.T * (shares / shares.sum())) @ directions
            weights = (
                latest if weights is None else _KEPT_WEIGHT * weights + (1 - _KEPT_WEIGHT) * latest
            )
            values, vectors = np.linalg.eigh(weights)
            annealer.probes = (vectors * np.sqrt(np.maximum(values, _LEAST_WEIGHT * values[-1]))).T
            annealer.begin_at(entries)
            annealer.run(*_REWEIGHED_ANNEAL)
            entries = annealer.chain.best
            self.polishing += costs.reweighing(probes.size, len(weights))
        return best

    def _polish(self, coded: Floats, bar: float) -> Found:
        descent = Descent(self.problem, coded)
        shakes = _SHAKES if len(coded) <= _MOST_RUNS_TO_SHAKE_HARD else _SHAKES[:1]
        descent.shake(self.rng.choice(_MINIMAX_SHAKES if self.minimax else shakes), self.rng)
        if self.minimax:
            powers = _ROUGH_POWERS[self.rng.integers(2) :]
            found = polish(descent, powers, *_ROUGH_MINIMAX, self.clock.up, bar)
        else:
            found = polish(descent, [], *_ROUGH, self.clock.up)
        self.polishing += found.spent
        self.best = min(self.best, found, key=by_loss)
        return found

    def _relocated(self, coded: Floats) -> Floats:
        """The design with a run or two sent to other places in the region."""
        problem, rng, moved = self.problem, self.rng, coded.copy()
        slots = rng.integers(len(coded), size=rng.integers(1, 3))
        places = problem.cloud[rng.integers(len(problem.cloud), size=len(slots))]
        if rng.random() < _INWARD_HOP:
            places = np.where(
                problem.smooth, places + rng.random() * (problem.center - places), places
            )
        places = np.where(problem.layout.hard, coded[slots], places)
        allowed = problem.region.contains(places) & ~problem.layout.at_center[slots]
        moved[slots[allowed]] = places[allowed]
        return moved


def _resized(problem: SearchProblem, coded: Floats) -> Floats:
    """A run for each slot: drop one at a time the run of least leverage, or add center runs."""
    for _ in range(len(coded) - len(problem.scale)):
        rows = problem.expand(coded)
        leverages = (rows.T * np.linalg.solve(rows.T @ rows + problem.prior, rows.T)).sum(axis=0)
        coded = np.delete(coded, leverages.argmin(), axis=0)
    return np.vstack([coded, np.tile(problem.center, (len(problem.scale) - len(coded), 1))])
