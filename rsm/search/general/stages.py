"""The general search as a whole: many starts on few draws, then the best of them on more."""

import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np

from rsm.core.arrays import Floats
from rsm.core.progress import Progress
from rsm.search.annealing.landmarks import shortened
from rsm.search.general.improving import descend, exchange
from rsm.search.general.objective import MeanLoss
from rsm.search.running import (
    Budget,
    Clock,
    catching_interrupts,
    one_blas_thread,
    run_all,
    watching,
)

# These steer the search, and change no score. `benchmarks/priors.py` shows what a change does.
_STARTS, _HOPS, _FINALISTS = 24, 12, 3
_HOP_DRAWS, _ROUGH_DRAWS, _MIDDLE_DRAWS = 64, 256, 1_024
_ROUGH, _MIDDLE, _FINE, _EXACT = 1e-5, 1e-6, 1e-7, 1e-14  # tolerances of the descent
_HOP_TOLERANCE = 1e-3
_STEPS, _MOST_SWEEPS, _WORTH_A_SWEEP = 150, 12, 100
_FIRST_RIDGE = 1e-4
_EASY_CELLS, _MOST_CELLS = 100_000, 400_000  # in the information matrices of all draws
_STARTS_SHARE = 0.7  # of the time
_DECADES, _HURRIED_DECADES = 9, 4
_EXACT_SHARE = 0.01  # of the allowance for rounding, where one guess has an exact optimum

_Scored = tuple[float, Floats]
_by_loss = itemgetter(0)


def general_search(
    objective: MeanLoss, budget: Budget, progress: Progress, starts: Sequence[Floats] = ()
) -> tuple[Floats, bool]:
    """The best design found, and whether Ctrl-C cut the search short.

    Any `starts` are improved along with the best of the random ones.
    """
    import scipy.optimize  # noqa: F401  (loaded before the clock starts)

    objective = objective.thinned(max(2 ** int(np.log2(_MOST_CELLS / objective.size**2)), 32))
    middle = objective.thinned(
        min(max(objective.information.count // 4, _ROUGH_DRAWS), _MIDDLE_DRAWS)
    )
    cells = objective.size**2 * min(objective.information.count, _ROUGH_DRAWS)
    share = min(_EASY_CELLS / (cells * len(objective.ground.cells)), 1) ** 0.5
    count = max(round(budget.effort * _STARTS * share), 1)
    began, seconds = time.time(), budget.time_limit or np.inf
    clock, rng = Clock(began + _STARTS_SHARE * seconds), np.random.default_rng(budget.seed)
    walk = _Walk(rng, clock.up)
    found: list[Floats] = []

    def share_done() -> float:
        return max(
            (time.time() - began) / seconds,
            _STARTS_SHARE * len(found) / count * (seconds == np.inf),
        )

    with one_blas_thread(), watching(progress, share_done, clock):
        numbers = itertools.count() if budget.time_limit else range(count)
        job = partial(_start, objective, budget.seed, clock)
        run_all(job, numbers, clock, found, n_jobs=budget.n_jobs, prefer="processes")
        if not clock.interrupted:
            clock.deadline = began + seconds
        with catching_interrupts(clock):
            chosen = [*starts, *sorted(found, key=middle.loss)[:_FINALISTS]]
            best = min((walk.improved(middle, each, _MIDDLE) for each in chosen), key=_by_loss)
            for _ in range(round(budget.effort * _HOPS * share**0.5)):
                if not clock.up():
                    best = min(best, walk.hopped(middle, best[1]), key=_by_loss)
            exact = objective.information.count == 1
            coded = walk.descended(objective, best[1], _EXACT if exact else _FINE)[1]
            allowance = budget.rounding * (_EXACT_SHARE if exact else 1)
            return _rounded(objective, coded, allowance, clock.overdue), clock.interrupted


def _start(objective: MeanLoss, seed: int, clock: Clock, number: int) -> Floats:
    """Improve a random design, on a batch of draws of its own."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[number]))
    rough, ground = objective.thinned(_ROUGH_DRAWS, number), objective.ground
    with one_blas_thread():  # again, for a worker in another process
        coded = exchange(replace(rough, ridge=_FIRST_RIDGE), ground.scatter(rng), rng, clock.up)[1]
        return _Walk(rng, clock.up).improved(rough, coded, _ROUGH)[1]


@dataclass(frozen=True)
class _Walk:
    """The steps of a search, which share its random numbers and its signal to stop."""

    rng: np.random.Generator
    stop: Callable[[], bool]

    def hopped(self, objective: MeanLoss, coded: Floats) -> _Scored:
        """Shake a design out of its local optimum, and improve it again.

        Over a prior, fitting it to a few draws does that. For one guess, a run or two go elsewhere.
        """
        ground, count, rng = objective.ground, objective.information.count, self.rng
        if count > _HOP_DRAWS:
            few = objective.thinned(_HOP_DRAWS, int(rng.integers(count)))
            coded = self.improved(few, coded, _HOP_TOLERANCE)[1]
        else:
            coded, slots = coded.copy(), rng.integers(len(coded), size=rng.integers(1, 3))
            slots = slots[~ground.layout.at_center[slots]]
            coded[slots] = ground.jumps(coded[slots], rng)
        return self.descended(objective, coded, _MIDDLE)

    def descended(self, objective: MeanLoss, coded: Floats, tolerance: float) -> _Scored:
        """The design after a descent and on its dial steps, unless it was better before."""
        moved = None if self.stop() else descend(objective, coded, _STEPS, tolerance, self.stop)
        dialed = None if moved is None else objective.ground.dial(moved, self.rng)
        designs = [coded] if dialed is None else [coded, dialed]
        return min(((objective.loss(each), each) for each in designs), key=_by_loss)

    def improved(self, objective: MeanLoss, coded: Floats, tolerance: float) -> _Scored:
        """Descend and exchange in turn, while the exchanges help."""
        for _ in range(_MOST_SWEEPS):
            before, coded = self.descended(objective, coded, tolerance)
            loss, coded = exchange(objective, coded, self.rng, self.stop)
            if loss > before - _WORTH_A_SWEEP * tolerance:
                break
        return loss, coded


def _rounded(
    objective: MeanLoss, coded: Floats, allowance: float, stop: Callable[[], bool]
) -> Floats:
    """Give each factor its center, or else the fewest digits, for a share of the criterion."""
    ground, bar = objective.ground, objective.loss(coded)
    region, cells = ground.region, ground.cells
    loose, rest = ground.smooth & ~region.stepped, ground.slack_components(coded)
    for only in np.diag(loose)[loose] if allowance else ():
        bar += allowance / loose.sum()
        for decades in range(_DECADES):
            if hurried := stop():
                decades = max(decades, _HURRIED_DECADES)
            short = (
                shortened(region, coded, only, decades)
                if decades
                else np.where(only, ground.center, coded)
            )
            short += rest * (1 - short @ region.factors.mixture)[:, None]
            lost = np.isin(cells, cells[~region.contains(short, 1e-12)])
            short = np.where((lost | ground.layout.at_center)[:, None], coded, short)
            if hurried or objective.loss(short) <= bar:
                coded = short
                if hurried or not lost.any():
                    break
    return coded
