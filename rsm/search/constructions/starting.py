"""The classical designs of about the right size, as starts for the search.

Annealing seldom finds an orthogonal design of more than 20 runs that has few of them to spare.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, product

import numpy as np

from rsm.core.arrays import Bools, Floats, Ints
from rsm.core.regions.region import Region
from rsm.search.annealing.landmarks import dial_inside, lattice, levels
from rsm.search.constructions.catalog import MAX_BASE_FACTORS, best_fraction, best_resolution
from rsm.search.constructions.circulants import block_circulants
from rsm.search.constructions.orthogonal import assign_columns, conference, hadamard, taguchi_arrays
from rsm.search.constructions.regular import fraction_runs
from rsm.search.constructions.second_order import axial_runs, box_behnken_runs
from rsm.search.problem import SearchProblem

# Below these sizes annealing needs no help, and pydoe is not worth loading.
_LEAST_CIRCULANT_RUNS, _LEAST_ARRAY_TERMS, LEAST_PYDOE_FACTORS = 21, 14, 5
_MOST_CIRCULANT_RUNS, _MOST_HADAMARD_RUNS = 64, 1_024
_LEAST_TERMS_TO_SPARE = 16  # a smaller search is quick, and gives each seed a design of its own

Stratum = tuple[Ints, Bools]
"""The group of each slot, numbered from 0, and the factors that are held through a group."""


def constructions(
    problem: SearchProblem, strata: Sequence[Stratum], work: float, stop: Callable[[], bool]
) -> Iterator[Floats]:
    """Those that the region and the strata allow. `work` is for the block circulants."""
    free, k = np.flatnonzero(~problem.layout.at_center), len(problem.center)
    if len(problem.layout.kept) or not len(free):
        return
    n, among = len(free), [(groups[free], held) for groups, held in strata]
    squares = block_circulants(n, work, stop) if work else ()
    patterns = chain(
        problem.starts,
        _patterns(problem, np.ones(k, dtype=bool), n),
        (stretched(problem.region, _contrasts(each, k)) for each in squares),
    )
    fitted = (_sorted(runs, among) for each in patterns for runs in _fitted(problem, each, n))
    for runs in chain(fitted, _crossed(problem, among) if strata else ()):
        coded = np.tile(problem.center, (len(problem.scale), 1))
        coded[free] = runs
        for table in problem.tables:
            if table.complete:  # candidates, or levels
                gaps = (table.points**2).sum(axis=1) - 2 * coded @ table.points.T
                coded = np.where(table.group, table.points[gaps.argmin(axis=1)], coded)
        if problem.region.contains(coded).all() and all(_holds(coded, *each) for each in strata):
            yield coded
        if stop():
            return


def unbeatable(problem: SearchProblem, coded: Floats) -> bool:
    """Whether a large design has X'X = nI in the cube, which no other betters by A, D or E."""
    region, criterion = problem.region, problem.criterion
    if len(problem.model) < _LEAST_TERMS_TO_SPARE or criterion.of != "coefficients":
        return False
    in_cube = max(region.high.max(), -region.low.min()) <= 1
    plain = problem.layout.plain and problem.basis is None and criterion.moments is None
    if not (in_cube and plain) or problem.prior.any():
        return False
    rows = problem.rows(coded)
    return np.allclose(rows.T @ rows, len(rows) * np.eye(len(problem.model)), rtol=0)


def nearly_saturated(problem: SearchProblem) -> bool:
    """Whether these are main effects of two levels, too many for a Hadamard matrix to serve."""
    layout, k = problem.layout, len(problem.center)
    n, tied = int((~layout.at_center).sum()), len(problem.tables) < k and not problem.smooth.any()
    tied |= bool(len(layout.kept) or layout.hard.any() or problem.model.factors.mixture.any())
    sized = _LEAST_CIRCULANT_RUNS <= n <= _MOST_CIRCULANT_RUNS and n % 4 > 0
    return sized and n // 4 * 4 <= k < n and len(problem.model) <= k + 1 and not tied


def _patterns(problem: SearchProblem, group: Bools, n: int) -> Iterator[Floats]:
    """About n runs or fewer in a group of the factors, with the others at the center."""
    region, powers, k = problem.region, problem.model.powers, int(group.sum())
    if len(problem.tables) == 1 and len(problem.tables[0].points) <= n:
        yield problem.tables[0].points
    if region.factors.mixture[group].any():
        return
    columns = [levels(region, j, powers[:, j].max()) for j in np.flatnonzero(group).tolist()]
    sizes = [len(each) for each in columns]
    terms = np.sum(~problem.model.exponents[:, ~group].any(axis=1))
    if math.prod(sizes) <= n:
        yield lattice(region, group, columns, n, np.random.default_rng(0))
    elif max(sizes) > 2 and len(powers) >= _LEAST_ARRAY_TERMS and terms <= sum(sizes):
        for array in _arrays(n, sizes):
            runs = np.tile(problem.center, (len(array), 1))
            runs[:, group] = np.transpose(list(map(np.take, columns, array.T)))
            yield runs
    if powers[:, group].max() > 1:
        signs = _three_levels(k, n, region.radius < math.inf)
    else:
        # Spare columns divide the runs into blocks.
        spare = int(group.all() * (problem.layout.block + problem.layout.plot).max()).bit_length()
        signs = (s[np.lexsort(s.T[k:])] if spare else s for s in _two_levels(k + spare, n))
    for each in signs if k > 1 else ():
        yield stretched(region, each[:, :k] @ np.eye(len(group))[group])


def _holds(coded: Floats, groups: Ints, held: Bools) -> bool:
    leaders = np.unique(groups, return_index=True)[1]
    return bool((coded == coded[leaders[groups]])[:, held].all())


def _sorted(runs: Floats, strata: Sequence[Stratum]) -> Floats:
    """The runs with equal held settings next to each other, and dealt to the groups in turn."""
    if strata:
        order = np.lexsort([key for _, held in strata[::-1] for key in runs.T[held]])
        runs = runs[order][np.argsort(np.lexsort([groups for groups, _ in strata[::-1]]))]
    return runs


def _crossed(problem: SearchProblem, strata: Sequence[Stratum]) -> Iterator[Floats]:
    """A pattern for each stratum's factors, repeated in every group of the strata around it."""
    easy, n = ~np.any([held for _, held in strata], axis=0), len(strata[0][0])
    parts, outer, most = [], np.zeros(n, dtype=np.intp), len(problem.scale)
    for groups, held in [*strata, (np.arange(n), easy)][: len(strata) + easy.any()]:
        cells, own = np.unique(outer * most + groups, return_inverse=True)
        places = np.arange(len(cells)) - np.searchsorted(cells, cells // most * most)
        size, outer = int(places.max()) + 1, own
        patterns = (each for each in _patterns(problem, held, size) if len(each) <= size)
        fitted = (runs for each in patterns for runs in _fitted(problem, each, size)[:2])
        parts.append([runs[places[own]] * held for runs in fitted])
    return (np.sum(each, axis=0) for each in product(*parts))


def _two_levels(k: int, n: int) -> Iterator[Floats]:
    """Regular fractions and Hadamard matrices on each side of n runs, and a fold-over."""
    for base in sorted({min(size.bit_length() - 1, k) for size in (n, n + n // 8)}):
        if k < 2**base and base <= MAX_BASE_FACTORS:
            yield fraction_runs(best_fraction(k, base), base)
    for order in sorted({n // 4 * 4, -(-n // 4) * 4}):
        if k < order <= _MOST_HADAMARD_RUNS and (square := hadamard(order)) is not None:
            yield _contrasts(square, k)
    if k <= (half := n // 8 * 4) <= _MOST_HADAMARD_RUNS and (square := hadamard(half)) is not None:
        yield np.vstack([square, -square])[:, -k:]


def _contrasts(square: Floats, k: int) -> Floats:
    """The last k columns, once the rows' signs have made the first column the intercept."""
    return square[:, -k:] * square[:, :1]


def _three_levels(k: int, n: int, in_ball: bool) -> Iterator[Floats]:
    """Composite, definitive screening and Box-Behnken designs, without their center runs."""
    for base in range(2, min(k, MAX_BASE_FACTORS) + 1):
        if 2**base + 2 * k <= n and (best_resolution(k, base) or 5) >= 5:
            yield np.vstack([axial_runs(k, 1), fraction_runs(best_fraction(k, base), base)])
    if k <= n // 2 <= 2 * k and (square := conference(n // 2)) is not None:
        yield np.vstack([square, -square])
    # In a cube, a design with no run near a corner is never the best.
    if in_ball and k >= LEAST_PYDOE_FACTORS and n >= 8 * k:
        yield box_behnken_runs(k)


def _arrays(n: int, sizes: list[int]) -> Iterator[Ints]:
    """The orthogonal arrays that have a column for each factor."""
    for array, columns in taguchi_arrays().values():
        if len(array) <= n + n // 8 and Counter(sizes) <= columns:
            yield array[:, assign_columns(array, sizes)]


def stretched(region: Region, signs: Floats) -> Floats:
    """Runs of -1, 0 and 1 on the boundary of the box or the ball, and on the dial steps."""
    coded = (region.high + region.low + signs * (region.high - region.low)) / 2
    if region.radius < math.inf:
        lengths = np.linalg.norm(signs * region.radial, axis=1, keepdims=True)
        coded = np.where(region.radial, signs * region.radius / np.maximum(lengths, 1), coded)
    nothing_hard, rng = np.zeros(len(region.low), dtype=bool), np.random.default_rng(0)
    return dial_inside(region, coded, rng, nothing_hard, np.arange(len(coded)))[0]


def _fitted(problem: SearchProblem, pattern: Floats, n: int) -> list[Floats]:
    """n runs: the pattern cut short or repeated, and then perhaps center runs."""
    size, counts = len(pattern), {n}
    if size < n and (problem.model.powers.max() > 1 or problem.model.factors.mixture.any()):
        counts |= {size, n // size * size, (n - 1) // size * size}
    runs, places = np.resize(pattern, (n, len(problem.center))), np.arange(n)[:, None]
    return [np.where(places < count, runs, problem.center) for count in sorted(counts)[::-1]]
