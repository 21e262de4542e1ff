"""Many annealed starts, and the best design among them."""

import itertools
import time
from collections.abc import Mapping
from functools import partial
from operator import itemgetter

import numpy as np

from rsm.core.arrays import Floats, Ints, label_codes
from rsm.core.design import Design
from rsm.core.errors import RSMError
from rsm.core.groupings import Grouping, outermost_first
from rsm.core.progress import Progress
from rsm.search.compiling import without_collecting
from rsm.search.constructions.starting import constructions
from rsm.search.problem import SearchProblem
from rsm.search.running import Budget, Clock, one_blas_thread, run_all, watching
from rsm.search.strata.kernel import Terrain, Walk, stratify
from rsm.search.strata.terrain import Choice, choices, terrain

# These steer the search, and change no score. `benchmarks/comparing.py` shows what a change does.
_STARTS, _STAGES, _FINE_STAGES = 8, 30, 6
_MOVES = 6  # for each other entry that a cell could take, in each stage
_HOT, _COLD = 0.3, 0.01  # times the loss that one run makes up for
_MOST_WORK = 2e9  # multiplications in a start, which is about a second
_MOST_ENTRIES = 20
_WORK_AT_ONCE = 2e8
_TIE = 1e-9


def stratified_search(
    problem: SearchProblem,
    runs: Design,
    kept: int,
    held: Mapping[str, Grouping],
    drift: int,
    budget: Budget,
    progress: Progress,
) -> tuple[Floats, bool]:
    """The settings of the runs after the `kept` ones, and whether Ctrl-C cut the search short."""
    tables = choices(problem, runs, kept, held)
    ground, offset = terrain(problem, runs, tables, drift)
    with without_collecting():  # compiled before the clock starts
        walk = _walk(ground, offset, _scattered(tables, np.random.default_rng(0)))
        stratify(ground, walk, np.empty((0, 4)), 0.0, False, np.inf)
    count, length = max(round(_STARTS * budget.effort**0.5), 1), budget.effort**0.5
    began, seconds = time.time(), budget.time_limit or np.inf
    clock = Clock(began + seconds)
    found: list[tuple[float, Ints]] = []

    def share_done() -> float:
        return (time.time() - began) / seconds if budget.time_limit else len(found) / count

    with one_blas_thread(), watching(progress, share_done, clock):
        job = partial(_start, ground, offset, tables, length, budget.seed, clock)
        numbers = itertools.count() if budget.time_limit else range(count)
        run_all(job, numbers, clock, found, n_jobs=budget.n_jobs or -1, prefer="threads")
    loss, entries = min(found, key=itemgetter(0))
    if loss == np.inf:
        raise RSMError("No settings were found that meet the constraints in every run. Loosen one.")
    coded = np.sum([each.points[entries[:, t]] for t, each in enumerate(tables)], axis=0)
    if not (kept or runs.factors.covariate.any()):
        names = np.array([held[n].name if n in held else "" for n in runs.factors.names])
        strata = [(g.codes, names == g.name) for g in outermost_first(runs.groupings)]
        for each in constructions(problem, [s for s in strata if s[1].any()], 0, clock.overdue):
            if (tried := _loss(ground, problem.model.matrix(each))) < loss - _TIE:
                coded, loss = each, tried
    return coded, clock.interrupted


def _loss(ground: Terrain, rows: Floats) -> float:
    """The kernel's loss, for settings that need not be in its tables."""
    sizes, axes = np.linalg.eigh(rows.T @ ground.weights @ rows + ground.known)
    if sizes[0] <= 0:
        return np.inf
    variances = (ground.probes @ axes) ** 2 / sizes
    return float(np.log(variances.sum()) if len(variances) else -np.log(sizes).mean())


def _scattered(tables: list[Choice], rng: np.random.Generator) -> Ints:
    columns = []
    for each in tables:
        cells = label_codes(each.cells)[1]
        drawn = rng.permutation(cells.max() + 1) + rng.integers(each.coarse)
        columns.append(np.where(each.given < 0, drawn[cells] % each.coarse, each.given))
    return np.ascontiguousarray(np.transpose(columns))


def _walk(ground: Terrain, offset: Floats, entries: Ints) -> Walk:
    rows = ground.parts[ground.first + entries].prod(axis=1)
    weighted, (n, p) = ground.weights @ rows + offset, rows.shape
    information = rows.T @ weighted + offset.T @ rows + ground.known
    work = np.empty((n, p)), np.empty((p, p)), np.empty((p, p)), np.empty(p)
    moved = np.empty(n, dtype=np.intp), np.empty_like(entries)
    return Walk(entries.copy(), entries.copy(), rows, weighted, information, *moved, *work)


def _start(
    ground: Terrain,
    offset: Floats,
    tables: list[Choice],
    length: float,
    seed: int,
    clock: Clock,
    number: int,
) -> tuple[float, Ints]:
    """Cool a random design on the coarse settings, then let the best one try the fine."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[number]))
    walk, record = _walk(ground, offset, _scattered(tables, rng)), np.inf
    n, p = walk.rows.shape
    work = p**3 / (3 if len(ground.probes) else 6) + 4 * p**2
    others = np.clip(ground.coarse - 1, 2, _MOST_ENTRIES)[ground.table].sum()
    moves = int(length * min(_MOVES * others, _MOST_WORK / _STAGES / work)) + 1
    scale = 1 / (n * min(len(tables), p) ** 0.5)
    heats = [*np.geomspace(_HOT, _COLD, _STAGES) * scale, *[0.0] * _FINE_STAGES]
    for stage, heat in enumerate(heats):
        if stage == _STAGES:
            walk = _walk(ground, offset, walk.best)
        for draws in np.array_split(rng.random((moves, 4)), moves * work // _WORK_AT_ONCE + 1):
            if record < np.inf and clock.up():
                break
            record = stratify(ground, walk, draws, float(heat), stage >= _STAGES, record)
    return record if ground.allowed[walk.best @ ground.strides].all() else np.inf, walk.best
